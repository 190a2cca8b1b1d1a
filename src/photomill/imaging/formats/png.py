"""PNG and APNG."""

import struct
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np
import pyvips
from isal import isal_zlib
from PIL import Image

from photomill.domain import media
from photomill.imaging.colour import Cicp, to_srgb
from photomill.imaging.formats.frames import field, from_pillow, save_with_pillow, to_pillow
from photomill.imaging.formats.png_chunks import Chunk, assembled, chunks
from photomill.imaging.formats.registry import Frame, Settings
from photomill.imaging.header import Header, turned
from photomill.imaging.metadata import COPYRIGHT, CREATOR, EXIF_PREFIX, Metadata, is_utf8, per_inch
from photomill.imaging.pixels import Clip, Lazy, computed

_COLOUR = (b"PLTE", b"tRNS", b"iCCP", b"sRGB", b"gAMA", b"cHRM", b"cICP", b"sBIT")
_PICTURE = (b"IHDR", b"IDAT", b"acTL", b"fcTL", b"fdAT", b"pHYs", b"mDCV", b"cLLI", *_COLOUR)
_XMP = b"XML:com.adobe.xmp"
_CREDITS = {b"Author": CREATOR, b"Copyright": COPYRIGHT}
_INCH = 0.0254  # metres
_UNIT = 100_000  # of gAMA and cHRM
_SRGB_PLACES = np.array([0.3127, 0.3290, 0.64, 0.33, 0.30, 0.60, 0.15, 0.06])
"""White, red, green and blue, as cHRM lists them."""
_INFLATED_UP_TO = 4_000_000
_MOST_BYTES_A_PIXEL = 9  # four samples of 16 bits, and the filter's byte in a row of one pixel
_MAX_TEXT_BYTES = 4_000_000
_CLEAR, _RESTORE, _OVER = 1, 2, 1  # APNG's dispose and blend operations


def _first(data: bytes, wanted: bytes) -> bytes:
    return next((bytes(body) for kind, body in chunks(data) if kind == wanted), b"")


def header(data: bytes) -> Header:
    width, height, depth, colour_type, _, _, interlaced = struct.unpack(">IIBBBBB", _first(data, b"IHDR"))
    kinds = [kind for kind, _ in chunks(data)]
    frames, plays = struct.unpack(">II", _first(data, b"acTL")) if b"acTL" in kinds else (1, 0)
    orientation = metadata(data).orientation
    copies = interlaced + 3 * _inflates_ahead(data, width * height)
    return Header(
        media.APNG if frames > 1 else media.PNG,
        *turned((width, height), orientation),
        frames=frames,
        animated=frames > 1,
        plays=plays,
        has_alpha=bool(colour_type & 4) or b"tRNS" in kinds,
        orientation=orientation,
        lossless=True,
        decoder_bytes=16 if frames > 1 else copies * max(depth, 8) / 2,
    )


def decode(data: bytes, header: Header, shrink: float) -> Iterator[Frame]:
    parts = list(chunks(data, checked=True))
    if header.animated:
        yield from _animation(parts, turned((header.width, header.height), header.orientation))
        return
    pixels = header.width * header.height
    image = _load(_inflated(parts, pixels) if _inflates_ahead(data, pixels) else data)
    yield Frame(image, _colours(image, dict(parts)))


def _inflates_ahead(data: bytes, pixels: int) -> bool:
    """A large file is streamed instead, and in a drawn one the copying costs more than the inflating."""
    return pixels <= len(data) <= _INFLATED_UP_TO


def _inflated(parts: list[Chunk], pixels: int) -> bytes:
    """The same picture without compression. ISA-L inflates a photo twice as fast as the zlib inside libvips."""
    from imagecodecs import deflate_encode

    stream = b"".join(body for kind, body in parts if kind == b"IDAT")
    try:
        rows = isal_zlib.decompressobj().decompress(stream, _MOST_BYTES_A_PIXEL * pixels)
    except isal_zlib.error as error:  # type: ignore[misc]
        raise ValueError(error) from error
    described = (part for part in parts if part[0] in (b"IHDR", *_COLOUR))
    return assembled([*described, (b"IDAT", bytes(deflate_encode(rows, 0)))])


def _colours(image: Lazy, parts: dict[bytes, bytes | memoryview]) -> bytes | Cicp | None:
    """The first of cICP, iCCP, sRGB and gAMA (with any cHRM) decides. libvips reads only iCCP."""
    if len(coded := parts.get(b"cICP", b"")) == 4:
        return Cicp(coded[0], coded[1])
    profile = field(image, "icc-profile-data")
    gamma = int.from_bytes(parts.get(b"gAMA", b"")) / _UNIT
    if profile or b"sRGB" in parts or not 0.1 <= gamma <= 10:
        return profile
    stated = parts.get(b"cHRM", b"")
    places = np.frombuffer(stated, ">u4") / _UNIT if len(stated) == 32 else _SRGB_PLACES
    if abs(gamma * 2.2 - 1) < 0.05 and np.allclose(places, _SRGB_PLACES, atol=0.005):
        return None  # how most programs spell sRGB
    import imagecodecs

    with suppress(imagecodecs.CmsError):
        kind = "gray" if image.bands < 3 else "rgb"
        return imagecodecs.cms_profile(kind, whitepoint=[*places[:2]], primaries=[*places[2:]], gamma=1 / gamma)
    return None


