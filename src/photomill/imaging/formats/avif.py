"""AVIF, still and animated."""

from collections.abc import Iterator
from io import BytesIO

import numpy as np
import pyvips
from PIL import AvifImagePlugin
from PIL.AvifImagePlugin import AvifImageFile

from photomill.domain import media
from photomill.imaging.failures import quietly
from photomill.imaging.formats import tracks
from photomill.imaging.formats.boxes import code_points, find, primary_properties, scrub_items
from photomill.imaging.formats.boxes import item_metadata as metadata
from photomill.imaging.formats.frames import field, from_pillow, save_with_pillow
from photomill.imaging.formats.registry import Frame, Settings
from photomill.imaging.header import Header, turned
from photomill.imaging.metadata import EXIF_PREFIX, Metadata
from photomill.imaging.pixels import Clip, lazy
from photomill.imaging.setup import threads

__all__ = ["decode", "encode", "header", "metadata", "scrub"]

_TILED_FROM = 2_000_000
"""Tiles cost bytes. They let a viewer decode on several cores, which only a large picture needs."""


def _open(data: bytes) -> AvifImageFile:
    with quietly():
        return AvifImageFile(BytesIO(data))


def _needs_libheif(data: bytes) -> bool:
    """Pillow's decoder is the quicker, but it gives only 8 bits and ignores a crop."""
    space = code_points(data)
    is_cropped = any(box.kind == b"clap" for box in primary_properties(data))
    return (is_cropped or bool(space and space.is_hdr)) and not find(data, b"moov")


def header(data: bytes) -> Header:
    if _needs_libheif(data):
        image = pyvips.Image.heifload_buffer(data, unlimited=True)
        return Header(media.AVIF, image.width, image.height, has_alpha=bool(image.hasalpha()), decoder_bytes=22)
    picture = _open(data)
    orientation = Metadata(picture.info.get("exif", b"")).orientation  # Pillow puts the container's turn there
    return Header(
        media.AVIF,
        *turned(picture.size, orientation),
        frames=picture.n_frames,
        animated=picture.n_frames > 1,
        plays=tracks.plays(data),
        has_alpha=picture.has_transparency_data,
        orientation=orientation,
        decoder_bytes=16,
    )


def decode(data: bytes, header: Header, shrink: float) -> Iterator[Frame]:
    space = code_points(data)
    if _needs_libheif(data):
        image = pyvips.Image.heifload_buffer(data, unlimited=True, fail_on="error")
        yield Frame(image, field(image, "icc-profile-data") or space)
        return
    AvifImagePlugin.DEFAULT_MAX_THREADS = threads()
    picture = _open(data)
    for index in range(header.frames):
        picture.seek(index)
        image = lazy(np.asarray(picture)) if picture.mode == "L" else from_pillow(picture)
        yield Frame(image, picture.info.get("icc_profile") or space, picture.info["duration"])


def scrub(data: bytes, kept: Metadata) -> bytes:
    return tracks.undated(scrub_items(data, kept))


def encode(clip: Clip, settings: Settings, kept: Metadata) -> bytes:
    """Full chroma costs AV1 fewer bytes than it saves. One thread, since libaom's output depends on how many."""
    data = save_with_pillow(
        clip,
        "AVIF",
        quality=settings.quality or 100,
        speed=8 if settings.optimise else 9,
        advanced={} if clip.animated else {"color:tune": "ssimulacra2"},
        subsampling="4:4:4",
        max_threads=1,
        autotiling=clip.size[0] * clip.size[1] > _TILED_FROM,
        exif=kept.exif and EXIF_PREFIX + kept.exif,
        xmp=kept.xmp,
    )
    return tracks.undated(tracks.with_plays(data, clip.plays)) if clip.animated else data
