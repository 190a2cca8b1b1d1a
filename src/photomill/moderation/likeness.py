"""A perceptual hash, by which a picture is known again after it was resized, recompressed or recoloured.

It sees only brightness, or a filter would get a rejected picture past it. A false match only goes to a person.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from photomill.inference.pixels import Bytes

_GRID = 64
_WAVES = 16
_LEAST_DETAIL = 0.5
"""The median strength of a wave, in grey levels, under which the bits would record rounding and not the picture."""
MAX_DISTANCE = 48
"""Of 256 bits. Unrelated pictures differ in about 128."""


def picture_hash(rgb: "Bytes") -> str | None:
    """64 hex digits: which of the picture's 16 × 16 coarsest cosine waves are above their median."""
    import numpy as np
    from PIL import Image

    grey = Image.fromarray(rgb).convert("F").resize((_GRID, _GRID), Image.Resampling.BILINEAR)
    waves = np.cos(np.outer(np.arange(1, _WAVES + 1), np.arange(_GRID) + 0.5) * np.pi / _GRID) * np.sqrt(2 / _GRID)
    strengths = waves @ np.asarray(grey) @ waves.T
    if np.median(np.abs(strengths)) < _LEAST_DETAIL:
        return None
    return np.packbits(strengths > np.median(strengths)).tobytes().hex()


def distance(one: str, other: str) -> int:
    return (int(one, 16) ^ int(other, 16)).bit_count()


def alike(one: str, other: str) -> bool:
    return distance(one, other) <= MAX_DISTANCE
