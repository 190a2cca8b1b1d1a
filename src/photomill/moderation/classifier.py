"""An image classifier exported to ONNX from the transformers library, run as its own two configs describe."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from PIL import Image
from pydantic import BaseModel, Field

from photomill.inference.graph import Floats
from photomill.inference.hub import model_files
from photomill.inference.pixels import Bytes, sigmoid
from photomill.inference.preprocessing import CONFIG, Preprocessing
from photomill.moderation.checks import Model
from photomill.moderation.models import Scorer, network_of, read_graph
from photomill.moderation.pieces import windows

_LABELS = "config.json"


class _Config(BaseModel):
    id2label: dict[int, str] = Field(min_length=1)
    problem_type: Literal["single_label_classification", "multi_label_classification"] | None = None


def find(name: str) -> Model:
    path, folder = model_files(name, [_LABELS, CONFIG])
    config = _Config.model_validate_json((folder / _LABELS).read_bytes())
    if sorted(config.id2label) != list(range(len(config.id2label))):
        raise ValueError(f"id2label in its {_LABELS} must count from 0 without a gap")
    labels = tuple(label for _, label in sorted(config.id2label.items()))
    preprocessing = (folder / CONFIG).read_text(encoding="utf-8")
    size = Preprocessing.model_validate_json(preprocessing).input_size
    graph, digest = read_graph(path, size)
    # A second softmax would hold every score of two labels under 0.74, and nothing would be rejected.
    producers = {output: node for node in graph.graph.node for output in node.output}
    last = producers[graph.graph.output[0].name]
    while last.op_type in ("Identity", "Cast", "Reshape", "Flatten", "Squeeze"):
        last = producers[last.input[0]]
    if last.op_type in ("Softmax", "Sigmoid"):
        return Model(str(path), digest, size, labels, "none", preprocessing)
    independent = config.problem_type == "multi_label_classification" or len(labels) == 1
    return Model(str(path), digest, size, labels, "sigmoid" if independent else "softmax", preprocessing)


def scorer(model: Model, threads: int) -> Scorer:
    network = network_of(model, threads)
    preprocessing = Preprocessing.model_validate_json(model.preprocessing)

    def score(rgb: Bytes) -> dict[str, float]:
        rows = np.stack([network([values])[0].ravel().astype(np.float32) for values in inputs(preprocessing, rgb)])
        if rows.shape[1] != len(model.labels):
            raise ValueError(f"it gives {rows.shape[1]} scores, and its {_LABELS} names {len(model.labels)} labels")
        if not np.isfinite(rows).all():
            raise ValueError("it gave a score that is not a number")
        if model.activation == "softmax":
            rows = np.exp(rows - rows.max(axis=1, keepdims=True))
            rows /= rows.sum(axis=1, keepdims=True)
        elif model.activation == "sigmoid":
            rows = sigmoid(rows)
        # Labels may repeat. In this order the highest score of a name is the one that stays.
        return dict(sorted(zip(model.labels, rows.max(axis=0).tolist(), strict=True)))

    return score


def inputs(preprocessing: Preprocessing, rgb: Bytes) -> Iterator[Floats]:
    """What transformers would show the model. Where that is a crop, squares that cover the picture follow."""
    height, width = rgb.shape[:2]
    across, down = preprocessing.resized_size(width, height)
    wide, tall = preprocessing.input_size
    left, top = (across - wide) // 2, (down - tall) // 2
    scaled = Image.fromarray(rgb).resize((across, down), preprocessing.resample)
    yield preprocessing.values(np.asarray(scaled.crop((left, top, left + wide, top + tall))))
    if (across, down) != (wide, tall):
        for square in windows(rgb, max(min(width, height), min(wide, tall))):
            yield preprocessing.values(np.asarray(Image.fromarray(square).resize((wide, tall), preprocessing.resample)))
