"""The pictures in a file that `decode` does not give: later pages, and those that ride along with the main one.

An output that is the stored file, less its metadata, still holds them, and some viewers show them.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyvips

from photomill.domain import media
from photomill.imaging.formats.boxes import find
from photomill.imaging.formats.frames import field
from photomill.imaging.formats.png_chunks import chunks
from photomill.imaging.formats.registry import Frame, codec
from photomill.imaging.header import Header
from photomill.imaging.pixels import Lazy, lazy

Admit = Callable[[int, int], None]


def extras(data: bytes, header: Header, admit: Admit) -> Iterator[tuple[Frame, int]]:
    """Each picture with its orientation. `admit` gets its size first, and may refuse it."""
    match header.media_type:
        case media.TIFF:
            yield from _tiff(data, header, admit)
        case media.HEIC:
            yield from _heic(data, admit)
        case media.AVIF:
            yield from _avif(data, admit)
        case media.PNG | media.APNG:
            yield from _png(data, header, admit)


def _streamed(image: Lazy, admit: Admit) -> tuple[Frame, int]:
    admit(image.width, image.height)
    orientation = image.get("orientation") if image.get_typeof("orientation") else 1
    return Frame(image, field(image, "icc-profile-data")), orientation


def _tiff(data: bytes, header: Header, admit: Admit) -> Iterator[tuple[Frame, int]]:
    """Every directory, be it a page, a thumbnail or a layer of a pyramid."""
    load = partial(pyvips.Image.tiffload_buffer, data, access="sequential", fail_on="error", unlimited=True)
    directories = load().get("n-pages")
    for page in range(directories):
        image = load(page=page)
        # Otherwise it is what `decode` gave. That leaves out a channel that some viewers take for transparency.
        if page or directories > header.frames or image.hasalpha():
            yield _streamed(image, admit)
        for inner in range(image.get("n-subifds") if image.get_typeof("n-subifds") else 0):
            yield _streamed(load(page=page, subifd=inner), admit)


def _heic(data: bytes, admit: Admit) -> Iterator[tuple[Frame, int]]:
    import pi_heif

    def decoded(image: Any) -> tuple[Frame, int]:
        admit(*image.size)
        return Frame(lazy(np.array(image))), 1

    data = _thumbnails_as_pictures(data)
    for index in range(len(pi_heif.open_heif(data))):
        file = pi_heif.open_heif(data)  # anew, since it keeps every picture that it has decoded
        image = file[index]
        if index != file.primary_index:
            yield decoded(image)
        yield from map(decoded, image.info["depth_images"])
        for items in image.info["aux"].values():
            yield from (decoded(image.get_aux_image(item)) for item in items)


def _avif(data: bytes, admit: Admit) -> Iterator[tuple[Frame, int]]:
    """An animation also has a still, for viewers that do not play it."""
    if not find(data, b"meta", b"pitm"):
        return
    load = partial(pyvips.Image.heifload_buffer, _thumbnails_as_pictures(data), unlimited=True, fail_on="error")
    first = load()
    for page in range(first.get("n-pages")):
        if page != first.get("heif-primary") or find(data, b"moov"):
            yield _streamed(load(page=page), admit)[0], 1


def _thumbnails_as_pictures(data: bytes) -> bytes:
    """libheif lists an item as a picture unless a reference says that it is another's thumbnail."""
    for box in find(data, b"meta", b"iref"):
        data = data[: box.body] + data[box.body : box.end].replace(b"thmb", b"free") + data[box.end :]
    return data


def _png(data: bytes, header: Header, admit: Admit) -> Iterator[tuple[Frame, int]]:
    """An APNG's still need not be one of its frames, and a file that declares one frame is decoded as a still."""
    kinds = [kind for kind, _ in chunks(data)]
    if b"fcTL" in kinds and (not header.animated or kinds.index(b"IDAT") < kinds.index(b"fcTL")):
        for frame in codec(media.PNG).decode(data, replace(header, animated=not header.animated), 1):
            admit(header.width, header.height)
            yield frame, header.orientation
