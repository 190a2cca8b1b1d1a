"""The service's pages."""

from urllib.parse import quote, urlencode

from fastapi import Response
from fastapi.responses import RedirectResponse

from photomill.api.call import AnyKey, Call, Id
from photomill.console.rendering import render
from photomill.console.signing_in import entrance
from photomill.domain import media
from photomill.domain.access import Scope
from photomill.domain.commands import Text
from photomill.domain.errors import NotFound

router = entrance()

_READERS = (Scope.SUBMIT, Scope.REVIEW)
_PICTURES = {
    "extensions": " ".join(each for extensions in media.EXTENSIONS.values() for each in extensions),
    "start": media.picture_pattern(),
    "head_bytes": media.HEAD_BYTES,
}


@router.get("/")
@router.get("/batches")
def batches_page(call: AnyKey) -> Response:
    return RedirectResponse("/health", 303) if _lacking(call, *_READERS) else render(call.request, "batches")


@router.get("/new")
def new_batch_page(call: AnyKey) -> Response:
    return _lacking(call, Scope.SUBMIT) or _with_batch(call, "new", "")


@router.get("/batches/{id}")
def batch_page(call: AnyKey, id: Id) -> Response:
    try:
        return _lacking(call, *_READERS) or _with_batch(call, "batch", call.batch(id).id)
    except NotFound:
        return _missing(call, "batch")


@router.get("/photos/{id}")
def photo_page(call: AnyKey, id: Id) -> Response:
    if refusal := _lacking(call, *_READERS):
        return refusal
    try:
        batch, photo = call.photo(id)
    except NotFound:
        return _missing(call, "photo")
    return render(call.request, "photo", batch_id=batch.id, photo_id=photo.id)


@router.get("/review")
def review_page(call: AnyKey, batch: Text | None = None) -> Response:
    if refusal := _lacking(call, Scope.REVIEW):
        return refusal
    try:
        batch_id = call.batch(batch).id if batch else ""
    except NotFound:
        return _missing(call, "batch")
    return render(call.request, "review", batch_id=batch_id, deciding=True)


@router.get("/health")
def health_page(call: AnyKey) -> Response:
    return render(call.request, "health")


def _with_batch(call: Call, page: str, batch_id: str) -> Response:
    support = _support_link(call.home.settings.support_url or "mailto:")
    return render(call.request, page, batch_id=batch_id, support=support, pictures=_PICTURES)


def _support_link(address: str) -> str:
    """It lacks only the batch's ID, at its end."""
    query = {"subject": "photomill batch "} if address.startswith("mailto:") else {"batch": ""}
    return f"{address}{'&' if '?' in address else '?'}{urlencode(query, quote_via=quote)}"


def _missing(call: Call, thing: str) -> Response:
    detail = "It may have been erased, or belong to another workspace."
    return render(call.request, "refusal", 404, heading=f"There is no such {thing}", detail=detail)


def _lacking(call: Call, *scopes: Scope) -> Response | None:
    if any(map(call.key.may, scopes)):
        return None
    detail = f"It needs a key with the scope {' or '.join(scopes)}. Ask whoever runs photomill for one."
    return render(call.request, "refusal", 403, heading="Your key does not open this page", detail=detail)
