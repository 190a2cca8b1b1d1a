"""PNG's pixel chunks, within a few percent of zlib's default size at a small part of its cost."""

import struct
from collections.abc import Callable
from functools import partial
from typing import cast

import numpy as np
from isal import igzip_lib

from photomill.imaging.formats.png_chunks import Chunk
from photomill.imaging.formats.registry import Settings
from photomill.imaging.opencv import cv2
from photomill.imaging.pixels import Pixels, has_alpha, lazy

Deflate = Callable[[Pixels], bytes]

_NONE, _SUB, _UP, _PAETH = 0, 1, 2, 4
_GREY, _RGB, _PALETTE, _RGBA = 0, 2, 3, 6
_STRIP_BYTES = 1 << 17  # the filter's temporaries stay in the processor's cache
_SAMPLED_BANDS, _BAND_ROWS = 12, 6
_THOROUGH_UP_TO = 1_100_000
"""About 25 ms, which beside a cutout's model is little, and saves a small one nearly a tenth of its bytes."""
_CHUNK_BYTES = 1 << 30
_ZLIB_HEADER = b"\x78\x01"


def coded(pixels: Pixels, settings: Settings) -> list[Chunk]:
    if settings.quality is not None:
        pixels = reduced_to_palette(pixels)
    palette: list[Chunk] = []
    if settings.optimise:
        pixels, palette = _fewest_bands(pixels)
    height, width, bands = pixels.shape
    colour_type = _PALETTE if palette else {1: _GREY, 3: _RGB, 4: _RGBA}[bands]
    method, deflate = _cheapest(pixels, settings.optimise)
    stream = memoryview(deflate(_filtered(pixels, method)))
    return [
        (b"IHDR", struct.pack(">IIBBBBB", width, height, 8, colour_type, 0, 0, 0)),
        *palette,
        *((b"IDAT", stream[at : at + _CHUNK_BYTES]) for at in range(0, len(stream), _CHUNK_BYTES)),
    ]


def reduced_to_palette(pixels: Pixels) -> Pixels:
    """The picture in the 256 colours that suit it best, without dithering."""
    import imagecodecs

    if pixels.shape[2] == 1:
        return pixels
    data = lazy(pixels).pngsave_buffer(palette=True, dither=0, effort=4, compression=1, bitdepth=8, keep="none")
    return np.asarray(imagecodecs.png_decode(data), np.uint8)


def _fewest_bands(pixels: Pixels) -> tuple[Pixels, list[Chunk]]:
    """Grey or an exact palette, when that loses nothing."""
    from PIL import Image

    if pixels.shape[2] == 1:
        return pixels, []
    rgba = pixels if pixels.shape[2] == 4 else cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA)
    counted = Image.fromarray(rgba).getcolors(256)
    if counted is None:
        return pixels, []
    keys = np.sort(np.array([colour for _, colour in counted], np.uint8).view("<u4")[:, 0])
    colours = keys.view(np.uint8).reshape(-1, 4)
    if (colours[:, :3] == colours[:, :1]).all() and (colours[:, 3] == 255).all():
        return np.ascontiguousarray(pixels[..., :1]), []
    indexes = np.stack([keys.searchsorted(row).astype(np.uint8) for row in rgba.view("<u4")])
    alphas = colours[:, 3].tobytes().rstrip(b"\xff")
    return indexes, [(b"PLTE", colours[:, :3].tobytes()), *[(b"tRNS", alphas)] * bool(alphas)]


