"""JPEG XL."""

import ctypes
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import imagecodecs
import numpy as np
from imagecodecs import _jpegxl

from photomill.domain import media
from photomill.domain.errors import ErrorCode, PhotoError
from photomill.imaging.failures import FIRST_FRAME
from photomill.imaging.formats.boxes import boxes, exif_in
from photomill.imaging.formats.registry import Frame, Settings
from photomill.imaging.header import Header
from photomill.imaging.metadata import Metadata
from photomill.imaging.pixels import Clip, lazy
from photomill.imaging.setup import threads

# imagecodecs gives pixels only. The size, profile and timing come from the libjxl that it is linked to.
_libjxl = ctypes.CDLL(_jpegxl.__file__)
_libjxl.JxlDecoderCreate.restype = ctypes.c_void_p
_DONE, _BASIC_INFO, _COLOUR, _FRAME = 0, 0x40, 0x100, 0x400  # JxlDecoderStatus
_OF_THE_PIXELS = 1  # JXL_COLOR_PROFILE_TARGET_DATA
_CONTAINER = b"\0\0\0\x0cJXL \r\n\x87\n\0\0\0\x14ftypjxl \0\0\0\0jxl "
_PICTURE = (b"jxll", b"jxlc", b"jxlp")


class _BasicInfo(NamedTuple):
    """The leading fields of JxlBasicInfo."""

    have_container: int
    width: int
    height: int
    bits: int
    exponent_bits: int
    intensity_target: float
    min_nits: float
    relative_to_max_display: int
    linear_below: float
    uses_original_profile: int
    have_preview: int
    have_animation: int
    orientation: int
    colour_channels: int
    extra_channels: int
    alpha_bits: int
    alpha_exponent_bits: int
    alpha_premultiplied: int
    preview_width: int
    preview_height: int
    ticks_numerator: int
    ticks_denominator: int
    plays: int


def _survey(data: bytes) -> tuple[_BasicInfo, bytes, list[int]]:
    """The header, the ICC profile and each frame's milliseconds, without decoding a pixel."""
    decoder = ctypes.c_void_p(_libjxl.JxlDecoderCreate(None))
    scratch, size = ctypes.create_string_buffer(512), ctypes.c_size_t()
    try:
        _libjxl.JxlDecoderSubscribeEvents(decoder, _BASIC_INFO | _COLOUR | _FRAME)
        _libjxl.JxlDecoderSetInput(decoder, data, ctypes.c_size_t(len(data)))
        if _libjxl.JxlDecoderProcessInput(decoder) != _BASIC_INFO:
            raise ValueError("no header")
        _libjxl.JxlDecoderGetBasicInfo(decoder, scratch)
        info = _BasicInfo(*struct.unpack_from("5I2fIf14I", scratch))
        if _libjxl.JxlDecoderProcessInput(decoder) != _COLOUR:
            raise ValueError("no colour space")
        _libjxl.JxlDecoderGetICCProfileSize(decoder, _OF_THE_PIXELS, ctypes.byref(size))
        profile = ctypes.create_string_buffer(size.value)
        _libjxl.JxlDecoderGetColorAsICCProfile(decoder, _OF_THE_PIXELS, profile, size)
        delays = []
        while (status := _libjxl.JxlDecoderProcessInput(decoder)) == _FRAME:
            _libjxl.JxlDecoderGetFrameHeader(decoder, scratch)
            ticks = struct.unpack_from("I", scratch)[0]
            delays.append(round(1000 * ticks * info.ticks_denominator / (info.ticks_numerator or 1)))
        if status != _DONE:
            raise EOFError("frames are missing")
        return info, profile.raw, delays
    finally:
        _libjxl.JxlDecoderDestroy(decoder)


def header(data: bytes) -> Header:
    """libjxl applies the orientation, to the size as to the pixels."""
    info, _, delays = _survey(data)
    return Header(
        media.JXL,
        info.width,
        info.height,
        frames=len(delays),
        animated=bool(info.have_animation) and len(delays) > 1,
        plays=info.plays,
        has_alpha=info.alpha_bits > 0,
        lossless=bool(info.uses_original_profile),
        decoder_bytes=(28 if info.uses_original_profile else 12) + 4 * (len(delays) - 1),
    )


def decode(data: bytes, header: Header, shrink: float) -> Iterator[Frame]:
    info, profile, delays = _survey(data)
    samples = imagecodecs.jpegxl_decode(data, index=None if header.animated else 0, numthreads=threads())
    count = len(delays) if header.animated else 1
    if info.colour_channels == 1 and not info.alpha_bits:  # then, and only then, other channels follow as planes
        samples = samples.reshape(count, -1, info.height, info.width)[:, 0]
    frames = samples.reshape(count, info.height, info.width, -1)
    for frame, delay in zip(frames, delays, strict=False):
        image = lazy(frame.astype(np.float32) if frame.dtype.kind == "f" else frame)
        if frame.dtype.kind != "f" and info.bits != 8 * frame.itemsize:
            image = image.linear((256**frame.itemsize - 1) / (2**info.bits - 1), 0.5).cast(image.format)
        if info.alpha_premultiplied:
            image = image.unpremultiply().cast(image.format)
        yield Frame(image, profile, delay)


def metadata(data: bytes) -> Metadata:
    found: dict[bytes, bytes] = {}
    for box in boxes(data) if data.startswith(_CONTAINER[:12]) else ():
        if box.kind in (b"Exif", b"xml "):
            found.setdefault(box.kind, data[box.body : box.end])
        elif box.kind == b"brob":
            with suppress(imagecodecs.BrotliError):
                unpacked = imagecodecs.brotli_decode(data[box.body + 4 : box.end], out=4_000_000)
                found.setdefault(data[box.body : box.body + 4], bytes(unpacked))
    return Metadata(exif_in(found.get(b"Exif", b"")), found.get(b"xml ", b""))


def scrub(data: bytes, kept: Metadata) -> bytes:
    added = [(b"Exif", bytes(4) + kept.exif)] * bool(kept.exif) + [(b"xml ", kept.xmp)] * bool(kept.xmp)
    if data.startswith(_CONTAINER[:12]):
        coded = [(box.kind, data[box.body : box.end]) for box in boxes(data) if box.kind in _PICTURE]
        if any(box.kind == b"brob" for box in boxes(data)):  # its metadata was compressed, so ours must be too
            packed = [(b"brob", kind + bytes(imagecodecs.brotli_encode(body, 11))) for kind, body in added]
            added = [min(pair, key=lambda box: len(box[1])) for pair in zip(added, packed, strict=True)]
    elif added:
        coded = [(b"jxlc", data)]
    else:
        return data
    return _CONTAINER + b"".join((len(body) + 8).to_bytes(4) + kind + body for kind, body in coded + added)


def encode(clip: Clip, settings: Settings, kept: Metadata) -> bytes:
    if clip.animated:
        message = f"photomill cannot write an animated JPEG XL. Choose WebP or AVIF, or {FIRST_FRAME}."
        raise PhotoError(ErrorCode.MULTIPLE_FRAMES, message)
    pixels = np.ascontiguousarray(clip.frames[0])
    lossless = settings.quality is None
    data = imagecodecs.jpegxl_encode(
        pixels[..., 0] if pixels.shape[2] == 1 else pixels, settings.quality, lossless=lossless, effort=3, numthreads=1
    )
    return scrub(bytes(data), kept)
