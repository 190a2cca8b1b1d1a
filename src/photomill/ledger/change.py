"""One batch's share of a transaction: its photos' moves, their events, its counters, state and revision.

Every transition goes through here, so these commit together. A change has its batch to itself, unless it is a
worker's: those run side by side, each on photos that it has locked, and queue only for the batch's row at the end.
So counters are added to, and the state is derived from what the row then says.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import compress
from operator import is_not
from typing import Any

import sqlalchemy as sa

from photomill.domain.errors import NotFound
from photomill.domain.shapes import Shape
from photomill.domain.states import (
    PHOTO_MOVES,
    BatchState,
    Counts,
    CutoutCheck,
    Moderation,
    PhotoState,
    WaitingOn,
    derive_state,
    gates_open,
    waiting_on,
)
from photomill.ledger.bulk import Write, write_around
from photomill.ledger.database import NOW, Ledger
from photomill.ledger.rows import BatchRow, PhotoRow, batch_row, tally_of
from photomill.ledger.schema import batches, events, photos
from photomill.ledger.snapshots import batch_shape, photo_shape
from photomill.ledger.webhooks import queue_webhook

_THE_BATCH = batches.c.key == sa.bindparam("batch_key")
_BATCH = sa.select(batches, NOW).where(_THE_BATCH)
_LOCK_BATCH = _BATCH.with_for_update()
_EVENTS = Write(events, ("batch", "photo", "at", "type", "by", "detail"))
_ADDED = [f"more_{name}" for name in Counts._fields]


class Change:
    def __init__(self, ledger: Ledger, connection: sa.Connection, batch: BatchRow, now: float) -> None:
        self.ledger = ledger
        self.limits = ledger.limits
        self.connection = connection
        self.batch = batch
        self.now = now
        self._touched = self._revised = False
        self._set: dict[str, object] = {}
        self._added = self._added_in_all = Counts()
        self._moved: dict[int, tuple[PhotoRow, PhotoRow]] = {}
        self._events: list[tuple[object, ...]] = []

    @property
    def cancelled(self) -> bool:
        return self.batch.cancel_requested_at is not None

    def select(self, query: sa.Executable, **parameters: object) -> list[PhotoRow]:
        if self._moved:
            self._flush()
        rows = self.connection.execute(query, {"batch": self.batch.key, **parameters})
        return list(map(PhotoRow._make, rows.all()))

    def move(
        self, before: PhotoRow, after: PhotoRow, event: str, detail: str | None = None, by: str | None = None
    ) -> PhotoRow:
        if after.state is not before.state and after.state not in PHOTO_MOVES[before.state]:
            raise AssertionError(f"{before.id} cannot go from {before.state} to {after.state}")
        self.log(event, before.key, by or after.worker or before.worker, detail)
        if self.publishes(after):
            after = after._replace(published_at=self.now)
            self.log("photo.published", before.key)
        self._moved[before.key] = self._moved.get(before.key, (before,))[0], after
        if before.published and not after.published:
            self._notify("photo.unpublished", photo_shape(after))
        return after

    def move_all(self, which: sa.ColumnElement[bool], event: str, **values: object) -> int:
        """Change any number of photos without reading them. The caller adjusts the counters."""
        self._touched = True
        self._flush()
        chosen = (photos.c.batch == self.batch.key) & which
        logged = sa.select(photos.c.batch, photos.c.key, sa.literal(self.now), sa.literal(event)).where(chosen)
        self.connection.execute(events.insert().from_select(["batch", "photo", "at", "type"], logged))
        return self.connection.execute(photos.update().where(chosen).values(values)).rowcount

    def publishes(self, photo: PhotoRow) -> bool:
        """Whether this is the moment at which the photo's last gate opens."""
        return (
            photo.published_at is None
            and gates_open(photo.state, photo.moderation, photo.cutout_check)
            and not self.cancelled
            and (not self.batch.all_or_nothing or self.batch.state is BatchState.SUCCEEDED)
        )

    def set(self, **values: Any) -> None:
        """Columns of the batch, other than its counters."""
        self._set |= values
        self.batch = self.batch._replace(**values)

    def count(self, difference: Counts) -> None:
        self._added = self._added.plus(difference)
        self.batch = self.batch._replace(counts=self.batch.counts.plus(difference))

    def log(self, event: str, photo: int | None = None, by: str | None = None, detail: str | None = None) -> None:
        self._touched = True
        # A decoder's message may quote the file, and PostgreSQL's text holds no NUL.
        self._events.append((self.batch.key, photo, self.now, event, by, detail and detail.replace("\0", "")))

    def settle(self) -> None:
        if not self._touched:
            return
        self._flush()
        waited_on = waiting_on(self.batch.counts.plus(self._added_in_all, -1))
        self._publish_all_or_nothing()
        state = derive_state(self.batch.state, self.batch.counts, self.batch.all_or_nothing)
        ended = state.terminal and not self.batch.state.terminal
        if state is not self.batch.state:
            self.log(f"batch.{state}")
            self.set(
                state=state,
                finished_at=self.batch.updated_at if state.terminal else None,
                cancel_acknowledged_at=self.batch.updated_at if state is BatchState.CANCELLED else None,
            )
            self._flush()
        for_review = not state.terminal and waiting_on(self.batch.counts) is WaitingOn.REVIEW is not waited_on
        if self.batch.webhook_url and (ended or for_review):
            self._notify(f"batch.{state if ended else 'awaiting_review'}", batch_shape(self.connection, self.batch))

    def _notify(self, event: str, data: Shape) -> None:
        if self.batch.webhook_url:
            queue_webhook(self.connection, self.batch, event, data, self.now)

    def _publish_all_or_nothing(self) -> None:
        batch, counts = self.batch, self.batch.counts
        if not batch.all_or_nothing or batch.state.terminal or self.cancelled or waiting_on(counts) is not None:
            return
        held_back = sa.exists().where(
            photos.c.batch == batch.key,
            (photos.c.state != PhotoState.SUCCEEDED)
            | (photos.c.moderation == Moderation.REJECTED)
            | (photos.c.cutout_check == CutoutCheck.REFUSED),
        )
        if not self.connection.scalar(sa.select(held_back)):
            self.count(Counts(published=self.move_all(sa.true(), "photo.published", published_at=self.now)))

    def _flush(self) -> None:
        """Events get their IDs under the lock of the batch's row, so a batch's events commit in the order of those."""
        updates: dict[Write, list[tuple[object, ...]]] = defaultdict(list)
        for before, after in self._moved.values():
            if any(changed := tuple(map(is_not, before, after))):
                updates[_photo_update(changed)].append((after.key, *compress(after, changed)))
        was, became = zip(*self._moved.values(), strict=True) if self._moved else ((), ())
        added = self._added.plus(tally_of(became)).plus(tally_of(was), -1)
        values: dict[str, object] = {
            "batch_key": self.batch.key,
            "changed_at": self.now,
            "revisions": int(not self._revised),
        }
        values |= dict(zip(_ADDED, added, strict=True)) | {f"new_{name}": new for name, new in self._set.items()}
        logged = {_EVENTS: self._events} if self._events else {}
        self.batch = batch_row(write_around(self.connection, updates, _batch_update(tuple(self._set)), values, logged))
        self._added_in_all = self._added_in_all.plus(added)
        self._revised, self._set, self._added, self._moved, self._events = True, {}, Counts(), {}, []


