"""Pictures made on demand from a master, and their cache. Whoever calls this has asked the gate."""

import asyncio
import logging
import os
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from photomill.domain.errors import NotFound
from photomill.domain.processed import Sheet
from photomill.domain.work import Made, digest
from photomill.ledger.rows import BatchRow, PhotoRow
from photomill.recipes.fingerprint import fingerprint
from photomill.recipes.schema import Recipe
from photomill.service.home import Home
from photomill.service.lane import ERRANDS, Lane
from photomill.service.variants import variant
from photomill.storage.disk import DiskStore
from photomill.storage.store import outage_on_error

_LOCK_POLL_SECONDS = 0.01
_TRIM_AFTER = 0.1
_TRIM_TO = 0.8
_TOUCH_SECONDS = 0.5
_SPARED_SECONDS = 2
_COUNT_BYTES = 4

log = logging.getLogger(__name__)


class Cached(NamedTuple):
    path: Path
    waited: bool
    """It had to be made, and the photo may have been taken down meanwhile."""


class Derivatives:
    """The cache is this machine's own, and every API process on the machine shares it."""

    def __init__(self, home: Home, lane: Lane) -> None:
        self._home, self._lane = home, lane
        self._cache = DiskStore(home.settings.home / "cache", durable=False)
        self._cache.path("locks").mkdir(parents=True, exist_ok=True)
        self._cache.root.chmod(0o700)
        self._making: dict[Path, asyncio.Task[None]] = {}
        self._written = int(home.settings.derivative_cache)

    async def picture(self, batch: BatchRow, photo: PhotoRow, rendition: str, parameters: dict[str, str]) -> Cached:
        if photo.made is None or photo.made.original is None:
            raise NotFound(f"{photo.name} has no outputs.")
        recipe, pixels = _recipe(batch.recipe, rendition, tuple(sorted(parameters.items())))
        master = (self._home.store, photo.made, photo.original)

        async def make() -> bytes:
            return bytes((await self._lane.run(f"{ERRANDS}:derive", *master, recipe, self._home.ledger.limits)).data)

        return await self._cached(photo, digest(photo.operation_id or "", pixels), make)

    async def review_sheet(self, batch: BatchRow, photo: PhotoRow) -> Sheet:
        if photo.made is None:
            raise NotFound(f"{photo.name} has no outputs.")
        errand, source = self._sheet_errand(photo, photo.made)

        async def make() -> bytes:
            recipe = Recipe.model_validate_json(batch.recipe)
            made: Sheet = await self._lane.run(errand, *source, recipe, self._home.ledger.limits)
            return made.views.to_bytes(_COUNT_BYTES) + made.picture

        path, _ = await self._cached(photo, digest(photo.operation_id or "", "review sheet"), make)
        with outage_on_error():
            kept = await asyncio.to_thread(path.read_bytes)
        return Sheet(int.from_bytes(kept[:_COUNT_BYTES]), kept[_COUNT_BYTES:])

    async def stored(self, photo: PhotoRow, key: str) -> Path:
        """A stored object as a file. One in a bucket is copied into the cache, so that the next request is local."""
        if isinstance(store := self._home.store, DiskStore):
            return store.path(key)
        return (await self._cached(photo, digest(key), lambda: asyncio.to_thread(store.need, key))).path

    def trim(self) -> None:
        """Once a share of the budget has been written, drop what was asked for longest ago.

        What was found a moment ago is about to be opened, so it is left for the next time.
        """
        budget = self._home.settings.derivative_cache
        if self._written < budget * _TRIM_AFTER:
            return
        self._written, files = 0, []
        for path in self._cache.path("pictures").glob("*/*"):
            with suppress(FileNotFoundError):
                status = path.stat()
                files.append((status.st_mtime, status.st_size, path))
        kept = 0
        for _, size, path in sorted(files, reverse=True):
            if (kept := kept + size) > budget * _TRIM_TO:
                with suppress(OSError):
                    if abs(time.time() - path.stat().st_mtime) < _SPARED_SECONDS:
                        self._written = int(budget)
                    else:
                        path.unlink()
                        path.parent.rmdir()

    def _sheet_errand(self, photo: PhotoRow, made: Made) -> tuple[str, tuple[object, ...]]:
        """With the arguments by which it finds the original."""
        if made.original is None:
            raise NotFound(f"{photo.name} has no stored original.")
        return f"{ERRANDS}:sheet", (self._home.store, made.original)

    async def _cached(self, photo: PhotoRow, name: str, make: Callable[[], Awaitable[bytes]]) -> Cached:
        """Requests of this process share one task, and processes take turns at a lock, so it is made once."""
        path = self._cache.path(f"pictures/{photo.operation_id or photo.sha256}/{name}")
        if _found(path):
            return Cached(path, waited=False)
        if path not in self._making:
            self._making[path] = asyncio.create_task(self._make(path, make))
            self._making[path].add_done_callback(lambda _: self._making.pop(path))
        await asyncio.shield(self._making[path])
        return Cached(path, waited=True)

    async def _make(self, path: Path, make: Callable[[], Awaitable[bytes]]) -> None:
        lock = FileLock(self._cache.path(f"locks/{path.name[:3]}"), thread_local=False, is_singleton=False)
        while not _taken(lock):
            await asyncio.sleep(_LOCK_POLL_SECONDS)
        try:
            if not _found(path):
                data = await make()
                await asyncio.to_thread(self._cache.put, {str(path.relative_to(self._cache.root)): data})
                self._written += len(data)
                log.debug("Made the derivative %s of %s.", path.name, path.parent.name)
        finally:
            lock.release()


def _found(path: Path) -> bool:
    """Marks it as asked for. An empty file is what a power cut left of one."""
    with outage_on_error(), suppress(FileNotFoundError):
        status = path.stat()
        if abs(time.time() - status.st_mtime) > _TOUCH_SECONDS:
            os.utime(path)
        return status.st_size > 0
    return False


def _taken(lock: FileLock) -> bool:
    with outage_on_error(), suppress(Timeout):
        lock.acquire(blocking=False)
    return lock.is_locked


@lru_cache(maxsize=1024)
def _recipe(batch_recipe: str, rendition: str, parameters: tuple[tuple[str, str], ...]) -> tuple[Recipe, str]:
    """With a hash that is the same for every way of asking for the same pixels."""
    recipe = variant(Recipe.model_validate_json(batch_recipe), rendition, dict(parameters), name="derivative")
    return recipe, fingerprint(recipe, None)
