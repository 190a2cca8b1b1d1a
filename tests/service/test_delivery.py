import dataclasses
import io
import json
import re
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pytest
from moderation_kit import BORDERLINE, CALM, RED
from PIL import Image
from processes import until
from run_kit import EXAMPLES, picture
from service_kit import SMALL, Server, coloured

import photomill
from photomill.cutout.matte import Matte
from photomill.domain.access import Secret
from photomill.domain.signing import signed_url
from photomill.storage.keys import original_key

EAGER_AND_LAZY = {"renditions": {"small": {"format": "png", "size": 32}, "lazy": {"format": "webp", "lazy": True}}}


def opened(response):
    assert response.status_code == 200, response.text
    return Image.open(io.BytesIO(response.content))


def published(caller, data=None, **options):
    return caller.client.photo(caller.finish(data or picture(size=(640, 480)), **options)[1][0]["id"])


def test_a_url_needs_no_key_and_suits_a_cdn(admin):
    output = published(admin).outputs[0]
    whole = httpx.get(output.url)
    assert (len(whole.content), whole.headers["content-type"]) == (output.bytes, "image/png")
    assert whole.headers["x-content-type-options"] == "nosniff"
    assert whole.headers["cache-control"].startswith("public, max-age=300")
    head = httpx.head(output.url)
    assert (head.content, head.headers["content-length"], head.headers["etag"]) == (
        b"",
        str(output.bytes),
        whole.headers["etag"],
    )
    assert httpx.get(output.url, headers={"if-none-match": whole.headers["etag"]}).status_code == 304
    part = httpx.get(output.url, headers={"range": "bytes=2-9"})
    assert (part.status_code, part.content) == (206, whole.content[2:10])
    assert output.sha256 not in output.url
    for ignored in ({"range": "items=2-9"}, {"range": "bytes=2-9", "if-range": '"another"'}):
        assert httpx.get(output.url, headers=ignored).content == whole.content
    beyond = httpx.get(output.url, headers={"range": f"bytes={output.bytes}-"})
    assert (beyond.status_code, beyond.headers["content-range"]) == (416, f"bytes */{output.bytes}")
    assert httpx.get(output.url, headers={"if-none-match": f'"other", W/{whole.headers["etag"]}'}).status_code == 304


def test_a_review_sheet_says_how_many_views_it_holds(admin):
    frames = [Image.new("RGB", (8, 8), (0, 0, blue)) for blue in (0, 100, 200)]
    frames[0].save(animation := io.BytesIO(), "GIF", save_all=True, append_images=frames[1:])
    _, photos = admin.finish(picture(), animation.getvalue(), recipe=SMALL | {"first_frame": True})
    for _made_then_cached in range(2):
        sheets = [admin.get(f"/v1/photos/{photo['id']}/review-sheet") for photo in photos]
        assert [(opened(each).format, each.headers["photomill-views"]) for each in sheets] == [
            ("JPEG", "1"),
            ("JPEG", "3"),
        ]


def test_strangers_cannot_order_work(admin):
    photo = published(admin)
    url, derived = photo.outputs[0].url, admin.client.url(photo, size=10)
    for forged in (url + "&size=9000", derived.replace("size=10", "size=11"), url.partition("?")[0], url[:-1] + "é"):
        assert httpx.get(forged).status_code == 403
    assert httpx.get(url + "&preset=huge").status_code == 404
    assert opened(httpx.get(url + "&preset=card")).size == (40, 20)
    assert httpx.get(admin.client.url(photo, background="/etc/a.png")).status_code == 422


def test_a_url_expires_if_asked_and_survives_a_rotation_until_its_secret_is_retired(admin):
    photo = published(admin)
    brief = admin.json("GET", f"/v1/photos/{photo.id}?expires_in=3")["outputs"][0]["url"]
    assert re.search(r"max-age=[0-3],", httpx.get(brief).headers["cache-control"])
    until(lambda: time.sleep(0.2) or httpx.get(brief).status_code == 403)
    assert httpx.get(re.sub(r"expires=\d+&", "", brief)).status_code == 403

    (old,) = admin.json("GET", "/v1/secrets/urls")["items"]
    assert admin.refusal("DELETE", f"/v1/secrets/urls/{old['id']}") == (409, "conflict")
    admin.json("POST", "/v1/secrets/urls", 201)
    urls = photo.outputs[0].url, admin.client.photo(photo).outputs[0].url
    assert [httpx.get(url).status_code for url in urls] == [200, 200]
    admin.json("DELETE", f"/v1/secrets/urls/{old['id']}", 204)
    assert [httpx.get(url).status_code for url in urls] == [403, 200]


