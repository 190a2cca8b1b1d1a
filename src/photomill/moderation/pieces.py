"""Cuts a long picture into overlapping pieces, each of which survives being shrunk to a model's size."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from photomill.inference.pixels import Bytes

ASPECT = 2
"""A piece is at most this many times as long as it is wide."""
_WHOLE_ASPECT = 4
_SHORTEST = 256


def pieces(view: "Bytes") -> Iterator["Bytes"]:
    """A view that is only somewhat long also comes whole, since one subject may fill it."""
    short, long = sorted(view.shape[:2])
    length = max(ASPECT * short, _SHORTEST)
    if length < long <= _WHOLE_ASPECT * short:
        yield view
    yield from windows(view, length)


def windows(view: "Bytes", length: int) -> Iterator["Bytes"]:
    """Stretches of the longer side that cover it from end to end. Neighbours share a quarter or more."""
    height, width = view.shape[:2]
    spare = max(height, width, length) - length
    steps = math.ceil(spare / (0.75 * length))
    for step in range(steps + 1):
        start = spare * step // max(steps, 1)
        yield view[start : start + length] if height > width else view[:, start : start + length]
