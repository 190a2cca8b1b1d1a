"""TIFF's container."""

import struct
from typing import NamedTuple

from PIL.ExifTags import Base

_TYPE_BYTES = {3: 2, 4: 4, 5: 8, 8: 2, 9: 4, 10: 8, 11: 4, 12: 8, 13: 4, 16: 8, 17: 8, 18: 8}
_RAW_PHOTOMETRIC = (32803, 34892)
_RAW_COMPRESSION = (32767, 32769, 32770, 32772, 34713, 65000, 65535)


class Entry(NamedTuple):
    tag: int
    raw: bytes
    unit: int
    start: int
    end: int


class File:
    """The directories' entries with their places in the file, which neither Pillow nor libvips tells."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.order = "<" if data[:2] == b"II" else ">"
        self.word, self.counter = (8, 8) if b"+" in data[2:4] else (4, 2)

    def number(self, at: int, size: int) -> int:
        return int(struct.unpack_from(self.order + {1: "B", 2: "H", 4: "I", 8: "Q"}[size], self.data, at)[0])

    def entries(self, directory: int) -> dict[int, Entry]:
        found, size = {}, 4 + 2 * self.word
        for at in range(directory + self.counter, self.end_of(directory), size):
            unit = _TYPE_BYTES.get(self.number(at + 2, 2), 1)
            length, inline = unit * self.number(at + 4, self.word), at + 4 + self.word
            start = min(inline if length <= self.word else self.number(inline, self.word), len(self.data))
            tag = self.number(at, 2)
            found[tag] = Entry(tag, self.data[at : at + size], unit, start, min(start + length, len(self.data)))
        return found

    def end_of(self, directory: int) -> int:
        return directory + self.counter + self.number(directory, self.counter) * (4 + 2 * self.word)

    def values(self, entry: Entry | None) -> list[int]:
        return [self.number(at, entry.unit) for at in range(entry.start, entry.end, entry.unit)] if entry else []

    def content(self, entry: Entry | None) -> bytes:
        return self.data[entry.start : entry.end] if entry else b""

    def ratio(self, entry: Entry | None) -> float:
        if entry is None or entry.end - entry.start != 8:
            return 0
        return self.number(entry.start, 4) / (self.number(entry.start + 4, 4) or 1)

    def directories(self) -> list[int]:
        found: dict[int, None] = {}
        at = self.number(self.word, self.word)
        while 0 < at < len(self.data) and at not in found:
            found[at] = None
            at = self.number(self.end_of(at), self.word)
        return list(found)

    def pages(self) -> list[int]:
        """Which directories are pages, and not the thumbnails or masks that scanners and editors add."""
        kinds = [self.values(self.entries(at).get(Base.NewSubfileType)) for at in self.directories()]
        return [index for index, kind in enumerate(kinds) if not (kind and kind[0] & 0b101)] or [0]

    def first_page(self) -> dict[int, Entry]:
        return self.entries(self.directories()[self.pages()[0]])

    def is_raw(self) -> bool:
        first = self.entries(self.directories()[0])
        return Base.DNGVersion in first or any(
            set(self.values(entries.get(Base.PhotometricInterpretation))) & set(_RAW_PHOTOMETRIC)
            or set(self.values(entries.get(Base.Compression))) & set(_RAW_COMPRESSION)
            for entries in (first, *map(self.entries, self.values(first.get(Base.SubIFDs))[:8]))
        )
