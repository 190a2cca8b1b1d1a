import struct

import imagecodecs
import numpy as np
import pytest
import pyvips
from imaging.making import RED, WHITE, block, near, photo, pixels, saved
from PIL import Image, ImageOps, PngImagePlugin

P3 = bytes(pyvips.Image.profile_load("p3"))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_comes_out_upright(kind, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    stored = photo(96, 64)
    data = saved(stored, kind, exif=exif.tobytes(), **({} if kind == "TIFF" else {"quality": 98}))
    stored.info["exif"] = exif.tobytes()
    assert np.abs(pixels(data) - np.asarray(ImageOps.exif_transpose(stored))).mean() < 3


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
def test_display_p3_is_converted(kind):
    """CSS Color 4: sRGB's pure red is (0.9175, 0.2003, 0.1386) in Display P3."""
    data = saved(Image.new("RGB", (32, 32), (234, 51, 35)), kind, icc_profile=P3)
    assert near(pixels(data)[8, 8], (255, 0, 0), within=8)


def test_a_profile_applies_to_a_transparent_picture_and_leaves_its_alpha():
    data = saved(Image.new("RGBA", (8, 8), (234, 51, 35, 100)), icc_profile=P3)
    assert near(pixels(data, "RGBA")[4, 4], (255, 0, 0, 100))


def test_adobe_rgb_is_recognised_from_exif_alone():
    """sRGB's pure green is (144, 255, 60) in Adobe RGB."""
    exif = Image.Exif()
    exif[0x8769] = {0xA001: 0xFFFF, 0xA005: {1: "R03"}}
    data = saved(Image.new("RGB", (32, 32), (144, 255, 60)), "JPEG", quality=100, exif=exif)
    assert near(pixels(data)[8, 8], (0, 255, 0), within=14)


@pytest.mark.parametrize("kind", ["JPEG", "TIFF"])
def test_cmyk_is_not_inverted(kind):
    picture = Image.new("CMYK", (48, 16))
    picture.paste((255, 0, 0, 0), (16, 0, 32, 16))
    picture.paste((200, 200, 200, 255), (32, 0, 48, 16))
    paper, cyan, black = pixels(saved(picture, kind))[8, 8::16]
    assert near(paper, WHITE)
    assert cyan[0] < 60 < 150 < cyan[1] < cyan[2]
    assert black.max() < 20


@pytest.mark.parametrize("write", [imagecodecs.png_encode, imagecodecs.tiff_encode])
@pytest.mark.parametrize("bands", [(), (3,)])
def test_sixteen_bits_are_scaled(write, bands):
    assert near(pixels(bytes(write(np.full((16, 16, *bands), 100 * 257, np.uint16))))[8, 8], 100, within=0)


@pytest.mark.parametrize("bits", [12, 16])
def test_deep_jpeg_xl_is_scaled(bits):
    """imagecodecs marks deep samples as linear light, in which 18% is sRGB's 118."""
    data = imagecodecs.jpegxl_encode(np.full((16, 16, 3), 0.18 * 2**bits, np.uint16), bitspersample=bits, lossless=True)
    assert near(pixels(bytes(data))[8, 8], 118, within=1)


def pq(nits):
    power = (np.array(nits) / 10_000) ** 0.1593017578125
    return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375


@pytest.mark.parametrize(
    ("transfer", "signal"), [(16, pq([0, 36.5, 203, 500, 1000])), (18, np.array([0, 0.44, 0.75, 0.89, 1]))]
)
def test_hdr_keeps_its_mid_tones_and_the_steps_of_its_highlights(transfer, signal):
    """Black, 18% grey, paper white and two highlights, as BT.2408 places them."""
    ramp = np.tile((signal * 1023).round().astype(np.uint16).repeat(16)[None, :, None], (16, 1, 3))
    data = imagecodecs.avif_encode(ramp, 95, bitspersample=10, primaries=9, transfer=transfer, matrix=9, speed=9)
    black, grey, paper, bright, peak = pixels(bytes(data))[8, 8::16, 1]
    assert black < 3
    assert abs(grey - 118) <= 5
    assert 225 < paper < bright < peak


def test_a_real_hdr_photo_is_not_left_grey(corpus):
    path = corpus / "formats/avif/hdr-pq-rec2020.avif"
    with Image.open(path) as unmapped:
        assert pixels(path.read_bytes()).std() > 1.5 * np.asarray(unmapped).std()


def test_transparency_becomes_white_in_a_jpeg_unless_a_colour_is_stated():
    assert near(pixels(saved(block()), format="jpeg")[10, 10], WHITE, within=0)
    assert near(pixels(saved(block()), format="jpeg", background="navy")[10, 10], (0, 0, 128))


def test_hidden_colour_does_not_bleed_into_a_resized_edge():
    result = pixels(saved(block(ground=(0, 255, 0, 0))), "RGBA", size=130)
    assert ((result[..., 3] > 60) & (result[..., 3] < 200)).any()
    assert near(result[result[..., 3] > 60][:, 1], RED[1], within=10)


LINEAR, GAMMA_22, GAMMA_18 = (value.to_bytes(4) for value in (100_000, 45_455, 55_556))
P3_PLACES = struct.pack(">8I", 31270, 32900, 68000, 32000, 26500, 69000, 15000, 6000)


@pytest.mark.parametrize("animated", [False, True])
@pytest.mark.parametrize(
    ("stored", "chunks", "shown"),
    [
        (46, {"gAMA": LINEAR}, 118),
        ((46, 46, 46), {"gAMA": GAMMA_18}, 60),
        (46, {"gAMA": GAMMA_22}, 46),
        (46, {"gAMA": LINEAR, "sRGB": b"\0"}, 46),
        (46, {"gAMA": bytes(4)}, 46),
        ((234, 51, 35), {"gAMA": GAMMA_22, "cHRM": P3_PLACES}, (255, 0, 0)),
        ((234, 51, 35), {"cHRM": P3_PLACES}, (234, 51, 35)),
        ((234, 51, 35), {"gAMA": GAMMA_22, "cHRM": bytes(32)}, (234, 51, 35)),
        ((234, 51, 35), {"gAMA": LINEAR, "cICP": bytes([12, 13, 0, 1])}, (255, 0, 0)),
    ],
)
def test_a_png_s_colour_chunks_count_in_their_order(stored, chunks, shown, animated):
    picture = Image.new("L" if isinstance(stored, int) else "RGB", (8, 8), stored)
    options = {"save_all": True, "append_images": [Image.new(picture.mode, (8, 8))]} if animated else {}
    info = PngImagePlugin.PngInfo()
    for kind, body in chunks.items():
        info.add(kind.encode(), body)
    assert near(pixels(saved(picture, pnginfo=info, **options))[4, 4], shown, within=1)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "AVIF"])
