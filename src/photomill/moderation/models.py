"""A check's ONNX file, and the network that runs it."""

import hashlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from photomill.inference.graph import Graph, Network, sized_graph
from photomill.inference.pixels import Bytes
from photomill.moderation.checks import Model

if TYPE_CHECKING:
    from onnx import ModelProto

Scorer = Callable[[Bytes], dict[str, float]]
"""A picture to a score from 0 to 1 for each label."""


def read_graph(path: Path, size: tuple[int, int]) -> tuple["ModelProto", str]:
    """The graph and its digest, which unlike the file's also covers weights that are kept beside it."""
    graph = sized_graph(path, (1, 3, size[1], size[0]))
    return graph, hashlib.sha256(graph.SerializeToString(deterministic=True)).hexdigest()


def network_of(model: Model, threads: int) -> Network:
    """Always on the CPU, so that a verdict does not wait for a card or depend on one."""
    from photomill.inference.cpu import open_network

    return open_network(Graph(f"check-{model.digest[:16]}", partial(_unchanged, model)), threads)


def _unchanged(model: Model) -> "ModelProto":
    graph, digest = read_graph(Path(model.path), model.size)
    if digest != model.digest:
        raise ValueError("its model file has changed since start-up")
    return graph
