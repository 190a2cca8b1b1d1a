"""Applies a matte to a photo of any size: sharp edges, and none of the old background in them."""

from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np

from photomill.cutout.matte import Matte
from photomill.inference.graph import Floats
from photomill.inference.pixels import Bytes, resized, within

STRIP_PIXELS = 1 << 18
COLOUR_SIDE = 512
SURE = 8
"""Alpha this close to 0 or 255 marks a pixel as plain background or plain subject."""
RIM = 0.0018
"""How far the background bleeds into the subject, as a share of the longer side."""
NOISE = 40.0**2
"""Subject and background closer than this in squared RGB distance tell little about the edge."""
_ROW = 1024
"""Scattered pixels are laid out in rows of this length, as OpenCV's remap takes at most 32,767 a side."""


def apply_matte(rgb: Bytes, matte: Matte, alpha: Bytes | None) -> Bytes:
    """RGBA in which `alpha`, the photo's own transparency, is kept, and wholly transparent pixels are black."""
    height, width = rgb.shape[:2]
    cutout = np.zeros((height, width, 4), np.uint8)
    coarse = matte.alpha if matte.alpha.size <= height * width else resized(matte.alpha, width, height)
    # Pixels a little way inside the outline hold some background too, so the matte's slope is widened inwards.
    depth = resized(np.minimum(coarse, cv2.GaussianBlur(coarse, (0, 0), RIM * max(coarse.shape))), width, height)
    edge = _Edge.of(rgb, coarse)
    rows = max(1, STRIP_PIXELS // width)
    for top in range(0, height, rows):
        left, _, span, _ = cv2.boundingRect(depth[top : top + rows])
        if not span:
            continue
        box = np.s_[top : top + rows, left : left + span]
        strip = cast(Bytes, cv2.cvtColor(rgb[box], cv2.COLOR_RGB2RGBA))
        cv2.insertChannel(depth[box], strip, 3)
        edge.clean(strip, depth[box], left, top)
        if alpha is not None:
            strip[..., 3] = np.minimum(strip[..., 3], alpha[box])
        cv2.copyTo(strip, cv2.extractChannel(strip, 3), cutout[box])
    return cutout


@dataclass(frozen=True)
class _Edge:
    """Small pictures that say what lies on either side of the outline."""

    width: int
    height: int
    seen: Bytes
    """The photo at the matte's resolution, with the matte as its alpha."""
    subject: Floats
    background: Floats

    @classmethod
    def of(cls, rgb: Bytes, coarse: Bytes) -> "_Edge":
        seen = cast(Bytes, cv2.cvtColor(resized(rgb, coarse.shape[1], coarse.shape[0]), cv2.COLOR_RGB2RGBA))
        colours = within(seen, COLOUR_SIDE).copy()
        cv2.insertChannel(coarse, seen, 3)
        cover = within(coarse, COLOUR_SIDE)
        sides = (_spread(colours, known.view(np.uint8)) for known in (cover >= 255 - SURE, cover <= SURE))
        return cls(rgb.shape[1], rgb.shape[0], seen, *sides)

    def clean(self, strip: Bytes, depth: Bytes, left: int, top: int) -> None:
        """Sharpen the alpha of the strip's pixels near the outline, and take the background out of their colour."""
        found = np.flatnonzero(depth - np.uint8(1) < 254)
        if not found.size:
            return
        found = np.resize(found, (-(-found.size // _ROW), _ROW))
        y, x = np.divmod(found.astype(np.int32), strip.shape[1])
        across = (x.astype(np.float32) + (left + 0.5)) / self.width
        down = (y.astype(np.float32) + (top + 0.5)) / self.height

        def sample(picture: Bytes | Floats) -> Floats:
            at = across * picture.shape[1] - 0.5, down * picture.shape[0] - 0.5
            values = cv2.remap(picture, *at, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            return np.array(cv2.split(values), np.float32)

        packed = strip.view(np.uint32).reshape(-1)
        pixels = np.array(cv2.split(packed[found].view(np.uint8).reshape(*found.shape, 4)), np.float32)
        seen, subject, background = sample(self.seen), sample(self.subject)[:3], sample(self.background)[:3]
        colour, alpha, nearness = pixels[:3], seen[3] / 255, np.minimum(1, (255 - pixels[3]) / 40)
        contrast, offset = subject - background, colour - background
        strength = _dot(contrast, contrast) + 1
        if self.width > self.seen.shape[1]:
            # Detail too fine for the matte moves alpha by as much as it moves the colour towards the subject's.
            detail = _dot(colour - seen[:3], contrast) / (strength + NOISE)
            alpha = np.clip(alpha + detail * np.minimum(1, 12 * alpha * (1 - alpha)), 0, 1)
        # A colour that lies between the two sides' says itself how much background it holds, whatever alpha says.
        mixed = np.clip(_dot(offset, contrast) / strength, 0, 1)
        unexplained = offset - mixed * contrast
        belief = nearness * strength / (strength + NOISE + 4 * _dot(unexplained, unexplained))
        share = alpha - belief * np.maximum(alpha - mixed, 0)
        pixels[:3] = subject + alpha * (offset - share * contrast)
        pixels[3] = alpha * 255
        cleaned = cv2.merge(list(np.clip(pixels + 0.5, 0, 255).astype(np.uint8)))
        packed[found] = cleaned.view(np.uint32)[..., 0]


def _dot(first: Floats, second: Floats) -> Floats:
    return cast(Floats, first[0] * second[0] + first[1] * second[1] + first[2] * second[2])


def _spread(colours: Bytes, known: Bytes) -> Floats:
    """Everywhere, the colour of the nearest `known` pixels: each scale's gaps are filled from the next coarser."""
    clear = cv2.erode(known, np.ones((3, 3), np.uint8))  # the outermost ones count only where a part is thin
    levels = [cv2.addWeighted(cv2.copyTo(colours, clear), 1, cv2.copyTo(colours, known), 0.05, 0, dtype=cv2.CV_32F)]
    while max(levels[-1].shape[:2]) > 1:
        levels.append(cv2.pyrDown(levels[-1]).astype(np.float32, copy=False))
    # A scale counts for far less than the one below it, so it shows only where that one knows nothing.
    total = levels.pop() + 1e-3 * np.array(cv2.mean(colours), np.float32)
    for level in reversed(levels[1:]):
        total = cv2.scaleAdd(cv2.resize(total, level.shape[1::-1]), 0.03, level).astype(np.float32, copy=False)
    return cast(Floats, cv2.divide(total, cv2.merge([cv2.extractChannel(total, 3)] * 4), scale=255))
