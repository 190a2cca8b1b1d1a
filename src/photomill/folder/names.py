"""Output names: a template filled with users' text, which stays one harmless file name, and is never given twice."""

import re
import string
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import count

from photomill.domain.errors import UsageError
from photomill.domain.media import EXTENSIONS, extension, has_picture_extension
from photomill.folder.entries import STATE, Entry
from photomill.folder.scratch import Scratch
from photomill.recipes.schema import Recipe

NEEDS_A_LOOK = "needs-a-look"

_FIELDS = ("folder", "name", "stem", "rendition", "recipe")
_UNSAFE = re.compile(r'[\x00-\x1f\x7f/\\:*?"<>|]')
_DEVICE = re.compile(r"^(con|prn|aux|nul|com\d|lpt\d)(?=\.|$)", re.IGNORECASE)
"""Windows cannot open a file of such a name, and AUX is a likely SKU."""
_LONGEST_BYTES = 180
_RESERVED = (NEEDS_A_LOOK, STATE, "report.json", "report.csv", "report.html")
_OWN_EXTENSION = "|"
"""Follows a target when a rendition keeps the source's format, and so keeps its spelling of the extension too."""

Identity = tuple[str | None, str, str | None]


def slot(path: str) -> str:
    """Two paths with the same slot are one file on macOS or Windows."""
    return unicodedata.normalize("NFC", path).casefold()


def output_paths(target: str, rendition: str, media_type: str, aside: bool = False) -> Iterator[str]:
    """The path that an output should have, then those that it may have if that one holds somebody else's file."""
    pattern, _, own = target.partition(_OWN_EXTENSION)
    stem = pattern.format(rendition=rendition)
    suffix = own if own.lower() in EXTENSIONS[media_type] else extension(media_type)
    return numbered(f"{NEEDS_A_LOOK}/{stem}" if aside else stem, suffix)


def numbered(stem: str, suffix: str) -> Iterator[str]:
    yield f"{stem}.{suffix}"
    yield from (f"{stem}-{number}.{suffix}" for number in count(2))


class Template:
    def __init__(self, text: str | None, recipe: Recipe) -> None:
        several = len(recipe.renditions) > 1
        default = "{folder}/{name}-{rendition}" if several else "{folder}/{name}"
        self.text = re.sub(r"\.\{ext(ension)?\}$", "", text or default)
        self._recipe = recipe
        self._keeps_format = any(rendition.format == "same" for rendition in recipe.renditions.values())
        try:
            parts = list(string.Formatter().parse(self.text))
        except ValueError as error:
            raise UsageError(f"--names {text}: {error}") from error
        fields = {field for _, field, _, _ in parts if field is not None}
        if fields - set(_FIELDS) or any(spec or conversion for _, _, spec, conversion in parts):
            raise UsageError(f"--names {text}: the fields are {', '.join(f'{{{field}}}' for field in _FIELDS)}")
        if not fields & {"name", "stem"} or (several and "rendition" not in fields):
            needed = "{name} and {rendition}" if several else "{name}"
            raise UsageError(f"--names {text}: it needs {needed}, or outputs would share a name")
        if re.search(r"\{\{|\}\}", self.text) or has_picture_extension(self.text):
            raise UsageError(f"--names {text}: leave out the extension and any other braces. --format sets the format")

    def assign(self, entries: Iterable[Entry], earlier: Iterable[tuple[Identity, str]] = ()) -> Iterator[str]:
        """A photo keeps the name that it had. Then each gets its plain name if that is free, and the rest a number.

        `entries` is gone through several times.
        """
        targets, taken, numbers = Scratch[str](), Scratch[bool](), Scratch[int]()

        def take(index: int, target: str) -> bool:
            slots = self._slots(target)
            if any(map(taken.get, slots)):
                return False
            for each in slots:
                taken.add(each, True)
            return targets.add(str(index), target)

        before = Scratch((repr(identity), target) for identity, target in earlier)
        for index, entry in enumerate(entries if before else ()):
            had = before.get(repr((entry.origin, entry.name, entry.reference))) or ""
            if any(had == self._target(entry, number) for number in ("", *re.findall(r"-\d+", had))):
                take(index, had)
        for index, entry in enumerate(entries):
            if not (before and targets.get(str(index))):
                take(index, self._target(entry))
        for index, entry in enumerate(entries):
            while not (target := targets.get(str(index))):
                plain = slot(self._target(entry))
                numbers.put(plain, number := (numbers.get(plain) or 1) + 1)
                take(index, self._target(entry, f"-{number}"))
            yield target

    def _target(self, entry: Entry, number: str = "") -> str:
        stem, own = _split(entry.file)
        filled = self.text.format(
            folder="/".join(_text(part) for part in entry.folder.split("/")),
            name=_text(_split(entry.reference)[0] if entry.reference else stem) + number,
            stem=_text(stem) + number,
            recipe=_text(self._recipe.name),
            rendition="{rendition}",
        )
        parts = [_UNSAFE.sub("_", part) if part.strip(". ") else "_" for part in filled.split("/") if part] or ["_"]
        parts = [_DEVICE.sub(r"_\g<0>", part) for part in parts]
        if len(parts) > 1 and slot(parts[0]) in _RESERVED:
            parts[0] = f"_{parts[0]}"
        return "/".join(parts) + (_OWN_EXTENSION + own if self._keeps_format else "")

    def _slots(self, target: str) -> list[str]:
        pattern, _, own = target.partition(_OWN_EXTENSION)
        return [
            slot(f"{pattern.format(rendition=name)}.{own if rendition.format == 'same' else rendition.format}")
            for name, rendition in self._recipe.renditions.items()
        ]


def _split(file: str) -> tuple[str, str]:
    stem, _, suffix = file.rpartition(".")
    return (stem, suffix) if stem and has_picture_extension(file) else (file, "")


def _text(users: str) -> str:
    """Braces are doubled, because a target is itself a format string."""
    short = _UNSAFE.sub("_", users).encode(errors="replace")[:_LONGEST_BYTES].decode(errors="ignore")
    return short.replace("{", "{{").replace("}", "}}")
