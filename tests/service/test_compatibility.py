"""The protocols of remove.bg and rembg.

Most tests send a disc that is cut out already: no model runs on it, and where it lies is known to the pixel.
"""

import base64
import io
import socket
import time
import zipfile

import httpx
import pytest
import remove_bg_api
from PIL import Image, ImageDraw
from run_kit import EXAMPLES
from service_kit import Server, loopback_site

RED, BLUE = (200, 0, 0), (0, 0, 200)
MUG = (EXAMPLES / "mug.jpg").read_bytes()


def saved(image, kind="PNG"):
    image.save(file := io.BytesIO(), kind)
    return file.getvalue()


def discs(*boxes, size=(400, 300)):
    image = Image.new("RGBA", size)
    for left, top, right, bottom in boxes:
        ImageDraw.Draw(image).ellipse((left, top, right - 1, bottom - 1), RED)
    return saved(image)


DISC = discs((40, 60, 140, 140))


def opened(response):
    assert response.status_code == 200, response.text
    return Image.open(io.BytesIO(response.content))


def subject(image):
    return image.getchannel("A").point(lambda alpha: alpha > 127).getbbox()


def remove(caller, photo=DISC, files=None, headers=None, **fields):
    return caller.post("/v1.0/removebg", data=fields, files={"image_file": photo, **(files or {})}, headers=headers)


