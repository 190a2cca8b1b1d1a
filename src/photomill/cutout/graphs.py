"""Puts the subject's ONNX graph together. Importing onnx is slow, so it waits until a runtime has nothing cached."""

from pathlib import Path
from typing import TYPE_CHECKING

from photomill.cutout.efforts import FITTED

if TYPE_CHECKING:
    from onnx import ModelProto


def subject_graph(ormbg_weights: Path, dinov2_weights: Path, grid: int) -> "ModelProto":
    """The photo at both networks' sizes, to the subject's logits at half of ormbg's."""
    from onnx import compose, helper, load

    from photomill.inference.dinov2 import PATCH, dinov2
    from photomill.inference.isnet import STRIDE, isnet

    outline, scene = isnet(ormbg_weights, grid * STRIDE), dinov2(dinov2_weights, grid * PATCH)
    head = compose.add_prefix(load(FITTED / "head.onnx"), "head.", rename_inputs=False, rename_outputs=False)
    parts = [outline.graph, scene.graph, head.graph]
    graph = helper.make_graph(
        [node for part in parts for node in part.node],
        "subject",
        [*outline.graph.input, *scene.graph.input],
        head.graph.output,
        [tensor for part in parts for tensor in part.initializer],
    )
    return helper.make_model(graph, opset_imports=outline.opset_import, ir_version=outline.ir_version)
