"""What is kept of a photo's EXIF, XMP and IPTC. A list names what stays, so nothing unknown slips through."""

import re
import struct
from contextlib import suppress
from dataclasses import dataclass, replace

from PIL import Image
from PIL.ExifTags import IFD, Base

from photomill.imaging.failures import BAD_DATA, quietly

EXIF_PREFIX = b"Exif\0\0"
CREATOR, CREDIT, COPYRIGHT = 80, 110, 116  # IPTC IIM datasets
TIFF_UNITS = {2: 1, 3: 2.54}
"""How many of each ResolutionUnit make an inch."""
_LAYOUT_TAGS = (*range(254, 269), 273, 277, 278, 279, 284, 317, *range(320, 341), 347, 513, 514, 700, 33723, 34675)


@dataclass(frozen=True)
class Metadata:
    exif: bytes = b""
    """A TIFF structure, without the prefix that some containers put before it."""
    xmp: bytes = b""
    iptc: tuple[tuple[int, bytes], ...] = ()
    """Credits, by IIM dataset."""
    dpi: tuple[float, float] | None = None
    """Pixels to the inch across and down, which decide how large a scan prints."""

    @property
    def orientation(self) -> int:
        value = self._tags().get(Base.Orientation)
        return value if isinstance(value, int) and 1 <= value <= 8 else 1

    @property
    def says_adobe_rgb(self) -> bool:
        """Cameras set to Adobe RGB embed no profile: they mark the file as DCF's option R03."""
        with suppress(*BAD_DATA, TypeError), quietly():
            return b"R03\0" in self.exif and self._tags().get_ifd(IFD.Interop).get(1) == "R03"
        return False

    @property
    def exif_dpi(self) -> tuple[float, float] | None:
        tags = self._tags()
        with suppress(*BAD_DATA, TypeError), quietly():
            return per_inch(
                tags[Base.XResolution], tags[Base.YResolution], TIFF_UNITS[tags.get(Base.ResolutionUnit, 2)]
            )
        return None

    def for_stored_pixels(self, policy: str) -> "Metadata":
        """What goes with the original's own coded pixels, which still need their turn."""
        return replace(self._kept(policy, self.orientation, ()), dpi=self.dpi)

    def for_new_pixels(self, policy: str) -> "Metadata":
        return self._kept(policy, 1, self.iptc)

    def _kept(self, policy: str, orientation: int, iptc_as_xmp: tuple[tuple[int, bytes], ...]) -> "Metadata":
        if policy == "none":
            return Metadata(Metadata()._credits_exif(orientation))
        exif = (policy == "all" and self._whole_exif(orientation)) or self._credits_exif(orientation)
        if not self.xmp and not iptc_as_xmp:
            return Metadata(exif, b"", self.iptc)
        from photomill.imaging.xmp import only_credits, without_pixel_facts

        rewrite = without_pixel_facts if policy == "all" else only_credits
        return Metadata(exif, rewrite(self.xmp, iptc_as_xmp), self.iptc)

    def _tags(self) -> Image.Exif:
        """Broken EXIF is common and says nothing about the picture, so it reads as empty."""
        tags = Image.Exif()
        with suppress(*BAD_DATA, TypeError), quietly():
            tags.load(_as_plain_text(self.exif))
            for wanted in (Base.Orientation, Base.Artist, Base.Copyright):
                tags.get(wanted)  # Pillow parses a value, and complains, on its first use
            return tags
        return Image.Exif()

    def _credits_exif(self, orientation: int) -> bytes:
        tags, kept = self._tags(), Image.Exif()
        for tag in (Base.Artist, Base.Copyright):
            if text := _raw(tags.get(tag)).rstrip(b"\0 "):
                kept[tag] = text[:8000]
        if orientation != 1:
            kept[Base.Orientation] = orientation
        written = kept.tobytes().removeprefix(EXIF_PREFIX) if kept else b""
        # A shorter block with the same tags only leaves out padding, so it has no room for anything else.
        is_same = set(tags) == set(kept) and orientation == self.orientation
        return min(written, self.exif, key=len) if is_same else written

    def _whole_exif(self, orientation: int) -> bytes:
        """Less the thumbnail, which shows the photo as it was, and what describes the old pixels."""
        tags = self._tags()
        with suppress(*BAD_DATA, TypeError), quietly():
            for tag in (*_LAYOUT_TAGS, Base.Orientation):
                tags.pop(tag, None)
            for tag in (Base.MakerNote, Base.ColorSpace, Base.ExifImageWidth, Base.ExifImageHeight, IFD.Interop):
                tags.get_ifd(IFD.Exif).pop(tag, None)
            if orientation != 1:
                tags[Base.Orientation] = orientation
            tags.update({tag: _raw(value) for tag, value in tags.items() if isinstance(value, str)})
            return tags.tobytes().removeprefix(EXIF_PREFIX) if tags else b""
        return b""


def per_inch(across: float, down: float, units: float) -> tuple[float, float] | None:
    """None for nonsense, and for the 72 that programs write when they have nothing to say."""
    dpi = (float(across) * units, float(down) * units)
    return dpi if all(10 <= each < 65_535 for each in dpi) and tuple(map(round, dpi)) != (72, 72) else None


def _as_plain_text(exif: bytes) -> bytes:
    """Exif 3.0 has a type 129 for UTF-8 text, which Pillow skips. Type 2 holds the same bytes."""
    order = "<" if exif.removeprefix(EXIF_PREFIX).startswith(b"II") else ">"
    for tag in (Base.Artist, Base.Copyright):
        exif = exif.replace(struct.pack(f"{order}2H", tag, 129), struct.pack(f"{order}2H", tag, 2), 1)
    return exif


def is_utf8(text: bytes) -> bool:
    """Whether a credit has to be marked as UTF-8, because it is neither ASCII nor in an older encoding."""
    return not text.isascii() and text.decode(errors="ignore").encode() == text


def _raw(value: object) -> bytes:
    """Pillow reads text as Latin-1 and would write it as ASCII, losing the © sign."""
    return value.encode("latin-1") if isinstance(value, str) else value if isinstance(value, bytes) else b""


def iptc_credits(block: bytes) -> tuple[tuple[int, bytes], ...]:
    """The credits among a run of IIM records."""
    found, at = [], 0
    while match := re.compile(rb"\x1c(.)(.)([\0-\x7f].)", re.DOTALL).match(block, at):
        at = match.end() + int.from_bytes(match[3])
        text = block[match.end() : at].strip(b"\0 ")
        if match[1] == b"\2" and match[2][0] in (CREATOR, CREDIT, COPYRIGHT) and text:
            found.append((match[2][0], text))
    return tuple(found)


def iptc_block(credits: tuple[tuple[int, bytes], ...]) -> bytes:
    records = (b"\x1c\2%c%b%b" % (dataset, len(text).to_bytes(2), text) for dataset, text in credits)
    return (b"\x1c\1\x5a\0\3\x1b%G" if any(is_utf8(text) for _, text in credits) else b"") + b"".join(records)
