"""Runs whole processes and measures them from outside."""

import shutil
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import pyvips

PHOTOMILL = Path(sys.executable).with_name("photomill")


@dataclass(frozen=True, order=True)
class Timing:
    seconds: float
    memory: int
    """The peak of the resident sizes of all its processes added up, so shared pages count once for each."""

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.memory / 1e9:.2f} GB"


def family_memory(process):
    total = 0
    with suppress(psutil.Error):
        for member in (process, *process.children(recursive=True)):
            total += member.memory_info().rss
    return total


@contextmanager
def watched(process):
    """Gives a function that tells the peak of the family's memory."""
    peak, ended = 0, threading.Event()

    def sample():
        nonlocal peak
        while not ended.is_set():
            peak = max(peak, family_memory(process))
            ended.wait(0.1)

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield lambda: peak
    finally:
        ended.set()
        sampler.join()


def timed(command, allowed=(0,), **options):
    with tempfile.TemporaryFile() as log:
        started = time.perf_counter()
        process = subprocess.Popen([*map(str, command)], stdout=log, stderr=log, **options)
        with watched(psutil.Process(process.pid)) as peak:
            process.wait()
            seconds = time.perf_counter() - started
        if process.returncode not in allowed:
            log.seek(0)
            raise subprocess.SubprocessError(
                f"{command} ended with {process.returncode}:\n{log.read().decode()[-2000:]}"
            )
    return Timing(seconds, peak())


@dataclass(frozen=True)
class Bench:
    corpus: Path
    scratch: Path
    rounds: int
    only: str = ""

    def resized(self, width, height):
        """A JPEG of a camera photo."""
        path = self.scratch / f"{width}x{height}.jpg"
        if not path.exists():
            photo = next(self.corpus.glob("photos/canon-450d*"))
            pyvips.Image.thumbnail(photo, width, height=height, size="force").jpegsave(path, keep="none")
        return path

    def folder(self, name, files, count=None):
        """Copies of the files, repeated up to `count`. Bytes after the picture make each copy a different original."""
        files = sorted(files)
        folder = self.scratch / name
        folder.mkdir()
        for number in range(count or len(files)):
            copy, file = divmod(number, len(files))
            padding = b"\0%d" % copy if copy else b""
            (folder / f"{copy}-{files[file].name}").write_bytes(files[file].read_bytes() + padding)
        return folder

    def photomill(self, source, recipe, *flags, out="photomill"):
        shutil.rmtree(self.scratch / out, ignore_errors=True)
        return timed(
            [PHOTOMILL, "run", source, "--recipe", recipe, "--out", self.scratch / out, *flags], allowed=(0, 1)
        )

    def medians(self, *sides):
        """The sides take turns, so that a change in the machine's load falls on all of them."""
        rounds = [[side() for side in sides] for _ in range(self.rounds)]
        return [sorted(timings)[len(timings) // 2] for timings in zip(*rounds, strict=True)]


def table(headings, rows):
    for row in (headings, ["---"] * len(headings)):
        print(f"| {' | '.join(row)} |")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()
