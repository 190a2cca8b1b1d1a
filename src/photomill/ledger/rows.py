"""Rows of the ledger as values. Their fields are their tables' columns, in order."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple

from photomill.domain.shapes import Decision, Error, Original
from photomill.domain.states import (
    BatchState,
    Counts,
    CutoutCheck,
    Moderation,
    PhotoState,
    awaits_review,
    is_published,
)
from photomill.domain.work import Made, Source


class BatchRow(NamedTuple):
    key: int
    id: str
    workspace: str
    workload: str
    recipe: str
    fingerprint: str
    stands_for: str
    """The fingerprint that its results answer. It differs when only doubtful cutouts were redone with more effort."""
    manifest: str | None
    moderated: bool
    all_or_nothing: bool
    extras: str
    """A hash of the pictures that its recipe draws, which a decision on a photo covers too."""
    webhook_url: str | None
    retry_of: str | None
    state: BatchState
    revision: int
    turn: int
    """Batches take turns at being claimed from, lowest first."""
    carried: int
    """How many results it took over from earlier batches."""
    created_at: float
    updated_at: float
    started_at: float | None
    finished_at: float | None
    cancel_requested_at: float | None
    cancel_acknowledged_at: float | None
    counts: Counts

    @property
    def undecided(self) -> Moderation:
        """The moderation of its photos until there is a decision on them."""
        return Moderation.PENDING if self.moderated else Moderation.WAIVED


def batch_row(row: Sequence[Any]) -> BatchRow:
    counted = len(Counts._fields)
    return BatchRow._make((*row[:-counted], Counts._make(row[-counted:])))


class PhotoRow(NamedTuple):
    key: int
    id: str
    batch: int
    position: int
    name: str
    reference: str | None
    source: Source | None
    """None until its upload comes."""
    origin: str | None
    """In a run, the folder, archive or kind of list that it came from."""
    target: str | None
    """In a run, its outputs' path without the extension, as a format string that takes `rendition`."""
    state: PhotoState
    attempts: int
    fence: int
    suspect: bool
    """It was there at an unexplained death, so it runs alone."""
    worker: str | None
    eligible_at: float | None
    lease_expires_at: float | None
    queued_at: float
    started_at: float | None
    finished_at: float | None
    error: Error | None
    original: Original | None
    sha256: str | None
    operation_id: str | None
    made: Made | None
    doubtful: bool
    moderation: Moderation
    decision: Decision | None
    cutout_check: CutoutCheck | None
    published_at: float | None

    @property
    def published(self) -> bool:
        return is_published(self.published_at, self.moderation)

    def tally(self) -> Counts:
        """What this photo adds to its batch's counters."""
        return _tally(self.state, self.source is None, self.moderation, self.cutout_check, self.published)


def tally_of(photos: Iterable[PhotoRow]) -> Counts:
    total = Counts()
    for tally, times in Counter(map(PhotoRow.tally, photos)).items():
        total = total.plus(tally, times)
    return total


@cache
def _tally(
    state: PhotoState, no_source: bool, moderation: Moderation, cutout_check: CutoutCheck | None, published: bool
) -> Counts:
    return Counts(
        total=1,
        queued=state is PhotoState.QUEUED,
        running=state is PhotoState.RUNNING,
        succeeded=state is PhotoState.SUCCEEDED,
        failed=state is PhotoState.FAILED,
        cancelled=state is PhotoState.CANCELLED,
        awaiting_upload=state is PhotoState.QUEUED and no_source,
        awaiting_review=awaits_review(state, moderation, cutout_check),
        rejected=moderation is Moderation.REJECTED,
        published=published,
    )


class Claim(NamedTuple):
    """A worker's hold on a photo, as both stood when it was taken. It is good while the photo's fence is the same."""

    batch: BatchRow
    photo: PhotoRow

    @property
    def hold(self) -> tuple[int, int]:
        return self.photo.key, self.photo.fence


class Wants(NamedTuple):
    """What a worker asks for."""

    workloads: tuple[str, ...] = ()
    """Classes, the most wanted first."""
    only: bool = False
    avoid: frozenset[str] = frozenset()
    """Fingerprints of recipes that it cannot do now."""


class Placement(NamedTuple):
    slot: str
    """The path as a file system that ignores case sees it."""
    path: str
    sha256: str
    target: str
    origin: str
    original: str
