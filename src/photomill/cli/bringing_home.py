"""The second half of `run --server`: a batch's outputs and previews, into the output folder."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

from photomill.client.ahead import ahead
from photomill.client.client import Client
from photomill.client.errors import ApiError
from photomill.domain.errors import PhotoError
from photomill.domain.shapes import Batch, Error, Output, Photo
from photomill.folder.entries import Entry
from photomill.folder.names import output_paths
from photomill.folder.output import OutputFolder
from photomill.folder.placing import Loose, Placer
from photomill.storage.keys import output_key
from photomill.worker.reading import read_local

_AT_ONCE = 6
_PHOTOS_PER_COMMIT = 32


def bring_home(
    client: Client, folder: OutputFolder, placer: Placer, batch: Batch, entries: Sequence[Entry], targets: Sequence[str]
) -> Iterator[Photo]:
    """The photos as the report should show them."""

    def paths(photo: Photo, output: Output) -> Iterator[str]:
        aside = photo.doubtful and photo.cutout_check is None
        return output_paths(targets[photo.position], output.rendition, output.media_type, aside)

    def fetch(photo: Photo) -> tuple[Photo, list[str | Loose]]:
        """For each output of a published photo, where it already is, or else a download."""
        target, origin = targets[photo.position], entries[photo.position].origin
        found: list[str | Loose] = []
        downloads = {}
        try:
            for index, output in enumerate(photo.outputs if photo.published else ()):
                key = output_key("download", str(photo.position), index)
                if (path := placer.holding(paths(photo, output), target, output.sha256)) is None:
                    downloads[key] = client.download(photo, output.rendition)
                found.append(path or Loose(folder.store.path(key), paths(photo, output), target, origin))
        except ApiError as refusal:
            # It may have been taken down since it was listed.
            if refusal.code != "not_published" or (photo := client.photo(photo)).published:
                raise
            return photo, []
        folder.store.put(downloads)
        return photo, found

    fetched = ahead(fetch, client.photos(batch), _AT_ONCE, _PHOTOS_PER_COMMIT)
    while group := list(islice(fetched, _PHOTOS_PER_COMMIT)):
        placed = iter(placer.place([each for _, found in group for each in found if isinstance(each, Loose)]))
        for photo, found in group:
            for output in () if photo.published else photo.outputs:
                placer.withdraw(paths(photo, output), targets[photo.position], output.sha256)
            yield _reported(folder, photo, [each if isinstance(each, str) else next(placed) for each in found], entries)


def _reported(folder: OutputFolder, photo: Photo, paths: Sequence[str], entries: Sequence[Entry]) -> Photo:
    changes: dict[str, object] = {}
    if photo.published:
        changes["outputs"] = [
            each.model_copy(update={"path": at}) for each, at in zip(photo.outputs, paths, strict=True)
        ]
    if came_empty(photo) and (source := entries[photo.position].source).kind != "url":
        try:
            read_local(source, folder.ledger.limits)
        except PhotoError as error:
            changes["error"] = Error(code=error.code, message=error.message, permanent=error.permanent)
    return photo.model_copy(update=changes)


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
