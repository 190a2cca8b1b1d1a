import hashlib
from io import BytesIO

import blurhash
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from imaging.making import BLUE, GREEN, RED, WHITE, block, failure, near, opened, output, photo, pixels, rendered, saved
from PIL import Image, ImageDraw

from photomill.cutout.matte import Matte
from photomill.domain.errors import ErrorCode
from photomill.domain.limits import Limits
from photomill.imaging.inspect import inspect
from photomill.imaging.render import render
from photomill.recipes.load import Overrides, load_recipe
from photomill.recipes.schema import Picture, Recipe

PHOTO = saved(photo(400, 300), "JPEG")


def box(found):
    return Image.fromarray(found).getbbox()


def pinned(path, picture):
    picture.save(path)
    return Picture(path=path, sha256=hashlib.sha256(path.read_bytes()).hexdigest())


def oval(size, bounds):
    mask = Image.new("L", size)
    ImageDraw.Draw(mask).ellipse(bounds, 255)
    return mask


@pytest.mark.parametrize(
    ("settings", "size"),
    [
        ({}, (400, 300)),
        ({"size": 200}, (200, 150)),
        ({"size": "100x"}, (100, 75)),
        ({"size": "x60"}, (80, 60)),
        ({"size": 800}, (400, 300)),
        ({"size": 800, "enlarge": True}, (800, 600)),
        ({"size": "100x200", "fit": "fill"}, (100, 200)),
        ({"size": 900, "fit": "fill"}, (300, 300)),
        ({"size": 900, "fit": "attention", "enlarge": True}, (900, 900)),
        ({"size": 900, "fit": "pad"}, (900, 900)),
        ({"margin": "10%"}, (476, 376)),
    ],
)
def test_sizes(settings, size):
    assert opened(output(PHOTO, **settings)).size == size


@given(
    photo_size=st.tuples(st.integers(1, 90), st.integers(1, 90)),
    size=st.tuples(st.integers(1, 120), st.integers(1, 120)),
    fit=st.sampled_from(["fit", "fill", "attention", "pad"]),
    margin=st.sampled_from(["0%", "7%", "40%"]),
    background=st.sampled_from([None, "blur", "red"]),
    flags=st.fixed_dictionaries(dict.fromkeys(["enlarge", "trim", "shadow"], st.booleans())),
    mode=st.sampled_from(["RGB", "LA"]),
)
def test_any_shape_stays_within_its_box(photo_size, size, fit, margin, background, flags, mode):
    picture = photo(*photo_size).convert(mode)
    if mode == "LA":
        picture.putalpha(200)
    width, height = opened(
        output(saved(picture), size=size, fit=fit, margin=margin, background=background, **flags)
    ).size
    assert width <= size[0] and height <= size[1]
    if fit == "pad" or (fit != "fit" and flags["enlarge"]):
        assert (width, height) == size


def test_web_matches_a_direct_resize_of_the_original():
    picture = photo(3300, 2000)
    outputs = rendered(saved(picture, "JPEG", quality=95), "web").outputs
    assert [(each.rendition, each.width, each.height) for each in outputs] == [
        ("large", 1600, 970),
        ("medium", 800, 485),
        ("small", 320, 194),
    ]
    for each in outputs:
        direct = np.asarray(picture.resize((each.width, each.height), Image.Resampling.LANCZOS), int)
        assert np.abs(np.asarray(opened(each)) - direct).mean() < 5


@pytest.mark.parametrize(("position", "colour"), [("left", RED), ("centre", GREEN), ("bottom-right", BLUE)])
def test_position_chooses_what_a_fill_keeps(position, colour):
    stripes = Image.fromarray(np.array([[RED, GREEN, BLUE]], np.uint8).repeat(100, 0).repeat(100, 1))
    assert near(pixels(saved(stripes), size=50, fit="fill", position=position)[:, 3:-3], colour)


@pytest.mark.parametrize("ground", [(128, 128, 128), (0, 0, 0, 0)])
def test_attention_finds_a_subject_that_a_centred_crop_misses(ground):
    data = saved(block((900, 200), (720, 60, 800, 140), ground))
    assert box(pixels(data, size=200, fit="fill")[..., 0] > 200) is None
    left, _, right, _ = box(pixels(data, size=200, fit="attention")[..., 0] > 200)
    assert right - left == 80


