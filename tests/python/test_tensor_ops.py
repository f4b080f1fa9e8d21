"""What ONNX's node tests leave out: varying extents, constant operands, and writing the model."""

import numpy as np
import pytest

from graphs import RANDOM, onnx, reals
from one_node import Fed, assert_agrees, rewritten, save_node

IMAGE = Fed(reals(2, 4, 7, 6), [0, 2, 3])
HUGE = Fed(np.uint64([3, 2**63 + 5, 2**64 - 1, 7]))
SIGNED = Fed(np.int32([-100, -1, 0, 77, 2**31 - 1]))
CODES = Fed(RANDOM.integers(-128, 128, (3, 5), np.int8))
BLOCKS = [np.abs(reals(3, 3)) / 50, RANDOM.integers(-9, 9, (3, 3), np.int8)]
WINDOW = {"strides": [2, 1], "pads": [1, 0, 2, 1], "dilations": [1, 2]}
OFFSETS = Fed(3 * reals(2, 24, 4, 5), [0, 2, 3])
PLACES = RANDOM.permutation(96)[:24].reshape(2, 2, 3, 2)

# The op, the opset that it is read from and the one that it is written in, and its node.
CASES = [
    ("BitwiseAnd", 18, 18, [SIGNED, np.int32(-6)], {}),
    ("BitwiseNot", 18, 18, [HUGE], {}),
    ("BitShift", 17, 17, [HUGE, np.uint64([1, 63, 7, 0])], {"direction": "RIGHT"}),
    ("BitShift", 28, 18, [SIGNED, np.int32([3, 40, 1, -1, 30])], {"direction": "RIGHT"}),
    ("BitCast", 26, 26, [IMAGE], {"to": onnx.TensorProto.INT32}),
    ("CumProd", 26, 26, [IMAGE, np.int64(1)], {"reverse": 1}),
    *[(op, 17, 17, [HUGE, np.uint64(2**63)], {}) for op in ("Div", "Mod", "Max", "Less")],
    ("Mod", 28, 17, [IMAGE, np.float32([0.3, -0.7] * 3)], {}),
    ("Det", 17, 17, [Fed(reals(3, 5, 5), [0])], {}),
    ("Pad", 19, 19, [IMAGE, np.int64([0, 0, 1, 2, 0, 0, 2, 1])], {"mode": "wrap"}),
    ("AveragePool", 19, 19, [IMAGE], {"kernel_shape": [2, 2], "dilations": [2, 1]}),
    (
        "Resize",
        18,
        18,
        [IMAGE, None, np.float32([1, 1, 0.5, 0.5])],
        {"mode": "linear", "antialias": 1},
    ),
    ("ReduceMax", 20, 20, [Fed(reals(3, 2) > 0), np.int64([1])], {}),
    ("ScatterND", 18, 18, [IMAGE, np.int64([[1]]), reals(1, 4, 7, 6)], {"reduction": "max"}),
    ("LpPool", 18, 19, [IMAGE], {"kernel_shape": [3, 2], "p": 3, **WINDOW}),
    ("GlobalLpPool", 17, 17, [IMAGE], {}),
    ("CenterCropPad", 18, 17, [IMAGE, np.int64([4, 9])], {"axes": [2, -1]}),
    ("Col2Im", 18, 17, [Fed(reals(2, 18, 20), [0]), np.int64([7, 6]), np.int64([3, 2])], WINDOW),
    (
        "MaxUnpool",
        17,
        17,
        [Fed(reals(2, 2, 3, 2), [2]), Fed(PLACES, [2])],
        {"kernel_shape": [2, 2], "strides": [2, 2]},
    ),
    ("AffineGrid", 20, 17, [Fed(reals(2, 2, 3), [0]), np.int64([2, 1, 5, 3])], {}),
    ("AffineGrid", 20, 17, [Fed(reals(2, 3, 4)), np.int64([2, 1, 2, 4, 3])], {"align_corners": 1}),
    (
        "DeformConv",
        19,
        17,
        [IMAGE, reals(6, 2, 3, 2), OFFSETS, reals(6), Fed(reals(2, 12, 4, 5), [0, 2, 3])],
        {"group": 2, "offset_group": 2, **WINDOW},
    ),
    ("ReverseSequence", 17, 17, [IMAGE, Fed([3, 0], [0])], {"batch_axis": 0, "time_axis": 1}),
    (
        "TensorScatter",
        24,
        17,
        [IMAGE, Fed(reals(2, 4, 3, 6), [0, 2]), Fed([6, 1], [0])],
        {"mode": "circular"},
    ),
    ("QuantizeLinear", 21, 17, [Fed(reals(3, 5)), *BLOCKS], {"block_size": 2}),
    ("DequantizeLinear", 21, 17, [CODES, *BLOCKS], {"block_size": 2}),
    (
        "SoftmaxCrossEntropyLoss",
        17,
        17,
        [IMAGE, Fed(RANDOM.integers(0, 4, (2, 7, 6)), [0, 1]), np.abs(reals(4))],
        {"ignore_index": 2},
    ),
]


@pytest.mark.parametrize(("op", "opset", "written", "operands", "settings"), CASES)
def test_answers_and_written_opset(tmp_path, op, opset, written, operands, settings):
    model, feed = save_node(tmp_path, op, operands, opset, **settings)
    assert_agrees(model, feed)
    assert onnx.load(rewritten(model)).opset_import[0].version == written


@pytest.mark.parametrize(
    ("op", "operands", "settings"),
    [
        ("ReduceL2", [IMAGE, Fed([-1, 1])], {"keepdims": 0}),
        ("ReduceMean", [Fed(RANDOM.integers(0, 9, (3, 2, 5), np.int32)), Fed([0, 2])], {}),
        ("Unsqueeze", [IMAGE, Fed([-1, 2])], {}),
        ("CumSum", [IMAGE, Fed(-3)], {"exclusive": 1}),
        ("Pad", [IMAGE, Fed([1, 0, 2, 3]), None, Fed([3, -4])], {"mode": "edge"}),
        ("Slice", [IMAGE, Fed([-1, 1]), Fed([-(2**63), 99]), Fed([2, -1]), Fed([-2, 3])], {}),
    ],
)
def test_axes_that_are_inputs(tmp_path, op, operands, settings):
    assert_agrees(*save_node(tmp_path, op, operands, 18, **settings))


def test_ops_that_changed_form_are_written_in_the_later_opset(tmp_path):
    model = onnx.parser.parse_model("""
        <ir_version: 9, opset_import: ["": 20]>
        g (float[1, 2, 3, 3, 3] x, float[1, 5, 2, 2, 3] grid) => (float[1, 2, 3, 2, 2] y)
            <int64[1] axes = {3}, int64 axis = {2}> {
            sampled = GridSample(x, grid)
            mean = ReduceMean<keepdims = 0>(sampled, axes)
            a, b = Split<axis = 2, num_outputs = 2>(mean)
            last = Constant<value_ints = [4]>()
            signal = Unsqueeze(a, last)
            y = DFT(signal, , axis)
        }""")
    onnx.save(model, tmp_path / "m.onnx")
    feed = {"x": reals(1, 2, 3, 3, 3), "grid": reals(1, 5, 2, 2, 3)}
    assert_agrees(tmp_path / "m.onnx", feed)
