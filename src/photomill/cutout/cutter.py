"""Pixels to a matte."""

from collections.abc import Callable
from functools import cached_property
from typing import cast

import cv2
import numpy as np

from photomill.cutout.doubt import is_doubtful
from photomill.cutout.matte import Matte
from photomill.cutout.outline import Outliner
from photomill.cutout.own_model import OwnModel
from photomill.cutout.provision import Provision
from photomill.cutout.subject import SubjectFinder
from photomill.domain.errors import ErrorCode, PhotoError
from photomill.inference.graph import Floats
from photomill.inference.pixels import Bytes, fitted_size, resized, sigmoid, within

SMALLEST_SUBJECT = 0.0002
FAINT = 32
"""Alpha this close to 0 or 255 would show only as dirt on the background, or as a thin patch in the subject."""
_WITHOUT_FAINT = np.interp(np.arange(256), (FAINT, 255 - FAINT), (0, 255)).round().astype(np.uint8)


class Cutter:
    """Loads its networks at the first photo."""

    def __init__(self, provision: Provision, threads: int) -> None:
        self._provision = provision
        self._threads = threads

    def matte(self, rgb: Bytes, own_alpha: Bytes | None = None) -> Matte:
        """`own_alpha` is the photo's transparency. Where that already outlines a subject, all of it is kept."""
        if own_alpha is not None and _is_cut_out(own_alpha):
            return Matte(np.full(fitted_size(rgb, 64)[::-1], 255, np.uint8), doubtful=False)
        coarse, alpha = self._model(rgb)
        if np.count_nonzero(alpha > 127) < SMALLEST_SUBJECT * alpha.size:
            raise PhotoError(
                ErrorCode.NO_SUBJECT, "No subject was found to cut out. Crop closer to it, or leave the photo out."
            )
        return Matte(cast(Bytes, cv2.LUT(alpha, _WITHOUT_FAINT)), doubtful=is_doubtful(coarse))

    @cached_property
    def _model(self) -> Callable[[Bytes], tuple[Floats, Bytes]]:
        """From a photo to the mask as the model first saw it, and as alpha in the photo's shape."""
        if self._provision.own_model:
            model = OwnModel(self._provision, self._threads)

            def own(rgb: Bytes) -> tuple[Floats, Bytes]:
                mask = model.alpha(rgb)
                return mask, resized((mask * 255 + 0.5).astype(np.uint8), *fitted_size(rgb, max(mask.shape)))

            return own
        finder, outliner = SubjectFinder(self._provision, self._threads), Outliner(self._provision, self._threads)

        def built_in(rgb: Bytes) -> tuple[Floats, Bytes]:
            logits = finder.logits(rgb)
            return sigmoid(logits), outliner.alpha(rgb, logits)

        return built_in


def _is_cut_out(alpha: Bytes) -> bool:
    """Rounded corners and transparent margins leave a rectangle nearly full, where a subject's outline does not."""
    shown = (within(alpha, 256) > 127).view(np.uint8)
    _, _, width, height = cv2.boundingRect(shown)
    return cv2.countNonZero(shown) < 0.9 * width * height
