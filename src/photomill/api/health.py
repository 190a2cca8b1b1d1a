"""The stall verdict, the record of stalls and the metrics."""

import asyncio
from contextlib import suppress

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse

from photomill.api.batches import page
from photomill.api.call import Admin, AnyKey, Call, Cursor, PageSize, site_of
from photomill.api.probes import beside_the_pool
from photomill.api.problems import documented
from photomill.domain.errors import Forbidden, Outage
from photomill.domain.health import Health, RecordedStall, StallNote
from photomill.domain.shapes import Page
from photomill.ledger import stalls, tallies
from photomill.ledger.answers import Answer
from photomill.service.metrics import metrics_text
from photomill.service.verdict import health_for, is_operator

_COUNTING_SECONDS = 0.25

router = APIRouter(tags=["Operations"])


@router.get("/v1/health")
async def get_health(call: AnyKey) -> Health:
    """Whether work is stalled. The operator is told of every workspace, and any other key of its own."""
    return await beside_the_pool(health_for, call.home, call.key)


@router.get("/metrics", response_class=PlainTextResponse)
async def get_metrics(call: AnyKey) -> Response:
    """For Prometheus, with the operator's key."""
    _require_operator(call)
    text = await beside_the_pool(metrics_text, call.ledger, call.home.settings)
    return PlainTextResponse(text, media_type="text/plain; version=0.0.4")


@router.get("/v1/stalls")
def list_stalls(call: AnyKey, cursor: Cursor = 0, limit: PageSize = 100) -> Page[RecordedStall]:
    """Recorded stalls, newest first, for the operator."""
    _require_operator(call)
    items, following = page(stalls.list_stalls(call.ledger, cursor, limit + 1), limit, lambda stall: stall.id)
    return Page[RecordedStall](items=items, next=following)


@router.put("/v1/stalls/{id}/note", response_model=RecordedStall, responses=documented(404, 409))
async def note_stall(call: Admin, id: int, asked: StallNote) -> Response:
    """Say what resolved a stall."""
    _require_operator(call)
    return await call.once(lambda: Answer(stalls.note_stall(call.ledger, id, asked.note).model_dump_json()), asked)


async def count_conflict(request: Request) -> None:
    """The 409 does not wait long for this: the request that it conflicts with may hold the ledger."""

    def count() -> None:
        with suppress(Outage):
            tallies.count_conflict(site_of(request).home.ledger)

    await asyncio.wait([asyncio.get_running_loop().run_in_executor(None, count)], timeout=_COUNTING_SECONDS)


def _require_operator(call: Call) -> None:
    if not is_operator(call.home.settings, call.key):
        raise Forbidden(
            "This tells of every workspace. It needs a key with the scope monitor, "
            "or an admin key of the operator's workspace (operator_workspace)."
        )
