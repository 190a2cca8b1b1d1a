"""Every route that hands out a stored picture, apart from the ZIP. Each asks `PhotoRow.published`."""

import asyncio
import hmac
import re
import time
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse

from photomill.api.call import Call, Id, Reader, Site, site_of, unchanged
from photomill.api.problems import Refused, documented
from photomill.domain import media
from photomill.domain.access import Scope
from photomill.domain.errors import NotFound
from photomill.domain.signing import signature
from photomill.ledger.access import find_url_secret
from photomill.ledger.database import Ledger
from photomill.ledger.queries import find_photo
from photomill.ledger.rows import BatchRow, PhotoRow
from photomill.recipes.schema import Recipe
from photomill.storage.keys import preview_key
from photomill.storage.previews import unpack_previews
from photomill.storage.store import outage_on_error

PICTURE: dict[int | str, dict[str, Any]] = {200: {"description": "The picture", "content": {"*/*": {}}}}
REVALIDATED: dict[int | str, dict[str, Any]] = {
    206: {"description": "A range of it"},
    304: {"description": "Unchanged"},
}

router = APIRouter(
    prefix="/v1/photos/{id}",
    tags=["Photos and review"],
    default_response_class=Response,
    responses=PICTURE | REVALIDATED | documented(404),
)

_INERT = {"x-content-type-options": "nosniff", "content-security-policy": "default-src 'none'; sandbox"}
_PRIVATE = {"cache-control": "private, no-cache"}
_MOST_BYTES_IN_MEMORY = 1_000_000
_CONTROLS = ("k", "s", "expires", "preset")


async def deliver(request: Request) -> Response:
    """The signed URLs under /i/. This is the hottest route, so it does without FastAPI's dependencies."""
    site, query = site_of(request), dict(request.query_params)
    settings, file = site.home.settings, request.path_params["file"]
    gate = partial(_published, site.home.ledger, request.path_params["id"], file, query)
    batch, photo = await site.home.look_up(gate)
    lifetime = settings.max_age_seconds
    if "expires" in query:
        left = int(query["expires"]) - time.time() if re.fullmatch(r"[0-9]{1,18}", query["expires"]) else 0
        if left <= 0:
            raise Refused(403, "url_expired", "This URL has expired.")
        lifetime = min(lifetime, int(left))
    headers = {"cache-control": f"public, max-age={lifetime}, must-revalidate", "access-control-allow-origin": "*"}

    rendition = file.rpartition(".")[0] or file
    parameters = {name: value for name, value in query.items() if name not in _CONTROLS}
    if "preset" in query:
        if query["preset"] not in settings.presets:
            raise NotFound("There is no such preset.")
        parameters |= {name: str(value) for name, value in settings.presets[query["preset"]].items()}
    if parameters.get("format") == "auto":
        parameters["format"] = _best_format(request.headers.get("accept", ""), batch, photo, rendition, parameters)
        headers["vary"] = "Accept"
    return await _output(site, request, batch, photo, rendition, parameters, headers, partial(site.home.look_up, gate))


@router.get("/original")
async def get_original(call: Reader, id: Id) -> Response:
    """The bytes that came in, location and all."""
    _, photo = await _visible(call, id)
    uploaded = photo.source.location if photo.source and photo.source.kind == "stored" else None
    if (key := photo.made.original if photo.made else uploaded) is None:
        raise NotFound(f"{photo.name} has no stored original.")
    return _file(call.request, await call.site.derivatives.stored(photo, key), f'"{photo.sha256}"', _PRIVATE)


@router.get("/outputs/{rendition}")
async def get_output(call: Reader, id: Id, rendition: str) -> Response:
    """One output, by key rather than by signed URL, so that a reviewer can see it before it is published."""
    batch, photo = await _visible(call, id)
    return await _output(call.site, call.request, batch, photo, rendition, {}, _PRIVATE, partial(_visible, call, id))


@router.get("/thumbnail")
async def get_thumbnail(call: Reader, id: Id, of: Literal["before", "after"] = "after") -> Response:
    """About 240 px of the first frame, before or after the recipe."""
    _, photo = await _visible(call, id)
    packed = (
        await asyncio.to_thread(call.home.store.get, preview_key(photo.operation_id)) if photo.operation_id else None
    )
    if not (data := packed and unpack_previews(packed)[of == "after"]):
        raise NotFound(f"{photo.name} has no such thumbnail.")
    return _private(call.request, data, {"etag": f'"{photo.operation_id}-{of}"'})


