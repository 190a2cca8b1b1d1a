"""Decides what a run has to do: resume its batch, or start a follow-up that takes over every result still good."""

import os
from contextlib import suppress

from photomill.domain.errors import ErrorCode
from photomill.domain.work import Source, digest, locate
from photomill.folder.entries import Entry, Scan
from photomill.folder.names import Template, slot
from photomill.folder.output import OutputFolder
from photomill.folder.placing import file_hash
from photomill.folder.scratch import Scratch
from photomill.ledger.batches import NewBatch, NewPhoto, cancel, create_batch
from photomill.ledger.placements import disown, move_origin, placed_at
from photomill.ledger.queries import latest_results, list_photos
from photomill.ledger.rows import BatchRow, PhotoRow
from photomill.recipes.schema import Recipe
from photomill.worker.task import extras_of, fingerprint_of

_SETTLED_BY_THE_FILE = (
    ErrorCode.CORRUPT,
    ErrorCode.UNSUPPORTED_FORMAT,
    ErrorCode.MULTIPLE_FRAMES,
    ErrorCode.NO_SUBJECT,
    ErrorCode.CANNOT_ENCODE,
)
"""Failures that the same bytes and recipe would repeat. A limit, a permission or a server may have changed."""


def plan(folder: OutputFolder, found: Scan, recipe: Recipe, template: Template, moderated: bool) -> BatchRow:
    fingerprint = fingerprint_of(recipe)
    stands_for = digest(fingerprint, "moderated") if moderated else fingerprint
    ledger, latest = folder.ledger, folder.latest()
    entries = without_own_outputs(folder, found)
    manifest = digest(recipe.model_dump_json(), stands_for, template.text, entries.digest)
    if latest and latest.manifest == manifest and latest.cancel_requested_at is None and not _spoilt(folder, latest):
        return latest

    before = list_photos(ledger, latest.key) if latest else ()
    targets = template.assign(entries, (((old.origin, old.name, old.reference), old.target or "") for old in before))
    planned = Scratch((target, (target, entry)) for target, entry in zip(targets, entries, strict=True))
    carried = _still_good_results(folder, stands_for, planned)
    if latest and not latest.state.terminal:
        cancel(ledger, latest.key)
    new = NewBatch(
        recipe.model_dump_json(),
        fingerprint,
        stands_for,
        manifest,
        moderated=moderated,
        extras=extras_of(recipe),
        retry_of=latest and latest.id,
    )
    photos = (
        NewPhoto(entry.name, entry.source, entry.reference, entry.origin, target, carried.get(target))
        for target, entry in planned.values()
    )
    return create_batch(ledger, new, photos)


def without_own_outputs(folder: OutputFolder, found: Scan) -> Scan:
    """Where a source lies in the output folder, outputs are not taken for sources, nor sources replaced as outputs."""
    inside = locate(folder.root).rstrip("/") + "/"

    def is_inside(entry: Entry) -> bool:
        return entry.source.kind == "file" and entry.source.location.startswith(inside)

    if not any(map(is_inside, found)):
        return found
    entries, named = Scan(skipped=found.skipped), Scratch[str]()
    for entry in found:
        if is_inside(entry):
            at = slot(entry.source.path.relative_to(folder.root).as_posix().encode(errors="replace").decode())
            if any(placed.origin == entry.origin for placed in placed_at(folder.ledger, at)) and not entry.reference:
                continue
            named.add(at, at)
        entries.add(entry)
    disown(folder.ledger, named.values())
    return entries


def _spoilt(folder: OutputFolder, batch: BatchRow) -> bool:
    """Whether an output has gone, or the batch has ended with a failure that may not happen again."""
    return any(
        not _stands(folder, photo)
        for photo in list_photos(folder.ledger, batch.key)
        if photo.made or (photo.error and batch.state.terminal)
    )


def _still_good_results(folder: OutputFolder, stands_for: str, planned: Scratch[tuple[str, Entry]]) -> Scratch[int]:
    """By target, the photo whose result can be taken over."""
    carried, moved = Scratch[int](), Scratch[tuple[str, str]]()
    for result in latest_results(folder.ledger, stands_for):
        if (wanted := planned.get(result.target or "")) is None:
            continue
        target, entry = wanted
        if _stands(folder, result) and (result.source == entry.source or _same_bytes(result, entry.source)):
            carried.add(target, result.key)
            for output in result.made.outputs if result.made and entry.origin != result.origin else ():
                moved.add(at := slot(output.path or ""), (at, entry.origin))
    move_origin(folder.ledger, moved.values())
    return carried


def _stands(folder: OutputFolder, result: PhotoRow) -> bool:
    if result.made is None:
        return result.error is not None and result.error.code in _SETTLED_BY_THE_FILE
    places = (
        f"{folder.root}/{each.path}" if result.published else folder.store.path(each.key or "")
        for each in result.made.outputs
    )
    return all(os.access(place, os.F_OK) for place in places)


def _same_bytes(result: PhotoRow, source: Source) -> bool:
    """A file that was only touched, copied or moved is not done again."""
    if source.kind == "zip":
        return result.source is not None and result.source.stamp == source.stamp
    if source.kind == "file" and result.original:
        with suppress(OSError):
            path = source.path
            return path.stat().st_size == result.original.bytes and file_hash(path) == result.original.sha256
    return False