def test_a_derivative_comes_from_the_master_and_equal_parameters_share_it(admin):
    photo = published(admin, recipe=EAGER_AND_LAZY)
    assert (photo.outputs[1].media_type, photo.outputs[1].bytes) == ("image/webp", None)
    assert opened(httpx.get(photo.outputs[1].url)).size == (640, 480)
    one = httpx.get(admin.client.url(photo, size="300x100", fit="pad", background="black", format="jpeg"))
    same = httpx.get(admin.client.url(photo, format="jpg", background="#000", fit="contain", size="300X100"))
    assert (opened(one).size, opened(one).getpixel((5, 50))) == ((300, 100), (0, 0, 0))
    assert one.headers["etag"] == same.headers["etag"]


def test_small_derivatives_of_a_large_photo_come_from_its_reduced_copy_and_look_the_same(admin):
    with Image.open(EXAMPLES / "vase.jpg") as example:
        example.resize((2488, 1656)).save(large := io.BytesIO(), "JPEG", quality=92)
    data = large.getvalue()
    photo, store = published(admin, data), admin.server.home.store
    assert [output.rendition for output in photo.outputs] == ["small"]
    store.delete(original_key(admin.workspace, photo.original.sha256))
    for size in (333, 800):
        derived = opened(httpx.get(admin.client.url(photo, size=size)))
        direct = Image.open(io.BytesIO(photomill.process(data, SMALL, size=size).outputs["small"].data))
        assert derived.size == direct.size
        assert np.abs(np.asarray(derived, float) - np.asarray(direct)).mean() < 3
    assert httpx.get(admin.client.url(photo, size=801)).status_code == 503


@pytest.mark.parametrize(
    ("accept", "kind"),
    [("image/avif,image/webp,*/*", "AVIF"), ("image/avif;q=0, image/webp", "WEBP"), ("*/*", "JPEG")],
)
def test_format_auto_follows_accept(admin, accept, kind):
    response = httpx.get(admin.client.url(published(admin), format="auto"), headers={"accept": accept})
    assert (opened(response).format, response.headers["vary"]) == (kind, "Accept")


@pytest.mark.parametrize(
    ("original", "format", "background", "kind"),
    [("PNG", "webp", None, "PNG"), ("PNG", "jpeg", None, "JPEG"), ("JPEG", "jpeg", "transparent", "PNG")],
)
def test_format_auto_falls_back_to_jpeg_only_for_what_is_sure_to_be_opaque(admin, original, format, background, kind):
    photo = published(admin, coloured(CALM, kind=original), recipe={"renditions": {"one": {"format": format}}})
    url = admin.client.url(photo, format="auto", **({"background": background} if background else {}))
    assert opened(httpx.get(url)).format == kind


def test_an_expiry_of_any_length_is_answered(admin):
    assert httpx.get(admin.client.url(published(admin), expires="9" * 5000)).status_code == 403


def test_a_lazy_rendition_that_cannot_be_made_is_left_out_of_the_zip_and_named_in_its_report(admin):
    impossible = {"format": "png", "size": 600, "max_bytes": 1024, "lazy": True}
    recipe = {"renditions": {"impossible": impossible, "small": {"format": "png", "size": 32}}}
    batch, _ = admin.finish(picture(size=(640, 480)), recipe=recipe)
    archive = zipfile.ZipFile(io.BytesIO(admin.get(f"/v1/batches/{batch['id']}/archive.zip").content))
    (photo,) = json.loads(archive.read("report.json"))["photos"]
    assert [output["path"] for output in photo["outputs"]] == [None, archive.namelist()[0]]
    assert photo["error"]["code"] == "cannot_encode"


def test_many_requests_to_two_servers_cause_one_computation_and_the_cache_keeps_its_budget(tmp_path):
    with Server(tmp_path, derivative_cache=300_000) as server:
        caller = server.caller()
        photo = published(caller, picture(size=(2400, 1600)))
        server.spawn("serve", "--port", 0, "--workers", 0)
        second = until(lambda: re.findall(r"http://127.0.0.1:\d+", server.log)[1:])[0]
        httpx.get(f"{second}/readyz", timeout=60)
        url = caller.client.url(photo, size=1200, format="webp", quality=5)
        with (
            httpx.Client(limits=httpx.Limits(max_connections=200), timeout=120) as http,
            ThreadPoolExecutor(200) as threads,
        ):
            answers = list(threads.map(http.get, [url, url.replace(server.url, second)] * 100))
        assert {(answer.status_code, answer.content) for answer in answers} == {(200, answers[0].content)}
        assert server.log.count("Made the derivative") == 1

        sizes = [len(httpx.get(caller.client.url(photo, size=size)).content) for size in range(200, 208)]
        assert sum(sizes) > 400_000
        cache = server.home.settings.home / "cache" / "pictures"
        until(lambda: time.sleep(0.5) or sum(file.stat().st_size for file in cache.glob("*/*")) <= 300_000)


