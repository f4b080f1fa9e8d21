"""Roundings as other quantizers place them keep their meaning, and leave every Conv in INT8."""

import numpy as np
import pytest

from graphs import run_in_runtime, save
from support import qrt

onnx = pytest.importorskip("onnx")

CHANNELS = 6
WIDE = 16  # a layer with fewer outputs may leave the nodes after it to a separate step


class Network:
    """Its scales are powers of two, so that every runtime's sums are exact."""

    def __init__(self):
        self.nodes, self.constants, self.random = [], [], np.random.default_rng(0)

    def constant(self, array):
        self.constants.append(onnx.numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def op(self, kind, *inputs, outputs=1, **attributes):
        names = [f"v{len(self.nodes)}.{i}" for i in range(outputs)]
        given = [v if isinstance(v, str) else self.constant(np.asarray(v)) for v in inputs]
        self.nodes.append(onnx.helper.make_node(kind, given, names, **attributes))
        return names[0] if outputs == 1 else names

    def rounded(self, x, scale=0.25, zero=100):
        grid = np.float32(scale), np.uint8(zero)
        return self.op("DequantizeLinear", self.op("QuantizeLinear", x, *grid), *grid)

    def conv(self, x, inputs, outputs=CHANNELS, group=1):
        weights = self.random.integers(-9, 9, (outputs, 1, inputs, 3, 3), np.int8)
        scales = np.float32(2.0 ** self.random.integers(-5, -3, outputs))
        weights = self.op("DequantizeLinear", weights, scales, axis=0)
        weights = self.op("Reshape", weights, [outputs, inputs, 3, 3])
        return self.op("Conv", x, weights, group=group, pads=[1] * 4)

    def kernels(self, op):
        return [row["kernel"] for row in self.profile if row["op"] == op]

    def precisions(self, y, folder):
        """Of the Convs, having checked the answer."""
        x = self.random.uniform(-9, 9, (2, CHANNELS, 6, 8)).astype(np.float32)
        path = save(folder / "model.onnx", self.nodes, x, self.constants, [y])
        np.savez(folder / "in.npz", x=x)
        files = ("-i", folder / "in.npz", "-o", folder / "out.npz")
        profile = qrt("run", path, "-d", "CPU", *files, "--profile")["profile"]
        precisions = [row["precision"] for row in profile if row["op"] == "Conv"]
        # A layer in FP32 may use Winograd's transforms, which are not exact.
        error = 1e-4 if "fp32" in precisions else 0
        got, expected = np.load(folder / "out.npz")[y], run_in_runtime(path, {"x": x})[y]
        np.testing.assert_allclose(got, expected, rtol=0, atol=error)
        assert {row["device"] for row in profile if row["op"] != "Dims"} == {"CPU"}
        self.profile = profile
        assert "Max" not in {row["op"] for row in profile}
        return precisions


@pytest.mark.parametrize(("other_scale", "last"), [(0.25, "int8"), (0.5, "fp32")])
def test_one_grid_holds_through_ops_that_pick_elements(tmp_path, other_scale, last):
    net = Network()
    x = net.rounded(net.op("Relu", net.conv(net.rounded("x"), CHANNELS)))
    left, right = net.op("Split", x, [2, 4], axis=1, outputs=2)
    pooled = net.op("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
    enlarged = net.op("Resize", pooled, "", np.float32([1, 1, 2, 2]))
    branch = net.rounded(net.conv(right, 4), other_scale)
    y = net.conv(net.op("Concat", left, enlarged, branch, axis=1), 2 + 2 * CHANNELS)
    assert net.precisions(y, tmp_path) == ["int8", "int8", last]


@pytest.mark.parametrize(
    ("zeros", "inputs", "precision"),
    [([7] * CHANNELS, 1, "int8"), ([7] * CHANNELS, 2, "fp32"), (range(CHANNELS), 1, "fp32")],
)
def test_a_depthwise_layer_takes_a_scale_for_each_channel(tmp_path, zeros, inputs, precision):
    net = Network()
    x = net.conv(net.rounded("x"), CHANNELS)
    x = net.op("Min", net.op("Max", x, np.float32(-1)), np.float32(6))
    x = net.rounded(x, 2.0 ** -np.arange(CHANNELS), list(zeros))
    y = net.conv(x, inputs, 2 * CHANNELS, CHANNELS // inputs)
    assert net.precisions(y, tmp_path) == ["int8", precision]


@pytest.mark.parametrize("rounds_every_op", [False, True])
def test_a_shuffle_is_one_pass_between_int8_layers(tmp_path, rounds_every_op):
    net = Network()
    again = net.rounded if rounds_every_op else lambda x: x
    parts = [net.rounded(net.conv(net.rounded("x"), CHANNELS, 4)) for _ in range(2)]
    x = again(net.op("Concat", *parts, axis=1))
    x = again(net.op("Reshape", x, [0, 2, 4, 6, 8]))
    x = again(net.op("Transpose", x, perm=[0, 2, 1, 3, 4]))
    x = again(net.op("Reshape", x, [0, 8, 6, 8]))
    left, right = net.op("Split", x, [3, 5], axis=1, outputs=2)
    y = net.op("Add", net.conv(again(left), 3), net.conv(again(right), 5))
    assert net.precisions(y, tmp_path) == ["int8"] * 4
    assert len(net.kernels("Transpose")) == 3
    assert net.kernels("Split") == ["shuffle"]


def test_branches_that_are_interleaved_run_inside_their_convs(tmp_path):
    net = Network()
    sums = [net.conv(net.rounded("x"), CHANNELS, WIDE) for _ in range(2)]
    sums = [net.rounded(x, 0.5) for x in sums]
    gates = [net.op("Clip", x, np.float32(0), np.float32(1)) for x in sums]
    gates = [net.rounded(x, 0.125, 0) for x in gates]
    gated = [net.rounded(net.op("Mul", *pair)) for pair in zip(sums, gates, strict=True)]
    y = net.conv(net.rounded(net.op("Concat", *gated, axis=1), 1), 2 * WIDE)
    assert net.precisions(y, tmp_path) == ["int8"] * 3
    for op in ("Clip", "Mul", "QuantizeLinear", "DequantizeLinear"):
        assert all(kernel.startswith("conv") for kernel in net.kernels(op))


def test_a_pool_on_another_grid_is_rounded_again(tmp_path):
    net = Network()
    x = net.rounded(net.op("Neg", net.conv(net.rounded("x"), CHANNELS)), 1)
    x = net.op("MaxPool", net.rounded(x, 0.125, 249), kernel_shape=[1, 2])
    assert net.precisions(net.op("Neg", net.rounded(x, 1)), tmp_path) == ["int8"]


def test_an_enlarged_image_is_added_inside_the_lateral_conv(tmp_path):
    net = Network()
    lateral = net.op("Relu", net.conv(net.rounded("x"), CHANNELS, WIDE))
    small = net.op("MaxPool", net.rounded("x"), kernel_shape=[2, 2], strides=[2, 2])
    enlarged = net.op("Resize", net.conv(small, CHANNELS, WIDE), "", np.float32([1, 1, 2, 2]))
    y = net.conv(net.rounded(net.op("Add", lateral, enlarged)), WIDE)
    assert net.precisions(y, tmp_path) == ["int8"] * 3
    assert [kernel[:4] for kernel in net.kernels("Resize") + net.kernels("Add")] == ["conv"] * 2


@pytest.mark.parametrize(("sizes", "splits"), [([2, 3], 0), ([3, 2], 1)])
def test_a_split_that_undoes_a_distant_concat_is_removed(tmp_path, sizes, splits):
    net = Network()
    x = net.rounded("x")
    scales = []
    for image in (x, net.op("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])):
        heads = [net.conv(image, CHANNELS, outputs) for outputs in (2, 3)]
        scales.append(net.op("Reshape", net.op("Concat", *heads, axis=1), [0, 5, -1]))
    boxes, classes = net.op("Split", net.op("Concat", *scales, axis=2), sizes, axis=1, outputs=2)
    y = net.op("Concat", net.op("Neg", boxes), net.op("Relu", classes), axis=1)
    assert net.precisions(y, tmp_path) == ["int8"] * 4
    assert len(net.kernels("Split")) == splits