def refusal(response):
    (error,) = response.json()["errors"]
    assert error["title"]
    return response.status_code, error["code"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """With leave to reach loopback. Nothing is stored, so one kind of ledger and store will do."""
    with Server(tmp_path_factory.mktemp("compatible"), workers=0, allowed_networks="127.0.0.0/8") as running:
        yield running
        assert "Traceback" not in running.log


@pytest.fixture
def real_client(server, monkeypatch):
    """The client from PyPI, with only its base URL changed. It can resolve no name, so it reaches no other host."""
    resolve = socket.getaddrinfo

    def only_loopback(host, *arguments, **options):
        assert host == "127.0.0.1"
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(remove_bg_api, "API_URL", f"{server.url}/v1.0")
    return remove_bg_api.RemoveBg


def test_a_real_client_cuts_out_a_file_a_url_and_base64(real_client, server):
    client = real_client(server.caller("submit").key)
    with loopback_site(lambda _: (200, {}, MUG)) as (site, _):
        from_url = client.remove_bg_url(f"{site}/mug.jpg")
    assert from_url == client.remove_bg_base64(base64.b64encode(MUG)) == client.remove_bg_bytes(MUG)
    preview = Image.open(io.BytesIO(from_url))
    assert (preview.format, preview.size) == ("PNG", (577, 433))
    assert (preview.getpixel((5, 5))[3], preview.getpixel((270, 230))[3]) == (0, 255)
    assert client.account.balance() > 0


def test_a_real_client_understands_the_errors(real_client, server):
    with pytest.raises(remove_bg_api.Errors.ApiErrorCode403):
        real_client("pm_wrong")
    with pytest.raises(remove_bg_api.Errors.ApiErrorCode400):
        real_client(server.caller("submit").key).remove_bg_bytes(b"no picture")


@pytest.mark.parametrize(
    ("fields", "size", "box"),
    [
        ({}, (400, 300), (40, 60, 140, 140)),
        ({"type": "auto", "scale": "original", "position": "original", "bg_color": ""}, (400, 300), (40, 60, 140, 140)),
        ({"type_level": "1", "roi": "0 0 100% 100%", "shadow_method": "legacy"}, (400, 300), (40, 60, 140, 140)),
        ({"crop": "true"}, (100, 80), (0, 0, 100, 80)),
        ({"crop": "true", "crop_margin": "10%"}, (120, 96), (10, 8, 110, 88)),
        ({"crop": "1", "crop_margin": "5px 50%"}, (200, 90), (50, 5, 150, 85)),
        ({"crop": "true", "crop_margin": "1px 2px 3px 900px"}, (602, 84), (500, 1, 600, 81)),
        ({"position": "center"}, (400, 300), (150, 110, 250, 190)),
        ({"position": "100% 25%"}, (400, 300), (300, 55, 400, 135)),
        ({"scale": "50%"}, (400, 300), (106, 75, 294, 225)),
        ({"scale": "20%", "position": "original"}, (400, 300), (52, 70, 127, 130)),
        ({"scale": "100%", "position": "original"}, (400, 300), (0, 0, 375, 300)),
    ],
)
def test_the_subject_is_cropped_scaled_and_placed(idle, fields, size, box):
    response = remove(idle, **fields)
    made = opened(response)
    assert (made.size, subject(made)) == (size, box)
    told = ("width", "height", "foreground-left", "foreground-top", "foreground-width", "foreground-height")
    assert [int(response.headers[f"x-{name}"]) for name in told] == [*size, 40, 60, 100, 80]


def test_sizes_are_megapixels_and_png_stops_at_ten(idle):
    large = discs((400, 400, 2400, 2400), size=(4000, 3000))
    asks = [{}, {"size": "medium"}, {"size": "full"}, {"size": "50MP", "format": "jpg"}]
    sizes = [opened(remove(idle, large, **fields)).size for fields in asks]
    assert sizes == [(577, 433), (1414, 1060), (3651, 2738), (4000, 3000)]


def test_only_the_region_is_searched(idle):
    two = discs((10, 10, 190, 290), (250, 100, 350, 200))
    assert subject(opened(remove(idle, two, roi="50% 0% 400px 100%"))) == (250, 100, 350, 200)


def test_backgrounds_choose_the_automatic_format(idle):
    solid, veiled = opened(remove(idle, bg_color="white")), opened(remove(idle, bg_color="00f8"))
    assert (solid.format, solid.getpixel((300, 200))) == ("JPEG", (255, 255, 255))
    assert (veiled.format, veiled.getpixel((300, 200))) == ("PNG", (0, 0, 255, 136))
    assert veiled.getpixel((90, 100)) == (*RED, 255)
    assert opened(remove(idle, format="jpg")).getpixel((300, 200)) == (255, 255, 255)
    assert subject(opened(remove(idle, format="webp"))) == (40, 60, 140, 140)


def test_a_background_picture_fills_the_canvas_from_its_centre(admin):
    wide = Image.new("RGB", (300, 30), "white")
    wide.paste(BLUE, (120, 0, 180, 30))
    sent = remove(admin, files={"bg_image_file": saved(wide)}, format="png")
    with loopback_site(lambda _: (200, {}, saved(wide))) as (site, _):
        assert remove(admin, bg_image_url=site, format="png").content == sent.content
    assert [opened(sent).getpixel(at) for at in ((0, 0), (399, 299), (90, 100))] == [BLUE, BLUE, RED]


def test_a_shadow_falls_below_the_subject_as_dark_as_asked(idle):
    asks = [
        {"add_shadow": "true", "shadow_type": "none"},
        {"shadow_type": "drop", "shadow_opacity": "10"},
        {"add_shadow": "true"},
        {"shadow_type": "drop", "shadow_opacity": "100"},
    ]
    none, faint, usual, dark = (opened(remove(idle, **fields)).getpixel((90, 140))[3] for fields in asks)
    assert 0 == none < faint < usual < dark


def test_the_mask_and_the_zip_hold_the_pictures_alpha(idle):
    alpha = opened(remove(idle)).getchannel("A").tobytes()
    assert opened(remove(idle, channels="alpha")).tobytes() == alpha
    packed = remove(idle, format="zip")
    assert packed.headers["content-type"] == "application/zip"
    with zipfile.ZipFile(io.BytesIO(packed.content)) as archive:
        colour, matte = (Image.open(io.BytesIO(archive.read(name))) for name in ("color.jpg", "alpha.png"))
    assert matte.tobytes() == alpha
    assert (colour.format, colour.getpixel((90, 100))) == ("JPEG", pytest.approx(RED, abs=3))


def test_a_mask_comes_as_a_zip_too_since_the_official_clients_ask_for_one_in_place_of_a_png(idle):
    with zipfile.ZipFile(io.BytesIO(remove(idle, channels="alpha", format="zip").content)) as archive:
        colour, matte = (Image.open(io.BytesIO(archive.read(name))) for name in ("color.jpg", "alpha.png"))
    assert (colour.getpixel((90, 100)), colour.getpixel((300, 200))) == ((255, 255, 255), (0, 0, 0))
    assert matte.getextrema() == (255, 255)


def test_each_limit_has_remove_bgs_own_code_and_overload_says_when_it_ends(tmp_path):
    limits = {"max_pixels": 1000, "max_file_bytes": 10_000, "max_small_jobs": 1}
    with Server(tmp_path, workers=0, allowed_networks="127.0.0.0/8", **limits) as server:
        caller = server.caller()
        assert refusal(remove(caller)) == (400, "resolution_too_high")
        assert refusal(remove(caller, bytes(10_001))) == (400, "file_too_large")
        meanwhile = []
        with loopback_site(lambda _: meanwhile.append(remove(caller)) or (404, {}, b"")) as (site, _):
            caller.post("/v1.0/removebg", data={"image_url": site})
    (busy,) = meanwhile
    assert refusal(busy) == (429, "rate_limit_exceeded")
    assert 0 < int(busy.headers["x-ratelimit-reset"]) <= time.time() + int(busy.headers["retry-after"])


def test_json_goes_in_and_comes_out_only_when_nothing_else_is_accepted(idle):
    body = {"image_file_b64": f"data:image/png;base64,{base64.b64encode(DISC).decode()}", "crop": True, "roi": None}
    picture = idle.post("/v1.0/removebg", json=body, headers={"accept": "application/json, text/plain, */*"})
    assert opened(picture).size == (100, 80)
    data = idle.json("POST", "/v1.0/removebg", json=body, headers={"accept": "application/json"})["data"]
    assert (base64.b64decode(data["result_b64"]), data["foreground_top"]) == (picture.content, 60)


def test_base64_may_be_longer_than_an_ordinary_field(idle):
    text = base64.b64encode(DISC + bytes(2_000_000)).decode()
    assert opened(idle.post("/v1.0/removebg", data={"image_file_b64": text})).size == (400, 300)
    assert opened(idle.post("/v1.0/removebg", files={"image_file_b64": (None, text)})).size == (400, 300)


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"type": "person"}, "invalid_type"),
        ({"type_level": "2"}, "invalid_type_level"),
        ({"semitransparency": "false"}, "invalid_semitransparency"),
        ({"shadow_type": "3D"}, "invalid_shadow_type"),
        ({"shadow_opacity": "101"}, "invalid_shadow_opacity"),
        ({"size": "huge"}, "invalid_size"),
        ({"scale": "5%"}, "invalid_scale"),
        ({"position": "10px"}, "invalid_position"),
        ({"crop_margin": "1px 2px 3px"}, "invalid_crop_margin"),
        ({"bg_color": "whit"}, "invalid_bg_color"),
        ({"roi": "0px 0px 401px 10px"}, "roi_exceeds_bounds"),
        ({"roi": "10% 0% 10% 100%"}, "roi_region_empty"),
        ({"channels": "alpha", "bg_color": "red"}, "invalid_channels"),
        ({"image_url": "http://127.0.0.1/"}, "multiple_sources"),
        ({"bg_color": "red", "files": {"bg_image_file": DISC}}, "multiple_bg_sources"),
        ({"files": {"bg_image_file": b"text"}}, "invalid_file_type"),
        ({"colour": "red"}, "unknown_parameter"),
        ({"photo": b""}, "missing_source"),
        ({"photo": MUG[:700]}, "failed_to_read_image"),
        ({"photo": saved(Image.new("RGB", (64, 48), "grey"))}, "unknown_foreground"),
    ],
)
def test_what_cannot_be_honoured_is_refused_in_remove_bgs_shape(admin, fields, code):
    assert refusal(remove(admin, **fields)) == (400, code)


