"""`run` and `retry`: from checked arguments to a summary and an exit status."""

import sys
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path

from photomill.cli.exits import Exit
from photomill.cli.progress import Progress
from photomill.cli.summary import Ending
from photomill.cli.terminal import NO_CHECK, plural, printable
from photomill.domain.commands import Retry
from photomill.domain.errors import Outage, UsageError
from photomill.folder.manifest import Columns
from photomill.folder.names import Template
from photomill.folder.output import OutputFolder, existing, owned
from photomill.folder.plan import plan
from photomill.folder.reports import report_run
from photomill.folder.run import forget_old_batches, take_over, work
from photomill.folder.scan import scan_sources
from photomill.folder.watch import settled_scans
from photomill.ledger.queries import snapshot
from photomill.ledger.rows import BatchRow
from photomill.moderation.provision import provide_checks
from photomill.recipes.schema import Recipe
from photomill.settings import Settings
from photomill.worker.follow_up import follow_up
from photomill.worker.task import prepare


def run_sources(
    sources: Sequence[str],
    recipe: Recipe,
    out: Path,
    names: str | None,
    columns: Columns,
    watch: bool,
    moderate: bool | None,
    server: str | None,
    settings: Settings,
) -> Exit:
    if server and watch:
        raise UsageError("--watch does not go with --server")
    template = Template(names, recipe)
    scan = partial(scan_sources, sources, out.resolve(), columns, settings.limits)
    found = scan()
    if not found and not watch:
        others = f", only {plural(found.skipped, 'other file')}" if found.skipped else ""
        raise UsageError(f"there are no photos in {', '.join(sources)}{others}")
    if server:
        from photomill.cli.remote import run_remotely

        with _own(out.resolve(), settings) as folder:
            take_over(folder)
            return run_remotely(server, folder, found, recipe, template, moderate is not False)
    moderate = bool(moderate)
    # Models are fetched before anything is written, so that a failed download leaves nothing behind.
    prepare(recipe)
    if moderate and not provide_checks(settings.moderation).automatic:
        _say(NO_CHECK)
    with _own(out.resolve(), settings) as folder:
        take_over(folder)
        if not watch:
            return _finish(folder, plan(folder, found, recipe, template, moderate), found.skipped, settings)
        _say("Watching. Press Ctrl-C to stop.")
        for found in settled_scans(scan, settings.settle_seconds, lambda problem: _say(f"Waiting: {problem}")):
            status = _finish(folder, plan(folder, found, recipe, template, moderate), found.skipped, settings)
            if status is Exit.INTERRUPTED:
                break
        return Exit.INTERRUPTED


def retry_folder(path: Path, retry: Retry, settings: Settings) -> Exit:
    with _own(existing(path), settings) as folder:
        take_over(folder)
        return _finish(folder, follow_up(folder.ledger, folder.last_batch(), retry), 0, settings)


def _own(root: Path, settings: Settings) -> AbstractContextManager[OutputFolder]:
    return owned(root, settings.limits, lambda: _say(f"Another run is using {root}. Waiting for it to end."))


def _finish(folder: OutputFolder, batch: BatchRow, skipped: int, settings: Settings) -> Exit:
    started = time.monotonic()
    with Progress(batch.counts) as progress:
        worked = work(folder, batch, settings, progress)
    if worked.outage and not worked.interrupted:
        raise Outage(f"{worked.outage}. No photo was charged, and the same command resumes")
    forget_old_batches(folder)
    reports, final = report_run(folder, worked.batch), snapshot(folder.ledger, batch.key)
    seconds = time.monotonic() - started
    return Ending(
        folder.root, final, reports, seconds, batch.counts.succeeded, skipped, worked.diverted, worked.interrupted
    ).tell()


def _say(line: str) -> None:
    print(printable(line), file=sys.stderr)
