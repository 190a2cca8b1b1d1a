"""TIFF. Most camera raw formats are TIFF inside, and would otherwise pass as their small preview."""

import struct
from collections.abc import Iterator
from io import BytesIO
from itertools import accumulate

import numpy as np
import pyvips
from PIL import Image
from PIL.ExifTags import IFD, Base

from photomill.domain import media
from photomill.imaging.failures import refusal
from photomill.imaging.formats.frames import field
from photomill.imaging.formats.registry import Frame, Settings
from photomill.imaging.formats.tiff_directories import Entry, File
from photomill.imaging.header import Header, turned
from photomill.imaging.metadata import TIFF_UNITS, Metadata, iptc_block, iptc_credits, per_inch
from photomill.imaging.pixels import Clip, Lazy

_DEFLATE, _FROM_THE_LEFT, _GREY, _RGB, _STRAIGHT_ALPHA = 8, 2, 1, 2, 2
_STRIP_BYTES = 1 << 19
_POINTERS = (Base.SubIFDs, IFD.Exif, IFD.GPSInfo, IFD.Interop)
_PICTURE_TAGS = frozenset(
    (
        *(254, 255, 256, 257, 258, 259, 262, 263, 266, 273, 274, 277, 278, 279, 280, 281, 282, 283, 284, 292, 293),
        *(296, 301, 317, 318, 319, 320, 322, 323, 324, 325, 332, 334, 338, 339, 340, 341, 347, 529, 530, 531, 532),
        Base.InterColorProfile,
    )
)


def header(data: bytes) -> Header:
    file = File(data)
    if file.is_raw():
        raise refusal(media.RAW)
    pages, tags = file.pages(), file.first_page()
    image = pyvips.Image.tiffload_buffer(data, page=pages[0])
    orientation = metadata(data).orientation
    return Header(
        media.TIFF,
        *turned((image.width, image.height), orientation),
        frames=len(pages),
        has_alpha=bool(image.hasalpha()),
        orientation=orientation,
        lossless=True,
        decoder_bytes=sum(file.values(tags.get(Base.BitsPerSample))) / 4,  # it may be one strip, held twice
    )


def decode(data: bytes, header: Header, shrink: float) -> Iterator[Frame]:
    file = File(data)
    page = file.pages()[0]
    image = pyvips.Image.tiffload_buffer(data, page=page, access="sequential", fail_on="error", unlimited=True)
    yield Frame(_without_other_channels(image, file), field(image, "icc-profile-data"))


def _without_other_channels(image: Lazy, file: File) -> Lazy:
    """An extra sample of no stated kind is a saved selection or a spot colour. libvips takes it for transparency."""
    kinds = file.values(file.first_page().get(Base.ExtraSamples))
    if all(kinds) or (colours := image.bands - len(kinds)) < 1:
        return image
    alphas = [image[colours + index] for index, kind in enumerate(kinds) if kind]
    return image[:colours].bandjoin(alphas[0]) if alphas else image[:colours]


def metadata(data: bytes) -> Metadata:
    file = File(data)
    tags, exif = file.first_page(), Image.Exif()
    exif[Base.Orientation] = (file.values(tags.get(Base.Orientation)) or [1])[0] & 0xFFFF
    for tag in (Base.Artist, Base.Copyright):
        exif[tag] = file.content(tags.get(tag)).rstrip(b"\0")
    xmp, iptc = file.content(tags.get(Base.XMLPacket)), file.content(tags.get(Base.IPTCNAA))
    across, down = (file.ratio(tags.get(tag)) for tag in (Base.XResolution, Base.YResolution))
    units = TIFF_UNITS.get((file.values(tags.get(Base.ResolutionUnit)) or [2])[0], 0)
    return Metadata(exif.tobytes()[6:], xmp, iptc_credits(iptc), per_inch(across, down, units))


def scrub(data: bytes, kept: Metadata) -> bytes:
    """Blank every other tag and close up each directory in place, since offsets count from the file's start."""
    file, result = File(data), bytearray(data)
    credits = Image.Exif()
    credits.load(kept.exif)
    replaced: dict[int, tuple[bytes, bytes]] = {
        Base.XMLPacket: (kept.xmp, b" "),
        Base.IPTCNAA: (iptc_block(kept.iptc), b"\0"),
    }
    for directory in file.directories():
        staying = []
        for entry in file.entries(directory).values():
            content, filler = replaced.get(entry.tag, (b"", b""))
            if 0 < len(content) <= entry.end - entry.start and entry.end - entry.start > file.word:
                result[entry.start : entry.end] = content.ljust(entry.end - entry.start, filler)
            elif entry.tag not in _PICTURE_TAGS and entry.tag not in credits:
                _blank(file, result, entry, depth=2)
                continue
            staying.append(entry.raw)
        end = file.end_of(directory)
        count = struct.pack(file.order + ("H" if file.counter == 2 else "Q"), len(staying))
        table = count + b"".join(staying) + data[end : end + file.word]
        result[directory : end + file.word] = table.ljust(end + file.word - directory, b"\0")
    return bytes(result)


def _blank(file: File, result: bytearray, entry: Entry, depth: int) -> None:
    for directory in file.values(entry)[:8] if entry.tag in _POINTERS and depth else ():
        if 0 < directory < len(result) - file.counter and (end := file.end_of(directory)) <= len(result):
            for inner in file.entries(directory).values():
                _blank(file, result, inner, depth - 1)
            result[directory:end] = bytes(end - directory)
    result[entry.start : entry.end] = bytes(entry.end - entry.start)


def encode(clip: Clip, settings: Settings, kept: Metadata) -> bytes:
    """Pillow writes the directory and libdeflate the strips, several times as fast as Pillow's libtiff does both."""
    from imagecodecs import deflate_encode
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

    height, width, bands = clip.frames[0].shape
    rows = max(1, _STRIP_BYTES // (width * bands))
    strips = [
        deflate_encode(np.diff(clip.frames[0][top : top + rows], axis=1, prepend=np.uint8(0)).tobytes(), 4)
        for top in range(0, height, rows)
    ]
    credits, tags = Image.Exif(), ImageFileDirectory_v2()
    credits.load(kept.exif)
    tags.update({tag: credits[tag].encode("latin-1") for tag in (Base.Artist, Base.Copyright) if tag in credits})
    tags.update({Base.ImageWidth: width, Base.ImageLength: height, Base.RowsPerStrip: rows})
    tags.update({Base.SamplesPerPixel: bands, Base.BitsPerSample: (8,) * bands})
    tags.update({Base.Compression: _DEFLATE, Base.Predictor: _FROM_THE_LEFT})
    tags[Base.PhotometricInterpretation] = _GREY if bands == 1 else _RGB
    tags[Base.StripByteCounts] = tuple(map(len, strips))
    tags[Base.StripOffsets] = tuple(accumulate(map(len, strips[:-1]), initial=0))  # Pillow adds the directory's end
    if bands == 4:
        tags[Base.ExtraSamples] = _STRAIGHT_ALPHA
    if kept.dpi:
        tags.update({Base.XResolution: kept.dpi[0], Base.YResolution: kept.dpi[1], Base.ResolutionUnit: 2})
    if kept.xmp:
        tags[Base.XMLPacket] = kept.xmp
    tags.save(file := BytesIO())
    return b"".join([file.getvalue(), *strips])
