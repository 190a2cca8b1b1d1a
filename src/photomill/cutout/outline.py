"""Redraws the subject's outline against the photo, in tiles that follow it."""

from functools import partial
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from photomill.cutout.efforts import EFFORTS, FITTED
from photomill.cutout.provision import Provision
from photomill.inference.graph import Floats, Graph, sized_graph
from photomill.inference.network import open_network
from photomill.inference.pixels import Bytes, alpha_of, planes, resized, within

TILE = 96
MARGIN = 8
CORE = TILE - 2 * MARGIN
BATCH = 4
DECISIVENESS = 2
"""The head hedges where it is unsure. That is for `doubt` to report, and would be a smear in the cutout."""
SURE = 3.0
DECIDED = 16
"""Coarse alpha this close to 0 or 255 needs no tile."""


class Outliner:
    def __init__(self, provision: Provision, threads: int) -> None:
        self._effort = EFFORTS[provision.effort]
        build = partial(sized_graph, FITTED / "refiner.onnx", (BATCH, 4, TILE, TILE))
        self._network = open_network(Graph(f"outline-{provision.identity}", build), threads)

    def alpha(self, rgb: Bytes, logits: Floats) -> Bytes:
        first, *larger = self._effort.outline_sides
        working = within(rgb, first)
        alpha = alpha_of(_without_specks(logits) * DECISIVENESS, working.shape[1], working.shape[0])
        while len(_undecided(alpha)) > self._effort.tiles:
            working = within(working, max(alpha.shape) * 7 // 8)
            alpha = resized(alpha, working.shape[1], working.shape[0])
        alpha = self._redrawn(working, alpha)
        for side in larger:
            working = within(rgb, side)
            if working.shape[:2] == alpha.shape:
                break
            coarse = cast(Bytes, cv2.GaussianBlur(resized(alpha, working.shape[1], working.shape[0]), (0, 0), 1))
            if len(_undecided(coarse)) <= self._effort.tiles:
                alpha = self._redrawn(working, coarse)
        return alpha

    def _redrawn(self, rgb: Bytes, coarse: Bytes) -> Bytes:
        height, width = coarse.shape
        joined = cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA)
        cv2.insertChannel(coarse, joined, 3)
        padded = cast(Bytes, cv2.copyMakeBorder(joined, MARGIN, TILE, MARGIN, TILE, cv2.BORDER_REPLICATE))
        alpha = cast(
            Bytes, cv2.threshold(cv2.extractChannel(padded[MARGIN:, MARGIN:], 3), 127, 255, cv2.THRESH_BINARY)[1]
        )
        if len(corners := _undecided(coarse)):
            tiles = np.concatenate([planes(padded[top : top + TILE, left : left + TILE]) for top, left in corners])
            cores = self._network([tiles])[0][:, 0, MARGIN:-MARGIN, MARGIN:-MARGIN]
            for (top, left), logits in zip(corners, cores, strict=True):
                alpha[top : top + CORE, left : left + CORE] = alpha_of(logits, CORE, CORE)
        return alpha[:height, :width]


def _without_specks(logits: Floats) -> Floats:
    """Drops each separate patch of which no part is sure, unless it is the likeliest of all."""
    count, patches = cast(tuple[int, NDArray[np.int32]], cv2.connectedComponents((logits > -1).view(np.uint8)))
    sure = np.bincount(patches[logits >= min(SURE, logits.max())], minlength=count) > 0
    return np.where(sure[patches] | (patches == 0), logits, np.float32(-SURE))


def _undecided(coarse: Bytes) -> NDArray[np.intp]:
    """The top and left of each tile's core that the outline passes through."""
    rows, columns = (np.arange(0, length, CORE) for length in coarse.shape)
    bands = np.split(coarse, rows[1:])
    highest = np.maximum.reduceat([band.max(0) for band in bands], columns, 1)
    lowest = np.minimum.reduceat([band.min(0) for band in bands], columns, 1)
    return np.argwhere((highest > DECIDED) & (lowest < 255 - DECIDED)) * CORE
