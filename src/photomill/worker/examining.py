"""The machine's share of moderation, which is part of a photo's leased work."""

from collections.abc import Iterable, Iterator
from itertools import chain

from photomill.domain.errors import ErrorCode, PhotoError
from photomill.domain.limits import Limits
from photomill.domain.states import Moderation
from photomill.domain.verdicts import CannotAnswer, Verdict
from photomill.domain.work import Examined
from photomill.imaging.inspect import Header, inspect
from photomill.imaging.pixels import Pixels
from photomill.imaging.views import recipe_views, views
from photomill.moderation.examine import examine
from photomill.moderation.likeness import picture_hash
from photomill.worker.task import Task


def examine_photo(task: Task, data: bytes, header: Header, threads: int) -> tuple[Examined | None, tuple[str, ...]]:
    """The verdict, and the perceptual hashes of what was looked at. The last attempt leaves the answer to a person."""
    checks, limits = task.workshop.checks, task.workshop.limits
    if not (task.moderated and checks):
        return None, ()
    if task.decided:
        return Examined(checks.version, None), ()
    looks: dict[str, None] = {}

    def hashed(pictures: Iterable[Pixels]) -> Iterator[Pixels]:
        for picture in pictures:
            if look := picture_hash(picture):
                looks[look] = None
            yield picture

    # The recipe's pictures are not hashed, or one rejection would hold back every photo with the same watermark.
    own = hashed(views(data, header, limits, checks.side))
    try:
        verdict = examine(chain(own, recipe_views(task.method.recipe, checks.side)), checks, threads)
    except CannotAnswer as silence:
        reason = str(silence)
        if not task.last_attempt:
            raise PhotoError(ErrorCode.CHECK_FAILED, reason, permanent=False) from silence
        return Examined(checks.version, Verdict(decision=Moderation.PENDING, by="photomill", reason=reason), False), ()
    return Examined(checks.version, verdict, final=checks.automatic), tuple(looks)


def look_of_preview(preview: bytes, limits: Limits) -> tuple[str, ...]:
    """A photo that no check looked at can still be rejected later, and must then be known again."""
    header = inspect(preview, limits)
    look = picture_hash(next(views(preview, header, limits, max(header.width, header.height))))
    return (look,) if look else ()
