"""SQLite's one write lock. A process that freezes while it has it stops all writers, and nothing takes it away."""

from contextlib import closing, suppress
from pathlib import Path

import pysqlite3

from photomill.ledger.database import Ledger

_WRITE_LOCK_BYTE = 120
"""In the -shm file, by SQLite's WAL format."""


def stuck_lock(ledger: Ledger, seconds: float = 1) -> str | None:
    """Who keeps the lock for so long and commits nothing, in words. Do not ask from inside a write.

    PostgreSQL ends such a transaction by itself.
    """
    if not ledger.embedded:
        return None
    file = ledger.engine.url.database
    with closing(pysqlite3.connect(file, timeout=seconds, isolation_level=None)) as connection:
        before = connection.execute("PRAGMA data_version").fetchone()
        try:
            connection.execute("BEGIN IMMEDIATE")
        except pysqlite3.OperationalError as error:
            # Busy writers can keep a newcomer out for as long, but they commit.
            moved = connection.execute("PRAGMA data_version").fetchone() != before
            if error.sqlite_errorcode == pysqlite3.SQLITE_BUSY and not moved:
                return f"{_holder(Path(f'{file}-shm'))} keeps the ledger locked and commits nothing"
    return None


def _holder(shared_memory: Path) -> str:
    """fcntl would tell too, but closing the file that it needs would drop all of this process's locks on it."""
    with suppress(OSError):
        inode = shared_memory.stat().st_ino
        for line in Path("/proc/locks").read_text().splitlines():
            *_, mode, process, file, start, _ = line.split()
            if (mode, start) == ("WRITE", str(_WRITE_LOCK_BYTE)) and file.endswith(f":{inode}"):
                return f"process {process}"
    return "a process"
