"""Objects in a folder."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from photomill.storage.store import Listed, Store, in_folder, outage_on_error


@dataclass(frozen=True)
class DiskStore(Store):
    root: Path
    durable: bool = True
    """False for a cache, whose latest objects a power cut may leave empty."""

    @property
    def scratch(self) -> Path:
        return self.root / "partial"

    def path(self, key: str) -> Path:
        return self.root / key

    def put(self, objects: dict[str, bytes]) -> None:
        # With all of them written before the first is synced, the file system can commit them together.
        with ExitStack() as drafts:
            written = {key: drafts.enter_context(self.draft()) for key in objects}
            for key, draft in written.items():
                draft.write(objects[key])
                draft.flush()
            for key, draft in written.items():
                self._move_in(draft, key)
        self._sync_folders(objects)

    def put_draft(self, draft: BinaryIO, key: str) -> None:
        self._move_in(draft, key)
        self._sync_folders([key])

    def get(self, key: str) -> bytes | None:
        with outage_on_error(), suppress(FileNotFoundError):
            return self.path(key).read_bytes()
        return None

    def has(self, key: str) -> bool:
        with outage_on_error():
            return self.path(key).exists()

    def delete(self, key: str) -> None:
        with outage_on_error():
            self.path(key).unlink(missing_ok=True)

    def listing(self, folder: str) -> Iterator[Listed]:
        with outage_on_error():
            for parent, _, names in os.walk(self.path(folder)):
                for path in (Path(parent, name) for name in names):
                    with suppress(FileNotFoundError):
                        status = path.stat()
                        yield Listed(path.relative_to(self.root).as_posix(), status.st_size, status.st_mtime)

    def _move_in(self, draft: BinaryIO, key: str) -> None:
        with outage_on_error():
            draft.flush()
            if self.durable:
                os.fsync(draft.fileno())
            in_folder(self.path(key), lambda: Path(draft.name).replace(self.path(key)))

    def _sync_folders(self, keys: Iterable[str]) -> None:
        with outage_on_error():
            for folder in {self.path(key).parent for key in keys if self.durable}:
                descriptor = os.open(folder, os.O_RDONLY)
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)
