"""The rewrites that feed the CPU's general kernels, against ONNX Runtime."""

import numpy as np
import pytest

from graphs import Graph, assert_outputs, reals, run_in_runtime
from support import qrt, run_tensors

CHANNELS = 12


def per_channel(rank):
    return reals(CHANNELS, *[1] * (rank - 2))


def instance(g, x, rank):
    return g.InstanceNormalization(x, reals(CHANNELS), reals(CHANNELS), epsilon=1e-3)


def grouped(g, x, rank):
    """As PyTorch exports GroupNorm."""
    groups = g.InstanceNormalization(g.Reshape(x, [0, 3, -1]), reals(3), reals(3))
    return g.Add(g.Mul(g.Reshape(groups, g.Shape(x)), per_channel(rank)), per_channel(rank))


def spelled_out(g, x, rank):
    axes = list(range(2, rank))
    centred = g.Sub(x, g.ReduceMean(x, axes=axes))
    variance = g.ReduceMean(g.Mul(centred, centred), axes=axes)
    return g.Div(centred, g.Sqrt(g.Add(variance, 1e-5)))


def adaptive(g, x, rank):
    """AdaIN, with a scale and a shift that are computed for each sample, and then Snake."""
    style = g.ReduceMax(x, axes=list(range(2, rank)))
    y = g.Add(g.Mul(instance(g, x, rank), style), style)
    return g.Add(y, g.Pow(g.Sin(g.Mul(y, per_channel(rank))), 2.0))


def ops_on_cpu(path, data):
    rows = qrt("bench", "-m", path, "-d", "CPU", "-i", data, "-niter", 1, "-pc")["profile"]
    return [row["op"] for row in rows if row["device"] == "CPU"]


@pytest.mark.parametrize("pixels", [(37,), (6, 7)])
@pytest.mark.parametrize("norm", [instance, grouped, spelled_out, adaptive])
def test_a_norm_stays_channels_last_and_is_written_back(tmp_path, norm, pixels):
    g, x, window = Graph(), reals(2, 4, *pixels), [3] * len(pixels)
    y = norm(g, g.Conv("x", reals(CHANNELS, 4, *window) / 3), x.ndim)
    y = g.Conv(g.Relu(y), reals(5, CHANNELS, *window) / 9)
    path = g.save(tmp_path / "m.onnx", y, x, ["batch", 4, *"hw"[: len(pixels)]])
    expected = run_in_runtime(path, {"x": x})
    assert_outputs(run_tensors(path, {"x": x}), expected, 1e-5)

    data = tmp_path / "x.npz"
    np.savez(data, x=x)
    written = tmp_path / "int8.onnx"
    qrt("quantize", path, "--data", data, "--calibrate", "all", "-o", written)
    assert_outputs(run_in_runtime(written, {"x": x}), expected, 0.1)
    assert_outputs(run_tensors(written, {"x": x}), expected, 0.1)
    for model in (path, written):
        ops = ops_on_cpu(model, data)
        assert (ops.count("GroupNormalization"), ops.count("Transpose")) == (1, 2)


def run_both_ways(folder, g, y, x):
    """Checks the result, and gives the ops that ran."""
    path = g.save(folder / "m.onnx", y, x)
    assert_outputs(run_tensors(path, {"x": x}), run_in_runtime(path, {"x": x}), 1e-6)
    np.savez(folder / "x.npz", x=x)
    return ops_on_cpu(path, folder / "x.npz")


@pytest.mark.parametrize(("width", "by_rows"), [(6, True), (4, False)])
def test_expanded_indices_move_whole_rows(tmp_path, width, by_rows):
    g, x = Graph(), reals(3, 5, 6)
    order = g.ArgMax(g.Slice("x", [0], [2], [1]), axis=2)  # [3, 2, 1], up to 5
    picked = g.GatherElements("x", g.Expand(g.Sub(order, 3), [3, 2, width]), axis=1)
    rows = g.Expand(g.Mod(g.ReduceMax(order, axes=[1]), 3), [3, 5, width])
    updates = g.Slice("x", [0], [width], [2])
    added = g.ScatterElements("x", rows, updates, axis=0, reduction="add")
    ops = run_both_ways(tmp_path, g, g.Add(added, g.ReduceSum(picked)), x)
    assert ("GatherND" in ops, "ScatterND" in ops, "Expand" not in ops) == (by_rows,) * 3


def test_an_interleaved_chain_is_brought_together(tmp_path):
    g = Graph()
    sine = g.Sin("x")
    largest = g.ReduceMax("x", axes=[1])
    square = g.Mul(sine, sine)
    mean = g.ReduceMean("x", axes=[0])
    ops = run_both_ways(tmp_path, g, g.Add(g.Div(square, mean), largest), reals(3, 5) + 2)
    assert ops == ["ReduceMax", "ReduceMean", "Sin", "Mul", "Div", "Add"]


def test_resize_reads_computed_scales(tmp_path):
    g, x = Graph(), reals(1, 2, 5, 7) + 3
    factor = g.Reshape(g.ReduceMax("x"), [1])
    scales = g.Concat([1.0, 1.0], factor, g.Div(factor, 5.0), axis=0)
    path = g.save(tmp_path / "m.onnx", g.Resize("x", "", scales, mode="cubic"), x)
    assert_outputs(run_tensors(path, {"x": x}), run_in_runtime(path, {"x": x}), 1e-5)
    np.savez(tmp_path / "x.npz", x=x)
    assert "Resize" in ops_on_cpu(path, tmp_path / "x.npz")


def test_the_last_resize_comes_after_the_transpose(tmp_path):
    g = Graph()
    y = g.Resize(g.Conv("x", reals(3, 2, 1, 1)), "", [1.0, 1.0, 4.0, 4.0], mode="linear")
    ops = run_both_ways(tmp_path, g, g.Sigmoid(y), reals(1, 2, 5, 7))
    assert ops[-3:] == ["Transpose", "Resize", "Sigmoid"]
