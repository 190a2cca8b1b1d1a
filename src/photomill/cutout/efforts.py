"""What each effort spends."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

FITTED = Path(__file__).with_name("fitted")


@dataclass(frozen=True)
class Effort:
    grid: int
    """The subject is sought on this many cells a side, a multiple of 4."""
    second_look: Literal["never", "in doubt", "always"]
    """Look again, more closely, at the subject's mirror image."""
    outline_sides: tuple[int, ...]
    """The outline is redrawn at each of these sizes in turn."""
    tiles: int
    """An outline that needs more tiles than this is redrawn at a smaller size."""
    memory: int


EFFORTS = {
    "fast": Effort(grid=16, second_look="never", outline_sides=(640,), tiles=32, memory=330_000_000),
    "balanced": Effort(grid=24, second_look="in doubt", outline_sides=(1024,), tiles=64, memory=350_000_000),
    "best": Effort(grid=32, second_look="always", outline_sides=(1024, 2048), tiles=400, memory=400_000_000),
}
