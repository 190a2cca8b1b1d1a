from io import BytesIO

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from imaging.making import block, failure, opened, output, photo, pixels, rendered, saved, slide
from PIL import Image

from photomill.domain.errors import ErrorCode
from photomill.imaging.formats import png
from photomill.imaging.formats.registry import Settings
from photomill.imaging.metadata import Metadata
from photomill.imaging.pixels import Clip
from photomill.recipes.schema import Recipe

PHOTO = saved(photo(640, 480))


@pytest.mark.parametrize("wanted", ["jpeg", "png", "webp", "avif"])
def test_the_format_is_the_recipe_s_and_the_bytes_repeat(wanted):
    result = output(PHOTO, format=wanted)
    assert result.media_type == opened(result).get_format_mimetype() == f"image/{wanted}"
    assert np.abs(np.asarray(opened(result), int) - np.asarray(photo(640, 480))).mean() < 3.5
    assert output(PHOTO, format=wanted).data == result.data


@pytest.mark.parametrize("kind", ["PNG", "WEBP", "AVIF", "TIFF", "GIF"])
def test_same_keeps_the_format_and_its_transparency(kind):
    result = opened(output(saved(block(), kind), format="same", size=200))
    assert result.format == kind
    assert [result.convert("RGBA").getpixel(at)[3] for at in ((5, 5), (75, 62))] == [0, 255]


@given(
    st.tuples(st.integers(1, 9), st.integers(1, 9), st.sampled_from([1, 3, 4])).flatmap(lambda s: arrays(np.uint8, s)),
    st.booleans(),
)
def test_png_is_lossless(array, optimise):
    data = png.encode(Clip((array,)), Settings(None, optimise), Metadata())
    read = Image.open(BytesIO(data)).convert({1: "L", 3: "RGB", 4: "RGBA"}[array.shape[2]])
    assert (np.atleast_3d(read) == array).all()


def test_png_is_lossless_across_strips_and_around_a_cutout():
    array = np.zeros((400, 900, 4), np.uint8)
    array[50:300, 200:700] = np.random.default_rng(0).normal(128, 60, (250, 500, 4)).clip(0, 255).cumsum(0) / 250
    array[350:, :40] = array[350:, -40:] = 7
    assert (pixels(saved(Image.fromarray(array)), "RGBA") == array).all()


def test_tiff_is_lossless_across_strips():
    picture = photo(900, 700)
    assert opened(output(saved(picture, "TIFF"), format="same")).tobytes() == picture.tobytes()


def test_cutout_pngs_of_camera_photos_are_close_to_pillow_s_in_size(corpus):
    ours = pillows = 0
    mask = np.pad(np.full((300, 400), 255, np.uint8), 200)
    for path in sorted((corpus / "photos").glob("*-[234]mp-*.jpg")):
        result = rendered(path.read_bytes(), "cutout", mask).outputs[0]
        ours, pillows = ours + len(result.data), pillows + len(saved(opened(result)))
    assert 0 < ours <= 1.05 * pillows


@pytest.mark.parametrize("wanted", ["jpeg", "webp", "avif"])
def test_max_bytes_is_met_without_giving_up_much_more(wanted):
    limit = len(output(PHOTO, format=wanted).data) * 2 // 3
    assert 0.85 * limit < len(output(PHOTO, format=wanted, max_bytes=limit).data) <= limit
    assert output(PHOTO, format=wanted, max_bytes="1 MB").data == output(PHOTO, format=wanted).data


def test_a_png_meets_max_bytes_with_a_palette():
    result = output(PHOTO, max_bytes=len(PHOTO) // 2)
    assert opened(result).mode == "P"
    assert len(result.data) <= len(PHOTO) // 2


@pytest.mark.parametrize("wanted", ["jpeg", "png"])
def test_max_bytes_that_cannot_be_met_fails_and_says_so(wanted):
    error = failure(PHOTO, format=wanted, max_bytes=200)
    assert error.code == ErrorCode.CANNOT_ENCODE
    assert "max_bytes" in error.message


def test_webp_s_size_limit_is_explained():
    panorama = saved(Image.new("RGB", (17_000, 16)))
    assert "16,383" in failure(panorama, format="webp").message
    assert output(panorama, format="webp", size=1600).width == 1600


def test_white_decodes_as_255_at_every_jpeg_quality():
    white = saved(Image.new("RGB", (16, 16), "white"))
    assert [q for q in range(1, 101) if pixels(white, format="jpeg", quality=q).min() < 255] == []


def test_compress_halves_a_camera_s_jpeg():
    data = saved(photo(1200, 900), "JPEG", quality=97)
    result = rendered(data, "compress").outputs[0]
    assert opened(result).size == (1200, 900)
    assert len(result.data) < len(data) / 2


@pytest.mark.parametrize(
    ("kind", "options", "worst"),
    [("PNG", {}, 16), ("WEBP", {"lossless": True, "method": 0}, 0), ("JPEG", {"quality": 100, "subsampling": 0}, 32)],
)
def test_compress_keeps_text_crisp(kind, options, worst):
    data = saved(slide(), kind, **options)
    result = rendered(data, "compress").outputs[0]
    error = np.abs(np.asarray(opened(result).convert("RGB"), int) - np.asarray(slide()))
    assert len(result.data) < 0.8 * len(data)
    assert np.quantile(error, 0.999) <= worst


def test_compress_leaves_the_pixels_of_a_png_photo_alone():
    assert (np.asarray(opened(rendered(PHOTO, "compress").outputs[0])) == np.asarray(photo(640, 480))).all()


def test_heic_cannot_be_resized_into_heic(corpus):
    error = failure((corpus / "formats/heic/rgba-8bit.heic").read_bytes(), format="same", size=32)
    assert (error.code, "HEIC" in error.message) == (ErrorCode.CANNOT_ENCODE, True)


def test_a_small_cutout_s_png_is_close_to_pillow_s_in_size(corpus):
    ours = pillows = 0
    mask = np.pad(np.full((300, 300), 255, np.uint8), 100)
    for path in sorted((corpus / "products").glob("boutique*")):
        result = rendered(path.read_bytes(), "cutout", mask).outputs[0]
        ours, pillows = ours + len(result.data), pillows + len(saved(opened(result)))
    assert 0 < ours <= 1.06 * pillows


def test_a_small_photo_is_encoded_once_for_renditions_that_differ_only_in_size():
    sizes = {"a": (1600, 80), "b": (800, 80), "c": (700, 40), "d": (320, 40)}
    renditions = {name: {"format": "webp", "size": size, "quality": quality} for name, (size, quality) in sizes.items()}
    a, b, c, d = rendered(PHOTO, Recipe.model_validate({"renditions": renditions})).outputs
    assert a.data is b.data
    assert [each.data for each in (a, c, d)] == [output(PHOTO, **renditions[name]).data for name in "acd"]
