"""Creating and cancelling a batch."""

import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

import sqlalchemy as sa

from photomill.domain.errors import Conflict, UsageError
from photomill.domain.shapes import Original
from photomill.domain.states import BatchState, Counts, Moderation, PhotoState
from photomill.domain.work import Source
from photomill.ledger.bulk import Write, insert_rows
from photomill.ledger.change import Change, changing
from photomill.ledger.claims import take_back
from photomill.ledger.database import Ledger
from photomill.ledger.objects import record_objects
from photomill.ledger.rows import BatchRow, PhotoRow, batch_row, tally_of
from photomill.ledger.schema import batches, photos

_CHUNK = 2_000


@dataclass(frozen=True)
class NewBatch:
    recipe: str
    fingerprint: str
    stands_for: str | None = None
    manifest: str | None = None
    workspace: str = "default"
    workload: str = "bulk"
    moderated: bool = True
    all_or_nothing: bool = False
    extras: str = ""
    webhook_url: str | None = None
    retry_of: str | None = None


@dataclass(frozen=True, slots=True)
class NewPhoto:
    name: str
    source: Source | None
    reference: str | None = None
    origin: str | None = None
    target: str | None = None
    carries: int | None = None
    """The key of an earlier photo, succeeded or failed, whose result this one takes over."""
    original: Original | None = None
    """What a stored source is known to hold, so that it is not examined again."""


def create_batch(ledger: Ledger, new: NewBatch, manifest: Iterable[NewPhoto]) -> BatchRow:
    """All of the manifest is stored, or none of it."""
    with ledger.writing() as connection:
        ledger.guard(connection, exclusive=False)
        now = ledger.now(connection)
        values = vars(new) | Counts()._asdict() | {"stands_for": new.stands_for or new.fingerprint}
        values |= {"id": f"bat_{secrets.token_hex(10)}", "state": BatchState.QUEUED, "revision": 0, "turn": 0}
        values |= {"carried": 0, "created_at": now, "updated_at": now}
        change = Change(ledger, connection, batch_row(connection.execute(_INSERT_BATCH, values).one()), now)
        change.log("batch.queued", detail=new.retry_of and f"follows {new.retry_of}")
        remaining = iter(manifest)
        while chunk := list(islice(remaining, _CHUNK)):
            _add_photos(change, chunk)
        change.settle()
    return change.batch


def cancel(ledger: Ledger, batch: int) -> BatchRow:
    """Commit order decides: what was published before this stays, and nothing is published after it."""
    with changing(ledger, batch) as change:
        if not change.cancelled:
            if change.batch.state.terminal:
                raise Conflict(f"{change.batch.id} has already {change.batch.state}, so there is nothing to cancel.")
            change.set(state=BatchState.CANCELLING, cancel_requested_at=change.now)
            change.log("batch.cancelling")
            waiting = photos.c.state == PhotoState.QUEUED
            moved = change.move_all(waiting, "photo.cancelled", state=PhotoState.CANCELLED, finished_at=change.now)
            change.count(Counts(queued=-moved, cancelled=moved, awaiting_upload=-change.batch.counts.awaiting_upload))
        take_back(change)
    return change.batch


_INSERT_BATCH = batches.insert().returning(batches)
_NEW_PHOTOS = Write(photos, PhotoRow._fields[1:])


def _add_photos(change: Change, chunk: Sequence[NewPhoto]) -> None:
    first = change.batch.counts.total
    if first + len(chunk) > change.limits.max_photos:
        raise UsageError(f"a batch holds at most {change.limits.max_photos:,} photos. Split it, or raise max_photos")
    wanted = [new.carries for new in chunk if new.carries is not None]
    finished = sa.select(photos).where(photos.c.key.in_(wanted))
    earlier = {photo.key: photo for photo in change.select(finished)} if wanted else {}
    rows = []
    for position, new in enumerate(chunk, first):
        row = _queued(change, new, position)
        if new.carries in earlier:
            row = _carry(change, row, earlier[new.carries])
        rows.append(row)
    insert_rows(change.connection, _NEW_PHOTOS, [row[1:] for row in rows])
    record_objects(change.connection, rows)
    change.count(tally_of(rows))
    change.set(carried=change.batch.carried + sum(bool(row.finished_at) for row in rows))


def _queued(change: Change, new: NewPhoto, position: int) -> PhotoRow:
    return PhotoRow(
        key=0,
        id=f"pho_{change.batch.id.removeprefix('bat_')}{position:06x}",
        batch=change.batch.key,
        position=position,
        name=new.name,
        reference=new.reference,
        source=new.source,
        origin=new.origin,
        target=new.target,
        state=PhotoState.QUEUED,
        attempts=0,
        fence=0,
        suspect=False,
        worker=None,
        eligible_at=change.now if new.source else None,
        lease_expires_at=None,
        queued_at=change.now,
        started_at=None,
        finished_at=None,
        error=None,
        original=new.original,
        sha256=new.original.sha256 if new.original else None,
        operation_id=None,
        made=None,
        doubtful=False,
        moderation=change.batch.undecided,
        decision=None,
        cutout_check=None,
        published_at=None,
    )


def _carry(change: Change, new: PhotoRow, earlier: PhotoRow) -> PhotoRow:
    """The result and its gates come along. Publishing is this batch's own act."""
    if earlier.state not in (PhotoState.SUCCEEDED, PhotoState.FAILED):
        return new
    own = ("id", "batch", "position", "name", "reference", "source", "origin", "target", "eligible_at", "published_at")
    carried = earlier._replace(**{name: getattr(new, name) for name in own})
    if change.batch.moderated and carried.moderation is Moderation.WAIVED:
        raise Conflict(f"{earlier.name} was never moderated, so a moderated batch cannot take over its result")
    return carried._replace(published_at=change.now) if change.publishes(carried) else carried
