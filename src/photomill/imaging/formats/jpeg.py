"""JPEG. A second picture in the file (a stereo view, a preview, a gain map) is not a frame, and is left out."""

import re
import struct
from collections.abc import Iterator
from functools import cache, partial

import pyvips
import simplejpeg

from photomill.domain import media
from photomill.imaging.formats.registry import Frame, Settings
from photomill.imaging.header import Header, turned
from photomill.imaging.metadata import EXIF_PREFIX, TIFF_UNITS, Metadata, iptc_block, iptc_credits, per_inch
from photomill.imaging.pixels import Clip, lazy

_APP0, _APP1, _APP2, _APP13, _APP14, _COMMENT, _SCAN, _END = 0xE0, 0xE1, 0xE2, 0xED, 0xEE, 0xFE, 0xDA, 0xD9
_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_SEQUENTIAL, _PROGRESSIVE, _LOSSLESS = (0xC0, 0xC1), (0xC2, 0xCA), (0xC3, 0xC7, 0xCB, 0xCF)
_MARKER = re.compile(rb"\xff([^\x00\x01\xd0-\xd8\xff])")
_XMP, _ICC, _PHOTOSHOP, _IPTC = b"http://ns.adobe.com/xap/1.0/\0", b"ICC_PROFILE\0", b"Photoshop 3.0\0", b"8BIM\4\4"
_JFIF, _ADOBE = b"JFIF\0", b"Adobe"
_SEGMENT_BYTES = 65533
_HARMLESS = re.compile(r"extraneous bytes|Invalid SOS parameters|JFIF revision|Adobe color transform|subsampling")


def _segments(data: bytes, last: int = _SCAN) -> Iterator[tuple[int, int, bytes]]:
    """Each segment's marker, offset and content, up to and including the marker `last`."""
    at = 2
    while match := _MARKER.search(data, at):
        marker = match[1][0]
        at = match.end() + (0 if marker == _END else int.from_bytes(data[match.end() : match.end() + 2]))
        yield marker, match.start(), data[match.end() + 2 : at]
        if marker in (last, _END):
            return


def _contents(data: bytes, wanted: int, prefix: bytes) -> list[bytes]:
    return [body[len(prefix) :] for marker, _, body in _segments(data) if marker == wanted and body.startswith(prefix)]


def _frame(data: bytes) -> tuple[int, bytes]:
    for marker, _, body in _segments(data):
        if marker in _FRAMES:
            return marker, body
    raise EOFError("no frame header")


def header(data: bytes) -> Header:
    marker, body = _frame(data)
    orientation = metadata(data).orientation
    width, height = turned((int.from_bytes(body[3:5]), int.from_bytes(body[1:3])), orientation)
    coefficients = 2 * body[5] if marker in _PROGRESSIVE else 0
    return Header(media.JPEG, width, height, orientation=orientation, decoder_bytes=coefficients + 4 * (body[5] == 4))


