"""The fields of remove.bg's protocol, and the arrangement that they describe."""

import base64
import re
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, ValidationError, WithJsonSchema

from photomill.api.foreign import Fields
from photomill.api.problems import Refused
from photomill.api.submitting import BINARY
from photomill.domain.commands import Url
from photomill.recipes.schema import Shadow
from photomill.recipes.values import parse_colour
from photomill.worker.arrangement import Arrangement, Colour, Length

_MEGAPIXELS = {
    **dict.fromkeys(("preview", "small", "regular"), 0.25),
    "medium": 1.5,
    "hd": 4,
    "50mp": 50,
    **dict.fromkeys(("full", "4k", "auto"), 25),
}
_MOST_PNG_MEGAPIXELS = 10
_MOST_MARGIN = {"%": 50, "px": 500}
_NOT_HONOURED = {
    "type": "photomill finds the main subject, and cannot be told its kind",
    "type_level": "photomill does not classify subjects",
    "semitransparency": "photomill cannot make windows opaque",
    "shadow_type": "photomill casts only drop shadows",
}


def _lengths(value: object, counts: tuple[int, ...], example: str) -> tuple[Length, ...]:
    found = [re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?)(px|%)?", word) for word in str(value).lower().split()]
    if len(found) not in counts or not all(found):
        raise ValueError(f"write it as {example}")
    return tuple(Length(float(match[1]), match[2] or "px") for match in found if match)


def _shares(value: object, counts: tuple[int, ...], least: int, example: str) -> list[float]:
    lengths = _lengths(value, counts, example)
    if not all(length.unit == "%" and least <= length.amount <= 100 for length in lengths):
        raise ValueError(f"write it as {example}")
    return [length.amount / 100 for length in lengths]


def _region(value: object) -> tuple[Length, ...]:
    return _lengths(value, (4,), 'two corners, such as "0% 0% 50% 100%" or "10px 10px 400px 300px"')


def _margins(value: object) -> tuple[Length, ...]:
    given = _lengths(value, (1, 2, 4), 'one, two or four lengths, such as "30px" or "10% 5%"')
    return tuple(Length(min(amount, _MOST_MARGIN[unit]), unit) for amount, unit in (given * 4)[:4])


def _scale(value: object) -> float | None:
    return None if value == "original" else _shares(value, (1,), 10, '"original", or from "10%" to "100%"')[0]


def _position(value: object) -> tuple[float, float] | None:
    if value == "original":
        return None
    example = '"original", "center", or one or two values from "0%" to "100%"'
    shares = _shares("50%" if value == "center" else value, (1, 2), 0, example)
    return shares[0], shares[-1]


def _colour(value: object) -> Colour:
    text = str(value).strip().lower()
    if text == "transparent":
        return 0, 0, 0, 0
    if match := re.fullmatch(r"#?([0-9a-f]{4}|[0-9a-f]{8})", text):
        digits = match[1] if len(match[1]) == 8 else "".join(digit * 2 for digit in match[1])
    else:
        digits = f"{parse_colour(text[:100])[1:]}ff"
    red, green, blue, alpha = bytes.fromhex(digits)
    return red, green, blue, alpha


def _opacity(value: object) -> str:
    if value == "auto":
        return Shadow().opacity
    (share,) = _shares(f"{value}%", (1,), 0, '"auto", or a number from 0 to 100')
    return f"{share:.0%}"


def _base64(value: object) -> bytes:
    """Also as a data URL, and with the spaces that an unescaped + becomes in a form."""
    if not isinstance(value, str | bytes):
        raise ValueError("write it as base64")
    text = value if isinstance(value, bytes) else value.encode()
    return base64.b64decode(text.rpartition(b",")[2].replace(b" ", b"+") + b"==")


def _text(example: str) -> WithJsonSchema:
    return WithJsonSchema({"type": "string", "examples": [example]})


_Word = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
_File = Annotated[bytes, Field(strict=True), WithJsonSchema(BINARY)]


