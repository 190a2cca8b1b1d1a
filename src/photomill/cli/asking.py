"""Commands that look at or steer a batch from outside: a run's, by its folder, or the service's, by its ID."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pydantic import TypeAdapter

from photomill.cli.terminal import duration, printable
from photomill.domain.commands import CutoutRuling, ModerationRuling, Retry
from photomill.domain.errors import UsageError
from photomill.domain.shapes import Batch
from photomill.folder.output import existing, opened, owned
from photomill.folder.placing import Placer
from photomill.folder.reports import report_run
from photomill.ledger.batches import cancel
from photomill.ledger.database import Ledger
from photomill.ledger.gates import rule
from photomill.ledger.queries import Which, find_batch, list_batches, list_events, list_photos, snapshot
from photomill.ledger.rows import BatchRow
from photomill.service import intake
from photomill.service.home import open_home
from photomill.settings import Settings

_LISTED = 20


def is_batch_id(where: str) -> bool:
    return bool(re.fullmatch(r"bat_\w+", where)) and not Path(where).is_dir()


def show_status(where: str | None, json: bool, settings: Settings) -> None:
    if where is None:
        with open_home(settings) as home:
            found = [snapshot(home.ledger, row.key) for row in list_batches(home.ledger, most=_LISTED)]
        place = "the database" if settings.database_url else settings.home
        listing = "\n".join(_describe(batch)[0] for batch in found) or f"There is no batch in {place}."
        print(TypeAdapter(list[Batch]).dump_json(found, indent=2).decode() if json else listing)
        return
    with _batch(where, settings) as (ledger, row):
        _show(snapshot(ledger, row.key), json)


def show_events(where: str, json: bool, settings: Settings) -> None:
    with _batch(where, settings) as (ledger, row):
        for event in list_events(ledger, row.key):
            by = event.by and f"by {event.by}"
            words = (f"{event.at:%Y-%m-%d %H:%M:%S.%f}"[:-3], f"{event.type:<16}", event.name, by, event.detail)
            print(event.model_dump_json() if json else printable("  ".join(filter(None, words))))


def cancel_batch(where: str, json: bool, settings: Settings) -> None:
    with _batch(where, settings) as (ledger, row):
        _show(snapshot(ledger, cancel(ledger, row.key).key), json)


def retry_batch(batch_id: str, retry: Retry, json: bool, settings: Settings) -> None:
    with open_home(settings) as home:
        follow_up = intake.retry(home, find_batch(home.ledger, batch_id, None), retry, may_waive=True)
        _show(snapshot(home.ledger, follow_up.key), json)


def decide(
    where: str, ruling: ModerationRuling | CutoutRuling, names: Sequence[str], by: str, settings: Settings
) -> None:
    """On the named photos, or with no names on all that wait for this kind of decision."""
    with _batch(where, settings) as (ledger, row), ledger.writing():
        waiting = "moderation" if isinstance(ruling, ModerationRuling) else "cutout_check"
        photos = [] if names else list(list_photos(ledger, row.key, Which(awaiting="review")))
        photos = [photo for photo in photos if getattr(photo, waiting) == "pending"]
        for name in names:
            if not (named := list(list_photos(ledger, row.key, Which(name=name)))):
                raise UsageError(f"{where} has no photo named {name}")
            photos += named
        for photo in photos:
            rule(ledger, photo, ruling, by)
    if not is_batch_id(where):
        update_folder(Path(where), settings)
    show_status(where, False, settings)


def update_folder(root: Path, settings: Settings) -> None:
    """Bring a run's files and reports into line with the decisions in its ledger."""
    with owned(existing(root), settings.limits, lambda: print("Waiting for the run to end.")) as folder:
        Placer(folder).recover()
        report_run(folder, folder.last_batch())


def _show(batch: Batch, json: bool) -> None:
    print(batch.model_dump_json(indent=2) if json else "\n".join(_describe(batch)))


def _describe(batch: Batch) -> list[str]:
    counts = batch.counts
    parts = [f"{number:,} {state.replace('_', ' ')}" for state, number in counts if number and state != "total"]
    lines = [f"{batch.id} {batch.state}: of {counts.total:,} photos, {', '.join(parts)}"]
    if batch.waiting_on:
        left = f", with about {duration(batch.eta_seconds)} of work left" if batch.eta_seconds else ""
        lines.append(f"Waiting on {batch.waiting_on}{left}. Last change at {batch.updated_at:%Y-%m-%d %H:%M:%S} UTC")
    return lines + [printable(f"  {error.name}: {error.message}") for error in batch.errors]


@contextmanager
def _batch(where: str, settings: Settings) -> Iterator[tuple[Ledger, BatchRow]]:
    if is_batch_id(where):
        with open_home(settings) as home:
            yield home.ledger, find_batch(home.ledger, where, None)
    else:
        with opened(existing(Path(where)), settings.limits) as folder:
            yield folder.ledger, folder.last_batch()