@pytest.mark.parametrize("ground", [WHITE, (0, 0, 0, 0)])
def test_trim_removes_a_plain_or_transparent_border(ground):
    result = pixels(saved(block(ground=ground)), trim=True)
    assert result.shape == (50, 100, 3)
    assert near(result, RED, within=0)


def test_a_blank_picture_is_not_trimmed_to_nothing():
    assert output(saved(Image.new("RGB", (40, 30))), trim=True).width == 40


def test_margin_and_position_place_the_subject():
    settings = {"trim": True, "size": 200, "fit": "pad", "margin": "10%", "position": "bottom", "enlarge": True}
    assert box(pixels(saved(block()), "RGBA", **settings)[..., 3] > 0) == (20, 100, 180, 180)


def test_a_background_picture_covers_the_canvas(tmp_path):
    backdrop = Image.new("RGB", (300, 50), GREEN)
    backdrop.paste(BLUE, (0, 0, 100, 50))
    result = pixels(saved(block()), background=pinned(tmp_path / "wall.png", backdrop))
    assert near(result[[0, -1], [0, -1]], GREEN)
    assert near(result[120, 150], RED)


def test_a_picture_that_changed_after_loading_is_not_used(tmp_path):
    wall = pinned(tmp_path / "wall.png", photo())
    photo(seed=1).save(wall.path)
    assert "changed" in failure(saved(block()), background=wall).message


def test_a_blurred_background_stays_in_line_and_takes_no_colour_from_the_subject():
    scene = np.zeros((300, 400, 3), np.uint8)
    scene[:, :200:2, 1], scene[:, 200:, 2] = 200, 200
    scene[100:200, 150:250] = RED
    mask = np.where(scene[..., 0], 255, 0).astype(np.uint8)
    result = pixels(saved(Image.fromarray(scene)), matte=mask, background="blur")
    assert near(result[150, 200], RED)
    assert near(result[140:160, 20:144], (0, 100, 0), within=8)
    assert near(result[150, 256:], (0, 0, 200), within=8)


def test_a_moved_subject_leaves_no_ghost_in_the_blur():
    picture = block(box=(220, 60, 380, 240), ground=GREEN)
    matte = np.where(np.asarray(picture)[..., 0] > 200, 255, 0).astype(np.uint8)
    settings = {"trim": True, "size": "400x300", "fit": "pad", "position": "left", "background": "blur"}
    assert near(pixels(saved(picture), matte=matte, **settings)[:, 170:], GREEN)


def test_blur_fills_the_padding_of_a_photo():
    result = pixels(PHOTO, size=400, fit="pad", background="blur")
    assert near(result[50:350], pixels(PHOTO), within=0)
    assert np.abs(np.diff(result[:50], axis=1)).max() <= 4 < result[:50].std()


@pytest.mark.parametrize("background", ["white", "transparent"])
def test_a_shadow_falls_softly_below_the_subject(background):
    result = pixels(saved(block()), "RGBA", shadow={"blur": "4%", "offset": "8%"}, background=background)
    darkness = 255 - result[..., 1] if background == "white" else result[..., 3]
    assert 75 < darkness[150, 150] <= 90
    assert (np.diff(darkness[150:175, 150]) <= 0).all()
    assert 30 < darkness[158, 150] < 55
    assert darkness[96, 150] < 2
    assert darkness[0, 0] == darkness[175, 150] == 0
    assert abs(darkness[140, 97] - darkness[140, 202]) <= 2
    assert near(result[120, 150], (*RED, 255), within=0)


def test_the_mask_is_the_cutout_s_alpha():
    recipe = Recipe(cutout=True, renditions={"cut": {"format": "png"}, "mask": {"format": "png", "mask": True}})
    cut, mask = map(opened, rendered(PHOTO, recipe, oval((400, 300), (50, 50, 300, 250))).outputs)
    assert mask.mode == "L"
    assert mask.getextrema() == (0, 255)
    assert mask.tobytes() == cut.getchannel("A").tobytes()


def test_a_watermark_has_its_size_place_and_opacity_and_marks_only_its_own_rendition(tmp_path):
    mark = {"picture": pinned(tmp_path / "logo.png", Image.new("RGB", (40, 10))), "opacity": "50%", "margin": "10%"}
    recipe = Recipe(renditions={"clean": {"format": "png"}, "marked": {"format": "png", "watermark": mark}})
    clean, marked = (
        np.asarray(opened(each)) for each in rendered(saved(Image.new("RGB", (400, 300), WHITE)), recipe).outputs
    )
    assert box(marked[..., 0] < 255) == (290, 250, 370, 270)
    assert near(marked[260, 300], 127, within=1)
    assert clean.min() == 255


