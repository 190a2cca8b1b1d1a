"""Any decoder's output to 8-bit sRGB: profiles, coded colour spaces, deep samples and HDR."""

import re
from functools import lru_cache
from io import BytesIO
from typing import NamedTuple

import numpy as np
import pyvips
from numpy.typing import NDArray

from photomill.imaging.pixels import Lazy, Pixels, lazy

Floats = NDArray[np.float64]

_PQ, _HLG, _LINEAR = 16, 18, 8
_D65 = (0.3127, 0.3290)
_BT709 = ((0.640, 0.330), (0.300, 0.600), (0.150, 0.060), _D65)
_P3 = ((0.680, 0.320), (0.265, 0.690), (0.150, 0.060), _D65)
_PRIMARIES = {9: ((0.708, 0.292), (0.170, 0.797), (0.131, 0.046), _D65), 11: _P3, 12: _P3}
_REFERENCE_WHITE_NITS = 203  # ITU-R BT.2408
_KNEE = 0.6


class Cicp(NamedTuple):
    """A colour space by its ITU-T H.273 code points."""

    primaries: int
    transfer: int

    @property
    def is_hdr(self) -> bool:
        return self.transfer in (_PQ, _HLG)


def to_srgb(image: Lazy, colours: bytes | Cicp | None) -> Lazy:
    """Three bands, or four with alpha."""
    if image.interpretation in ("lab", "labs", "labq"):
        image, colours = image.colourspace("srgb"), None
    bands = 4 if image.interpretation == "cmyk" else 1 if image.bands < 3 else 3
    if image.format == "uchar" and image.bands in (3, 4) and bands == 3 and is_srgb(colours):
        return image
    linear = image.interpretation == "scrgb" and colours is None
    image = _as_integers(image)
    colour = image if image.bands == bands else image[:bands]
    colour = _eight_bits(_converted(colour, Cicp(1, _LINEAR) if linear else colours))
    if colour.bands == 1:
        colour = colour.bandjoin([colour, colour])
    if image.bands > bands:
        colour = colour.bandjoin(_eight_bits(image[bands]))
    return colour.copy(interpretation="srgb")


def _as_integers(image: Lazy) -> Lazy:
    if image.format in ("uchar", "ushort"):
        return image
    white = {"char": 127, "short": 32767, "int": 2**31 - 1, "uint": 2**32 - 1}.get(image.format, 1)
    space = "cmyk" if image.interpretation == "cmyk" else "grey16" if image.bands < 3 else "rgb16"
    return image.linear(65535 / white, 0.5).cast("ushort").copy(interpretation=space)


def _eight_bits(image: Lazy) -> Lazy:
    return image if image.format == "uchar" else image.linear(1 / 257, 0.5, uchar=True)


def _converted(colour: Lazy, colours: bytes | Cicp | None) -> Lazy:
    if isinstance(colours, bytes):
        # A profile made for HDR carries its code points, since its tables cannot describe it.
        coded = re.search(rb"cicp\0\0\0\0(.)([\x10\x12])", colours, re.DOTALL)
        if not coded and _suits(colours, colour.bands) and not is_srgb(colours):
            if colour.bands == 1:
                return colour.maplut(lazy(_greys(colours, 256 if colour.format == "uchar" else 65536)))
            colour = colour.copy()
            colour.set_type(pyvips.GValue.blob_type, "icc-profile-data", colours)
            return colour.icc_transform("srgb", embedded=True, intent="relative", black_point_compensation=True)
        colours = coded and Cicp(coded[1][0], coded[2][0])
    if colour.bands == 4:
        return colour.icc_transform("srgb", input_profile="cmyk", intent="relative", black_point_compensation=True)
    return colour if colours is None or is_srgb(colours) else _from_code_points(colour, colours)


@lru_cache(maxsize=32)
def _suits(profile: bytes, bands: int) -> bool:
    """A damaged profile, or one for another kind of picture, is ignored as browsers ignore it."""
    return profile[16:20] == {1: b"GRAY", 3: b"RGB ", 4: b"CMYK"}[bands] and _probe(profile, bands) is not None


