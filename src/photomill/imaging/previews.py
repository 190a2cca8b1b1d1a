"""Tiny stand-ins for a picture: the contact sheet's pair, and the hash that a page shows while it loads."""

import numpy as np
import simplejpeg

from photomill.imaging.layout import PREVIEW_SIDE
from photomill.imaging.pixels import Pixels, has_alpha, size_of
from photomill.imaging.resize import scaled, thumbnail


def _in_colour(pixels: Pixels) -> Pixels:
    return pixels.repeat(3, 2) if pixels.shape[2] == 1 else pixels


def _on_white(pixels: Pixels) -> Pixels:
    if not has_alpha(pixels):
        return _in_colour(pixels)
    from photomill.imaging.transparency import flattened

    return flattened(pixels)


def _small(pixels: Pixels) -> Pixels:
    """From up to four times the size, halving and interpolating is as good as Lanczos here, in a third of the time."""
    longest = max(size_of(pixels))
    if pixels.shape[2] != 3 or not PREVIEW_SIDE < longest < 4 * PREVIEW_SIDE or min(size_of(pixels)) < 2:
        return thumbnail(pixels, PREVIEW_SIDE)
    from photomill.imaging.opencv import cv2

    halve = longest >= 2 * PREVIEW_SIDE
    near = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) if halve else pixels
    return np.asarray(cv2.resize(near, scaled(size_of(pixels), PREVIEW_SIDE / longest)), np.uint8)


def before_and_after(before: Pixels, after: Pixels) -> tuple[bytes, bytes]:
    """Every photo pays for these, so they are written at the encoders' quickest settings, and once if they can be."""
    small = _small(before)
    jpeg = simplejpeg.encode_jpeg(np.ascontiguousarray(_on_white(small)), 75, colorsubsampling="420")
    if after is before and not has_alpha(after):
        return jpeg, jpeg
    from imagecodecs import webp_encode

    result = small if after is before else _small(after)
    return jpeg, bytes(webp_encode(np.ascontiguousarray(_in_colour(result)), 65, lossless=False, method=0))


def placeholder(pixels: Pixels) -> str:
    """A BlurHash, with four components along the longer side and three along the other."""
    import blurhash

    across, down = (4, 3) if pixels.shape[1] >= pixels.shape[0] else (3, 4)
    return str(blurhash.encode(_on_white(thumbnail(thumbnail(pixels, 128), 20)).tolist(), across, down))