def test_a_cutout_keeps_existing_transparency_and_nothing_of_the_background():
    picture = photo(400, 300).convert("RGBA")
    picture.paste((9, 9, 9, 0), (150, 120, 200, 170))
    result = pixels(saved(picture), "RGBA", matte=oval((400, 300), (50, 50, 300, 250)))
    assert not result[140, 170].any()
    assert not result[:40].any()
    assert near(result[100, 120], picture.getpixel((120, 100)), within=0)


def test_the_model_sees_an_upright_flat_photo_with_enough_detail():
    exif, seen = Image.Exif(), []
    exif[274] = 6
    data = saved(block((4200, 2100)), exif=exif, compress_level=1)

    def find_matte(get_rgb, alpha):
        assert alpha.shape == (2048, 1024)
        seen.append(get_rgb())
        return Matte(np.full((8, 4), 255, np.uint8), doubtful=False)

    render(data, inspect(data, Limits()), load_recipe("cutout", Overrides(size="100")), find_matte)
    assert seen[0].shape == (2048, 1024, 3)
    assert near(seen[0][0, 0], WHITE, within=0)


@pytest.mark.parametrize("bounds", [(30, 200, 150, 500), (10, 10, 1190, 890)])
def test_marketplace_meets_the_shops_rules(bounds):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 200, (900, 1200, 3), np.uint8))
    matte = np.array(oval(noise.size, bounds))
    matte[bounds[1] : bounds[1] + 3, bounds[0] : bounds[0] + 3] = 30  # a faint speck, inside the subject's box
    result = rendered(saved(noise), "marketplace", matte).outputs[0]
    seen = np.asarray(opened(result))
    left, top, right, bottom = box(seen.min(axis=2) < 235)
    assert (result.media_type, seen.shape) == ("image/jpeg", (2048, 2048, 3))
    assert len(result.data) < 1_000_000
    assert 0.85 <= max(right - left, bottom - top) / 2048 <= 0.90
    assert abs(left + right - 2048) < 12 and abs(top + bottom - 2048) < 12
    outside = np.asarray(oval((2048, 2048), (left - 48, top - 48, right + 48, bottom + 48))) == 0
    assert seen[outside].min() == 255


def test_an_absurd_enlargement_is_refused():
    assert failure(saved(photo(400, 2)), size="x20000", enlarge=True).code == ErrorCode.TOO_LARGE


def test_the_placeholder_decodes_to_the_picture_s_colours():
    picture = Image.new("RGB", (400, 300), RED)
    picture.paste(BLUE, (200, 0, 400, 300))
    recipe = Recipe(placeholder=True, renditions={"a": {"format": "webp"}})
    left, _, right = blurhash.decode(rendered(saved(picture), recipe).placeholder, 3, 1)[0]
    assert left[0] > 2 * left[2] and right[2] > 2 * right[0]
    assert rendered(PHOTO, "web").placeholder is None


def test_previews_are_small_and_the_after_keeps_transparency():
    result = rendered(PHOTO, "cutout", oval((400, 300), (50, 50, 300, 250)), previews=True)
    before, after = (Image.open(BytesIO(each)) for each in result.previews)
    assert (before.format, before.size, after.format, after.size) == ("JPEG", (240, 180), "WEBP", (240, 180))
    assert after.getpixel((2, 2))[3] == 0 and after.getpixel((100, 90))[3] == 255
    assert rendered(PHOTO, "web").previews is None


def test_previews_keep_their_size_when_the_renditions_are_tiny():
    result = rendered(PHOTO, load_recipe("web", Overrides(size="32")), previews=True)
    assert Image.open(BytesIO(result.previews[0])).size == (240, 180)


@pytest.mark.parametrize("size", [(640, 480), (959, 3), (600, 1)])
def test_a_photo_that_looks_the_same_afterwards_has_one_preview(size):
    picture = photo(*size)
    before, after = rendered(saved(picture), "compress", previews=True).previews
    shown = Image.open(BytesIO(before))
    assert (after, shown.width) == (before, 240)
    assert np.abs(np.asarray(shown, int) - np.asarray(picture.resize(shown.size))).mean() < 5
