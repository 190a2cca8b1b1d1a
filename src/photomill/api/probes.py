"""Routes for load balancers. They need no key and tell nothing but their status."""

from collections.abc import Callable
from typing import TypeVar

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Request
from fastapi.responses import PlainTextResponse

from photomill.api.call import site_of
from photomill.api.problems import documented
from photomill.ledger.queries import list_batches

_WATCHERS = CapacityLimiter(16)

Read = TypeVar("Read")

router = APIRouter(tags=["Probes"], default_response_class=PlainTextResponse)


@router.get("/healthz", openapi_extra={"security": []})
async def is_alive() -> str:
    """The process answers."""
    return "ok"


@router.get("/readyz", responses=documented(503), openapi_extra={"security": []})
async def is_ready(request: Request) -> str:
    """The ledger answers. No worker is needed for that: batches are accepted and wait."""
    await beside_the_pool(lambda: list_batches(site_of(request).home.ledger, workspace="default", most=1))
    return "ok"


async def beside_the_pool(read: Callable[..., Read], *arguments: object) -> Read:
    """Writes that wait for a locked ledger can take every thread of the pool, and that is when a verdict matters."""
    return await to_thread.run_sync(read, *arguments, limiter=_WATCHERS)
