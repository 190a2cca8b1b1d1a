"""Everything that could be served from a file or drawn by a recipe, as small opaque pictures for a check to see."""

import hashlib
from collections.abc import Iterable, Iterator

import numpy as np

from photomill.domain.errors import PhotoError
from photomill.domain.limits import Limits
from photomill.domain.verdicts import CannotAnswer
from photomill.imaging.canvas import recipe_picture
from photomill.imaging.decode import in_srgb, upright
from photomill.imaging.extras import extras
from photomill.imaging.failures import reading
from photomill.imaging.formats.registry import Frame, codec
from photomill.imaging.header import Header, turned
from photomill.imaging.pixels import Pixels, has_alpha, size_of
from photomill.imaging.resize import scaled, stretched
from photomill.imaging.transparency import WHITE, draw, filled, to_layer, without_alpha
from photomill.moderation.pieces import ASPECT
from photomill.recipes.schema import Recipe


def views(data: bytes, header: Header, limits: Limits, side: int) -> Iterator[Pixels]:
    """The first view is the first frame, upright on white. No view comes twice, and one frame is held at a time.

    A view fits in `side`, unless it is more than twice as long as wide: then its shorter side is half of `side`.
    A first frame that cannot be read is a PhotoError. Any later picture is a CannotAnswer, because a recipe that
    takes only the first can still succeed, and a person then has to decide.
    """
    frames = _frames(data, header, limits, side)
    seen = _distinct(view for frame, turn in frames for view in _views_of(frame, turn, side))
    number = 0
    try:
        while (view := _next(seen, header)) is not None:
            number += 1
            yield view
    except PhotoError as error:
        if not number:
            raise
        raise CannotAnswer(f"A frame, page or thumbnail after view {number} cannot be read.") from error


def recipe_views(recipe: Recipe, side: int) -> Iterator[Pixels]:
    """The background and watermark pictures, read exactly as they are for drawing."""
    pictures = dict.fromkeys(picture for each in recipe.renditions.values() for picture in each.pictures())
    return _distinct(view for picture in pictures for view in _views_of(Frame(recipe_picture(picture)), 1, side))


def _next(seen: Iterator[Pixels], header: Header) -> Pixels | None:
    """One step at a time, so that the file is not blamed for what the caller does between two views."""
    with reading(header.media_type):
        return next(seen, None)


def _frames(data: bytes, header: Header, limits: Limits, side: int) -> Iterator[tuple[Frame, int]]:
    """As many as the file holds, which may be more than its header admits to, so the limits are held again."""
    count = pixels = 0

    def admit(width: int, height: int) -> None:
        nonlocal count, pixels
        count, pixels = count + 1, pixels + width * height
        over = {
            "max_frames": count > limits.max_frames,
            "max_pixels": width * height > limits.max_pixels,
            "max_total_pixels": pixels > limits.max_total_pixels,
        }
        if setting := next((name for name in over if over[name]), None):
            raise CannotAnswer(f"The pictures in this file go over {setting}, so not all of them were checked.")

    size = (header.width, header.height)
    for frame in codec(header.media_type).decode(data, header, max(size) / max(_view_size(size, side))):
        admit(*size)
        yield frame, header.orientation
    if header.animated and count < header.frames:
        raise EOFError("frames are missing")
    yield from extras(data, header, admit)


def _view_size(size: tuple[int, int], side: int) -> tuple[int, int]:
    return scaled(size, min(1, side / min(max(size), ASPECT * min(size))))


def _views_of(frame: Frame, orientation: int, side: int) -> Iterator[Pixels]:
    """With transparency: on white, on black, and with the colours that it hides."""
    image = frame.image
    whole = size_of(image) if isinstance(image, np.ndarray) else (image.width, image.height)
    size = _view_size(whole, side)
    # Shrinking a picture with alpha discards the colour of its transparent pixels.
    keeps_size = has_alpha(image) if isinstance(image, np.ndarray) else image.hasalpha()
    pixels = in_srgb(frame, whole if keeps_size else size)
    if has_alpha(pixels) and pixels[..., 3].min() < 255:
        layer = upright(stretched(to_layer(pixels), size), orientation)
        for ground in (WHITE, "#000000"):
            canvas = filled(turned(size, orientation), ground)
            draw(canvas, layer, 0, 0)
            yield canvas
    yield upright(stretched(without_alpha(pixels) if has_alpha(pixels) else pixels, size), orientation)


def _distinct(pictures: Iterable[Pixels]) -> Iterator[Pixels]:
    seen = set()
    for picture in pictures:
        key = (picture.shape, hashlib.sha256(np.ascontiguousarray(picture).data).digest())
        if key not in seen:
            seen.add(key)
            yield picture
