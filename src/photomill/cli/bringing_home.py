"""The second half of `run --server`: a batch's outputs and previews, into the output folder."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from photomill.client.ahead import ahead
from photomill.client.client import Client
from photomill.client.errors import ApiError
from photomill.domain.errors import PhotoError
from photomill.domain.shapes import Batch, Error, Output, Photo
from photomill.folder.entries import Entry
from photomill.folder.names import output_paths
from photomill.folder.output import OutputFolder
from photomill.folder.placing import Placer
from photomill.worker.reading import read_local

_AT_ONCE = 6


def bring_home(
    client: Client, folder: OutputFolder, placer: Placer, batch: Batch, entries: Sequence[Entry], targets: Sequence[str]
) -> Iterator[Photo]:
    """The photos as the report should show them."""

    def paths(photo: Photo, output: Output) -> Iterator[str]:
        aside = photo.doubtful and photo.cutout_check is None
        return output_paths(targets[photo.position], output.rendition, output.media_type, aside)

    def fetch(photo: Photo) -> tuple[Photo, list[str | bytes]]:
        """For each output of a published photo, where it already is, or else its bytes."""
        try:
            return photo, [
                placer.holding(paths(photo, output), targets[photo.position], output.sha256)
                or client.download(photo, output.rendition)
                for output in (photo.outputs if photo.published else ())
            ]
        except ApiError as refusal:
            # It may have been taken down since it was listed.
            if refusal.code != "not_published" or (photo := client.photo(photo)).published:
                raise
            return photo, []

    def placed(photo: Photo, output: Output, found: str | bytes) -> Output:
        if isinstance(found, bytes):
            with folder.store.draft() as draft:
                draft.write(found)
                owner = targets[photo.position], entries[photo.position].origin
                found = placer.place_draft(draft, paths(photo, output), *owner)
        return output.model_copy(update={"path": found})

    for photo, fetched in ahead(fetch, client.photos(batch), _AT_ONCE, _AT_ONCE):
        changes: dict[str, object] = {}
        if photo.published:
            changes["outputs"] = [placed(photo, *pair) for pair in zip(photo.outputs, fetched, strict=True)]
        else:
            for output in photo.outputs:
                placer.withdraw(paths(photo, output), targets[photo.position], output.sha256)
        if came_empty(photo) and (source := entries[photo.position].source).kind != "url":
            try:
                read_local(source, folder.ledger.limits)
            except PhotoError as error:
                changes["error"] = Error(code=error.code, message=error.message, permanent=error.permanent)
        yield photo.model_copy(update=changes)


def previews(client: Client, photos: Iterable[Photo]) -> Iterator[tuple[bytes, bytes]]:
    def fetch(photo: Photo) -> tuple[bytes, bytes]:
        with suppress(ApiError):
            if photo.published:
                return client.thumbnail(photo, "before"), client.thumbnail(photo, "after")
        return b"", b""

    return ahead(fetch, photos, _AT_ONCE, _AT_ONCE)


def came_empty(photo: Photo) -> bool:
    """A source that cannot be read is sent as no bytes."""
    return photo.original is not None and not photo.original.bytes