def _cheapest(pixels: Pixels, optimise: bool) -> tuple[int, Deflate]:
    """Try the candidates on a few bands of rows.

    In a camera's noise, distant matches cost more bits than the bytes that they replace, so a window of one pixel
    wins by a tenth. In smooth or drawn pictures the whole window wins by more.
    """
    far: Deflate = partial(_libdeflate, 6) if optimise else partial(_isal, 15)
    methods = (_PAETH, _SUB, _UP, _NONE) if optimise else (_PAETH, _SUB)
    candidates: list[tuple[int, Deflate]] = [(_PAETH, partial(_isal, bits)) for bits in (2, 8)]
    candidates += [(method, far) for method in methods]
    rows = _BAND_ROWS * (3 if optimise else 1)
    tops = np.linspace(0, max(len(pixels) - rows, 0), min(_SAMPLED_BANDS, len(pixels) // (4 * rows) + 1) + 2)[1:-1]
    sample = np.concatenate([pixels[top : top + rows] for top in tops.astype(int)])
    filtered = {method: _filtered(sample, method) for method in methods}
    sizes = {(method, deflate): len(deflate(filtered[method])) for method, deflate in candidates}
    best = min(sizes, key=sizes.__getitem__)
    # A thorough search costs by the bytes that it writes, and a little for each of the zeros around a cutout.
    work = sizes[best] * len(pixels) / len(sample) + pixels.size / 24
    if has_alpha(pixels) and not optimise and work <= _THOROUGH_UP_TO:
        return best[0], partial(_libdeflate, 4)
    return best


def _isal(window_bits: int, rows: Pixels) -> bytes:
    return _ZLIB_HEADER + igzip_lib.compress(rows.data, 1, igzip_lib.COMP_ZLIB_NO_HDR, hist_bits=window_bits)


def _libdeflate(level: int, rows: Pixels) -> bytes:
    import imagecodecs

    return bytes(imagecodecs.deflate_encode(cast(bytes, rows.data), level))


def _filtered(pixels: Pixels, method: int) -> Pixels:
    """Each row's differences from its prediction, after a byte that names the method."""
    height, _, bands = pixels.shape
    rows = pixels.reshape(height, -1)
    result = np.zeros((height, rows.shape[1] + 1), np.uint8)
    result[:, 0] = method
    out = result[:, 1:]
    if method == _NONE:
        out[:] = rows
    elif method == _SUB:
        out[:, :bands] = rows[:, :bands]
        np.subtract(rows[:, bands:], rows[:, :-bands], out=out[:, bands:])
    elif method == _UP:
        out[0] = rows[0]
        np.subtract(rows[1:], rows[:-1], out=out[1:])
    else:
        out[0, :bands] = rows[0, :bands]
        np.subtract(rows[0, bands:], rows[0, :-bands], out=out[0, bands:])
        np.subtract(rows[1:, :bands], rows[:-1, :bands], out=out[1:, :bands])
        step = max(1, _STRIP_BYTES // rows.shape[1])
        for top in range(1, height, step):
            strip = rows[top - 1 : top + step]
            # Where a strip is all zeros, as it is around a cutout, so are its differences.
            used = np.flatnonzero(strip.max(axis=0))
            if used.size and (left := max(used[0], bands)) < (right := min(used[-1] + 1 + bands, rows.shape[1])):
                _paeth(strip[:, left - bands : right], bands, out[top : top + step, left:right])
    return result


def _paeth(strip: Pixels, bands: int, out: Pixels) -> None:
    """The predictor is whichever of left, above and corner is nearest to left + above - corner.

    That is the higher of left and above when the corner lies in the lowest third between them or below, the lower
    when it lies in the highest third or above, and otherwise the corner. This form needs only 8-bit arithmetic.
    """
    left, above, corner = strip[1:, :-bands], strip[:-1, bands:], strip[:-1, :-bands]
    low, high = cv2.min(left, above), cv2.max(left, above)
    rise, fall = cv2.subtract(corner, low), cv2.subtract(high, corner)
    guess = corner.copy()
    cv2.copyTo(low, cv2.compare(cv2.add(fall, fall), rise, cv2.CMP_LE), guess)
    cv2.copyTo(high, cv2.compare(cv2.add(rise, rise), fall, cv2.CMP_LE), guess)
    np.subtract(strip[1:, bands:], guess, out=out)
