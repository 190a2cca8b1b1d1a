"""Which checks look at a picture, and how high a score holds it back. The `[moderation]` table of the settings."""

from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, SecretStr, field_validator, model_validator

Score = Annotated[float, Field(ge=0, le=1, strict=True)]


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)


class Threshold(_Table):
    """A score that reaches `review` goes to a person. Without `reject`, the label never rejects by itself."""

    review: Score
    reject: Score | None = None

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.reject is not None and self.reject < self.review:
            raise ValueError(f"reject ({self.reject:g}) must not be under review ({self.review:g})")
        return self


class Classifier(_Table):
    model: str = Field(min_length=1)
    """A folder, or a hub id with an optional `@revision`."""
    thresholds: dict[str, Threshold] = Field(default_factory=dict)


_NUDITY = (
    "ANUS_EXPOSED",
    "BUTTOCKS_EXPOSED",
    "FEMALE_BREAST_EXPOSED",
    "FEMALE_GENITALIA_EXPOSED",
    "MALE_GENITALIA_EXPOSED",
)


class NudeNet(_Table):
    thresholds: dict[str, Threshold] = Field(
        default_factory=lambda: dict.fromkeys(_NUDITY, Threshold(review=0.25, reject=0.8))
    )
    """`review` is the score from which NudeNet's own package reports a detection."""


class Service(_Table):
    url: str
    token: SecretStr | None = None
    thresholds: dict[str, Threshold] = Field(default_factory=dict)
    seconds: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 10
    side: Annotated[int, Field(ge=64, le=4096)] = 1024
    version: str = ""
    """The operator's name for what the service runs, since photomill cannot see it change."""

    @model_validator(mode="before")
    @classmethod
    def _hide_token(cls, table: object) -> object:
        """The error for a missing field carries the whole table."""
        if isinstance(table, dict) and not isinstance(token := table.get("token"), SecretStr | None):
            return table | {"token": SecretStr(str(token))}
        return table

    @field_validator("url")
    @classmethod
    def _is_http(cls, url: str) -> str:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("write a whole http:// or https:// address")
        if "@" in parts.netloc:
            raise ValueError("a password does not belong in the address. Use token")
        return url


class Policy(_Table):
    classifier: Classifier | None = None
    nudenet: NudeNet | None = None
    service: Service | None = None
    max_views: PositiveInt = 500
    """A photo with more goes to a person, where checking them all would run into its deadline and fail it."""

    @field_validator("nudenet", mode="before")
    @classmethod
    def _read_nudenet(cls, value: object) -> object:
        return (NudeNet() if value else None) if isinstance(value, bool) else value