def doubtful_cutout(caller, **options):
    """The stored matte of a first batch is marked doubtful, so the second needs no model and no hard photo."""
    before, data = caller.server.stored(), (EXAMPLES / "vase.jpg").read_bytes()
    recipe = EAGER_AND_LAZY | {"cutout": True}
    caller.finish(data, recipe=recipe)
    (stored,) = (key for key in caller.server.stored() - before if key.startswith("mattes/"))
    store = caller.server.home.store
    store.put({stored: dataclasses.replace(Matte.from_bytes(store.need(stored)), doubtful=True).to_bytes()})
    batch, (photo,) = caller.finish(data, recipe=recipe, moderation="required", **options)
    caller.decide(photo, "approved")
    return batch, caller.json("GET", f"/v1/photos/{photo['id']}"), stored


def test_a_doubtful_cutout_waits_under_its_own_reason_and_its_derivatives_never_run_the_model(admin):
    _, photo, stored = doubtful_cutout(admin)
    assert [each["awaiting"] for each in admin.json("GET", "/v1/review")["items"]] == [["cutout_check"]]
    assert admin.decide(photo, "accepted")["published"]
    photo = admin.client.photo(photo["id"])
    assert opened(httpx.get(admin.client.url(photo, size=200, background="lime"))).getpixel((2, 2))[:3] == (0, 255, 0)
    admin.server.home.store.delete(stored)
    assert httpx.get(admin.client.url(photo, size=201)).status_code == 503


def pixel_routes(server):
    """Every GET of the document that answers with anything but JSON or text, less the one that stores nothing."""
    paths = httpx.get(f"{server.url}/openapi.json").json()["paths"]
    return {
        path
        for path, methods in paths.items()
        if "get" in methods
        and path != "/api/remove"
        and not all(re.search("json|text/", kind) for kind in methods["get"]["responses"]["200"]["content"])
    }


def open_routes(caller, batch, photo):
    """The routes that give this caller, or a stranger with a well-signed URL, any of the photo's pixels."""
    secret = Secret(**caller.colleague("admin").json("GET", "/v1/secrets/urls")["items"][0])
    found = set()
    for route in pixel_routes(caller.server):
        if route.startswith("/i/"):
            asks = [
                ("small.png", {}),
                ("lazy.webp", {}),
                ("small.png", {"size": "20"}),
                ("small.png", {"preset": "card"}),
            ]
            urls = [signed_url(caller.server.url, secret, photo["id"], *ask) for ask in asks]
        else:
            thing = batch["id"] if "/batches/" in route else photo["id"]
            urls = {route.format(id=thing, rendition=name) for name in ("small", "lazy")}
        for url in urls:
            for response in (caller.get(url), caller.get(url, headers={"if-none-match": "*", "range": "bytes=0-9"})):
                assert response.status_code in (200, 304, 403, 404), (url, response.text)
                is_zip = response.headers.get("content-type") == "application/zip"
                members = zipfile.ZipFile(io.BytesIO(response.content)).namelist() if is_zip else []
                if response.status_code < 400 and not (is_zip and members == ["report.json", "report.csv"]):
                    found.add(route)
    return found


@pytest.mark.parametrize(
    "condition",
    [
        *("pending", "rejected by the machine", "taken down", "taken down in another batch", "erased"),
        *("approved after a cancel", "all or nothing", "cutout unchecked", "cutout refused"),
    ],
)
def test_no_route_gives_pixels_that_are_not_published(admin, condition):
    submit, everything = admin.colleague("submit"), pixel_routes(admin.server)
    options = {"recipe": EAGER_AND_LAZY, "moderation": "required"}
    if condition.startswith("cutout"):
        batch, photo, _ = doubtful_cutout(admin)
        if condition == "cutout refused":
            admin.decide(photo, "refused")
    elif condition == "all or nothing":
        batch, (photo, _) = admin.finish(coloured(CALM), b"junk", all_or_nothing=True, **options)
    elif condition.startswith(("taken down", "erased")):
        batch, (photo,) = admin.finish(coloured(CALM), **options)
        # This also fills the cache.
        assert open_routes(submit, batch, photo) == everything - {"/v1/photos/{id}/review-sheet"}
        if condition == "erased":
            admin.client.erase(batch["id"])
        else:
            admin.decide(photo if condition == "taken down" else admin.finish(coloured(CALM))[1][0], "rejected")
    else:
        batch, (photo,) = admin.finish(coloured(RED if "machine" in condition else BORDERLINE), **options)
        if condition == "approved after a cancel":
            admin.client.cancel(batch["id"])
            admin.decide(photo, "approved")
    for_reviewers = set() if condition == "erased" else {route for route in everything if "/photos/" in route}
    assert open_routes(admin.colleague("review"), batch, photo) == for_reviewers
    assert open_routes(submit, batch, photo) == set()


def test_an_original_that_is_a_web_page_is_not_served_as_one(idle):
    photo = idle.upload(idle.create(), 0, b"<svg xmlns='http://www.w3.org/2000/svg' onload='alert(1)'/>")
    assert idle.get(f"/v1/photos/{photo['id']}/original").headers["content-type"] == "application/octet-stream"
