"""What a runtime is given, and what it hands back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from onnx import ModelProto

Floats = NDArray[np.float32]
Network = Callable[[Sequence[Floats]], list[Floats]]
"""Arrays for the graph's inputs, in its order, to arrays for its outputs. Any number of rows may be given."""


@dataclass(frozen=True)
class Graph:
    key: str
    """Changes whenever `build` or `ranges` would give something else. Runtimes name cached files after it."""
    build: Callable[[], "ModelProto"]
    """The float ONNX model. Slow and large, so a runtime calls it only when it has nothing cached. Picklable."""
    ranges: Path | None = None
    """A table of activation ranges, for a runtime that can use int8."""


def sized_graph(path: Path, shape: Sequence[int]) -> "ModelProto":
    """The graph with the open dimensions of its first input fixed, which runtimes need in order to be quick."""
    from onnx import load

    model = load(path)
    dimensions = model.graph.input[0].type.tensor_type.shape.dim
    taken = [dimension.dim_value or size for dimension, size in zip(dimensions, shape, strict=False)]
    if taken != list(shape):
        raise ValueError(f"its graph takes {taken}, where its config gives {list(shape)}")
    for dimension, size in zip(dimensions, shape, strict=True):
        dimension.dim_value = size
    return model
