"""`serve`: the API in this process, and workers as its children."""

import logging
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import uvicorn
from fastapi import FastAPI

from photomill.api.app import make_app
from photomill.cli.terminal import NO_CHECK
from photomill.console import pages
from photomill.console.signing_in import one_time_link
from photomill.domain.collector import collect_often
from photomill.domain.errors import UsageError
from photomill.ledger.access import first_key
from photomill.moderation.provision import provide_checks
from photomill.service.home import open_home
from photomill.settings import Settings
from photomill.worker.machine import measure
from photomill.worker.signals import on_stop_signal

_DRAIN_SECONDS = 30
_LOOPBACK_OF = {"0.0.0.0": "127.0.0.1", "[::]": "[::1]"}

log = logging.getLogger(__name__)


def serve(settings: Settings, config: Path | None, host: str, port: int, workers: int) -> None:
    with closing(listen(host, port)) as listener, open_home(settings) as home:
        app = make_app(home, pages.router)
        if not provide_checks(settings.moderation).automatic:
            log.warning(NO_CHECK)
        address, port = f"[{host}]" if ":" in host else host, listener.getsockname()[1]
        if key := first_key(home.ledger):
            reachable = settings.public_url or f"http://{_LOOPBACK_OF.get(address, address)}:{port}"
            print(f"Your admin key, shown only now: {key}")
            print(f"Sign in to the console with this link, once: {one_time_link(home.ledger, key, reachable)}")
        print(f"Serving {home.settings.home} at http://{address}:{port}", flush=True)
        with _workers(workers, home.settings, config):
            answer_until_stopped(app, listener)


def answer_until_stopped(app: FastAPI, listener: socket.socket) -> None:
    # An access log would hold signed URLs.
    options = uvicorn.Config(
        app, access_log=False, log_config=None, server_header=False, ws="none", timeout_graceful_shutdown=_DRAIN_SECONDS
    )
    server = uvicorn.Server(options)
    collect_often()
    # uvicorn raises the signal that stopped it once more when it has drained.
    with on_stop_signal(lambda: setattr(server, "should_exit", True)):
        server.run([listener])


def listen(host: str, port: int) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address, family=family, backlog=2048)
    except OSError as error:
        raise UsageError(f"cannot listen on {host}, port {port}: {error.strerror}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextmanager
def _workers(count: int, settings: Settings, config: Path | None) -> Iterator[None]:
    """They share the machine evenly, are started again when they die, and drain when this process ends or is killed."""
    machine = measure().within(settings.cores, settings.memory)
    share = ["--cores", str(max(1, machine.cores // (count or 1))), "--memory", str(machine.memory // (count or 1))]
    command = [sys.executable, "-P", "-m", "photomill", "worker", "--until-stdin-closes", "--home", str(settings.home)]
    command += share + (["--config", str(config)] if config else [])

    def start() -> subprocess.Popen[bytes]:
        return subprocess.Popen(command, stdin=subprocess.PIPE, process_group=0)

    def keep() -> None:
        while not stop.wait(1):
            for index, process in enumerate(processes):
                if process.poll() is not None:
                    log.warning("A worker ended with status %s, and is started again.", process.returncode)
                    process.communicate()
                    processes[index] = start()

    def hurry() -> None:
        for process in processes:
            process.terminate()

    processes, stop = [start() for _ in range(count)], threading.Event()
    keeper = threading.Thread(target=keep, daemon=True)
    keeper.start()
    try:
        yield
    finally:
        stop.set()
        keeper.join()
        with on_stop_signal(hurry):
            for process in processes:
                if process.stdin:
                    process.stdin.close()
            for process in processes:
                process.wait()
