"""Resizing, and the layout that networks take."""

from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from photomill.inference.graph import Floats

Bytes = NDArray[np.uint8]


def resized(pixels: Bytes, width: int, height: int) -> Bytes:
    """Costs by the size of the result, where OpenCV's area filter costs by the size of the source."""
    if pixels.shape[:2] == (height, width):
        return pixels
    across, down = pixels.shape[1] / width, pixels.shape[0] / height
    if max(across, down) > 1.3:
        pixels = cast(Bytes, cv2.resize(pixels, (2 * width, 2 * height), interpolation=cv2.INTER_LINEAR))
    return cast(Bytes, cv2.resize(pixels, (width, height), interpolation=cv2.INTER_LINEAR))


def fitted_size(pixels: Bytes, side: int) -> tuple[int, int]:
    """Width and height, shrunk so that the longer is at most `side`."""
    height, width = pixels.shape[:2]
    scale = min(1, side / max(height, width))
    return max(1, round(width * scale)), max(1, round(height * scale))


def within(pixels: Bytes, side: int) -> Bytes:
    return resized(pixels, *fitted_size(pixels, side))


def planes(rgb: Bytes) -> Floats:
    """H×W×C bytes as 1×C×H×W in 0..1."""
    return np.multiply(np.stack(cv2.split(rgb))[None], np.float32(1 / 255), dtype=np.float32)


def sigmoid(logits: Floats) -> Floats:
    return cast(Floats, 0.5 + 0.5 * np.tanh(0.5 * logits))


_LOGIT_STEP = 1 / 20
_ALPHA_OF_STEP = np.round(sigmoid((np.arange(256, dtype=np.float32) - 128) * _LOGIT_STEP) * 255).astype(np.uint8)


def alpha_of(logits: Floats, width: int, height: int) -> Bytes:
    """Enlarged before the sigmoid, which keeps an outline smooth between the logits' pixels."""
    steps = np.clip(logits / _LOGIT_STEP + 128.5, 0, 255).astype(np.uint8)
    return cast(Bytes, cv2.LUT(resized(steps, width, height), _ALPHA_OF_STEP))
