"""What a run has written into its output folder, which is all that it may ever replace."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import sqlalchemy as sa

from photomill.ledger.bulk import Write, insert_rows
from photomill.ledger.database import Ledger
from photomill.ledger.rows import Placement
from photomill.ledger.schema import placements

_SLOTS_PER_QUERY = 500
_NEW = Write(placements, Placement._fields)
_AT = (
    sa.select(*(placements.c[name] for name in Placement._fields))
    .where(placements.c.slot.in_(sa.bindparam("at", expanding=True)))
    .order_by(placements.c.id)
)


def record_placements(connection: sa.Connection, placed: Sequence[Placement]) -> None:
    insert_rows(connection, _NEW, placed)


def placed_at(ledger: Ledger, slot: str) -> list[Placement]:
    return placed_at_each(ledger, [slot])[slot]


def placed_at_each(ledger: Ledger, slots: Sequence[str]) -> dict[str, list[Placement]]:
    """Oldest first, for every slot that is asked for."""
    found: dict[str, list[Placement]] = {slot: [] for slot in slots}
    slots = list(found)
    with ledger.reading() as connection:
        for start in range(0, len(slots), _SLOTS_PER_QUERY):
            for row in connection.execute(_AT, {"at": slots[start : start + _SLOTS_PER_QUERY]}):
                found[row.slot].append(Placement._make(row))
    return found


def place(ledger: Ledger, placed: Sequence[Placement]) -> None:
    with ledger.writing() as connection:
        record_placements(connection, placed)


def disown(ledger: Ledger, slots: Iterable[str]) -> None:
    _for_each(ledger, placements.delete(), ({"at": slot} for slot in slots))


def move_origin(ledger: Ledger, origins: Iterable[tuple[str, str]]) -> None:
    """The photos behind these slots were found in a new place."""
    moved = placements.update().values(origin=sa.bindparam("to"))
    _for_each(ledger, moved, ({"at": slot, "to": origin} for slot, origin in origins))


def _for_each(ledger: Ledger, statement: sa.Update | sa.Delete, rows: Iterator[dict[str, str]]) -> None:
    with ledger.writing() as connection:
        while some := list(islice(rows, _SLOTS_PER_QUERY)):
            connection.execute(statement.where(placements.c.slot == sa.bindparam("at")), some)