@contextmanager
def changing(ledger: Ledger, batch: int, as_worker: bool = False) -> Iterator[Change]:
    """A worker may change only photos that it holds or has selected FOR UPDATE."""
    with ledger.writing() as connection:
        ledger.lock_batch(connection, batch, exclusive=not as_worker)
        row = connection.execute(_BATCH if as_worker else _LOCK_BATCH, {"batch_key": batch, **ledger.clock()}).first()
        if row is None:
            raise Erased("The batch was erased.")
        change = Change(ledger, connection, batch_row(row[:-1]), row[-1])
        yield change
        change.settle()


class Erased(NotFound):
    """The batch is no longer in the ledger."""


@cache
def _photo_update(changed: tuple[bool, ...]) -> Write:
    return Write(photos, ("key", *compress(PhotoRow._fields, changed)), updates=True)


@cache
def _batch_update(columns: tuple[str, ...]) -> sa.Update:
    """A worker that began later may have committed first, and the batch's time does not go back."""
    now = sa.bindparam("changed_at", type_=sa.Double)
    values: dict[str, Any] = {
        "revision": batches.c.revision + sa.bindparam("revisions"),
        "updated_at": sa.case((batches.c.updated_at > now, batches.c.updated_at), else_=now),
    }
    values |= {name: batches.c[name] + sa.bindparam(added) for name, added in zip(Counts._fields, _ADDED, strict=True)}
    values |= {name: sa.bindparam(f"new_{name}") for name in columns}
    return batches.update().where(_THE_BATCH).values(values).returning(batches)
