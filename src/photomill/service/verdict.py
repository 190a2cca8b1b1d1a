"""The one stall verdict: old work AND no completions, or old work that no live worker can claim."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from photomill.domain.access import Key, Scope
from photomill.domain.health import Cause, ClassHealth, Health, RecordedStall, Signal, Stall, Thresholds, span
from photomill.domain.states import BatchState
from photomill.ledger.backlog import Backlog, OpenBatch, last_completion_in, read_backlog
from photomill.ledger.database import Ledger
from photomill.ledger.snapshots import moment
from photomill.ledger.stalls import open_stalls
from photomill.ledger.write_lock import stuck_lock
from photomill.service.home import Home
from photomill.settings import Settings

_EXPLANATIONS = {
    Cause.NO_LIVE_WORKER: "no live worker takes this class",
    Cause.RECIPE_UNAVAILABLE: "no live worker can do its recipe, as the model is missing or it is another version's",
    Cause.WORKERS_PAUSED: "workers have paused claiming",
    Cause.PHOTOS_HELD: "workers hold photos and finish none",
    Cause.NOTHING_CLAIMED: "live workers claim nothing of this class",
}


class _Stuck(NamedTuple):
    batch: OpenBatch
    silent_at: float
    """When the window without completions was full."""


def is_operator(settings: Settings, key: Key) -> bool:
    return Scope.MONITOR in key.scopes or (key.may(Scope.ADMIN) and key.workspace == settings.operator_workspace)


def health_for(home: Home, key: Key) -> Health:
    workspace = None if is_operator(home.settings, key) else key.workspace
    return judge(home.ledger, home.settings, read_backlog(home.ledger), workspace)


def judge(
    ledger: Ledger, settings: Settings, backlog: Backlog, workspace: str | None = None, writing: bool = False
) -> Health:
    """With a workspace it tells of that one's batches alone, and is stalled only where those are held up.

    A caller that is `writing` has the ledger's lock itself.
    """
    recorded, lock = open_stalls(ledger), cache(lambda: None if writing else stuck_lock(ledger))
    seen = {each.row.workload for each in backlog.batches if workspace in (None, each.row.workspace)}
    classes = [
        _Class(ledger, backlog, name, Thresholds(*settings.stall_thresholds(name)), recorded.get(name)).health(
            workspace, lock
        )
        for name in sorted(seen | settings.shares.keys())
    ]
    pages = [each.message for each in classes if each.stalled]
    calm = _calm(sum(each.leased for each in classes), sum(each.waiting for each in classes))
    return Health(stalled=bool(pages), message="\n".join(pages) or calm, operator=workspace is None, classes=classes)


class _Class:
    def __init__(
        self, ledger: Ledger, backlog: Backlog, name: str, thresholds: Thresholds, recorded: RecordedStall | None
    ) -> None:
        self._ledger, self._backlog, self._name, self._thresholds = ledger, backlog, name, thresholds
        self._recorded = recorded if recorded and (recorded.stall_age, recorded.stall_window) == thresholds else None
        self._batches = [each for each in backlog.batches if each.row.workload == name]
        self._workers = backlog.serving(name)
        self._completed = backlog.last_completion(name)

    def health(self, workspace: str | None, lock: Callable[[], str | None]) -> ClassHealth:
        own = [each for each in self._batches if workspace in (None, each.row.workspace)]
        stuck = [each for each in self._stuck() if workspace in (None, each.batch.row.workspace)]
        leased, waiting = sum(each.row.counts.running for each in own), sum(each.waiting for each in own)
        stall, message = self._page(stuck, workspace is None, lock()) if stuck else (None, _calm(leased, waiting))
        return ClassHealth(
            workload=self._name,
            stalled=bool(stuck),
            message=message,
            stall=stall,
            waiting=waiting,
            leased=leased,
            oldest_eligible_age_seconds=self._backlog.age([each.eligible_since for each in own]),
            oldest_leased_age_seconds=self._backlog.age([each.leased_since for each in own]),
            last_completion_at=moment(self._completed) if self._completed and workspace is None else None,
            live_workers=len(self._workers),
            stall_age=self._thresholds.age,
            stall_window=self._thresholds.window,
        )

    def _stuck(self) -> list[_Stuck]:
        """Oldest first."""
        now = self._backlog.now
        at_workers = sorted(filter(_is_at_workers, self._batches), key=_since)
        overdue = [each for each in at_workers if _since(each) + self._thresholds.age < now]
        silent_at = self._silent_at(self._completed)
        # A retry makes a hung photo young again. That is no recovery, so a stall lasts until something completes.
        goes_on = self._recorded and (self._completed or 0) < self._recorded.began_at.timestamp()
        if silent_at <= now and (overdue or goes_on):
            return [_Stuck(each, silent_at) for each in at_workers if goes_on or _since(each) <= now]
        # The batch's own window has to be empty too, or each restart of the workers behind a deep queue would page.
        unclaimable = (
            _Stuck(each, self._silent_at(last_completion_in(self._ledger, each.row)))
            for each in overdue
            if each.waiting and not self._claimable(each)
        )
        return [each for each in unclaimable if each.silent_at <= now]

    def _silent_at(self, completed: float | None) -> float:
        return -math.inf if completed is None else completed + self._thresholds.window

    def _claimable(self, batch: OpenBatch) -> bool:
        return any(batch.row.fingerprint not in worker.unready for worker in self._workers)

    def _page(self, stuck: Sequence[_Stuck], operator: bool, lock: str | None) -> tuple[Stall, str]:
        batch, silent_at = stuck[0]
        row, counts, old_at = batch.row, batch.row.counts, _since(batch) + self._thresholds.age
        by_age = Signal.LEASED_AGE if _since(batch) == batch.leased_since else Signal.ELIGIBLE_AGE
        signal = by_age if old_at <= silent_at else Signal.NO_COMPLETIONS
        since = moment(min(max(old_at, silent_at), self._backlog.now))
        if operator and self._recorded:
            signal, since = self._recorded.signal, self._recorded.began_at
        # Behind a stuck lock no worker can be heard, so they would all seem dead.
        cause = Cause.WORKERS_PAUSED if lock else self._cause(batch)
        explanation = _EXPLANATIONS[cause]
        if operator and cause is Cause.WORKERS_PAUSED:
            explanation += f", as {lock or next(each.outage for each in self._workers if each.outage)}".rstrip(".")
        stall = Stall(
            batch_id=row.id,
            batches=len(stuck),
            signal=signal,
            cause=cause,
            explanation=explanation,
            runbook=cause.runbook,
            since=since,
        )
        others = f" and {len(stuck) - 1} more" if stuck[1:] else ""
        return stall, (
            f"batch stalled: 0 completions in {span(self._thresholds.window)}; {counts.total} photos, "
            f"{counts.succeeded + counts.failed} complete, {counts.running} leased, {batch.waiting} waiting. "
            f"Batch {row.id}{others}, class {self._name}, "
            f"{len(self._workers)} live worker{'s' * (len(self._workers) != 1)}. "
            f"Likely cause: {explanation}. See {cause.runbook}"
        )

    def _cause(self, batch: OpenBatch) -> Cause:
        if not self._workers:
            return Cause.NO_LIVE_WORKER
        if not self._claimable(batch):
            return Cause.RECIPE_UNAVAILABLE
        if any(worker.outage for worker in self._workers):
            return Cause.WORKERS_PAUSED
        held = any(each.row.counts.running or each.backing_off for each in self._batches)
        return Cause.PHOTOS_HELD if held else Cause.NOTHING_CLAIMED


def _is_at_workers(batch: OpenBatch) -> bool:
    counts = batch.row.counts
    return batch.row.state is not BatchState.CANCELLING and counts.running + counts.queued > counts.awaiting_upload


def _since(batch: OpenBatch) -> float:
    return min(batch.eligible_since or math.inf, batch.leased_since or math.inf)


def _calm(leased: int, waiting: int) -> str:
    return f"not stalled: {leased} leased, {waiting} waiting" if leased or waiting else "not stalled: idle"
