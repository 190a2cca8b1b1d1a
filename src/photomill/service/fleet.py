"""Has Ray place workers, restart them, and follow the backlog with their number.

Ray only runs `photomill worker` processes. What they do is decided by the ledger, so losing Ray loses no photo.
"""

import logging
import math
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from photomill.domain.errors import Outage, UsageError
from photomill.ledger.backlog import read_backlog
from photomill.service.home import Home
from photomill.settings import Settings
from photomill.worker.signals import on_stop_signal

_MOST_CORES = 8
_PHOTOS_PER_CORE = 10
"""Another worker is worth its start when each core of the present ones has more than this many to do."""
_TICK = 1
_PASSED_ON = ("PHOTOMILL_", "AWS_", "HF_")

log = logging.getLogger(__name__)


class Berth:
    """A Ray actor that keeps one worker running on its node. The worker drains if the actor dies."""

    def __init__(self, arguments: list[str], variables: dict[str, str], config: bytes) -> None:
        self._command = [sys.executable, "-P", "-m", "photomill", "worker", "--until-stdin-closes", *arguments]
        self._variables, self._config = variables, config
        self._draining = threading.Event()

    def run(self) -> None:
        with tempfile.NamedTemporaryFile(suffix=".toml") as config:
            Path(config.name).write_bytes(self._config)
            environment = os.environ | self._variables | {"PHOTOMILL_CONFIG": config.name}
            while not self._draining.is_set():
                # Leaving the block closes its stdin, and waits for it to drain.
                with subprocess.Popen(self._command, stdin=subprocess.PIPE, env=environment) as worker:
                    while worker.poll() is None and not self._draining.wait(_TICK):
                        pass
                self._draining.wait(_TICK)

    def drain(self) -> None:
        self._draining.set()


@dataclass
class _Placed:
    actor: Any
    running: Any
    gpu: bool
    draining: bool = False


class _Fleet:
    def __init__(self, ray: Any, settings: Settings, workloads: Sequence[str], config: Path | None) -> None:
        self._ray, self._settings = ray, settings
        self._cores = settings.cores or _cores_for_any_node(ray)
        self._arguments = [f"--cores={self._cores}", *(f"--class={workload}" for workload in workloads)]
        self._arguments += [f"--memory={int(settings.memory)}"] if settings.memory else []
        self._variables = {name: value for name, value in os.environ.items() if name.startswith(_PASSED_ON)}
        self._config = config.read_bytes() if config else b""
        self._berth = ray.remote(max_restarts=-1, max_task_retries=-1, max_concurrency=2, num_cpus=self._cores)(Berth)
        self._needed_at = time.monotonic()
        self.placed: list[_Placed] = []

    def follow(self, photos: int) -> None:
        """It grows at once, and shrinks when a worker has been spare for a while."""
        wanted = min(max(math.ceil(photos / self._cores / _PHOTOS_PER_CORE), 1), self._settings.max_workers)
        working = [each for each in self.placed if not each.draining]
        for _ in range(wanted - len(working)):
            self._place()
        if wanted >= len(working):
            self._needed_at = time.monotonic()
        elif time.monotonic() - self._needed_at > self._settings.idle_worker_seconds:
            self.dismiss(working[wanted:])

    def dismiss(self, spare: Sequence[_Placed]) -> None:
        for each in spare:
            log.info("Draining a worker.")
            each.draining = True

    def drain(self) -> None:
        """They are told each time, because an actor that Ray has restarted has forgotten.

        One that does not answer has no node, and so has nothing to drain.
        """
        told = {each.actor.drain.remote(): each for each in self.placed if each.draining}
        for unanswered in self._pending(list(told), 2 * _TICK):
            self._ray.kill(told[unanswered].actor)
        running = self._pending([each.running for each in self.placed], 0)
        self.placed = [each for each in self.placed if each.running in running]

    def _place(self) -> None:
        """A worker that Ray has no room for stays pending, which is what makes its autoscaler add a node."""
        device = self._settings.device
        cards = self._ray.cluster_resources().get("GPU", 0) - sum(each.gpu for each in self.placed)
        gpu = device == "gpu" or (device == "auto" and cards >= 1)
        arguments = [*self._arguments, f"--device={device if gpu else 'cpu'}"]
        actor = self._berth.options(num_gpus=int(gpu)).remote(arguments, self._variables, self._config)
        log.info("Placing a %s worker.", "GPU" if gpu else "CPU")
        self.placed.append(_Placed(actor, actor.run.remote(), gpu))

    def _pending(self, calls: list[Any], seconds: float) -> list[Any]:
        return self._ray.wait(calls, num_returns=len(calls), timeout=seconds)[1] if calls else []


def conduct(home: Home, address: str, workloads: Sequence[str], config: Path | None) -> None:
    if home.ledger.embedded:
        raise UsageError("workers on other machines need PostgreSQL and S3. Set database_url and storage_url")
    fleet, stop = _Fleet(_connect(address), home.settings, workloads, config), threading.Event()
    with on_stop_signal(stop.set):
        while not stop.is_set():
            with suppress(Outage):
                fleet.follow(_photos_to_do(home, workloads))
            fleet.drain()
            time.sleep(_TICK)
        fleet.dismiss(fleet.placed)
        while fleet.placed:
            fleet.drain()
            time.sleep(_TICK)


def _photos_to_do(home: Home, workloads: Sequence[str]) -> int:
    ours = (each for each in read_backlog(home.ledger).batches if each.row.workload in workloads or not workloads)
    return sum(each.waiting + each.row.counts.running for each in ours)


def _connect(address: str) -> Any:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        import ray
    except ModuleNotFoundError as error:
        raise UsageError("--ray needs the ray extra: pip install '.[ray]'") from error
    try:
        ray.init(address, include_dashboard=False)
    except ConnectionError as error:
        raise Outage(f"the Ray cluster at {address} does not answer: {error}") from error
    return ray


def _cores_for_any_node(ray: Any) -> int:
    sizes = [int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"]]
    return min([_MOST_CORES, *filter(None, sizes)]) if any(sizes) else 1