def test_a_grey_picture_s_profile_is_applied(kind):
    """18% of the light is sRGB's 118, and 0.8% its 22."""
    profile = imagecodecs.cms_profile("gray", gamma=1.0)
    options = {} if kind == "TIFF" else {"quality": 100}
    for stored, shown in ((46, 118), (2, 22)):
        data = saved(Image.new("L", (16, 16), stored), kind, icc_profile=profile, **options)
        assert near(pixels(data)[8, 8], shown, within=1)


@pytest.mark.parametrize(
    ("kind", "shown"), [(0, (100, 50, 20, 255)), (1, (199, 100, 40, 128)), (2, (100, 50, 20, 128))]
)
def test_a_tiff_s_extra_sample_is_transparency_only_if_it_says_so(kind, shown):
    """TIFF 6.0's kinds are unspecified data, premultiplied alpha and straight alpha."""
    data = imagecodecs.tiff_encode(
        np.tile(np.uint8([100, 50, 20, 128]), (8, 8, 1)), photometric="rgb", extrasample=kind
    )
    assert near(pixels(bytes(data), "RGBA")[4, 4], shown, within=1)


def test_a_grey_jpeg_xl_s_other_channels_are_left_out():
    grey = np.asarray(photo(16, 12).convert("L"))
    data = imagecodecs.jpegxl_encode(np.stack([grey, ~grey, grey // 2]), lossless=True, planar=True, photometric="gray")
    assert (pixels(bytes(data), "L") == grey).all()
