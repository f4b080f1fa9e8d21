"""ConvTranspose, DepthToSpace, ConvInteger and computed weights: ONNX Runtime's answers, from the
CPU's Conv step alone."""

import numpy as np
import pytest

from graphs import Graph, assert_outputs, reals, run_in_runtime
from support import qrt, run_tensors

quantization = pytest.importorskip("onnxruntime.quantization")


def kernels_of(path, x):
    """(op, precision, kernel) for each node that runs, but for arithmetic on shapes."""
    np.savez(path.with_suffix(".npz"), x=x)
    report = qrt("run", path, "-d", "CPU", "-i", path.with_suffix(".npz"), "--profile")
    rows = [row for row in report["profile"] if row["precision"] != "int64"]
    return [(row["op"], row["precision"], row["kernel"]) for row in rows]


def steps_between_layers(path, x):
    """The kernels other than Conv's, from the first Conv to the last."""
    rows = kernels_of(path, x)
    layers = [i for i, row in enumerate(rows) if row[0] == "Conv"]
    return [row[2] for row in rows[layers[0] : layers[-1]] if not row[2].startswith("conv")]


def assert_matches(path, x, tolerance=1e-4):
    assert_outputs(run_tensors(path, {"x": x}), run_in_runtime(path, {"x": x}), tolerance)


def pointwise(g, x, inputs, outputs, rank):
    return g.Conv(x, reals(outputs, inputs, *[1] * rank) / np.float32(inputs**0.5))


def varying(x):
    return ["batch", x.shape[1], *(f"side{i}" for i in range(x.ndim - 2))]


def random_upsampler(path, seed):
    """A ConvTranspose of any shape with a norm and an activation, between two Convs."""
    r, g = np.random.default_rng(seed), Graph()
    rank = 1 + seed % 3
    groups, inputs, outputs = [(1, 5, 70), (1, 20, 3), (3, 4, 6), (21, 1, 1)][seed % 4]
    kernel, strides = r.integers(1, 6 - rank, rank) + 1, r.integers(2, 6 - rank, rank)
    x = reals(2, 3, *r.integers(3, 5, rank - 1), r.integers(3, 40 // rank))
    y = g.ConvTranspose(
        pointwise(g, "x", 3, groups * inputs, rank),
        reals(groups * inputs, outputs, *kernel),
        reals(groups * outputs),
        group=groups,
        strides=strides.tolist(),
        pads=r.integers(0, 3, 2 * rank).tolist(),
        output_padding=r.integers(0, 2, rank).tolist(),
    )
    channels = groups * outputs
    y = g.BatchNormalization(y, *(reals(channels) for _ in range(3)), reals(channels) + 2)
    y = [g.Relu, g.LeakyRelu, g.HardSwish, g.Tanh, lambda v: g.Mul(v, g.Sigmoid(v))][seed % 5](y)
    return g.save(path, pointwise(g, y, channels, 4, rank), x, varying(x)), x


@pytest.mark.parametrize("seed", range(24))
def test_a_conv_transpose_stores_its_pixels_in_place(tmp_path, seed):
    path, x = random_upsampler(tmp_path / "m.onnx", seed)
    assert_matches(path, x)
    assert steps_between_layers(path, x) == []


@pytest.mark.parametrize("seed", range(12))
def test_a_quantized_conv_transpose_is_fused_again(tmp_path, seed):
    path, x = random_upsampler(tmp_path / "m.onnx", seed)
    np.savez(tmp_path / "data.npz", x=reals(16, *x.shape[1:]))
    saved = tmp_path / "int8.onnx"
    qrt("quantize", path, "--data", tmp_path / "data.npz", "--approach", "static", "-o", saved)
    assert {row[1] for row in kernels_of(saved, x) if row[0] == "Conv"} == {"int8"}
    assert steps_between_layers(saved, x) == []
    (got,), (expected,) = (run(saved, {"x": x}).values() for run in (run_tensors, run_in_runtime))
    assert np.linalg.norm(got - expected) < 2e-3 * np.linalg.norm(expected)


@pytest.mark.parametrize("mode", ["DCR", "CRD"])
def test_depth_to_space_after_a_conv_is_stored_in_place(tmp_path, mode):
    g, x = Graph(), reals(2, 16, 22, 27)
    y = g.DepthToSpace(g.Conv("x", reals(90, 16, 3, 3) / 8, reals(90)), blocksize=3, mode=mode)
    y = g.Relu(g.Mul(y, reals(10, 1, 1)))
    path = g.save(tmp_path / "m.onnx", pointwise(g, y, 10, 4, 2), x, varying(x))
    assert_matches(path, x)
    assert steps_between_layers(path, x) == []


@pytest.mark.parametrize("dilation", [1, 3])
def test_a_large_3x3_layer_adds_its_residual_and_feeds_elementwise_ops(tmp_path, dilation):
    g, x = Graph(), reals(2, 40, 35, 45)
    y = g.Conv("x", reals(40, 40, 3, 3) / 12, dilations=[dilation] * 2, pads=[dilation] * 4)
    y = g.Abs(g.PRelu(g.Add(y, pointwise(g, "x", 40, 40, 2)), reals(40, 1, 1)))
    assert_matches(g.save(tmp_path / "m.onnx", y, x, varying(x)), x, 2e-5)


@pytest.mark.parametrize("weight_type", ["QUInt8", "QInt8"])
@pytest.mark.parametrize("rank", [1, 2])
def test_conv_integer_runs_in_int8_and_is_written_back(tmp_path, weight_type, rank):
    g, x = Graph(), reals(2, 6, *[19] * rank) + np.float32(0.3)
    y = g.Relu(g.Conv("x", reals(20, 6, *[3] * rank) / 4, reals(20), pads=[1] * 2 * rank))
    y = g.Add(y, g.Conv(y, reals(20, 1, *[3] * rank) / 4, pads=[1] * 2 * rank, group=20))
    source, path, saved = (tmp_path / f"{name}.onnx" for name in ("fp32", "int8", "saved"))
    g.save(source, y, x, varying(x))
    quantization.quantize_dynamic(source, path, weight_type=quantization.QuantType[weight_type])
    qrt("optimize", path, "-o", saved)
    (expected,) = run_in_runtime(path, {"x": x}).values()
    for model in (path, saved):
        inner = [row[:2] for row in kernels_of(model, x) if row[0] != "Transpose"]
        assert inner == [("Conv", "int8")] * 2
    for run, model in (run_tensors, path), (run_tensors, saved), (run_in_runtime, saved):
        (got,) = run(model, {"x": x}).values()
        assert np.mean(np.abs(got - expected) > 1e-5) < 0.01


def test_computed_weights_and_biases_run_on_the_cpu(tmp_path):
    g, x = Graph(), reals(1, 6, 9, 11)
    gain = g.ReduceMax("x", keepdims=0)
    y = g.Conv("x", g.Mul(reals(70, 6, 3, 2), gain), g.Mul(reals(70), gain), pads=[1, 0, 1, 1])
    y = g.Conv(y, g.Mul(reals(70, 1, 3, 3), gain), reals(70), group=70)
    y = g.Conv(y, reals(4, 35, 1, 1), g.Mul(reals(4), gain), group=2)
    path = g.save(tmp_path / "m.onnx", y, x)
    assert_matches(path, x)
    assert [row[2][:4] for row in kernels_of(path, x) if row[0] == "Conv"] == ["conv"] * 3
