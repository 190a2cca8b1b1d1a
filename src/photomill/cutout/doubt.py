"""Tells from a coarse mask whether a person should look at the cutout."""

import cv2
import numpy as np

from photomill.inference.graph import Floats
from photomill.inference.pixels import resized

SIDE = 192
DOUBTFUL = 0.03


def is_doubtful(alpha: Floats) -> bool:
    """Whether much is undecided, as a share of the subject. The thin line that every outline leaves does not count."""
    side = min(SIDE, *alpha.shape)
    small = resized((alpha * 255 + 0.5).astype(np.uint8), side, side)
    undecided = cv2.morphologyEx(np.minimum(small, 255 - small), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    return int(undecided.sum()) > DOUBTFUL * int(small.sum())
