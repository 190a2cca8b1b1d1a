"""A mapping in a temporary file, so that planning a million photos takes no more memory than planning a thousand."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from typing import Any, Generic, TypeVar

import pysqlite3

from photomill.domain.errors import Outage
from photomill.storage.store import outage_on_error

Value = TypeVar("Value")

_START = ("PRAGMA journal_mode = OFF", "PRAGMA synchronous = OFF", "BEGIN", "CREATE TABLE items (key UNIQUE, value)")


class Scratch(Generic[Value]):
    """It keeps the order in which keys were added. Up to 2 MB of it are held in memory."""

    def __init__(self, items: Iterable[tuple[str, Value]] = ()) -> None:
        # This build of SQLite keeps its own temporary databases in memory. The file has no name once it is open.
        with outage_on_error(), tempfile.NamedTemporaryFile(prefix="photomill-") as file:
            self._file = pysqlite3.connect(file.name, check_same_thread=False)
            for statement in _START:
                self._run(statement)
        self._size = 0
        for key, value in items:
            self.add(key, value)

    def add(self, key: str, value: Value) -> bool:
        """False if the key is there already, which then keeps its value."""
        added: int = self._run("INSERT OR IGNORE INTO items VALUES (?, ?)", _bytes(key), pickle.dumps(value)).rowcount
        self._size += added
        return bool(added)

    def put(self, key: str, value: Value) -> None:
        if not self.add(key, value):
            self._run("UPDATE items SET value = ? WHERE key = ?", pickle.dumps(value), _bytes(key))

    def get(self, key: str) -> Value | None:
        found = self._size and self._run("SELECT value FROM items WHERE key = ?", _bytes(key)).fetchone()
        return pickle.loads(found[0]) if found else None

    def values(self, by_key: bool = False) -> Iterator[Value]:
        for (value,) in self._run(f"SELECT value FROM items ORDER BY {'key' if by_key else 'rowid'}"):
            yield pickle.loads(value)

    def __len__(self) -> int:
        return self._size

    def _run(self, statement: str, *values: bytes) -> Any:
        try:
            return self._file.execute(statement, values)
        except pysqlite3.OperationalError as error:
            raise Outage(f"a temporary file cannot be written ({error}). Free some space, or set TMPDIR") from error


def _bytes(key: str) -> bytes:
    return key.encode(errors="surrogatepass")
