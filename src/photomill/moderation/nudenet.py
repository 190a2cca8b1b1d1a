"""NudeNet's detector. Only the model file of its package is used: neither its code nor ONNX Runtime is loaded."""

import ast
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from photomill.domain.errors import UsageError
from photomill.inference.pixels import Bytes, planes, resized
from photomill.moderation.checks import Model
from photomill.moderation.models import Scorer, network_of, read_graph

_FILE = "320n.onnx"
_SIDE = 320
_BOX_ROWS = 4


def find() -> Model:
    package = find_spec("nudenet")
    if package is None or package.origin is None:
        raise UsageError(
            "moderation.nudenet needs an extra: pip install 'photomill[nudenet]'. NudeNet's licence is AGPL-3.0"
        )
    path = Path(package.origin).with_name(_FILE)
    graph, digest = read_graph(path, (_SIDE, _SIDE))
    names = ast.literal_eval({entry.key: entry.value for entry in graph.metadata_props}["names"])
    return Model(str(path), digest, (_SIDE, _SIDE), tuple(names[index] for index in range(len(names))))


def scorer(model: Model, threads: int) -> Scorer:
    """A label's score is that of its best box. Where the box is does not matter."""
    network = network_of(model, threads)

    def score(rgb: Bytes) -> dict[str, float]:
        height, width = (max(1, round(side * _SIDE / max(rgb.shape[:2]))) for side in rgb.shape[:2])
        square = np.zeros((_SIDE, _SIDE, 3), np.uint8)
        square[:height, :width] = resized(rgb, width, height)
        boxes = network([planes(square)])[0][0]
        return dict(zip(model.labels, boxes[_BOX_ROWS:].max(axis=1).tolist(), strict=True))

    return score
