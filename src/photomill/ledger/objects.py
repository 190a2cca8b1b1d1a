"""Which stored objects are in use."""

from collections.abc import Collection, Sequence

import sqlalchemy as sa

from photomill.ledger.bulk import Write, insert_rows
from photomill.ledger.database import Ledger
from photomill.ledger.rows import PhotoRow
from photomill.ledger.schema import objects
from photomill.storage.keys import preview_key

_USED = Write(objects, ("key", "batch"))
_ORPHANED = Write(objects, ("key", "orphaned_at"))


def record_objects(connection: sa.Connection, photos: Sequence[PhotoRow]) -> None:
    insert_rows(connection, _USED, list({(key, photo.batch) for photo in photos for key in _objects(photo)}))


def orphan(ledger: Ledger, keys: Collection[str]) -> None:
    """Hand the sweep objects that were stored for nothing. It spares those that a batch uses."""
    if keys:
        with ledger.writing() as connection:
            now = ledger.now(connection)
            insert_rows(connection, _ORPHANED, [(key, now) for key in keys])


def _objects(photo: PhotoRow) -> set[str]:
    keys = photo.made.objects() if photo.made else set()
    if photo.source and photo.source.kind == "stored":
        keys.add(photo.source.location)
    if photo.operation_id:
        keys.add(preview_key(photo.operation_id))
    return keys
