"""Other tools' ops, against ONNX Runtime."""

import subprocess

import numpy as np
import pytest

from graphs import MICROSOFT, RANDOM, assert_outputs, helper, onnx, reals, run_in_runtime, save
from support import QRT, qrt, run_tensors


def codes(*shape):
    return RANDOM.integers(0, 256, shape, dtype=np.uint8)


def quantized(*shape, scale=0.01):
    return [codes(*shape), np.float32(scale), np.uint8(120)]


def case(op, inputs, outputs=("y",), opset=17, **attributes):
    return pytest.param(op, inputs, outputs, opset, attributes, id=op)


def runtime_case(op, inputs, outputs=("y",), **attributes):
    return case(op, inputs, outputs, domain=MICROSOFT, **attributes)


TOKENS, HEADS = reals(2, 5, 8), reals(2, 4, 5, 6)
MASK = np.array([[1, 1, 1, 0, 0], [0, 1, 1, 1, 1]], np.int32)
QKV = [TOKENS, reals(8, 24), reals(24)]
RESULT = [np.float32(0.02), np.uint8(100)]
SIGNED = [codes(8, 3).view(np.int8) // 2, np.abs(reals(3)) / 100, np.zeros(3, np.int8)]
LENGTHS = np.array([2, 1, 2, 2, 1], np.int32)


def recurrent(gates, ways):
    """Two steps of five samples."""
    weights = [reals(ways, gates * 3, 8), reals(ways, gates * 3, 3), reals(ways, gates * 6)]
    return [TOKENS, *weights, LENGTHS, reals(ways, 5, 3)]


CASES = [
    case("RNN", recurrent(1, 1), ("y", "h"), hidden_size=3, activations=["Tanh"]),
    case("GRU", recurrent(3, 1), ("y", "h"), hidden_size=3, direction="reverse"),
    case("GRU", recurrent(3, 1), hidden_size=3, linear_before_reset=1),
    case(
        "LSTM",
        [*recurrent(4, 2), reals(2, 5, 3), reals(2, 9)],
        ("y", "h", "c"),
        hidden_size=3,
        direction="bidirectional",
    ),
    case("Resize", [codes(1, 2, 3, 4), None, np.float32([1, 1, 2, 2])], mode="linear"),
    case("Einsum", [TOKENS, reals(8, 2, 3)], equation="abc,cde->abde"),
    case("Einsum", [HEADS, reals(2, 3, 5, 6)], equation="aecd,abcd->acbe"),
    case("Einsum", [reals(2, 3, 3), reals(3, 4), reals(4, 2)], equation="...ii,ij,jk"),
    case("Pad", [HEADS, np.array([2, -1, 1, 3]), None, np.array([-1, 1])], opset=19, mode="wrap"),
    case("Pad", [HEADS], opset=9, pads=[0, 0, 1, 2, 0, 0, -1, 1], value=2.0),
    case("TopK", [np.round(TOKENS * 2), np.array([4])], ("y", "indices"), axis=1, largest=0),
    case("GroupNormalization", [HEADS, reals(4), reals(4)], opset=21, num_groups=2),
    case("LpNormalization", [TOKENS], p=1),
    case("Mish", [TOKENS], opset=18),
    case("Attention", [HEADS, reals(2, 2, 5, 6), reals(2, 2, 5, 3)], opset=23, is_causal=1),
    case(
        "Attention",
        [TOKENS, reals(2, 5, 8), reals(2, 5, 8), np.tile(MASK[:, None, None] > 0, (1, 1, 5, 1))],
        opset=23,
        q_num_heads=2,
        kv_num_heads=2,
    ),
    case("RotaryEmbedding", [HEADS, reals(2, 5, 3), reals(2, 5, 3)], opset=23, interleaved=1),
    case("SimplifiedLayerNormalization", [TOKENS, reals(8)], epsilon=1e-3),
    runtime_case("Attention", [*QKV, MASK], num_heads=2, scale=0.9),
    runtime_case("Attention", [*QKV, np.array([5, 2], np.int32)], num_heads=2, unidirectional=1),
    runtime_case(
        "Attention",
        [*QKV, None, None, reals(2, 2, 5, 5)],
        num_heads=2,
        qkv_hidden_sizes=[6, 6, 12],
    ),
    runtime_case(
        "MultiHeadAttention", [reals(2, 3, 8), TOKENS, reals(2, 5, 4), reals(20), MASK], num_heads=2
    ),
    runtime_case("SkipLayerNormalization", [TOKENS, TOKENS[::-1], reals(8)], ("y", "", "", "sum")),
    runtime_case("SkipSimplifiedLayerNormalization", [TOKENS, TOKENS[::-1], reals(8), reals(8)]),
    runtime_case("FusedMatMul", [HEADS, reals(4, 5, 3, 6)], alpha=0.5, transB=1, transBatchA=1),
    runtime_case(
        "FusedGemm",
        [reals(2, 8), reals(3, 8)],
        transB=1,
        activation="LeakyRelu",
        activation_alpha=0.2,
    ),
    runtime_case(
        "FusedConv",
        [HEADS, reals(3, 4, 2, 2), reals(3), reals(2, 3, 4, 5)],
        activation="Clip",
        activation_params=[0.0, 1.0],
    ),
    runtime_case("FastGelu", [TOKENS, reals(8)]),
    runtime_case("QuickGelu", [TOKENS]),
    runtime_case("DynamicQuantizeMatMul", [TOKENS, *SIGNED, reals(3)]),
    runtime_case("QLinearMul", [*quantized(2, 8), *quantized(8), *RESULT]),
    runtime_case("QLinearSigmoid", [*quantized(2, 8), *RESULT]),
    runtime_case("QLinearLeakyRelu", [*quantized(2, 8), *RESULT], alpha=0.3),
    runtime_case(
        "QGemm", [*quantized(2, 8), *SIGNED, np.array([900, 0, -70], np.int32)], alpha=2.0
    ),
    runtime_case(
        "MatMulNBits", [reals(2, 40), codes(3, 3, 8), reals(3, 3)], K=40, N=3, bits=4, block_size=16
    ),
]


@pytest.mark.parametrize(("op", "inputs", "outputs", "opset", "attributes"), CASES)
def test_an_op_matches_onnx_runtime(tmp_path, op, inputs, outputs, opset, attributes):
    x, *others = inputs
    given = {f"c{i}": np.asarray(c) for i, c in enumerate(others) if c is not None}
    names = ["x"] + [f"c{i}" if c is not None else "" for i, c in enumerate(others)]
    constants = [onnx.numpy_helper.from_array(c, name) for name, c in given.items()]
    node = helper.make_node(op, names, outputs, **attributes)
    path = save(tmp_path / "m.onnx", [node], x, constants, outputs, opset)
    expected = run_in_runtime(path, {"x": x})
    one_step = expected["y"].dtype == np.uint8
    assert_outputs(run_tensors(path, {"x": x}), expected, 1 if one_step else 1e-5)


def function(name, nodes, **more):
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("local", 1)]
    return helper.make_function("local", name, ["a"], ["b"], nodes, opsets, **more)


