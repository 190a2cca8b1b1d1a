"""A pixel process: it takes a task, returns a result, and never sees the ledger."""

import multiprocessing
import os
import pkgutil
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import Enum
from multiprocessing.connection import Connection, wait

from photomill.domain.collector import collect_often
from photomill.domain.errors import ErrorCode, Outage, PhotoError
from photomill.domain.shapes import Error, Original
from photomill.domain.work import Failed, Released


class Phase(Enum):
    STARTING = "starting"
    IDLE = "idle"
    WORKING = "working"
    WAITING = "waiting for memory"
    STORING = "storing"


@dataclass(frozen=True)
class Needs:
    memory: int


@dataclass
class Line:
    """A job's line to its supervisor."""

    connection: Connection
    threads: int
    granted: int = 0
    original: Original | None = None
    """What the job has learnt about the file, which a failure reports too."""

    def admit(self, memory: int) -> None:
        """Wait until this much memory is free."""
        if memory > self.granted:
            self.connection.send(Needs(memory))
            if (granted := self.connection.recv()) is None:
                message = f"It needs about {memory / 1e9:.1f} GB of memory, more than is free. Give it a smaller size."
                raise PhotoError(ErrorCode.TOO_LARGE, message, permanent=False)
            self.granted = granted

    @contextmanager
    def storing(self) -> Iterator[None]:
        """A hang in here is storage's fault, not the photo's."""
        self.connection.send(Phase.STORING)
        yield
        self.connection.send(Phase.WORKING)


def serve(connection: Connection, job_name: str, threads: int) -> None:
    threading.Thread(target=_end_with_supervisor, daemon=True).start()
    job = pkgutil.resolve_name(job_name)
    collect_often()
    with suppress(EOFError, ConnectionError):
        connection.send(Phase.IDLE)
        while True:
            task, granted = connection.recv()
            line = Line(connection, threads, granted)
            try:
                result = job(task, line)
            except Outage as outage:
                result = Released(str(outage))
            except Exception as error:
                result = Failed(_explain(error), line.original)
            connection.send(result)


def _explain(error: Exception) -> Error:
    if isinstance(error, PhotoError):
        return Error(code=error.code, message=error.message, permanent=error.permanent)
    if isinstance(error, MemoryError):
        return Error(code=ErrorCode.TOO_LARGE, message="There was not enough memory for it.", permanent=False)
    frame = traceback.extract_tb(error.__traceback__)[-1]
    where = f"{frame.filename.rpartition('/')[2]}:{frame.lineno}"
    return Error(code=ErrorCode.INTERNAL, message=f"A fault in photomill, at {where}: {error!r}", permanent=False)


def _end_with_supervisor() -> None:
    if supervisor := multiprocessing.parent_process():
        wait([supervisor.sentinel])
        os._exit(1)