def _load(data: bytes) -> Lazy:
    return pyvips.Image.pngload_buffer(data, access="sequential", fail_on="error", unlimited=True)


def _animation(parts: list[Chunk], size: tuple[int, int]) -> Iterator[Frame]:
    """Each frame is a PNG of its own, once it is given the file's header and palette."""
    shared = [part for part in parts if part[0] in _COLOUR]
    starts = [index for index, (kind, _) in enumerate(parts) if kind == b"fcTL"]
    canvas = Image.new("RGBA", size)
    for start, end in zip(starts, [*starts[1:], len(parts)], strict=True):
        width, height, left, top, ticks, rate, dispose, blend = struct.unpack(">4x4I2H2B", parts[start][1])
        box = (left, top, left + width, top + height)
        if box[2] > size[0] or box[3] > size[1]:
            raise ValueError("a frame lies outside the picture")
        coded = [(b"IDAT", body[4 * (k == b"fdAT") :]) for k, body in parts[start:end] if k in (b"IDAT", b"fdAT")]
        image = _load(assembled([(b"IHDR", struct.pack(">II", width, height) + parts[0][1][8:]), *shared, *coded]))
        patch = to_pillow(computed(to_srgb(image, _colours(image, dict(shared))))).convert("RGBA")
        before = canvas.crop(box)
        canvas.paste(Image.alpha_composite(before, patch) if blend == _OVER else patch, box)
        yield Frame(from_pillow(canvas), delay=round(1000 * ticks / (rate or 100)))
        if dispose in (_CLEAR, _RESTORE):
            canvas.paste(before if dispose == _RESTORE else (0, 0, 0, 0), box)


def metadata(data: bytes) -> Metadata:
    texts = dict(_texts(data))
    exif = _first(data, b"eXIf")
    for keyword in (b"Raw profile type exif", b"Raw profile type APP1"):  # ImageMagick and GIMP: a hex dump
        with suppress(ValueError):
            exif = exif or bytes.fromhex("".join(texts.get(keyword, b"").decode().split()[2:]))
    credits = tuple((dataset, texts[key][:8000]) for key, dataset in _CREDITS.items() if texts.get(key))
    scale = _first(data, b"pHYs")
    dpi = per_inch(int.from_bytes(scale[:4]), int.from_bytes(scale[4:8]), _INCH) if scale[8:] == b"\1" else None
    return Metadata(exif.removeprefix(EXIF_PREFIX), texts.get(_XMP, b""), credits, dpi)


def _texts(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    for kind, body in chunks(data):
        if kind not in (b"tEXt", b"zTXt", b"iTXt"):
            continue
        keyword, _, text = bytes(body).partition(b"\0")
        if keyword not in (_XMP, *_CREDITS) and not keyword.startswith(b"Raw profile type"):
            continue
        packed = _is_packed(kind, body)
        text = text[2:].split(b"\0", 2)[-1] if kind == b"iTXt" else text[packed:]
        with suppress(zlib.error):
            yield keyword, zlib.decompressobj().decompress(text, _MAX_TEXT_BYTES) if packed else text


def _is_packed(kind: bytes, body: bytes | memoryview) -> bool:
    return kind == b"zTXt" or (kind == b"iTXt" and bytes(body[:81]).partition(b"\0")[2][:1] == b"\1")


def _text_chunk(keyword: bytes, text: bytes, unicode: bool, pack: bool) -> Chunk:
    if pack and len(packed := zlib.compress(text, 9)) + 1 < len(text):
        return (b"iTXt", keyword + b"\0\1\0\0\0" + packed) if unicode else (b"zTXt", keyword + bytes(2) + packed)
    return (b"iTXt", keyword + bytes(5) + text) if unicode else (b"tEXt", keyword + b"\0" + text)


def scrub(data: bytes, kept: Metadata) -> bytes:
    """Some readers miss compressed text, so it is written only where the file already had some."""
    pack = any(_is_packed(*part) for part in chunks(data))
    return _assembled((part for part in chunks(data) if part[0] in _PICTURE), kept, pack)


def _assembled(parts: Iterable[Chunk], kept: Metadata, pack: bool = False) -> bytes:
    first, *rest = parts
    added: list[Chunk] = [(b"eXIf", kept.exif)] if kept.exif else []
    if kept.dpi and all(kind != b"pHYs" for kind, _ in rest):
        added.append((b"pHYs", struct.pack(">2IB", *(round(each / _INCH) for each in kept.dpi), 1)))
    if kept.xmp:
        added.append(_text_chunk(_XMP, kept.xmp, True, pack))
    for keyword, dataset in _CREDITS.items():
        added += (_text_chunk(keyword, text, is_utf8(text), pack) for number, text in kept.iptc if number == dataset)
    return assembled([first, *added, *rest])


def encode(clip: Clip, settings: Settings, kept: Metadata) -> bytes:
    """A quality asks for a palette of up to 256 colours, which is the only loss that PNG offers."""
    if clip.animated:
        return scrub(save_with_pillow(clip, "PNG", compress_level=6 if settings.optimise else 2), kept)
    from photomill.imaging.formats.png_writer import coded

    return _assembled(coded(np.ascontiguousarray(clip.frames[0]), settings), kept)
