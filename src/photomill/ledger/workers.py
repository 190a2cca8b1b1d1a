"""Which workers are alive. This is for the verdict and the doctor only: leases decide who holds what."""

from typing import NamedTuple

from photomill.ledger.database import Ledger
from photomill.ledger.schema import workers

_FORGOTTEN_AFTER = 24 * 60 * 60


class Presence(NamedTuple):
    name: str
    workloads: str
    """The classes that it takes, between spaces. Empty for all, even those that its settings lack."""
    processes: int
    draining: bool
    outage: str | None
    """Why it has paused claiming."""
    unready: str
    """Between spaces, the fingerprints that it cannot do: their model is not at hand, or they are another version's."""

    def takes(self, workload: str) -> bool:
        return not self.workloads or f" {workload} " in f" {self.workloads} "


def beat(ledger: Ledger, presence: Presence) -> None:
    with ledger.writing() as connection:
        row = presence._asdict() | {"seen_at": ledger.now(connection)}
        connection.execute(ledger.upsert(workers).values(row).on_conflict_do_update(index_elements=["name"], set_=row))


def leave(ledger: Ledger, name: str) -> None:
    with ledger.writing() as connection:
        long_dead = workers.c.seen_at < ledger.now(connection) - _FORGOTTEN_AFTER
        connection.execute(workers.delete().where((workers.c.name == name) | long_dead))


def live_workers(ledger: Ledger) -> list[Presence]:
    """Those that have been heard from within a lease's time."""
    return [worker for worker, _ in heard_within(ledger, ledger.limits.lease_seconds)]


def heard_within(ledger: Ledger, seconds: float = _FORGOTTEN_AFTER) -> list[tuple[Presence, float]]:
    """Each with how long ago that was, the latest first. A worker that drained has left, and is not among them."""
    with ledger.reading() as connection:
        now = ledger.now(connection)
        heard = workers.select().where(workers.c.seen_at > now - seconds).order_by(workers.c.seen_at.desc())
        return [(Presence._make(row[:-1]), now - row.seen_at) for row in connection.execute(heard)]
