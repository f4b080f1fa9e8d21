"""A model that ONNX Runtime quantized rounds as it does there, so its answers are the same."""

import numpy as np
import pytest

import small_models
from graphs import run_in_runtime
from small_models import node, normal
from support import run_tensors

quantization = pytest.importorskip("onnxruntime.quantization")

ROWS, WIDTH, INNER = 200, 32, 2048
X = normal(0, ROWS, 1, WIDTH)

ACTIVATIONS = {
    "gelu": [
        node("Div", ["a", "root_of_two"], ["scaled"]),
        node("Erf", ["scaled"], ["erf"]),
        node("Add", ["erf", "one"], ["twice"]),
        node("Mul", ["a", "twice"], ["product"]),
        node("Mul", ["product", "half"], ["b"]),
    ],
    "silu": [node("Sigmoid", ["a"], ["gate"]), node("Mul", ["a", "gate"], ["b"])],
    "tanh": [node("Tanh", ["a"], ["b"])],
    "layer_norm": [node("LayerNormalization", ["a", "gamma"], ["b"])],
}


def two_layers(path, activation):
    first = [node("MatMul", ["x", "w1"], ["sum"]), node("Add", ["sum", "bias"], ["a"])]
    constants = {
        "w1": normal(1, WIDTH, INNER) / 8,
        "bias": normal(2, INNER) / 4,
        "w2": normal(3, INNER, WIDTH) / 16,
        "gamma": normal(4, INNER),
        "root_of_two": np.float32(2**0.5),
        "one": np.float32(1),
        "half": np.float32(0.5),
    }
    nodes = [*first, *ACTIVATIONS[activation], node("MatMul", ["b", "w2"], ["y"])]
    ends = [{name: ("float32", X.shape)} for name in "xy"]
    return small_models.save_graph(path, nodes, *ends, constants)


class OneBatch:
    def __init__(self):
        self.left = [{"x": X}]

    def get_next(self):
        return self.left.pop() if self.left else None


def dynamic(source, output):
    quantization.quantize_dynamic(source, output, reduce_range=True)


def static(source, output):
    """Only the products' inputs are quantized, so that each activation stays in its Linear."""
    quantization.quantize_static(
        source,
        output,
        OneBatch(),
        op_types_to_quantize=["MatMul"],
        extra_options={"OpTypesToExcludeOutputQuantization": ["MatMul"]},
    )


@pytest.mark.parametrize("quantize", [dynamic, static])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_an_activation_tips_hardly_any_roundings(tmp_path, activation, quantize):
    """Each row has 2,048 roundings. Differences in a float's last bit tip one in a few rows."""
    path = tmp_path / "int8.onnx"
    quantize(two_layers(tmp_path / "fp32.onnx", activation), path)
    difference = run_tensors(path, {"x": X})["y"] - run_in_runtime(path, {"x": X})["y"]
    tipped = (np.abs(difference).max(axis=(1, 2)) > 1e-4).sum()
    assert tipped <= ROWS // 10
