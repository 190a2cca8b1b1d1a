"""Errors as RFC 9457 problem documents, each with a stable `code`."""

from http import HTTPStatus
from typing import Any

from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import compile_path

from photomill.domain.errors import Conflict, ErrorCode, Forbidden, NotFound, Outage, Overloaded, PhotoError, UsageError
from photomill.domain.shapes import Problem
from photomill.ledger.answers import KeyReused

MEDIA_TYPE = "application/problem+json"

_KINDS: dict[type[Exception], tuple[int, str]] = {
    ClientDisconnect: (400, "bad_request"),
    Forbidden: (403, "forbidden"),
    NotFound: (404, "not_found"),
    Conflict: (409, "conflict"),
    UsageError: (422, "invalid_request"),
    KeyReused: (422, "idempotency_key_reused"),
    Overloaded: (429, "overloaded"),
}
_PHOTO_STATUSES = {ErrorCode.TOO_LARGE: 413, ErrorCode.UNSUPPORTED_FORMAT: 415, ErrorCode.INTERNAL: 500}
_HTTP_CODES = {400: "bad_request", 404: "not_found", 405: "method_not_allowed"}


class Refused(HTTPException):
    """A refusal that only HTTP knows."""

    def __init__(self, status: int, code: str, detail: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(status, detail, headers)
        self.code = code


EXPECTED = (*_KINDS, Outage, PhotoError, HTTPException, RequestValidationError)


def explain(error: Exception) -> tuple[Problem, dict[str, str]]:
    """The document, and the headers that go with it."""
    headers = {"cache-control": "no-store"}
    match error:
        case HTTPException():
            status, detail = error.status_code, error.detail
            code = error.code if isinstance(error, Refused) else _HTTP_CODES.get(status, "bad_request")
            headers |= error.headers or {}
        case RequestValidationError():
            status, code, detail = 422, "invalid_request", _mistakes(error)
        case PhotoError():
            status, code, detail = _PHOTO_STATUSES.get(error.code, 422), error.code, error.message
        case Outage():
            status, code, detail = 503, "unavailable", f"Try again shortly: {str(error).partition(':')[0]}."
        case _:
            kinds = (kind for known, kind in _KINDS.items() if isinstance(error, known))
            status, code = next(kinds, (500, "internal"))
            detail = "A fault in photomill. The server's log has the cause." if status == 500 else str(error)
    if status in (429, 503):
        headers["retry-after"] = "5"
    detail = detail.encode(errors="backslashreplace").decode()
    return Problem(title=HTTPStatus(status).phrase, status=status, detail=detail, code=code), headers


def problem_response(problem: Problem, headers: dict[str, str]) -> Response:
    return Response(problem.model_dump_json(), problem.status, headers, MEDIA_TYPE)


def allowing(request: Request, response: Response) -> Response:
    """Starlette's 405 lists the methods of one route, and a path may have several routes."""
    if response.status_code == 405:
        allowed = set(response.headers.get("allow", "").replace(",", " ").split())
        for path, methods in request.app.openapi()["paths"].items():
            if compile_path(path)[0].match(request.scope["path"]):
                allowed |= set(map(str.upper, methods))
        response.headers["allow"] = ", ".join(sorted(allowed))
    return response


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": HTTPStatus(status).phrase, "content": content} for status in statuses}


def invalid(error: ValidationError) -> UsageError:
    return UsageError(_mistakes(error))


def _mistakes(error: RequestValidationError | ValidationError) -> str:
    named = [
        (".".join(str(part) for part in each["loc"] if part != "body"), each["msg"]) for each in error.errors()[:5]
    ]
    return " ".join(f"{field or 'The body'}: {message}." for field, message in named)
