"""Deleting, which goes the other way from writing: the ledger forgets first, and storage later."""

import re
import time
from collections.abc import Callable, Collection
from contextlib import suppress

import sqlalchemy as sa

from photomill.ledger.change import Erased, changing
from photomill.ledger.database import Ledger
from photomill.ledger.schema import answers, batches, decisions, events, objects, photos, pictures, webhooks
from photomill.storage.keys import ORIGINALS

_SWEPT_AT_ONCE = 500
_SWEEP_SECONDS = 0.25
_PHOTO_IN_KEY = re.compile(r"pho_[0-9a-f]+")


def erase(ledger: Ledger, batch: int, keep_originals: bool = False) -> None:
    """Keys are never used twice, so no claim on an erased photo can match a row again.

    What is known of a picture goes with its last photo, unless it was rejected and has to stay so.
    """
    from photomill.ledger.tallies import count_before_erasing  # a run's start should not pay for it

    with ledger.writing() as connection:
        ledger.guard(connection, exclusive=True)
        with suppress(Erased), changing(ledger, batch) as change:
            execute, row = connection.execute, change.batch
            theirs = sa.select(photos.c.sha256).where(photos.c.batch == batch)
            for table in (decisions, pictures):
                known = pictures.alias()
                blocked = (known.c.workspace == row.workspace) & (known.c.sha256 == table.c.sha256) & known.c.blocked
                elsewhere = (
                    sa.select(photos.c.key)
                    .join(batches)
                    .where(
                        photos.c.sha256 == table.c.sha256, batches.c.workspace == row.workspace, batches.c.key != batch
                    )
                )
                unused = table.c.sha256.in_(theirs) & ~sa.exists().where(blocked) & ~elsewhere.exists()
                execute(table.delete().where(table.c.workspace == row.workspace, unused))
            count_before_erasing(ledger, connection, batch)
            if keep_originals:
                execute(objects.delete().where(objects.c.batch == batch, objects.c.key.startswith(f"{ORIGINALS}/")))
            execute(objects.update().where(objects.c.batch == batch).values(batch=None, orphaned_at=change.now))
            for table in (webhooks, events, photos, answers):
                execute(table.delete().where(table.c.batch == batch))
            execute(batches.delete().where(batches.c.key == batch))


def sweep(ledger: Ledger, delete: Callable[[str], None], grace_seconds: float) -> None:
    """Delete the objects that no batch has used for the grace period. A batch that points at one first wins."""
    after: int | None = 0
    while after is not None:
        after = _sweep_some(ledger, delete, grace_seconds, after)


def _sweep_some(ledger: Ledger, delete: Callable[[str], None], grace_seconds: float, after: int) -> int | None:
    """No result is recorded meanwhile, so it takes few objects and stops early when storage is slow."""
    with ledger.reading() as connection:
        cutoff = ledger.now(connection) - grace_seconds
        due = objects.c.batch.is_(None) & (objects.c.orphaned_at <= cutoff)
        page = sa.select(objects.c.id, objects.c.key).where(due, objects.c.id > after).order_by(objects.c.id)
        if not (found := connection.execute(page.limit(_SWEPT_AT_ONCE)).all()):
            return None
        keys = {key for _, key in found}
        if not keys - _awaited(connection, keys):
            return int(found[-1].id)
    with ledger.writing() as connection:
        ledger.guard(connection, exclusive=True)
        in_use = objects.c.batch.is_not(None) | (objects.c.orphaned_at > cutoff)
        wanted = set(connection.scalars(sa.select(objects.c.key).where(objects.c.key.in_(keys), in_use).distinct()))
        awaited, done, until = _awaited(connection, keys), [], time.monotonic() + _SWEEP_SECONDS
        for after, key in found:
            if key not in awaited:
                if key not in wanted:
                    delete(key)
                    wanted.add(key)
                done.append(after)
            if time.monotonic() > until:
                break
        connection.execute(objects.delete().where(objects.c.id.in_(done)))
    return after


def _awaited(connection: sa.Connection, keys: Collection[str]) -> set[str]:
    """Outputs of unfinished photos. The next attempt writes the same names, and points at them only afterwards."""
    owners = {key: owner[0] for key in keys if (owner := _PHOTO_IN_KEY.search(key))}
    unfinished = sa.select(photos.c.id).where(photos.c.id.in_(owners.values()), photos.c.finished_at.is_(None))
    waiting = set(connection.scalars(unfinished))
    return {key for key, owner in owners.items() if owner in waiting}
