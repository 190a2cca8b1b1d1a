"""The result of a recipe on one photo, held in memory."""

from dataclasses import dataclass, field

from photomill.domain.shapes import Original


@dataclass(frozen=True)
class Picture:
    rendition: str
    media_type: str
    width: int
    height: int
    data: bytes = field(repr=False)


@dataclass(frozen=True)
class Processed:
    original: Original
    outputs: dict[str, Picture]
    """By rendition, in the recipe's order."""
    doubtful: bool
    placeholder: str | None


@dataclass(frozen=True)
class Answered(Picture):
    """The one picture that a small job answers with."""

    doubtful: bool


@dataclass(frozen=True)
class Sheet:
    """One JPEG with all that an approval covers."""

    views: int
    picture: bytes = field(repr=False)
