"""The card's arithmetic, in half precision on a card or else on PyTorch's CPU, against ONNX's reference evaluator."""

import numpy as np
import pytest
from onnx import numpy_helper, parser
from onnx.reference import ReferenceEvaluator

pytest.importorskip("onnx2fx", reason="needs the gpu extra")

import torch

from photomill.cutout.efforts import FITTED
from photomill.cutout.graphs import subject_graph
from photomill.cutout.weights import built_in_weights
from photomill.inference.card.runtime import Model, batched
from photomill.inference.graph import Graph, sized_graph

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def graph(text, **weights):
    def build():
        model = parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {text}')
        model.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in weights.items())
        return model

    return Graph(text, build)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def checked(graph, requests, tolerance, most_values=None):
    """Runs the requests together, and compares with each row run alone."""
    model, reference = Model(graph, DEVICE, half=True), ReferenceEvaluator(graph.build())
    model.most_values = most_values or model.most_values
    for inputs, outputs in zip(requests, model.run(requests), strict=True):
        rows = zip(*(array[:, None] for array in inputs), strict=True)
        alone = [reference.run(None, dict(zip(reference.input_names, row, strict=True))) for row in rows]
        for output, expected in zip(outputs, map(np.concatenate, zip(*alone, strict=True)), strict=True):
            assert (output.dtype, output.shape) == (np.float32, expected.shape)
            assert np.linalg.norm(output - expected) <= tolerance * np.linalg.norm(expected)
    return model


EXPORT = graph(
    """export (float[1,3,8,8] x, float[1,4,1,1] shift) => (float[1,4,16,16] large, float[1,64,4] tokens)
       <float[4] twice = {1, 1, 2, 2}, int64[3] flat = {1, 4, 64}> {
         maps = Conv <pads = [1, 1, 1, 1]> (x, kernel)
         shifted = Add(maps, shift)
         large = Resize <mode = "linear"> (shifted, , twice)
         planes = Reshape(maps, flat)
         turned = Transpose <perm = [0, 2, 1]> (planes)
         normed = LayerNormalization(turned, gain)
         tokens = MatMul(normed, mix)
       }""",
    kernel=noise(4, 3, 3, 3),
    gain=noise(4),
    mix=noise(4, 4),
)


@pytest.mark.parametrize("most_values", [None, 1, 500])
def test_each_request_gets_its_own_rows_of_a_graph_that_was_exported_for_one(most_values):
    requests = [[noise(rows, 3, 8, 8, seed=rows), noise(rows, 4, 1, 1, seed=rows)] for rows in (1, 4, 2)]
    model = checked(EXPORT, requests, 3e-3, most_values)
    assert model.half
    assert model.most_values >= (most_values or 8 * 196)


def test_the_heavy_steps_really_are_in_half_precision():
    product = graph("product (float[1,1] x) => (float[1,1] y) <float[1,1] one = {1}> { y = MatMul(x, one) }")
    third = [[np.full((2, 1), 1 / 3, np.float32)]]
    assert (Model(product, DEVICE, half=True).run(third)[0][0] == np.float16(1 / 3)).all()
    assert (Model(product, DEVICE, half=False).run(third)[0][0] == np.float32(1 / 3)).all()


def test_a_graph_that_scales_by_its_maximum_sees_no_other_photo():
    scaled = graph("scaled (float[1,6] x) => (float[1,6] y) { most = ReduceMax(x) y = Div(x, most) }")
    checked(scaled, [[abs(noise(1, 6)) * gain] for gain in (1, 50, 3)], 1e-6)


def test_a_graph_that_overflows_half_precision_goes_on_in_single():
    large = graph("large (float[1,6] x) => (float[1,6] y) { y = MatMul(x, mix) }", mix=noise(6, 6) * 1000)
    assert not checked(large, [[noise(3, 6) * 1000]], 1e-4).half


def test_a_graph_that_branches_on_its_values_runs_a_row_at_a_time():
    branching = graph(
        """branching (float[1,6] x) => (float[1,6] y) <float zero = {0}> {
             total = ReduceSum <keepdims = 0> (x)
             bright = Greater(total, zero)
             y = If <then_branch = kept () => (float[1,6] a) { a = Relu(x) },
                     else_branch = turned () => (float[1,6] b) { b = Neg(x) }> (bright)
           }"""
    )
    assert checked(branching, [[abs(noise(2, 6))], [-abs(noise(1, 6))]], 1e-6).most_values == 6


def test_names_that_python_would_confuse_stay_apart():
    weights = {"a.b": noise(6, seed=1), "a_b": noise(6, seed=2), "double": noise(6, seed=3)}
    text = 'named (float[1,6] x) => (float[1,6] y) { p = Add(x, "a.b") q = Mul(p, a_b) y = Sub(q, "double") }'
    checked(graph(text, **weights), [[noise(2, 6)]], 1e-6)


@pytest.mark.parametrize("rows", [1, 3])
def test_shapes_that_the_graph_works_out_are_those_of_one_row(rows):
    text = """shaped (float[1,2,3] x) => (float[1,6] y) <int64[1] rest = {-1}> {
                first = Shape <end = 1> (x)
                shape = Concat <axis = 0> (first, rest)
                y = Reshape(x, shape)
              }"""
    checked(graph(text), [[noise(rows, 2, 3)]], 0)


BUILT_IN = {
    "subject": (lambda: subject_graph(*built_in_weights(), 4), [(2, 3, 64, 64), (2, 3, 56, 56)]),
    "refiner": (lambda: sized_graph(FITTED / "refiner.onnx", (1, 4, 96, 96)), [(2, 4, 96, 96)]),
}


@pytest.mark.parametrize("name", BUILT_IN)
def test_the_built_in_networks_are_batched_and_lose_little_in_half_precision(name):
    build, shapes = BUILT_IN[name]
    inputs = [abs(noise(*shape)) % 1 for shape in shapes]
    half, single = (Model(Graph(name, build), DEVICE, half) for half in (True, False))
    unhalved = half.most_values
    rounded, exact = half.run([inputs])[0][0], single.run([inputs])[0][0]
    assert (half.half, half.most_values) == (True, unhalved)
    assert 0 < np.linalg.norm(rounded - exact) < 0.03 * np.linalg.norm(exact)


def test_weights_are_on_the_device_and_fixed_shapes_are_not_read_back_from_it():
    """PyTorch's meta device holds no values, so to read one from it is an error."""
    inputs = [torch.empty(shape, device="meta") for shape in ((2, 3, 8, 8), (2, 4, 1, 1))]
    outputs = batched(EXPORT, torch.device("meta"), half=True)(inputs)
    assert [(output.device.type, output.shape) for output in outputs] == [
        ("meta", (2, 4, 16, 16)),
        ("meta", (2, 64, 4)),
    ]
