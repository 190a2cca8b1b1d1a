"""Finds the subject, at low resolution."""

from functools import partial
from pathlib import Path
from typing import cast

import cv2
import numpy as np

from photomill.cutout.doubt import is_doubtful
from photomill.cutout.efforts import EFFORTS, FITTED
from photomill.cutout.graphs import subject_graph
from photomill.cutout.provision import Provision
from photomill.inference.graph import Floats, Graph
from photomill.inference.network import open_network
from photomill.inference.pixels import Bytes, planes, resized, sigmoid

CELL_PIXELS = (16, 14)
"""A cell's side in ormbg's input and in DINOv2's."""
CLOSER_COUNTS = 2 / 3


class SubjectFinder:
    def __init__(self, provision: Provision, threads: int) -> None:
        self._effort = EFFORTS[provision.effort]
        build = partial(subject_graph, Path(provision.files[0]), Path(provision.files[1]), self._effort.grid)
        self._network = open_network(Graph(f"subject-{provision.identity}", build, FITTED / "ranges.json"), threads)

    def logits(self, rgb: Bytes) -> Floats:
        """A square map over the whole photo, positive on the subject."""
        logits, when = self._look(rgb), self._effort.second_look
        again = when == "always" or (when == "in doubt" and is_doubtful(sigmoid(logits)))
        return self._looked_again(rgb, logits) if again else logits

    def _looked_again(self, rgb: Bytes, logits: Floats) -> Floats:
        """Mixed with a look at the mirror image of the subject's surroundings, which is closer and errs apart."""
        logits = cast(Floats, cv2.resize(logits, None, fx=2, fy=2))
        side = len(logits)
        left, top, width, height = cv2.boundingRect((logits > -1).view(np.uint8))
        spans = [_widened(top, height, side), _widened(left, width, side)]
        rows, columns = (
            slice(span.start * length // side, -(-span.stop * length // side))
            for span, length in zip(spans, rgb.shape, strict=False)
        )
        region = logits[spans[0], spans[1]]
        closer = self._look(rgb[rows, columns], mirrored=True)
        region += CLOSER_COUNTS * (cv2.resize(closer, region.shape[::-1]) - region)
        return logits

    def _look(self, rgb: Bytes, mirrored: bool = False) -> Floats:
        step = -1 if mirrored else 1
        sides = [self._effort.grid * pixels for pixels in CELL_PIXELS]
        inputs = [planes(resized(rgb, side, side))[..., ::step] for side in sides]
        return self._network(inputs)[0][0, 0, :, ::step]


def _widened(start: int, length: int, side: int) -> slice:
    if not length:
        return slice(0, side)
    margin = length // 8 + side // 16
    return slice(max(0, start - margin), min(side, start + length + margin))
