"""A spreadsheet of photos and their output names, saved as CSV."""

import csv
import io
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from photomill.domain.errors import UsageError
from photomill.domain.work import Source
from photomill.folder.entries import Entry, broken, file_source
from photomill.folder.names import slot
from photomill.recipes.text import read_text

_SEPARATORS = ",;\t|"
_PHOTO_HEADING = (
    r"((image|photo|picture|file|source)?\d*(path|url|link|src|file|filename)|image|photo|picture|source)\d*"
)
_KEPT_AS_TEXT = re.compile(r"""^(?:="(.*)"|'(\d.*))$""")
"""How exports and typists stop a spreadsheet from dropping leading zeros."""
_NAME_HEADING = r"output(name)?|name|reference|(product|variant)?sku"
_MANGLED_NUMBER = re.compile(r"\d[.,]\d+E\+\d+|\dE\+\d+", re.IGNORECASE)
_ORIGIN = "manifest"
"""A row's output belongs to its name, whichever file or edition of the sheet supplies the photo."""

Row = tuple[int, list[str]]
Listing = Callable[[Path], dict[str, list[str]]]


@dataclass(frozen=True)
class Columns:
    """Headings that the user chose. The usual ones are recognised without them."""

    photo: str | None = None
    name: str | None = None


def scan_manifest(path: Path, columns: Columns) -> Iterator[Entry]:
    headings, rows = _table(path, columns)
    photo_columns = _matching(headings, columns.photo, _PHOTO_HEADING)
    name_column = _name_column(path, headings, photo_columns, columns)
    listing = cache(_listing)
    for line, cells in rows:
        if not any(cells) or cells == headings:
            continue
        where = f"{path.name}, line {line}"
        if any(cells[len(headings) :]):
            raise UsageError(f"{where} has more cells than there are headings. Put a name with a separator in quotes")
        cells += [""] * len(headings)
        name = _KEPT_AS_TEXT.sub(r"\1\2", cells[name_column]) if name_column is not None else ""
        if _MANGLED_NUMBER.fullmatch(name):
            raise UsageError(f"{where}: a spreadsheet has shortened a number to {name}. Format that column as text")
        match [index for index in photo_columns if cells[index]]:
            case [_, *others] as filled if not others or _are_a_series(headings[index] for index in filled):
                yield from (_entry(cells[index], name, path.parent, listing) for index in filled)
            case [] if name:
                yield Entry(name, broken(f"{where} names no photo."), _ORIGIN, "", name, name)
            case [first, second, *_]:
                both = f"{headings[first]!r} and {headings[second]!r}"
                raise UsageError(f"{where} has a photo under both {both}. Choose one with --photo-column")


def _are_a_series(headings: Iterable[str]) -> bool:
    """Image 1, Image 2 and so on are views of one product, where a path beside a URL may be one photo twice."""
    return len({re.sub(r"\d", "", _plain(heading)) for heading in headings}) == 1


def _table(path: Path, columns: Columns) -> tuple[list[str], Iterator[Row]]:
    """The headings are the first row with a heading for the photos, which also tells the separator."""
    text = read_text(path)
    found = []
    for separator in _SEPARATORS:
        rows = _rows(path, text, separator, strict=False)
        for line, cells in rows:
            if _matching(cells, columns.photo, _PHOTO_HEADING):
                found.append((sum(map(bool, cells)), line, separator))
            if line > 50:
                break
    if not found:
        wanted = repr(columns.photo) if columns.photo else "'path' or 'url'"
        raise UsageError(
            f"{path.name} has no column headed {wanted}. Add a row of headings such as path,sku or use --photo-column"
        )
    # A title may be the single word "Photo", so the row with the most headings wins.
    _, heading_line, separator = max(found, key=lambda candidate: (candidate[0], -candidate[1]))
    rows = _rows(path, text, separator, strict=True)
    return next(cells for line, cells in rows if line == heading_line), rows


def _rows(path: Path, text: str, separator: str, strict: bool) -> Iterator[Row]:
    lines = (line.rstrip(" \r\n") + "\n" for line in io.StringIO(text, newline=None))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    try:
        for cells in reader:
            yield reader.line_num, [cell.replace("\0", "").strip().strip("\ufeff\u200b\x1a") for cell in cells]
    except csv.Error as error:
        if strict:
            raise UsageError(f"{path.name}, line {reader.line_num}: a quote is out of place ({error})") from error


def _matching(headings: list[str], chosen: str | None, usual: str) -> list[int]:
    pattern = re.escape(_plain(chosen)) if chosen else usual
    return [index for index, heading in enumerate(headings) if re.fullmatch(pattern, _plain(heading))]


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", slot(heading))


def _name_column(path: Path, headings: list[str], photo_columns: list[int], columns: Columns) -> int | None:
    others = [heading for index, heading in enumerate(headings) if heading and index not in photo_columns]
    match _matching(headings, columns.name, _NAME_HEADING):
        case [index]:
            return index
        case [] if not others and not columns.name:
            return None
        case []:
            problem = f"no column headed {columns.name or 'sku'!r} among {', '.join(map(repr, headings))}"
        case several:
            problem = f"several columns that could name the outputs: {', '.join(repr(headings[i]) for i in several)}"
    raise UsageError(f"{path.name} has {problem}. Choose the one with the output names by --name-column")


def _entry(photo: str, name: str, folder: Path, listing: Listing) -> Entry:
    if re.match(r"https?://", photo, re.IGNORECASE):
        source = Source(kind="url", location=photo)
        file = unquote(re.split(r"[?#]", photo)[0].rstrip("/").rpartition("/")[2])
        # A signed URL's query is a secret, and the name goes into reports.
        shown = re.sub(r"(?<=//)[^/@]*@|[?#].*", "", photo)
    else:
        shown = (unquote(photo[7:]) if photo.lower().startswith("file:///") else photo).replace("\\", "/")
        path = _as_on_disk(folder / shown, listing)
        source, file = file_source(str(path)), path.name
    # Without a name of its own, a row is as anonymous as a file in a folder.
    origin = _ORIGIN if name else source.location
    return Entry(shown, source, origin, "", file, name or None)


def _as_on_disk(path: Path, listing: Listing) -> Path:
    """Sheets are typed on systems that ignore letter case."""
    if os.access(path, os.F_OK) or path.parent == path:
        return path
    parent = _as_on_disk(path.parent, listing)
    match listing(parent).get(slot(path.name), []):
        case [name]:
            return parent / name
        case _:
            return parent / path.name


def _listing(folder: Path) -> dict[str, list[str]]:
    names = defaultdict(list)
    with suppress(OSError):
        for child in folder.iterdir():
            names[slot(child.name)].append(child.name)
    return names
