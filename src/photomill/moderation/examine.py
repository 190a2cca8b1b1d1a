"""Views to a verdict. The worst view and the worst check win, and what could not be checked is never approved."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from photomill.domain.states import Moderation
from photomill.domain.verdicts import CannotAnswer, Verdict
from photomill.moderation.checks import Check, Checks, Endpoint
from photomill.moderation.pieces import pieces

if TYPE_CHECKING:
    from photomill.inference.pixels import Bytes
    from photomill.moderation.models import Scorer


@dataclass(frozen=True, order=True)
class _Finding:
    rejects: bool
    score: float
    by: str
    reason: str


class _Tally:
    """What the checks have said so far about one photo."""

    def __init__(self, checks: Checks, threads: int) -> None:
        self._checks = checks
        self._threads = threads
        self._seen = 0
        self._scores: dict[str, float] = {}
        self._worst: _Finding | None = None
        self.failures: dict[str, str] = {}

    def add(self, view: "Bytes", number: int) -> None:
        for piece in pieces(view):
            self._seen += 1
            if self._seen > self._checks.max_views:
                return
            for check in self._checks.each:
                if check.name not in self.failures and not (self._worst and self._worst.rejects):
                    self._ask(check, piece, number)

    def _ask(self, check: Check, piece: "Bytes", number: int) -> None:
        try:
            scores = scores_of(check, piece, self._threads)
        except Exception as error:  # a runtime may raise anything, and none of it says the picture is fine
            self.failures[check.name] = f"The {check.name} check could not answer: {' '.join(str(error).split())}."
            return
        for label, threshold in check.thresholds:
            key, score = f"{check.name}.{label}", scores[label]
            self._scores[key] = max(round(score, 4), self._scores.get(key, 0))
            if score >= threshold.review:
                rejects = threshold.reject is not None and score >= threshold.reject
                rule = f"rejects from {threshold.reject:g}" if rejects else f"asks a person from {threshold.review:g}"
                reason = f"The {check.name} check scored {label} {score:.2f} in view {number}, and {rule}."
                finding = _Finding(rejects, score, check.name, reason)
                self._worst = max(finding, self._worst or finding)

    def verdict(self) -> Verdict:
        worst, scores = self._worst, self._scores
        if not self._checks.automatic:
            return Verdict(decision=Moderation.PENDING, by="policy", reason="No automatic check is set up.")
        if worst and worst.rejects:
            return Verdict(decision=Moderation.REJECTED, by=worst.by, reason=worst.reason, scores=scores)
        if self.failures or not self._seen:
            raise CannotAnswer(" ".join(self.failures.values()) or "There was nothing to check.")
        if worst:
            return Verdict(decision=Moderation.PENDING, by=worst.by, reason=worst.reason, scores=scores)
        if self._seen > self._checks.max_views:
            reason = f"Only the first {self._checks.max_views:,} views were checked. Raise max_views to check more."
            return Verdict(decision=Moderation.PENDING, by="policy", reason=reason, scores=scores)
        by = ", ".join(check.name for check in self._checks.each)
        return Verdict(decision=Moderation.APPROVED, by=by, reason="No score reached a threshold.", scores=scores)


def examine(views: Iterable["Bytes"], checks: Checks, threads: int) -> Verdict:
    """Goes through every view even once the verdict is clear, since the caller may be hashing them as they pass."""
    tally = _Tally(checks, threads)
    try:
        for number, view in enumerate(views, 1):
            tally.add(view, number)
    except CannotAnswer as error:
        tally.failures["views"] = str(error)
    return tally.verdict()


def scores_of(check: Check, rgb: "Bytes", threads: int) -> dict[str, float]:
    scores = _scorer(check, threads)(rgb)
    for label, _ in check.thresholds:
        if label not in scores:
            raise ValueError(f"it gave no score for {label}")
        if not 0 <= scores[label] <= 1:
            raise ValueError(f"its score for {label} is {scores[label]}, where one from 0 to 1 was expected")
    return scores


@lru_cache(maxsize=3)
def _scorer(check: Check, threads: int) -> "Scorer":
    if isinstance(check.source, Endpoint):
        from photomill.moderation import service

        return service.scorer(check.source, check.side)
    from photomill.moderation import classifier, nudenet

    return (nudenet.scorer if check.name == "nudenet" else classifier.scorer)(check.source, threads)