class RemoveBgFields(Fields):
    image_file: _File | None = None
    image_file_b64: Annotated[bytes, BeforeValidator(_base64), WithJsonSchema({"type": "string"})] | None = None
    image_url: Url | None = None
    size: Annotated[Literal["preview", "small", "regular", "medium", "hd", "full", "4k", "auto", "50mp"], _Word] = (
        "preview"
    )
    format: Annotated[Literal["auto", "png", "jpg", "webp", "zip"], _Word] = "auto"
    channels: Literal["rgba", "alpha"] = "rgba"
    roi: Annotated[tuple[Length, ...] | None, BeforeValidator(_region), _text("0% 0% 100% 100%")] = None
    crop: bool = False
    crop_margin: Annotated[tuple[Length, ...] | None, BeforeValidator(_margins), _text("10%")] = None
    scale: Annotated[float | None, BeforeValidator(_scale), _text("80%")] = None
    position: Annotated[tuple[float, float] | None, BeforeValidator(_position), _text("center")] = None
    bg_color: Annotated[Colour | None, BeforeValidator(_colour), _text("f4f4f4")] = None
    bg_image_file: _File | None = None
    bg_image_url: Url | None = None
    add_shadow: bool = False
    shadow_type: Literal["none", "drop", "auto"] | None = None
    shadow_opacity: Annotated[str, BeforeValidator(_opacity), _text("auto")] = Shadow().opacity
    # remove.bg has retired it, and neither value has an effect there.
    shadow_method: Literal["latest", "legacy"] = "latest"
    type: Literal["auto"] = "auto"
    type_level: Literal["none", "1", 1] = "1"
    semitransparency: bool = True

    def arrangement(self, backdrop: bytes | None) -> Arrangement:
        opaque = backdrop or (self.bg_color and self.bg_color[3] == 255)
        chosen = ("jpg" if opaque else "png") if self.format == "auto" else self.format
        centred = (0.5, 0.5) if self.scale and "position" not in self.model_fields_set else None
        return Arrangement(
            format="jpeg" if chosen == "jpg" else chosen,
            megapixels=min(_MEGAPIXELS[self.size], _MOST_PNG_MEGAPIXELS if chosen == "png" else 50),
            region=self.roi,
            scale=self.scale,
            position=self.position or centred,
            margins=(self.crop_margin or _margins(0)) if self.crop else None,
            colour=self.bg_color,
            backdrop=backdrop,
            shadow=Shadow(opacity=self.shadow_opacity) if self.casts_shadow else None,
            mask=self.channels == "alpha",
        )

    @property
    def casts_shadow(self) -> bool:
        return self.shadow_type != "none" if self.shadow_type else self.add_shadow


def understood(given: dict[str, object]) -> RemoveBgFields:
    try:
        fields = RemoveBgFields.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        name = str(first["loc"][0]) if first["loc"] else "field"
        if first["type"] == "extra_forbidden":
            raise Refused(400, "unknown_parameter", f"There is no parameter {name!r}.") from None
        reason = f"{_NOT_HONOURED[name]}. " if name in _NOT_HONOURED else ""
        raise Refused(
            400, f"invalid_{name}", f"{name}: {reason}{first['msg'].removeprefix('Value error, ')}."
        ) from None
    if mistake := _disagreement(fields):
        raise Refused(400, *mistake)
    return fields


def _disagreement(fields: RemoveBgFields) -> tuple[str, str] | None:
    sources = len(fields.model_fields_set & {"image_file", "image_file_b64", "image_url"})
    backgrounds = len(fields.model_fields_set & {"bg_color", "bg_image_file", "bg_image_url"})
    if sources != 1:
        return "multiple_sources" if sources else "missing_source", "Send one of image_file, image_file_b64, image_url."
    if backgrounds > 1:
        return "multiple_bg_sources", "Send at most one of bg_color, bg_image_file, bg_image_url."
    if not fields.semitransparency:
        return "invalid_semitransparency", f"semitransparency: {_NOT_HONOURED['semitransparency']}. Leave it out."
    if fields.channels == "alpha" and (backgrounds or fields.casts_shadow):
        return "invalid_channels", "channels: a mask has no background or shadow."
    return None
