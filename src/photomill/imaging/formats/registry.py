"""What each format's module offers, and where to find it."""

from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from typing import Protocol, cast

from photomill.domain import media
from photomill.imaging.colour import Cicp
from photomill.imaging.header import Header
from photomill.imaging.metadata import Metadata
from photomill.imaging.pixels import Clip, Lazy, Pixels


@dataclass(frozen=True)
class Frame:
    """A decoder's output, in the file's own colours and orientation."""

    image: Lazy | Pixels
    """An array is RGB or RGBA. Grey stays one band, since a grey profile applies to nothing else."""
    colours: bytes | Cicp | None = None
    """An ICC profile, a coded colour space, or None for sRGB."""
    delay: int = 0


@dataclass(frozen=True)
class Settings:
    quality: int | None
    """None is lossless."""
    optimise: bool = False
    full_chroma: bool = False


class Codec(Protocol):
    def header(self, data: bytes) -> Header: ...

    def decode(self, data: bytes, header: Header, shrink: float) -> Iterator[Frame]:
        """The frames in order. They may come up to `shrink` times smaller, where that is quicker."""

    def metadata(self, data: bytes) -> Metadata: ...

    def scrub(self, data: bytes, kept: Metadata) -> bytes:
        """The same coded pixels and colour space, with no other metadata than `kept`."""

    def encode(self, clip: Clip, settings: Settings, kept: Metadata) -> bytes: ...


def codec(media_type: str) -> Codec:
    """Import on first use, so that a batch of JPEGs does not pay for the other decoders."""
    name = "png" if media_type == media.APNG else media_type.removeprefix("image/")
    return cast(Codec, import_module(f"photomill.imaging.formats.{name}"))