def test_both_protocols_need_a_key_that_may_submit(idle):
    assert refusal(httpx.get(f"{idle.server.url}/v1.0/account")) == (403, "auth_failed")
    reviewer = idle.colleague("review")
    assert refusal(remove(reviewer)) == (403, "auth_failed")
    assert {reviewer.refusal(method, "/api/remove") for method in ("GET", "POST")} == {(403, "forbidden")}


def test_urls_are_held_to_the_address_guard(idle):
    with loopback_site(lambda _: (200, {}, DISC)) as (site, requests):
        assert refusal(idle.post("/v1.0/removebg", data={"image_url": site})) == (400, "failed_image_download")
        assert refusal(remove(idle, bg_image_url=site)) == (400, "failed_bg_download")
        assert idle.refusal("GET", "/api/remove", params={"url": site}) == (400, "address_forbidden")
    assert requests == []


def test_rembg_answers_a_file_or_a_url_as_our_own_route_does(admin):
    ours = opened(admin.post("/v1/process", content=MUG))
    defaults = {"a": "false", "af": "240", "ab": "10", "ae": "10", "om": "false", "ppm": "false", "vm": "false"}
    sent = admin.post("/api/remove", files={"file": MUG}, data=defaults)
    assert (opened(sent).size, opened(sent).tobytes()) == ((1200, 900), ours.tobytes())
    with loopback_site(lambda _: (200, {}, MUG)) as (site, _):
        hard = opened(admin.get("/api/remove", params={"url": site, "om": "true", "ppm": "true"}))
    assert len(ours.getchannel("A").getcolors()) > 2
    assert (hard.mode, {value for _, value in hard.getcolors()}) == ("L", {0, 255})
    assert hard.getbbox() == pytest.approx(subject(ours), abs=3)


def test_rembg_takes_its_background_from_the_query(idle):
    made = opened(idle.post("/api/remove?bgc=0,0,200,255", files={"file": DISC}))
    assert (made.format, made.getpixel((0, 0)), made.getpixel((90, 100))) == ("PNG", BLUE, RED)
    mask = opened(idle.post("/api/remove?bgc=0,0,200,255", files={"file": DISC}, data={"om": "true"}))
    assert (mask.mode, mask.getpixel((0, 0))) == ("L", 0)


@pytest.mark.parametrize(
    "field", [("model", "u2net"), ("af", "200"), ("vm", "true"), ("extras", '{"a": 1}'), ("bgc", "300,0,0"), ("x", "1")]
)
def test_rembg_options_that_cannot_be_honoured_are_refused_by_name(idle, field):
    response = idle.post("/api/remove", files={"file": DISC}, data=dict([field]))
    assert (response.status_code, response.json()["detail"].partition(":")[0]) == (422, field[0])
