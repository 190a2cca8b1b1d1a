"""A model's `preprocessor_config.json`, as the transformers library reads it."""

from typing import Annotated, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydantic import AliasChoices, BaseModel, BeforeValidator, Field, PositiveFloat, PositiveInt, model_validator

from photomill.inference.graph import Floats

CONFIG = "preprocessor_config.json"

_KIND = AliasChoices("image_processor_type", "feature_extractor_type")
_per_channel = BeforeValidator(lambda value: [value] * 3 if isinstance(value, int | float) else value)
_UNCROPPED_FROM = 384
"""ConvNeXt and ResNet ignore `crop_pct` from this size up."""
_SQUARE_KINDS = ("ViT", "DeiT", "Beit", "EfficientNet")
"""For these, a bare number is both sides. For the others that crop, it is the shorter."""
_LEVIT_ZOOM = 256 / 224


class _Box(BaseModel):
    width: PositiveInt
    height: PositiveInt


class _Edge(BaseModel):
    shortest_edge: PositiveInt


class Preprocessing(BaseModel):
    kind: Annotated[str, BeforeValidator(str)] = Field("", validation_alias=_KIND)
    size: _Box | _Edge | PositiveInt
    resample: Image.Resampling = Image.Resampling.BILINEAR
    do_center_crop: bool | None = False
    crop_size: _Box | PositiveInt | None = None
    crop_pct: Annotated[float, Field(gt=0, le=1)] | None = None
    do_rescale: bool = True
    rescale_factor: PositiveFloat = 1 / 255
    rescale_offset: bool = False
    do_normalize: bool | None = None
    image_mean: Annotated[tuple[float, float, float] | None, _per_channel] = None
    image_std: Annotated[tuple[PositiveFloat, PositiveFloat, PositiveFloat] | None, _per_channel] = None
    include_top: bool = False
    do_flip_channel_order: bool = False

    @model_validator(mode="after")
    def _complete(self) -> Self:
        """What is left out has a default for each kind of model, and a wrong guess gives wrong scores quietly."""
        if self._normalises and not (self.image_mean and self.image_std):
            raise ValueError("it needs image_mean and image_std, or do_normalize set to false")
        if self.do_center_crop and not self.crop_size:
            raise ValueError("do_center_crop needs crop_size")
        return self

    @property
    def input_size(self) -> tuple[int, int]:
        """Width and height."""
        match self.crop_size if self.do_center_crop else self.size:
            case _Box(width=width, height=height):
                return width, height
            case _Edge(shortest_edge=side) | int(side):
                return side, side
        raise ValueError("there is no size")

    @property
    def _normalises(self) -> bool:
        """MobileViT, the one kind that flips channels, does not normalise and does not say so."""
        return not self.do_flip_channel_order if self.do_normalize is None else self.do_normalize

    def resized_size(self, width: int, height: int) -> tuple[int, int]:
        """What a picture is resized to, before `input_size` is cropped from its centre."""
        if isinstance(self.size, _Box):
            return self.size.width, self.size.height
        if isinstance(self.size, int) and self.kind.startswith(_SQUARE_KINDS):
            return self.size, self.size
        edge = self.size if isinstance(self.size, int) else self.size.shortest_edge
        if self.kind.startswith("Levit"):
            edge = int(edge * _LEVIT_ZOOM)
        elif self.crop_pct and edge < _UNCROPPED_FROM:
            edge = int(edge / self.crop_pct)
        elif not self.do_center_crop:
            return edge, edge
        return edge * width // min(width, height), edge * height // min(width, height)

    def values(self, rgb: NDArray[np.uint8]) -> Floats:
        """A picture of `input_size` as the network takes it: 1 × 3 × height × width."""
        levels = np.arange(256.0)[:, None].repeat(3, 1)
        if self.do_rescale:
            levels = levels * self.rescale_factor - self.rescale_offset
        if self._normalises:
            levels = (levels - np.array(self.image_mean)) / np.array(self.image_std)
        if self.include_top and self.image_std:
            levels = levels / np.array(self.image_std)
        order = (2, 1, 0) if self.do_flip_channel_order else (0, 1, 2)
        return np.stack([levels[:, band].astype(np.float32).take(rgb[..., band]) for band in order])[None]
