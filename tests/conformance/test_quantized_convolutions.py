"""Roundings as NNCF places them keep their meaning, and leave every Conv in INT8."""

import numpy as np
import pytest

from graphs import run_in_runtime, save
from support import qrt

onnx = pytest.importorskip("onnx")

CHANNELS = 6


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

    def precisions(self, y, folder):
        """Of the Convs, having checked the answer."""
        x = self.random.uniform(-9, 9, (2, CHANNELS, 6, 8)).astype(np.float32)
        path = save(folder / "model.onnx", self.nodes, x, self.constants, [y])
        np.savez(folder / "in.npz", x=x)
        files = ("-i", folder / "in.npz", "-o", folder / "out.npz")
        profile = qrt("run", path, "-d", "CPU", *files, "--profile")["profile"]
        assert np.array_equal(np.load(folder / "out.npz")[y], run_in_runtime(path, {"x": x})[y])
        assert {row["device"] for row in profile} == {"CPU"}
        assert "Max" not in {row["op"] for row in profile}
        return [row["precision"] for row in profile if row["op"] == "Conv"]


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