@router.get("/review-sheet")
async def get_review_sheet(call: Reader, id: Id) -> Response:
    """All that an approval covers in one picture: each frame, what transparency hides, and the recipe's pictures.

    The header Photomill-Views says how many pictures are on it.
    """
    call.require(Scope.REVIEW)
    batch, photo = await _visible(call, id)
    sheet = await call.site.derivatives.review_sheet(batch, photo)
    headers = {"etag": f'"{photo.operation_id}-sheet"', "photomill-views": str(sheet.views)}
    return _private(call.request, sheet.picture, headers)


def _published(ledger: Ledger, photo_id: str, file: str, query: dict[str, str]) -> tuple[BatchRow, PhotoRow]:
    workspace, secret = (query.get("k", "").isalnum() and find_url_secret(ledger, query["k"])) or ("", "")
    if not secret or not hmac.compare_digest(
        signature(secret, photo_id, file, query).encode(), query.get("s", "").encode()
    ):
        raise Refused(403, "bad_signature", "This URL is not signed, was changed, or has a retired secret.")
    batch, photo = find_photo(ledger, photo_id, workspace)
    if not photo.published:
        raise NotFound(f"There is no photo {photo_id}.")
    return batch, photo


async def _visible(call: Call, photo_id: str) -> tuple[BatchRow, PhotoRow]:
    batch, photo = await call.home.look_up(partial(call.photo, photo_id))
    if not (photo.published or call.key.may(Scope.REVIEW)):
        raise Refused(403, "not_published", "Only review and admin keys can see a photo that is not published.")
    return batch, photo


async def _output(
    site: Site,
    request: Request,
    batch: BatchRow,
    photo: PhotoRow,
    rendition: str,
    parameters: dict[str, str],
    headers: dict[str, str],
    ask_gate_again: Callable[[], Awaitable[object]],
) -> Response:
    for output in photo.made.outputs if photo.made and not parameters else ():
        if output.rendition == rendition and output.key:
            path = await site.derivatives.stored(photo, output.key)
            if site.home.settings.storage_url:
                await ask_gate_again()
            return _file(request, path, f'"{output.sha256}"', headers)
    path, waited = await site.derivatives.picture(batch, photo, rendition, parameters)
    if waited:
        await ask_gate_again()
    return _file(request, path, f'"{path.name}"', headers)


def _private(request: Request, picture: bytes, headers: dict[str, str]) -> Response:
    headers = headers | _INERT | _PRIVATE
    if unchanged(request, headers["etag"]):
        return Response(status_code=304, headers=headers)
    return Response(picture, 200, headers, media.sniff(picture[: media.HEAD_BYTES]))


def _file(request: Request, path: Path, etag: str, headers: dict[str, str]) -> Response:
    headers = headers | _INERT | {"etag": etag, "accept-ranges": "bytes"}
    if unchanged(request, etag):
        return Response(status_code=304, headers=headers)
    with outage_on_error(), path.open("rb", buffering=0) as file:
        start = file.read(_MOST_BYTES_IN_MEMORY)
    # An original may be anything, a web page included.
    media_type = (
        kind if (kind := media.sniff(start[: media.HEAD_BYTES])) in media.READABLE else "application/octet-stream"
    )
    if not request.headers.get("range", "bytes=").lower().startswith("bytes="):
        # RFC 9110 has an unknown unit ignored, and FileResponse would refuse it.
        request.scope["headers"] = [each for each in request.scope["headers"] if each[0] != b"range"]
    if len(start) == _MOST_BYTES_IN_MEMORY or "range" in request.headers:
        return FileResponse(path, headers=headers, media_type=media_type)
    return Response(start, 200, headers, media_type)


def _best_format(accept: str, batch: BatchRow, photo: PhotoRow, rendition: str, parameters: dict[str, str]) -> str:
    ranges = [[part.strip() for part in each.lower().split(";")] for each in accept.split(",")]
    accepted = {kind for kind, *options in ranges if not any(re.fullmatch(r"q=0(\.0*)?", option) for option in options)}
    for name in ("avif", "webp"):
        if f"image/{name}" in accepted:
            return name
    return "jpeg" if _fits_jpeg(batch, photo, rendition, parameters.get("background")) else "png"


def _fits_jpeg(batch: BatchRow, photo: PhotoRow, rendition: str, asked: str | None) -> bool:
    """Whether the picture is sure to be opaque and still."""
    recipe = Recipe.model_validate_json(batch.recipe)
    base = recipe.renditions.get(rendition)
    if base is None or (background := asked or base.background) == "transparent":
        return False
    if base.format == "jpeg":
        return True
    if recipe.cutout:
        return background is not None
    return photo.original is not None and photo.original.media_type == media.JPEG
