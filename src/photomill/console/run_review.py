"""The review page over a run's output folder: the service's own routes, on the run's ledger."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing
from pathlib import Path

from fastapi import APIRouter, Depends, FastAPI, Request, Response

from photomill.api import batches, pixels, reviewing
from photomill.api.app import NO_TELEMETRY, guard
from photomill.api.call import Reader, Site
from photomill.console.rendering import render
from photomill.console.signing_in import entrance
from photomill.domain.errors import NotFound
from photomill.domain.work import Made
from photomill.folder.output import OutputFolder
from photomill.ledger.rows import PhotoRow
from photomill.service.derivatives import Derivatives
from photomill.service.home import Home
from photomill.service.lane import Lane


class FolderPictures(Derivatives):
    """A run keeps no originals, and moves what it publishes out of its store."""

    def __init__(self, home: Home, lane: Lane, folder: OutputFolder) -> None:
        super().__init__(home, lane)
        self._folder = folder

    async def stored(self, photo: PhotoRow, key: str) -> Path:
        outputs = photo.made.outputs if photo.made else []
        placed = [self._folder.root / output.path for output in outputs if output.key == key and output.path]
        for path in (self._folder.store.path(key), *placed):
            if path.is_file():
                return path
        raise NotFound(f"The output of {photo.name} is no longer in the folder.")

    def _sheet_errand(self, photo: PhotoRow, made: Made) -> tuple[str, tuple[object, ...]]:
        return "photomill.console.source_sheet:source_sheet", (photo.source, photo.sha256)


def make_review_app(home: Home, folder: OutputFolder, on_decision: Callable[[], None]) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with closing(Lane(home.settings)) as lane:
            app.state.site = Site(home, lane, FolderPictures(home, lane, folder))
            yield

    async def tell_of_decisions(request: Request) -> AsyncIterator[None]:
        yield
        if request.method == "POST":
            on_decision()
        await asyncio.to_thread(request.app.state.site.derivatives.trim)

    def review_page(call: Reader) -> Response:
        batch = folder.last_batch()
        return render(call.request, "review", batch_id=batch.id, deciding=batch.moderated)

    app = FastAPI(openapi_url=None, lifespan=lifespan, redirect_slashes=False, telemetry=NO_TELEMETRY)
    app.state.folder = folder.root
    listing = APIRouter(prefix=batches.router.prefix)
    listing.add_api_route("/{id}/photos", batches.list_photos)
    listing.add_api_route("/{id}/photo-count", batches.count_photos)
    app.include_router(listing)
    app.include_router(pixels.router)
    app.include_router(reviewing.router, dependencies=[Depends(tell_of_decisions, scope="function")])
    pages = entrance()
    for path in ("/", "/review"):
        pages.add_api_route(path, review_page)
    guard(app, home, pages)
    return app