def decode(data: bytes, header: Header, shrink: float) -> Iterator[Frame]:
    marker, body = _frame(data)
    # libjpeg cannot scale a lossless picture, and would write all of it into a buffer made for the smaller size.
    factor = 1 if marker in _LOSSLESS else max(each for each in (1, 2, 4, 8) if each <= max(shrink, 1))
    width, height = (-(-side // factor) for side in turned((header.width, header.height), header.orientation))
    space = {1: "GRAY", 4: "CMYK"}.get(body[5], "RGB")
    read = partial(simplejpeg.decode_jpeg, colorspace=space, min_width=width, min_height=height)
    try:
        pixels = read(data)
    except (ValueError, KeyError) as complaint:
        # libjpeg only warns about damage, and would paint on in grey. It warns about harmless quirks too.
        if [*_segments(data, last=_END)][-1][0] != _END:
            if marker not in _SEQUENTIAL:
                raise
            pixels = read(data + b"\xff\xd9")  # this complains again unless only the end marker was missing
        elif isinstance(complaint, KeyError) or _HARMLESS.search(str(complaint)):
            lenient = pyvips.Image.jpegload_buffer(data, shrink=factor, access="sequential", fail_on="truncated")
            yield Frame(lenient, _profile(data))
            return
        else:
            raise
    if space == "CMYK":  # Adobe stores ink inverted, and every other program has followed
        pixels = lazy(pixels).invert().copy(interpretation="cmyk")
    yield Frame(lazy(pixels) if space == "GRAY" else pixels, _profile(data))


def _profile(data: bytes) -> bytes | None:
    if parts := _contents(data, _APP2, _ICC):
        return b"".join(part[2:] for part in sorted(parts, key=lambda part: part[:1]))
    if metadata(data).says_adobe_rgb:
        from imagecodecs import cms_profile

        return cms_profile("adobergb")
    return None


def metadata(data: bytes) -> Metadata:
    exif, xmp = (next(iter(_contents(data, _APP1, prefix)), b"") for prefix in (EXIF_PREFIX, _XMP))
    _, _, resource = b"".join(_contents(data, _APP13, _PHOTOSHOP)).partition(_IPTC)
    records = resource[(resource[0] + 2) // 2 * 2 + 4 :] if resource else b""  # past a padded name and a length
    return Metadata(exif, xmp, iptc_credits(records), _jfif_dpi(data) or Metadata(exif).exif_dpi)


def _jfif_dpi(data: bytes) -> tuple[float, float] | None:
    body = next(iter(_contents(data, _APP0, _JFIF)), b"")
    units = TIFF_UNITS.get(int.from_bytes(body[2:3]) + 1, 0)  # JFIF numbers the same units from one lower
    return per_inch(int.from_bytes(body[3:5]), int.from_bytes(body[5:7]), units)


def scrub(data: bytes, kept: Metadata) -> bytes:
    return _assembled(data, kept, _profile(data))


def _assembled(data: bytes, kept: Metadata, profile: bytes | None) -> bytes:
    segments = list(_segments(data, last=_END))
    ends = [start for _, start, _ in segments[1:]] + [segments[-1][1] + 2 if segments[-1][0] == _END else len(data)]
    coded = [
        data[start:end]
        for (marker, start, body), end in zip(segments, ends, strict=True)
        if (marker == _APP14 and body.startswith(_ADOBE)) or not (_APP0 <= marker <= 0xEF or marker == _COMMENT)
    ]
    added = [(_APP0, body[:12] + b"\0\0") for marker, _, body in segments[:1] if body.startswith(_JFIF)]
    if kept.dpi and (added or _may_say_jfif(data)):
        added = [(_APP0, _JFIF + struct.pack(">3B2H2x", 1, 1, 1, *map(round, kept.dpi)))]
    if kept.exif:
        added.append((_APP1, EXIF_PREFIX + kept.exif))
    if kept.xmp:
        added.append((_APP1, _XMP + kept.xmp))
    if profile:
        step = _SEGMENT_BYTES - len(_ICC) - 2
        parts = [profile[at : at + step] for at in range(0, len(profile), step)]
        added += [(_APP2, _ICC + bytes([number, len(parts)]) + part) for number, part in enumerate(parts, 1)]
    if block := iptc_block(kept.iptc):
        added.append((_APP13, _PHOTOSHOP + _IPTC + b"\0\0" + len(block).to_bytes(4) + block + bytes(len(block) % 2)))
    written = [
        b"\xff%c%b%b" % (m, (len(body) + 2).to_bytes(2), body) for m, body in added if len(body) <= _SEGMENT_BYTES
    ]
    return b"".join([b"\xff\xd8", *written, *coded])


def _may_say_jfif(data: bytes) -> bool:
    """A JFIF segment also says that the colours are YCbCr, against Adobe's segment and the components' names."""
    return _frame(data)[1][6:15:3] != b"RGB" and all(body[-1:] == b"\1" for body in _contents(data, _APP14, _ADOBE))


def encode(clip: Clip, settings: Settings, kept: Metadata) -> bytes:
    pixels = clip.frames[0]
    data = lazy(pixels).jpegsave_buffer(
        Q=_keeping_white(settings.quality or 100),
        subsample_mode="off" if settings.full_chroma else "on",
        quant_table=3,
        optimize_coding=True,
        interlace=settings.optimise,
        keep="none",
    )
    # Untagged means sRGB too, but marketplaces and editors like to be told.
    return _assembled(data, kept, None if settings.optimise or pixels.shape[2] == 1 else _srgb_profile())


def _keeping_white(quality: int) -> int:
    """The first quality from this one up at which a white block decodes as 255 and not as 254."""
    step = max(1, min(255, (16 * (5000 // quality if quality < 50 else 200 - 2 * quality) + 50) // 100))
    white = 127 * 8
    return quality if (white + step // 2) // step * step > white - 4 else _keeping_white(quality + 1)


@cache
def _srgb_profile() -> bytes:
    return bytes(pyvips.Image.profile_load("srgb"))