def call(name, source, result, **attributes):
    return helper.make_node(name, [source], [result], domain="local", **attributes)


def test_functions_nest_and_pass_their_attributes_on(tmp_path):
    leaky, inner = helper.make_node("LeakyRelu", ["a"], ["b"]), call("Leak", "a", "t")
    real = onnx.AttributeProto.FLOAT
    leaky.attribute.append(onnx.AttributeProto(name="alpha", ref_attr_name="slope", type=real))
    inner.attribute.append(onnx.AttributeProto(name="slope", ref_attr_name="first", type=real))
    functions = [
        function("Leak", [leaky], attribute_protos=[helper.make_attribute("slope", 0.5)]),
        function("Twice", [inner, call("Leak", "t", "b")], attributes=["first"]),
    ]
    nodes = [call("Twice", "x", "t", first=0.25), call("Twice", "t", "y")]
    path = save(tmp_path / "m.onnx", nodes, TOKENS, functions=functions)
    expected = np.where(TOKENS < 0, TOKENS * 0.25 * 0.5**3, TOKENS)
    assert_outputs(run_tensors(path, {"x": TOKENS}), {"y": expected}, 0)


@pytest.mark.parametrize(("levels", "cause"), [(1, "recursive"), (40, "expand to more than")])
def test_functions_without_end_are_refused(tmp_path, levels, cause):
    def doubling(level):
        callee = f"F{level + 1}" if levels > 1 else "F0"
        return function(f"F{level}", [call(callee, "a", "t"), call(callee, "t", "b")])

    functions = [doubling(level) for level in range(levels)]
    path = save(tmp_path / "m.onnx", [call("F0", "x", "y")], TOKENS, functions=functions)
    finished = subprocess.run([QRT, "inspect", path], capture_output=True, text=True, check=False)
    assert finished.returncode == 1
    assert cause in finished.stderr


