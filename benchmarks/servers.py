"""Starts servers on loopback for the length of a measurement."""

import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

import photomill
from benchmarks.timing import PHOTOMILL

_PATIENCE = 120


@dataclass(frozen=True)
class Server:
    url: str
    process: psutil.Popen
    log: Path


def until(condition, seconds=_PATIENCE, pause=0.1):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Gave up after {seconds} s.")
        time.sleep(pause)
    return value


@contextmanager
def serving(command, environment=None):
    """The command must name 127.0.0.1 itself. It is given a free --port."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()
    with tempfile.NamedTemporaryFile() as log:
        arguments = [*map(str, command), "--port", str(address[1])]
        process = psutil.Popen(arguments, env=environment, stdout=log, stderr=log, start_new_session=True)
        server = Server(f"http://127.0.0.1:{address[1]}", process, Path(log.name))

        def listens():
            if process.poll() is not None:
                raise subprocess.SubprocessError(f"{arguments} ended:\n{server.log.read_text()[-2000:]}")
            with socket.socket() as probe:
                return probe.connect_ex(address) == 0

        try:
            until(listens)
            yield server
        finally:
            members = process.children(recursive=True) if process.poll() is None else []
            for member in (process, *members):
                with suppress(psutil.NoSuchProcess):
                    member.send_signal(signal.SIGKILL)
            process.wait()


@contextmanager
def photomill_serving(bench):
    """With the default settings and an empty home, whatever ledger or bucket the environment names."""
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("PHOTOMILL_") or name == "PHOTOMILL_CACHE"
    }
    home = tempfile.mkdtemp(dir=bench.scratch)
    with serving([PHOTOMILL, "serve", "--host", "127.0.0.1", "--home", home], environment) as server:
        key = until(lambda: re.search(r"pm_\S+(?=\n)", server.log.read_text()))[0]
        with photomill.Client(server.url, key) as client:
            yield server, client, key
    shutil.rmtree(home)


def finished(client, batch):
    """Asks at a steady pace, where `Client.wait` would back off."""
    batch = until(lambda: (now := client.batch(batch)).finished_at and now, seconds=900, pause=0.25)
    if batch.state != "succeeded":
        raise RuntimeError(f"The batch {batch.state}: {batch.errors}")
    return batch
