"""What the API does by the clock. It keeps the ledger true even when every worker is gone."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import NamedTuple

from photomill.domain.errors import Outage
from photomill.ledger.claims import reap
from photomill.ledger.gates import expire_uploads
from photomill.ledger.tallies import fold, hold_bookmark
from photomill.service.cleaning import DAY, expire, hand_over_strays, sweep_store
from photomill.service.derivatives import Derivatives
from photomill.service.home import Home
from photomill.service.paging import Watch
from photomill.service.sending import Sender

_TICK = 0.25
_HOUR = 60 * 60
_DRAFT_SECONDS = _HOUR
_PATIENCE_AT_EXIT = 2
_REST_PER_WORK = 4
_LONGEST_REST = 10

log = logging.getLogger(__name__)


class _Chore(NamedTuple):
    do: Callable[[], object]
    every: float
    first_after: float = 0


@contextmanager
def doing_chores(home: Home, derivatives: Derivatives) -> Iterator[None]:
    """Each list has a thread, so that no slow storage, long clean-up or wait for a lock holds back a page."""
    ledger = home.ledger
    with ledger.writing() as connection:
        # From the first request on, erasing a batch must keep its events in the tallies.
        hold_bookmark(ledger, connection)
    rounds = {
        "paging": [
            _Chore(Watch(home).look, 1),
            _Chore(Sender(home, pages=True).send_due, 1),
        ],
        "tallies": [_Chore(partial(fold, ledger), 1)],
        "chores": [
            _Chore(Sender(home).send_due, _TICK),
            _Chore(derivatives.trim, _TICK),
            _Chore(partial(reap, ledger), 1),
            _Chore(partial(expire_uploads, ledger), 1),
        ],
        "sweep": [_Chore(partial(sweep_store, home), 1)],
        "retention": [
            _Chore(partial(_expire, home), _HOUR),
            _Chore(partial(_drop_dead_drafts, home), 10 * 60),
            _Chore(partial(hand_over_strays, home), DAY, first_after=10 * 60),
        ],
    }
    stop = threading.Event()
    threads = [
        threading.Thread(target=_repeat, args=(chores, stop), name=name, daemon=True) for name, chores in rounds.items()
    ]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        # A chore may be cut off at any point: the next process takes it up.
        for thread in threads:
            thread.join(_PATIENCE_AT_EXIT)


def _repeat(chores: Sequence[_Chore], stop: threading.Event) -> None:
    due = {chore: time.monotonic() + chore.first_after for chore in chores}
    while not stop.wait(_TICK):
        for chore in [chore for chore, at in due.items() if at <= time.monotonic()]:
            try:
                started = time.thread_time()
                chore.do()
                # One that has much to look through rests longer, and leaves the process to its requests.
                rest = min(_REST_PER_WORK * (time.thread_time() - started), _LONGEST_REST)
                due[chore] = time.monotonic() + max(chore.every, rest)
            except Exception as error:
                log.warning(
                    "A chore failed, and will be tried again: %s", error, exc_info=not isinstance(error, Outage)
                )
                due[chore] = time.monotonic() + min(chore.every, 60) + 5


def _expire(home: Home) -> None:
    if any(expired := expire(home)):
        log.info("Removed what was past its retention.", extra=expired._asdict())


def _drop_dead_drafts(home: Home) -> None:
    """What a killed process was writing."""
    for draft in home.store.scratch.glob("*"):
        with suppress(FileNotFoundError):
            if draft.stat().st_mtime < time.time() - _DRAFT_SECONDS:
                draft.unlink()
