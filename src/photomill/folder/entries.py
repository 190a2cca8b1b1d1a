"""What a scan of the sources finds."""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from photomill.domain.media import has_picture_extension, is_picture
from photomill.domain.work import Source, locate
from photomill.folder.scratch import Scratch

STATE = ".photomill"
"""The folder inside an output folder that holds its ledger."""

_LITTER = re.compile(
    r"""
      \._.* | \.DS_Store | \.AppleDouble | __MACOSX | \.Spotlight-V100 | \.fseventsd | \.TemporaryItems | Icon\r
    | Thumbs\.db | ehthumbs\.db | desktop\.ini | \$RECYCLE\.BIN | System\ Volume\ Information | ~\$.*
    | \.Trash(es|-\d+)? | \.trashed-.* | \.pending-.* | \.thumbnails | @eaDir | \#recycle | \.@__thumb
    | \.git | \.svn | \.photomill | \.dropbox.* | \.stfolder | \.stversions | \.tmp\.drive(up|down)load
    | .*\.(tmp|part|partial|crdownload|download|filepart)
    """,
    re.IGNORECASE | re.VERBOSE,
)


class Entry(NamedTuple):
    name: str
    """Its path under its source, or what its manifest calls it."""
    source: Source
    origin: str
    """Outputs of one origin are never replaced by another's, such as a second camera's IMG_0001."""
    folder: str
    file: str
    reference: str | None = None

    @property
    def key(self) -> str:
        """The same file under the same names is one photo, however often the sources lead to it."""
        return repr((self.name, self.reference, *vars(self.source).values()))


class Scan:
    """Entries in the order in which they were found."""

    def __init__(self, entries: Iterable[Entry] = (), skipped: int = 0) -> None:
        self.skipped = skipped
        """Files that are neither pictures nor litter."""
        self._entries, self._hash = Scratch[Entry](), hashlib.sha256()
        for entry in entries:
            self.add(entry)

    def __iter__(self) -> Iterator[Entry]:
        return self._entries.values()

    def __len__(self) -> int:
        return len(self._entries)

    def __contains__(self, entry: Entry) -> bool:
        return self._entries.get(entry.key) is not None

    @property
    def digest(self) -> str:
        return self._hash.hexdigest()

    def add(self, entry: Entry) -> None:
        if self._entries.add(key := entry.key, entry):
            self._hash.update(f"{key}{entry.origin}".encode())

    def add_member(self, name: str, source: Source, origin: str, head: Callable[[], bytes]) -> None:
        """A file of a ZIP or a bucket, where a name is only text and may lead anywhere."""
        parts = [part for part in name.split("/") if part not in ("", ".", "..")]
        if not parts or name.endswith("/") or any(map(is_litter, parts)) or is_hidden_other(parts[-1]):
            return
        if is_picture(parts[-1], head):
            self.add(tree_entry("/".join(parts), source, origin))
        else:
            self.skipped += 1


def is_litter(name: str) -> bool:
    """What operating systems, sync clients and unfinished downloads leave in a folder."""
    return bool(_LITTER.fullmatch(name))


def is_hidden_other(name: str) -> bool:
    """A hidden file without a picture's extension, such as the copy that rsync is still writing."""
    return name.startswith(".") and not has_picture_extension(name)


def tree_entry(name: str, source: Source, origin: str) -> Entry:
    name = name.encode(errors="surrogateescape").decode(errors="backslashreplace")
    folder, _, file = name.rpartition("/")
    return Entry(name, source, origin, folder, file)


def file_source(path: str) -> Source:
    """The change time is in the stamp, because copying tools put the size and the modification time back."""
    try:
        status = os.stat(path)  # noqa: PTH116 - a Path for each of a million files doubles the scan
    except OSError as error:
        return broken(f"It cannot be opened: {error.strerror}.")
    return Source(
        kind="file", location=locate(path), stamp=f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
    )


def broken(reason: str) -> Source:
    return Source(kind="broken", location=reason)
