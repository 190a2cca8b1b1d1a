"""Measure the activation ranges that int8 inference needs.

Usage: python tools/fitting/fit_ranges.py DATA
"""

import json
import random
import sys
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import onnx

from photomill.cutout.efforts import FITTED
from photomill.cutout.weights import built_in_weights
from photomill.inference.cpu import ov
from photomill.inference.dinov2 import PATCH, dinov2
from photomill.inference.isnet import STRIDE, isnet
from photomill.inference.pixels import planes, resized

KINDS = ("face", "garment", "product", "scene", "thing")
PHOTOS_PER_KIND = 10
GRID = 24


def convolution_groups(graph: onnx.GraphProto) -> list[list[str]]:
    """The tensors to round. Those that meet in a Concat share a range, so that joining them stays in int8."""
    groups: dict[str, set[str]] = {}
    for node in graph.node:
        if node.op_type in ("Concat", "MaxPool", "Resize"):
            joined = {node.output[0], *(node.input if node.op_type == "Concat" else node.input[:1])}
        elif node.op_type == "Conv":
            joined = {node.input[0]}
        else:
            continue
        joined = joined.union(*(groups.get(name, ()) for name in joined))
        groups.update(dict.fromkeys(joined, joined))
    already_rounded = {node.output[0] for node in graph.node if node.op_type in ("Concat", "MaxPool")}
    return sorted(map(list, {tuple(sorted(group - already_rounded)) for group in groups.values()}))


def activations(model: onnx.ModelProto, names: list[str], photos: list[Path]) -> Iterator[dict[str, np.ndarray]]:
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    core = ov.Core()
    network = core.compile_model(core.read_model(model.SerializeToString()), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    for photo in photos:
        rgb = cv2.imread(str(photo), cv2.IMREAD_COLOR_RGB)
        inputs = [planes(resized(rgb, port.shape[3], port.shape[2])) for port in network.inputs]
        yield dict(zip(names, network(inputs).to_tuple(), strict=True))


def linear_groups(graph: onnx.GraphProto) -> list[list[str]]:
    weights = {tensor.name for tensor in graph.initializer}
    inputs = {node.input[0] for node in graph.node if node.op_type == "MatMul" and node.input[1] in weights}
    return [[name] for name in sorted(inputs)]


def measured(model: onnx.ModelProto, groups: list[list[str]], photos: list[Path]) -> dict[str, list[float]]:
    """Each group's extremes in an average photo. Clipping the rare higher ones leaves finer steps for the rest."""
    extremes = [
        [[min(0, *(seen[name].min() for name in group)), max(seen[name].max() for name in group)] for group in groups]
        for seen in activations(model, [name for group in groups for name in group], photos)
    ]
    bounds = np.mean(extremes, 0, dtype=float).round(4).tolist()
    return {name: bound for group, bound in zip(groups, bounds, strict=True) for name in group}


def main(data: Path) -> None:
    rng = random.Random(0)
    photos = [photo for kind in KINDS for photo in rng.sample(sorted(data.glob(f"photos/{kind}-*")), PHOTOS_PER_KIND)]
    weights = built_in_weights()
    outline, scene = isnet(weights[0], GRID * STRIDE), dinov2(weights[1], GRID * PATCH)
    ranges = measured(outline, convolution_groups(outline.graph), photos)
    ranges |= measured(scene, linear_groups(scene.graph), photos)
    ranges["pixel_values"] = [0, 1]
    lines = ",\n".join(f"{json.dumps(name)}: {bound}" for name, bound in ranges.items())
    (FITTED / "ranges.json").write_text(f"{{\n{lines}\n}}\n")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
