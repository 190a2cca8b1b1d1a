"""Retention and clean-up. Any number of processes may do it at once, beside uploads and workers."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from photomill.ledger.answers import forget_old_answers
from photomill.ledger.erasure import sweep
from photomill.ledger.objects import orphan
from photomill.ledger.retention import expire_batches, expire_events, lifetime, unknown_objects
from photomill.ledger.tallies import fold
from photomill.ledger.webhooks import forget_ended_webhooks
from photomill.service.home import Home
from photomill.storage.disk import DiskStore
from photomill.storage.keys import MATTES, ORIGINALS, OUTPUTS, PREVIEWS, REDUCED

DAY = 24 * 60 * 60

_LOOKED_UP_AT_ONCE = 1_000


class Expired(NamedTuple):
    batches: int
    events: int
    idempotency_keys: int
    derivatives: int


def expire(home: Home) -> Expired:
    ledger, settings = home.ledger, home.settings
    fold(ledger)
    forget_ended_webhooks(ledger)
    days = settings.keep_batches_days
    return Expired(
        expire_batches(ledger, days * DAY, keep_originals=not settings.remove_originals) if days else 0,
        expire_events(ledger, settings.keep_events_days * DAY),
        forget_old_answers(ledger, settings.keep_idempotency_days * DAY),
        _expire_derivatives(home),
    )


def find_strays(home: Home) -> Iterator[set[str]]:
    """Objects of which the ledger knows nothing, as a worker that was killed between writing and pointing leaves.

    What is older than the ledger is spared, so a new database that is pointed at a full bucket does not empty it.
    """
    born, now = lifetime(home.ledger)
    before = now - home.settings.keep_strays_days * DAY
    for folder in (OUTPUTS, PREVIEWS, MATTES, REDUCED, *[ORIGINALS] * home.settings.remove_originals):
        old = (each.key for each in home.store.listing(folder) if born <= each.modified_at < before)
        while keys := list(islice(old, _LOOKED_UP_AT_ONCE)):
            yield unknown_objects(home.ledger, keys)


def hand_over_strays(home: Home) -> int:
    """The sweep checks each again, under its lock."""
    found = 0
    for keys in find_strays(home):
        orphan(home.ledger, keys)
        found += len(keys)
    return found


def sweep_store(home: Home) -> None:
    def delete(key: str) -> None:
        # A preview is named after its operation and an original after its hash, as the cache's folders are.
        shutil.rmtree(_cache(home).path(f"pictures/{key.rpartition('/')[2]}"), ignore_errors=True)
        home.store.delete(key)

    sweep(home.ledger, delete, home.settings.erase_grace_seconds)


def _cache(home: Home) -> DiskStore:
    return DiskStore(home.settings.home / "cache")


def _expire_derivatives(home: Home) -> int:
    """A request touches the file that it is answered from."""
    cache, before = _cache(home), lifetime(home.ledger)[1] - home.settings.keep_derivatives_days * DAY
    old = [each.key for each in cache.listing("pictures") if each.modified_at < before]
    for key in old:
        cache.delete(key)
        with suppress(OSError):
            cache.path(key).parent.rmdir()
    return len(old)
