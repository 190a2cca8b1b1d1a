"""What clients ask of the service."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field, JsonValue, StrictBool, StrictInt, StringConstraints

from photomill.domain.shapes import Photo, Shape
from photomill.domain.states import CutoutCheck, Moderation

Text = Annotated[str, StringConstraints(min_length=1, max_length=1024, pattern=r"^[^\x00]*$")]
Url = Annotated[str, StringConstraints(max_length=8192, pattern=r"^[hH][tT][tT][pP][sS]?://[^\x00-\x20]+$")]
Sha256 = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]
RecipeChoice = Annotated[
    Text | dict[str, JsonValue], Field(description="A recipe's name, or a recipe as an object", examples=["web"])
]


class Command(Shape):
    model_config = ConfigDict(extra="forbid")


class ManifestPhoto(Command):
    name: Text
    url: Url | None = Field(default=None, description="Where a worker fetches it. Without one, it waits for an upload")
    reference: Text | None = Field(default=None, description="The client's own ID")
    sha256: Sha256 | None = Field(
        default=None, description="If the workspace has this original, it is used, and nothing is uploaded or fetched"
    )


class BatchOptions(Command):
    recipe: RecipeChoice
    workload: Text = Field(default="bulk", validation_alias="class", serialization_alias="class")
    moderation: Literal["required", "waived"] = Field(default="required", description="Only admin keys may waive it")
    all_or_nothing: StrictBool = False
    webhook_url: Url | None = None


class Submission(BatchOptions):
    photos: list[ManifestPhoto] = Field(min_length=1)


class RetryPhoto(Command):
    photo: StrictInt | Text = Field(description="Its position, ID or name")
    replace: StrictBool = Field(default=False, description="The follow-up waits for a new upload at this position")
    url: Url | None = Field(default=None, description="Fetch a replacement from here")


class Retry(Command):
    policy: Literal["transient", "all", "doubtful"] | None = Field(
        default=None, description="Which photos run again. Without it: those in `photos`, or else `transient`"
    )
    photos: list[StrictInt | Text | RetryPhoto] | None = None
    recipe: RecipeChoice | None = None


class ModerationRuling(Command):
    decision: Literal["approved", "rejected"]
    reason: Text | None = None
    expected: Moderation | None = None


class CutoutRuling(Command):
    decision: Literal["accepted", "refused"]
    reason: Text | None = None
    expected: CutoutCheck | None = None


class PhotoModeration(ModerationRuling):
    photo: Text


class PhotoCutoutCheck(CutoutRuling):
    photo: Text


class Rulings(Command):
    decisions: list[PhotoModeration | PhotoCutoutCheck] = Field(min_length=1, max_length=1000)


class Refusal(Shape):
    photo: str
    code: Literal["conflict", "not_found"]
    detail: str


class RulingResults(Shape):
    decided: list[Photo]
    refused: list[Refusal]
