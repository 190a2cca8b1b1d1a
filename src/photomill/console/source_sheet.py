"""The review sheet of a run's photo, made in a pixel process from the file where it lies."""

import hashlib

from photomill.domain.errors import ErrorCode, PhotoError
from photomill.domain.limits import Limits
from photomill.domain.processed import Sheet
from photomill.domain.work import Source
from photomill.recipes.schema import Recipe
from photomill.worker.child import Line
from photomill.worker.errands import sheet_of
from photomill.worker.fetch import fetch
from photomill.worker.reading import read_local


def source_sheet(line: Line, source: Source, sha256: str, recipe: Recipe, limits: Limits) -> Sheet:
    """A decision is about the bytes that the run read, so other bytes must not be shown for them."""
    data = fetch(source.location, limits, None) if source.kind == "url" else read_local(source, limits)
    if hashlib.sha256(data).hexdigest() != sha256:
        raise PhotoError(ErrorCode.SOURCE_UNREADABLE, "Its file has changed since the run. Repeat the run first.")
    return sheet_of(line, data, recipe, limits)
