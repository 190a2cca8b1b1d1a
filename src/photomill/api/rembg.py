"""The protocol of rembg's server."""

import re
from typing import Annotated, TypeVar

from fastapi import APIRouter, Response
from pydantic import BeforeValidator, Field, ValidationError, WithJsonSchema

from photomill.api.call import Call, Reader
from photomill.api.foreign import Fields, arranged, download, read_fields
from photomill.api.problems import documented, invalid
from photomill.api.small_jobs import answer_headers
from photomill.api.submitting import BINARY
from photomill.domain.access import Scope
from photomill.domain.commands import Url
from photomill.domain.errors import UsageError
from photomill.worker.arrangement import Arrangement, Colour

router = APIRouter(
    prefix="/api",
    tags=["remove.bg and rembg"],
    default_response_class=Response,
    responses={200: {"description": "The picture", "content": {"image/png": {}}}, **documented(415, 429)},
)

_MATTING = "photomill's matting has no thresholds or erosion to set"
_ONLY_DEFAULTS = {
    "model": "photomill has a model of its own, and none of rembg's",
    "af": _MATTING,
    "ab": _MATTING,
    "ae": _MATTING,
    "vm": "photomill does not have ViTMatte",
    "extras": "these are settings of rembg's models",
}


def _colour(value: object) -> tuple[int, ...]:
    if re.fullmatch(r"[0-9]{1,3}(,[0-9]{1,3}){2,3}", text := str(value).replace(" ", "")):
        numbers = (*map(int, text.split(",")), 255)[:4]
        if max(numbers) <= 255:
            return numbers
    raise ValueError('write red, green, blue and alpha from 0 to 255, such as "255,255,255,255"')


class _Options(Fields):
    om: bool = False
    ppm: bool = False
    bgc: Annotated[Colour | None, BeforeValidator(_colour), WithJsonSchema({"type": "string"})] = None
    # Every cutout is matted, and has the old background's colour taken out of its edge.
    a: bool = False
    dc: bool = False
    model: str | None = None
    af: int = 240
    ab: int = 10
    ae: int = 10
    vm: bool = False
    extras: str = "{}"


class _Linked(_Options):
    url: Url


class _Sent(_Options):
    file: Annotated[bytes, Field(strict=True), WithJsonSchema(BINARY)]


Asked = TypeVar("Asked", bound=_Options)

_QUERY = [
    {"name": name, "in": "query", "required": name == "url", "schema": schema}
    for name, schema in _Linked.documented(*_ONLY_DEFAULTS)["properties"].items()
]
_FORM = {"multipart/form-data": {"schema": _Sent.documented(*_ONLY_DEFAULTS) | {"required": ["file"]}}}


@router.get("/remove", openapi_extra={"parameters": _QUERY})
async def rembg_url(call: Reader) -> Response:
    """Cut out the photo at a URL, as rembg's server does."""
    call.require(Scope.SUBMIT)
    with call.site.lane.place():
        asked = await _read(call, _Linked)
        return await _answer(call, await download(call, asked.url), asked)


@router.post("/remove", openapi_extra={"requestBody": {"required": True, "content": _FORM}})
async def rembg_file(call: Reader) -> Response:
    """Cut out one photo, as rembg's server does."""
    call.require(Scope.SUBMIT)
    with call.site.lane.place():
        asked = await _read(call, _Sent)
        return await _answer(call, asked.file, asked)


async def _read(call: Call, shape: type[Asked]) -> Asked:
    try:
        asked = shape.model_validate(await read_fields(call.request, call.ledger.limits.max_file_bytes))
    except ValidationError as error:
        raise invalid(error) from None
    for name, reason in _ONLY_DEFAULTS.items():
        if getattr(asked, name) != shape.model_fields[name].default:
            raise UsageError(f"{name}: {reason}. Leave it out.")
    return asked


async def _answer(call: Call, photo: bytes, asked: _Options) -> Response:
    colour = None if asked.om else asked.bgc
    result = await arranged(call, photo, Arrangement(colour=colour, mask=asked.om, hard_edges=asked.ppm))
    return Response(result.data, 200, answer_headers(result.doubtful), result.media_type)
