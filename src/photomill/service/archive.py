"""A batch's published outputs and its report as a ZIP, made while it is sent."""

import stat
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path

from stream_zip import ZIP_AUTO, MemberFile, stream_zip

from photomill.domain.errors import PhotoError
from photomill.domain.shapes import Error, Photo
from photomill.domain.work import StoredOutput
from photomill.folder.entries import broken, tree_entry
from photomill.folder.names import Template, output_paths, slot
from photomill.folder.reports import csv_report, json_report
from photomill.ledger.queries import list_photos, photo_at, snapshot
from photomill.ledger.rows import BatchRow, PhotoRow
from photomill.ledger.snapshots import Link, photo_shape
from photomill.recipes.schema import Recipe
from photomill.service.home import Home

_FILE_MODE = stat.S_IFREG | 0o644
# Zip64 is used only past 4 GiB: of a ZIP that starts with it, Safari unpacks one file and deletes the rest.
# No file is that large by itself, so the size that ZIP_AUTO asks for does not matter.
_AS_IT_IS, _DEFLATED = ZIP_AUTO(0, level=0), ZIP_AUTO(0)


def archive(
    home: Home, batch: BatchRow, names: str | None, link: Link, lazy: Callable[[PhotoRow, str], Path]
) -> Iterable[bytes]:
    """Outputs are named as a run would name them. `lazy` makes a rendition that was left for its first request."""
    ledger, nowhere = home.ledger, broken("")
    entries = [tree_entry(photo.name.replace("\\", "/"), nowhere, "") for photo in list_photos(ledger, batch.key)]
    targets = Template(names, Recipe.model_validate_json(batch.recipe)).assign(entries, {})
    paths: dict[tuple[int, str], str] = {}
    unmade: dict[int, Error] = {}

    def members() -> Iterator[MemberFile]:
        taken: set[str] = set()
        for listed in list_photos(ledger, batch.key):
            for output in listed.made.outputs if listed.made and listed.published else ():
                try:
                    data = home.store.need(output.key) if output.key else lazy(listed, output.rendition).read_bytes()
                except PhotoError as error:
                    # What may work next time breaks off the download, so that no ZIP lacks it unnoticed.
                    if not error.permanent:
                        raise
                    message = f"{output.rendition}: {error.message}"
                    unmade[listed.position] = Error(code=error.code, message=message, permanent=True)
                    continue
                # A download can take minutes, and a takedown does not wait for it.
                if not photo_at(ledger, batch, listed.position).published:
                    break
                path = next(each for each in _paths(batch, listed, targets, output) if slot(each) not in taken)
                taken.add(slot(path))
                paths[listed.position, output.rendition] = path
                yield path, datetime.now(UTC), _FILE_MODE, _AS_IT_IS, [data]
        reports = {"json": json_report(snapshot(ledger, batch.key), reported()), "csv": csv_report(reported())}
        for suffix, text in reports.items():
            yield f"report.{suffix}", datetime.now(UTC), _FILE_MODE, _DEFLATED, (part.encode() for part in text)

    def reported() -> Iterator[Photo]:
        for row in list_photos(ledger, batch.key):
            photo = photo_shape(row, link)
            placed = [
                each.model_copy(update={"path": paths.get((row.position, each.rendition))}) for each in photo.outputs
            ]
            yield photo.model_copy(update={"outputs": placed, "error": unmade.get(row.position, photo.error)})

    return stream_zip(members())


def _paths(batch: BatchRow, photo: PhotoRow, targets: list[str], output: StoredOutput) -> Iterator[str]:
    aside = photo.doubtful and not batch.moderated
    return output_paths(targets[photo.position], output.rendition, output.media_type, aside)
