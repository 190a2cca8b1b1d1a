"""The errand that draws an `Arrangement`."""

import io
import zipfile

import numpy as np

from photomill.domain import media
from photomill.domain.errors import PhotoError
from photomill.domain.limits import Limits
from photomill.imaging.canvas import Stage
from photomill.imaging.compose import Master, compose
from photomill.imaging.decode import decode
from photomill.imaging.encode import encode
from photomill.imaging.failures import reading
from photomill.imaging.formats.registry import codec
from photomill.imaging.header import Header
from photomill.imaging.inspect import inspect
from photomill.imaging.layout import Area, working_size
from photomill.imaging.memory import memory_needed
from photomill.imaging.opencv import cv2
from photomill.imaging.pixels import Clip, Pixels, has_alpha, size_of
from photomill.imaging.render import cut_out
from photomill.imaging.resize import resized
from photomill.imaging.subject import extent
from photomill.imaging.transparency import alpha_of, draw, flattened, from_layer, to_layer, without_alpha
from photomill.recipes.schema import Recipe, Rendition
from photomill.recipes.values import MAX_SIDE
from photomill.worker.arrangement import Arranged, Arrangement, BadRegion, Box, Size, rescaled
from photomill.worker.child import Line
from photomill.worker.mattes import Mattes
from photomill.worker.task import Method

_QUALITY = 92
_SMOOTHING = 2


def arrange(line: Line, data: bytes, asked: Arrangement, method: Method, limits: Limits) -> Arranged | BadRegion:
    header = inspect(data, limits)
    photo = (header.width, header.height)
    try:
        region = asked.searched(photo)
    except BadRegion as mistake:
        return mistake
    canvas = asked.reduced(photo)
    recipe = _costing_the_same(method.recipe, asked, canvas)
    backdrop = _inspect_backdrop(asked.backdrop, limits) if asked.backdrop else None
    line.admit(memory_needed(header, recipe) + (memory_needed(backdrop, _filling(canvas)) if backdrop else 0))

    mattes = Mattes(None, method.provision, line.threads)
    (scene,) = decode(data, header, working_size(photo, recipe)).frames
    cutout = _cut_within(scene, rescaled(region, photo, size_of(scene)), recipe, mattes)
    if asked.hard_edges:
        cutout[..., 3] = (cv2.GaussianBlur(alpha_of(cutout), (0, 0), _SMOOTHING) > 127) * np.uint8(255)
    subject = extent(Clip((cutout,)))
    picture = _staged(cutout, subject, canvas, asked)
    if asked.backdrop and backdrop:
        picture = _over(_covering(asked.backdrop, backdrop, size_of(picture)), picture)
    elif asked.colour:
        picture = _over(np.full((*picture.shape[:2], 4), asked.colour, np.uint8), picture)
    found = rescaled(subject, size_of(scene), photo)
    return Arranged(*_written(picture, asked, data, header), size_of(picture), found, mattes.doubtful)


def _costing_the_same(cutout: Recipe, asked: Arrangement, canvas: Size) -> Recipe:
    """A recipe that needs as much of the photo, and as much memory, as the arrangement does."""
    rendition = Rendition(
        format="webp" if asked.format == "webp" else "png",
        size=canvas if max(canvas) <= MAX_SIDE else None,
        trim=bool(asked.region or asked.scale),
        margin="25%" if any(margin.amount for margin in asked.margins or ()) else "0%",
        background="white",
    )
    return cutout.model_copy(update={"renditions": {"picture": rendition}, "first_frame": True})


def _cut_within(scene: Pixels, region: Box, recipe: Recipe, mattes: Mattes) -> Pixels:
    """The model sees only the region, so that something larger outside it cannot win."""
    part = np.ascontiguousarray(_part(scene, region))
    (cutout,) = cut_out(Master(Clip((part,)), size_of(part)), recipe, mattes.find).clip.frames
    return _padded(cutout, region, size_of(scene))


def _staged(cutout: Pixels, subject: Box, canvas: Size, asked: Arrangement) -> Pixels:
    if asked.scale or asked.position or asked.margins:
        place, canvas = asked.place(rescaled(subject, size_of(cutout), canvas), canvas)
        picture = _padded(resized(_part(cutout, subject), place[2:]), place, canvas)
    else:
        picture = resized(cutout, canvas)
    if asked.mask or asked.shadow:
        rendition = Rendition(format="png", mask=asked.mask, shadow=asked.shadow)
        return Stage(rendition, canvas, Area(0, 0, *canvas), opaque=False).show(picture)
    return picture


def _part(picture: Pixels, box: Box) -> Pixels:
    left, top, width, height = box
    return picture[top : top + height, left : left + width]


def _padded(picture: Pixels, place: Box, canvas: Size) -> Pixels:
    if size_of(picture) == canvas:
        return picture
    whole = np.zeros((canvas[1], canvas[0], 4), np.uint8)
    _part(whole, place)[:] = picture
    return whole


def _over(ground: Pixels, picture: Pixels) -> Pixels:
    layer = to_layer(ground)
    draw(layer, to_layer(picture), 0, 0)
    return without_alpha(layer) if layer[..., 3].min() == 255 else from_layer(layer)


def _inspect_backdrop(data: bytes, limits: Limits) -> Header:
    try:
        return inspect(data, limits)
    except PhotoError as error:
        raise PhotoError(error.code, f"The background picture cannot be used. {error}") from error


def _filling(canvas: Size) -> Recipe:
    size = (min(canvas[0], MAX_SIDE), min(canvas[1], MAX_SIDE))
    return Recipe(renditions={"ground": Rendition(format="png", size=size, fit="fill", enlarge=True)}, first_frame=True)


def _covering(data: bytes, header: Header, canvas: Size) -> Pixels:
    """Cut to the canvas's shape before it is enlarged, so that a long thin picture costs no more than the canvas."""
    shape = _filling(canvas).renditions["ground"].model_copy(update={"enlarge": False})
    size = (header.width, header.height)
    master = Master(decode(data, header, working_size(size, Recipe(renditions={"ground": shape}))), size)
    return resized(flattened(compose(master, shape, opaque=False).frames[0]), canvas)


def _written(picture: Pixels, asked: Arrangement, original: bytes, header: Header) -> tuple[bytes, str]:
    with reading(header.media_type):
        kept = codec(header.media_type).metadata(original).for_new_pixels("credits")

    def write(pixels: Pixels, media_type: str) -> bytes:
        return encode(Clip((pixels,)), media_type, Rendition(format="same", quality=_QUALITY), header, kept)

    if asked.format != "zip":
        media_type = f"image/{asked.format}"
        flatten = media_type == media.JPEG and has_alpha(picture)
        return write(flattened(picture) if flatten else picture, media_type), media_type
    # The official clients ask for a ZIP in place of any PNG, a mask included, and put its two parts together.
    layers = picture if has_alpha(picture) else to_layer(np.repeat(picture, 3, axis=2) if asked.mask else picture)
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("color.jpg", write(without_alpha(layers), media.JPEG))
        archive.writestr("alpha.png", write(alpha_of(layers)[..., None], media.PNG))
    return packed.getvalue(), "application/zip"