@lru_cache(maxsize=32)
def is_srgb(colours: bytes | Cicp | None) -> bool:
    """Ask what a profile does, not what it is called. Most are sRGB, and converting costs as much as decoding."""
    if not isinstance(colours, bytes):
        return colours is None or (colours.primaries not in _PRIMARIES and colours.transfer not in (_PQ, _HLG, _LINEAR))
    shift = _probe(colours, 3) if colours[16:20] == b"RGB " else None
    return shift is not None and shift <= 2


def _probe(profile: bytes, bands: int) -> int | None:
    """How far the profile moves a grid of colours, or None if it cannot be used."""
    from PIL import Image, ImageCms

    grid = np.stack(np.meshgrid(*[np.array([20, 64, 128, 192, 255], np.uint8)] * bands), -1).reshape(1, -1, bands)
    swatch = Image.frombytes({1: "L", 3: "RGB", 4: "CMYK"}[bands], (grid.shape[1], 1), grid.tobytes())
    try:
        moved = ImageCms.profileToProfile(swatch, BytesIO(profile), ImageCms.createProfile("sRGB"), outputMode="RGB")
    except ImageCms.PyCMSError:
        return None
    return int(np.abs(np.asarray(moved, int) - grid[..., :3]).max())


def _greys(profile: bytes, levels: int) -> Pixels:
    """Each level's grey in sRGB. libvips would interpolate between a few, and miss shadows by ten levels."""
    from PIL import Image, ImageCms

    ramp, flags = Image.frombytes("L", (256, 1), bytes(range(256))), ImageCms.Flags
    shown = ImageCms.profileToProfile(
        ramp,
        BytesIO(profile),
        ImageCms.createProfile("sRGB"),
        ImageCms.Intent.RELATIVE_COLORIMETRIC,
        "RGB",
        flags=flags.NOOPTIMIZE | flags.BLACKPOINTCOMPENSATION,
    )
    greys = np.interp(np.linspace(0, 255, levels), np.arange(256), np.asarray(shown)[0, :, 1])
    return np.asarray(greys.round()[None], np.uint8)


def _from_code_points(colour: Lazy, space: Cicp) -> Lazy:
    signal = np.linspace(0, 1, 256 if colour.format == "uchar" else 65536)
    light = colour.maplut(lazy(_light(signal, space.transfer).astype(np.float32)[None]))
    if light.bands == 1:
        light = light.bandjoin([light, light])
    if space.transfer == _HLG:  # BT.2100's system gamma of 1.2, for a 1,000-nit display
        light = light * light.recomb([[0.2627, 0.6780, 0.0593]]) ** 0.2 * (1000 / _REFERENCE_WHITE_NITS)
    light = light.recomb((np.linalg.inv(_to_xyz(_BT709)) @ _to_xyz(_PRIMARIES.get(space.primaries, _BT709))).tolist())
    if space.is_hdr:
        light = _tone_mapped(light)
    return light.copy(interpretation="scrgb").scRGB2sRGB()


def _light(signal: Floats, transfer: int) -> Floats:
    """Linear light, where 1 is paper white (for HLG, the scene's peak)."""
    if transfer == _PQ:
        power = signal ** (32 / 2523)
        nits = 10_000 * (np.maximum(power - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * power)) ** (8192 / 1305)
        return np.asarray(nits / _REFERENCE_WHITE_NITS)
    if transfer == _HLG:
        return np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    if transfer == _LINEAR:
        return signal
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def _tone_mapped(light: Lazy) -> Lazy:
    """Leave shadows and mid-tones alone and roll highlights off. One gain for all three bands keeps the hue."""
    peak = light[0].maxpair(light[1]).maxpair(light[2]).maxpair(light[0].new_from_image(_KNEE))
    excess = peak - _KNEE
    return light * ((excess / (excess / (1 - _KNEE) + 1) + _KNEE) / peak)


def _to_xyz(chromaticities: tuple[tuple[float, float], ...]) -> Floats:
    columns = np.array([(x / y, 1, (1 - x - y) / y) for x, y in chromaticities]).T
    return np.asarray(columns[:, :3] * np.linalg.solve(columns[:, :3], columns[:, 3]))
