"""What the operator's commands print."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pydantic import ValidationError

from photomill.cli.exits import Exit
from photomill.cli.terminal import duration, plural, printable
from photomill.domain.errors import UsageError
from photomill.domain.health import RecordedStall, StallNote, span
from photomill.ledger.access import list_keys
from photomill.ledger.backlog import read_backlog
from photomill.ledger.backup import back_up
from photomill.ledger.stalls import list_stalls, note_stall
from photomill.recipes.schema import Cutout
from photomill.service.cleaning import DAY, expire, hand_over_strays, sweep_store
from photomill.service.home import Home, open_home
from photomill.service.replay import ClassReplay, replay
from photomill.service.verdict import judge
from photomill.settings import Settings

_PAGES_SHOWN = 20


def check_health(settings: Settings, json: bool) -> Exit:
    with _service_home(settings) as home:
        health = judge(home.ledger, settings, read_backlog(home.ledger))
    print(health.model_dump_json(indent=2) if json else "\n".join(map(printable, health.message.split("\n"))))
    return Exit.SOME_FAILED if health.stalled else Exit.SUCCEEDED


def show_findings(settings: Settings, deep: bool, json: bool) -> Exit:
    from photomill.service.doctor import diagnose

    failed = False
    for found in diagnose(settings, deep):
        lines = [f"{found.level:<8} {found.check:<9} {found.summary}", *(" " * 19 + each for each in found.details)]
        print(found.model_dump_json() if json else "\n".join(map(printable, lines)), flush=True)
        failed |= found.level == "failed"
    return Exit.SOME_FAILED if failed else Exit.SUCCEEDED


def show_models(settings: Settings, efforts: Sequence[str], json: bool) -> None:
    from photomill.service.models import fetch_models, list_models

    if efforts:
        fetch_models(settings, [Cutout.model_validate({"effort": effort}) for effort in efforts])
    for model in list_models(settings):
        state = f"cached, {(model.bytes or 0) / 1e6:,.1f} MB" if model.cached else "not cached"
        line = f"{model.name:<30} {model.purpose:<11} {model.licence:<11} {state}{', not in use' * (not model.in_use)}"
        print(model.model_dump_json() if json else printable(line))


def clean_up(settings: Settings) -> None:
    with _service_home(settings) as home:
        removed = expire(home)._asdict() | {"stray_objects": hand_over_strays(home)}
        sweep_store(home)
    print("\n".join(f"{name.replace('_', ' ')}: {number:,}" for name, number in removed.items()))
    if (removed["batches"] or removed["stray_objects"]) and settings.erase_grace_seconds:
        print(f"The service, or this command again, deletes their files after {span(settings.erase_grace_seconds)}.")


def back_up_ledger(settings: Settings, file: Path) -> None:
    with _service_home(settings) as home:
        back_up(home.ledger, file)
    print(f"The ledger is in {file}. Copy {settings.storage_url or home.settings.home / 'store'} next.")


def show_stalls(settings: Settings, json: bool) -> None:
    with _service_home(settings) as home:
        found = list_stalls(home.ledger)
    for stall in found:
        print(stall.model_dump_json() if json else _describe(stall))
    if not found and not json:
        print("No stall is recorded.")


def write_note(settings: Settings, stall: int, text: str) -> None:
    try:
        note = StallNote(note=text).note
    except ValidationError as error:
        raise UsageError(f"the note: {error.errors()[0]['msg']}") from None
    with _service_home(settings) as home:
        print(_describe(note_stall(home.ledger, stall, note)))


def show_replay(settings: Settings, age: float | None, window: float | None, days: float, json: bool) -> None:
    with _service_home(settings) as home:
        replays = replay(home.ledger, settings, age, window, days * DAY)
    for each in replays:
        print(each.model_dump_json() if json else "\n".join(_replay_lines(each)))
    if not replays and not json:
        print(f"There was no work in the last {days:g} days.")


@contextmanager
def _service_home(settings: Settings) -> Iterator[Home]:
    """A mistyped home is made anew and found healthy, which must not pass unnoticed. Any service's has a key."""
    with open_home(settings) as home:
        if home.ledger.embedded and not list_keys(home.ledger):
            print(f"No service has run in {settings.home}. Are these the service's settings?", file=sys.stderr)
        yield home


def _describe(stall: RecordedStall) -> str:
    lasted = duration(stall.seconds) + ("" if stall.ended_at else " so far")
    words = (stall.id, f"{stall.began_at:%Y-%m-%d %H:%M:%S}", lasted, stall.workload, stall.batch_id)
    return printable("  ".join(map(str, (*words, f"first: {stall.signal}", stall.cause, stall.note or "(no note)"))))


def _replay_lines(found: ClassReplay) -> Iterator[str]:
    yield f"class {found.workload}"
    for name, spread in (("processing", found.processing), ("waiting", found.waiting)):
        if spread:
            figures = ", ".join(f"{rank} {duration(value)}" for rank, value in spread if rank != "count")
            yield f"  {name}, of {plural(spread.count, 'claim')}: {figures}"
    yield f"  longest time with work and no completion: {duration(found.longest_silence_seconds)}"
    outcomes = {"current": found.current} | ({"proposed": found.proposed} if found.proposed != found.current else {})
    for name, outcome in outcomes.items():
        thresholds = f"age {span(outcome.stall_age)}, window {span(outcome.stall_window)}"
        yield f"  {name} ({thresholds}): {plural(len(outcome.pages), 'page')}"
        for page in outcome.pages[:_PAGES_SHOWN]:
            yield f"    {page.began_at:%Y-%m-%d %H:%M:%S} UTC for {duration(page.seconds)}"
        if outcome.pages[_PAGES_SHOWN:]:
            yield "    --json lists the rest"
