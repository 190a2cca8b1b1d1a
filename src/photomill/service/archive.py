"""A batch's published outputs and its report as a ZIP, made while it is sent."""

import stat
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path

from stream_zip import ZIP_AUTO, MemberFile, stream_zip

from photomill.domain.errors import PhotoError
from photomill.domain.shapes import Error, Photo
from photomill.folder.entries import Scan, broken, tree_entry
from photomill.folder.names import Template, output_paths, slot
from photomill.folder.reports import csv_report, json_report
from photomill.folder.scratch import Scratch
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
    ledger, template = home.ledger, Template(names, Recipe.model_validate_json(batch.recipe))
    paths = Scratch[str]()
    unmade: dict[int, Error] = {}

    def members() -> Iterator[MemberFile]:
        taken = Scratch[bool]()
        entries = Scan(
            tree_entry(each.name.replace("\\", "/"), broken(each.id), "") for each in list_photos(ledger, batch.key)
        )
        for listed, target in zip(list_photos(ledger, batch.key), template.assign(entries), strict=True):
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
                aside = listed.doubtful and not batch.moderated
                wanted = output_paths(target, output.rendition, output.media_type, aside)
                path = next(each for each in wanted if taken.add(slot(each), True))
                paths.add(f"{listed.position}/{output.rendition}", path)
                yield path, datetime.now(UTC), _FILE_MODE, _AS_IT_IS, [data]
        reports = {"json": json_report(snapshot(ledger, batch.key), reported()), "csv": csv_report(reported())}
        for suffix, text in reports.items():
            yield f"report.{suffix}", datetime.now(UTC), _FILE_MODE, _DEFLATED, (part.encode() for part in text)

    def reported() -> Iterator[Photo]:
        for row in list_photos(ledger, batch.key):
            photo = photo_shape(row, link)
            placed = [
                each.model_copy(update={"path": paths.get(f"{row.position}/{each.rendition}")})
                for each in photo.outputs
            ]
            yield photo.model_copy(update={"outputs": placed, "error": unmade.get(row.position, photo.error)})

    return stream_zip(members())
