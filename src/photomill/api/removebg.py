"""The protocol of remove.bg."""

import base64
import time
from typing import Any

from fastapi import APIRouter, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse

from photomill.api.call import Reader
from photomill.api.foreign import arranged, download, read_fields
from photomill.api.removebg_fields import RemoveBgFields, understood
from photomill.api.small_jobs import answer_headers
from photomill.domain.access import Scope
from photomill.domain.errors import ErrorCode
from photomill.domain.shapes import Problem

_STATUSES = {401: 403, 413: 400, 415: 400, 422: 400}
_CODES = {
    "unauthorized": "auth_failed",
    "forbidden": "auth_failed",
    "overloaded": "rate_limit_exceeded",
    ErrorCode.CORRUPT: "failed_to_read_image",
    ErrorCode.UNSUPPORTED_FORMAT: "invalid_file_type",
    ErrorCode.TOO_LARGE: "file_too_large",
    ErrorCode.NO_SUBJECT: "unknown_foreground",
}
_CREDITS = 1_000_000
"""Nothing is metered, but clients stop at a balance of zero."""


def _json(**properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties)}


_TEXT, _NUMBER = {"type": "string"}, {"type": "integer"}
_SIDES = ("foreground_left", "foreground_top", "foreground_width", "foreground_height")
_ERRORS = {"application/json": {"schema": _json(errors={"type": "array", "items": _json(code=_TEXT, title=_TEXT)})}}
_RESULT: dict[str, Any] = {
    "image/*": {},
    "application/zip": {},
    "application/json": {"schema": _json(data=_json(result_b64=_TEXT, **dict.fromkeys(_SIDES, _NUMBER)))},
}
_WITHOUT_FILES = {"schema": RemoveBgFields.documented("image_file", "bg_image_file")}
_BODIES = {
    "multipart/form-data": {"schema": RemoveBgFields.documented()},
    "application/x-www-form-urlencoded": _WITHOUT_FILES,
    "application/json": _WITHOUT_FILES,
}

router = APIRouter(
    prefix="/v1.0",
    tags=["remove.bg and rembg"],
    responses={status: {"description": "Refused", "content": _ERRORS} for status in (400, 403, 429, 503)},
)


@router.post(
    "/removebg",
    response_class=Response,
    responses={200: {"description": "The picture, or JSON if only that is accepted", "content": _RESULT}},
    openapi_extra={"requestBody": {"required": True, "content": _BODIES}},
)
async def remove_bg(call: Reader) -> Response:
    """Cut out one photo, as remove.bg does. The key may be sent as X-Api-Key."""
    call.require(Scope.SUBMIT)
    with call.site.lane.place():
        fields = await run_in_threadpool(understood, await read_fields(call.request, call.ledger.limits.max_file_bytes))
        photo, backdrop = fields.image_file or fields.image_file_b64 or b"", fields.bg_image_file
        if fields.image_url:
            photo = await download(call, fields.image_url, "failed_image_download")
        if fields.bg_image_url:
            backdrop = await download(call, fields.bg_image_url, "failed_bg_download")
        result = await arranged(call, photo, fields.arrangement(backdrop))
    subject = dict(zip(_SIDES, result.subject, strict=True))
    told = {"width": result.size[0], "height": result.size[1], "credits_charged": 0, **subject}
    headers = answer_headers(result.doubtful) | {f"x-{name.replace('_', '-')}": str(n) for name, n in told.items()}
    if _wants_json(call.request.headers.get("accept", "")):
        return JSONResponse({"data": {"result_b64": base64.b64encode(result.data).decode(), **subject}}, 200, headers)
    return Response(result.data, 200, headers, result.media_type)


@router.get("/account")
async def get_account(call: Reader) -> dict[str, Any]:
    """A balance that never falls."""
    balance = {"total": _CREDITS, "subscription": 0, "payg": 0, "enterprise": _CREDITS}
    return {"data": {"attributes": {"credits": balance, "api": {"free_calls": 0, "sizes": "all"}}}}


def error_response(problem: Problem, headers: dict[str, str]) -> Response:
    code = _CODES.get(problem.code, problem.code)
    if problem.code == ErrorCode.TOO_LARGE and "max_pixels" in problem.detail:
        code = "resolution_too_high"
    if problem.status == 429:
        # The official Ruby client cannot print its error without the time.
        reset = int(time.time()) + int(headers["retry-after"])
        headers = headers | {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(reset)}
    errors = [{"code": code, "title": problem.detail}]
    return JSONResponse({"errors": errors}, _STATUSES.get(problem.status, problem.status), headers)


def _wants_json(accept: str) -> bool:
    """Some HTTP libraries list JSON beside */* in every request, and their users expect the picture."""
    kinds = {each.partition(";")[0].strip().lower() for each in accept.split(",")}
    return "application/json" in kinds and not any(kind.startswith(("*/", "image/")) for kind in kinds)