def test_an_extent_may_be_computed_in_floats(tmp_path):
    nodes = [
        helper.make_node("Shape", ["x"], ["shape"]),
        helper.make_node("Cast", ["shape"], ["reals"], to=onnx.TensorProto.FLOAT),
        helper.make_node("Sqrt", ["reals"], ["root"]),
        helper.make_node("Cast", ["root"], ["side"], to=onnx.TensorProto.INT64),
        helper.make_node("Concat", ["side", "side"], ["square"], axis=0),
        helper.make_node("Reshape", ["x", "square"], ["y"]),
    ]
    x = reals(9)
    got = run_tensors(save(tmp_path / "m.onnx", nodes, x), {"x": x})
    assert_outputs(got, {"y": x.reshape(3, 3)}, 0)


def test_scaled_and_rounded_heads_need_no_transposes(tmp_path):
    """As quantizers leave an export of PyTorch's scaled_dot_product_attention."""
    grid = ["step", "zero"]
    nodes = [
        helper.make_node("Reshape", ["x", "split"], ["parts"]),
        helper.make_node("Transpose", ["parts"], ["v"], perm=[0, 2, 1, 3]),
        helper.make_node("Mul", ["v", "factor"], ["scaled"]),
        helper.make_node("QuantizeLinear", ["scaled", *grid], ["bytes"]),
        helper.make_node("DequantizeLinear", ["bytes", *grid], ["q"]),
        helper.make_node("Transpose", ["parts"], ["k"], perm=[0, 2, 3, 1]),
        helper.make_node("MatMul", ["q", "k"], ["scores"]),
        helper.make_node("Softmax", ["scores"], ["weights"]),
        helper.make_node("MatMul", ["weights", "v"], ["mixed"]),
        helper.make_node("Transpose", ["mixed"], ["y"], perm=[0, 2, 1, 3]),
    ]
    numbers = {
        "split": [2, 5, 2, 4],
        "factor": np.float32(0.7),
        "step": np.float32(0.125),
        "zero": np.int8(3),
    }
    constants = [onnx.numpy_helper.from_array(np.array(c), name) for name, c in numbers.items()]
    path = save(tmp_path / "m.onnx", nodes, TOKENS, constants)
    ops = qrt("inspect", path)["ops"]
    assert (ops["Attention"], ops.get("Transpose")) == (1, None)
    assert_outputs(run_tensors(path, {"x": TOKENS}), run_in_runtime(path, {"x": TOKENS}), 1e-5)


def test_a_rounding_before_a_max_pool_serves_the_convolution_after_it(tmp_path):
    nodes = [
        helper.make_node("QuantizeLinear", ["x", "step"], ["bytes"]),
        helper.make_node("DequantizeLinear", ["bytes", "step"], ["rounded"]),
        helper.make_node("MaxPool", ["rounded"], ["pooled"], kernel_shape=[2, 2]),
        helper.make_node("DequantizeLinear", ["codes", "step"], ["weights"]),
        helper.make_node("Conv", ["pooled", "weights"], ["y"]),
    ]
    numbers = {"step": np.array(1 / 128, np.float32), "codes": codes(3, 4, 2, 2).view(np.int8)}
    constants = [onnx.numpy_helper.from_array(c, name) for name, c in numbers.items()]
    path = save(tmp_path / "m.onnx", nodes, HEADS, constants)
    assert [layer["precision"] for layer in qrt("inspect", path)["layers"]] == ["int8"]
    assert_outputs(run_tensors(path, {"x": HEADS}), run_in_runtime(path, {"x": HEADS}), 1e-5)


def test_inspect_says_why_a_softmax_is_no_attention(tmp_path):
    nodes = [
        helper.make_node("MatMul", ["x", "x"], ["scores"]),
        helper.make_node("Tanh", ["scores"], ["capped"]),
        helper.make_node("Softmax", ["capped"], ["weights"], name="mix"),
        helper.make_node("MatMul", ["weights", "x"], ["y"]),
    ]
    report = qrt("inspect", save(tmp_path / "m.onnx", nodes, reals(2, 3, 3)))
    assert report["fused"] == {}
    assert [(miss["node"], miss["as"]) for miss in report["not_fused"]] == [("mix", "Attention")]
