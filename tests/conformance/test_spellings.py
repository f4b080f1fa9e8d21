"""Exporters' spellings of shapes and layers: each gives ONNX Runtime's answer, and fuses."""

import numpy as np
import pytest

import small_models
from graphs import RANDOM, Graph, assert_outputs, onnx, reals, run_in_runtime
from support import qrt, run_tensors

FLOAT, INT64 = onnx.TensorProto.FLOAT, onnx.TensorProto.INT64
TOKENS, HEADS, DEPTH = 5, 2, 4
WIDTH = HEADS * DEPTH


def checked_ops(tmp_path, g, result, shape, *inputs):
    """Runs the graph and its optimized file on each input, and gives the counts of its ops."""
    path, written = g.save(tmp_path / "m.onnx", result, inputs[0], shape), tmp_path / "out.onnx"
    qrt("optimize", path, "-o", written)
    for x in inputs:
        expected = run_in_runtime(path, {"x": x})
        assert_outputs(run_tensors(path, {"x": x}), expected, 1e-5)
        assert_outputs(run_in_runtime(written, {"x": x}), expected, 1e-5)
    return qrt("inspect", path)["ops"]


EXTENTS = {
    "moved": lambda g, n: g.Gather(g.Slice(g.Concat([1.0, 2.0], n, axis=0), [-2], [9]), [1]),
    "scaled": lambda g, n: g.Floor(g.Mul(n, 0.75)),
    "windows": lambda g, n: g.Mul(g.Ceil(g.Div(n, 7.0)), 7.0),
    "strided": lambda g, n: g.Add(g.Div(g.Sub(n, 4.0), 3.0), 1.0),
    "negative": lambda g, n: g.Add(
        g.Cast(g.Cast(g.Div(g.Sub(6.0, n), 4.0), to=INT64), to=FLOAT), 9.0
    ),
    "integers": lambda g, n: g.Add(g.Div(g.Sub(6, g.Cast(n, to=INT64)), 4), 9),
    "squared": lambda g, n: g.Pow(g.Cast(n, to=INT64), 2),
}


@pytest.mark.parametrize("name", EXTENTS)
def test_a_varying_extent_may_pass_through_floats(tmp_path, name):
    g = Graph()
    extent = g.Cast(EXTENTS[name](g, g.Cast(g.Shape("x"), to=FLOAT)), to=INT64)
    y = g.Expand(g.ReduceMax("x"), extent)
    checked_ops(tmp_path, g, y, ["n"], *(reals(n) for n in (3, 7, 8, 13)))


def dense(g, x, width=WIDTH):
    return g.Add(g.MatMul(x, reals(WIDTH, width)), reals(width))


def in_heads(g, x):
    return g.Transpose(g.Reshape(x, [-1, TOKENS, HEADS, DEPTH]), perm=[0, 2, 1, 3])


def in_tokens(g, x):
    parts = g.Transpose(g.Reshape(x, [-1, HEADS, TOKENS, DEPTH]), perm=[0, 2, 1, 3])
    return g.Reshape(parts, [-1, TOKENS, WIDTH])


def attend(g, q, k, v, mask=lambda scores: scores):
    scores = g.MatMul(q, g.Transpose(k, perm=[0, 1, 3, 2]))
    return in_tokens(g, g.MatMul(g.Softmax(mask(scores)), v))


def attention_ops(tmp_path, g, y):
    inputs = [reals(batch, TOKENS, WIDTH) for batch in (2, 6)]
    ops = checked_ops(tmp_path, g, y, ["batch", TOKENS, WIDTH], *inputs)
    assert (ops["Attention"], ops.get("Transpose")) == (1, None)
    return ops


@pytest.mark.parametrize("masked_apart", [False, True])
def test_heads_may_be_one_list_of_matrices(tmp_path, masked_apart):
    """As in DeBERTa, DETR and older exports of BART."""
    g = Graph()
    q, k, v = (g.Reshape(in_heads(g, dense(g, "x")), [-1, TOKENS, DEPTH]) for _ in range(3))
    scores = g.Add(g.MatMul(q, g.Transpose(k, perm=[0, 2, 1])), reals(TOKENS, TOKENS))
    mask = g.Reshape(g.ReduceMax("x", axes=[2]), [-1, 1, 1, TOKENS])
    scores = g.Add(g.Reshape(scores, [-1, HEADS, TOKENS, TOKENS]), mask)
    joined = [-1, TOKENS, TOKENS]
    weights = (
        g.Reshape(g.Softmax(scores), joined)
        if masked_apart
        else g.Softmax(g.Reshape(scores, joined))
    )
    attention_ops(tmp_path, g, in_tokens(g, g.MatMul(weights, v)))


def test_each_window_may_have_a_mask_of_its_own(tmp_path):
    """As in Swin."""
    g = Graph()

    def mask(scores):
        windows = g.Reshape(scores, [-1, 2, HEADS, TOKENS, TOKENS])
        masked = g.Add(windows, reals(1, 2, 1, TOKENS, TOKENS))
        return g.Reshape(masked, [-1, HEADS, TOKENS, TOKENS])

    x = g.Concat("x", g.Neg("x"), axis=0)
    attention_ops(tmp_path, g, attend(g, *(in_heads(g, dense(g, x)) for _ in range(3)), mask))


@pytest.mark.parametrize("op", ["Split", "Gather"])
def test_one_product_may_give_queries_keys_and_values(tmp_path, op):
    """As in timm's transformers."""
    g = Graph()
    joined = g.Reshape(dense(g, "x", 3 * WIDTH), [-1, TOKENS, 3, HEADS, DEPTH])
    joined = g.Transpose(joined, perm=[2, 0, 3, 1, 4])
    if op == "Split":
        parts = [g.Squeeze(part, [0]) for part in g.Split(joined, results=3)]
    else:
        parts = [g.Gather(joined, i) for i in range(3)]
    attention_ops(tmp_path, g, attend(g, *parts))


@pytest.mark.parametrize("ones", ["Expand", "Tile", "constant"])
def test_googles_bert_fuses_and_skips_its_padding(tmp_path, ones):
    """It has one-hot embeddings, one matrix of tokens, and a mask that is multiplied by ones."""
    g = Graph()
    x = g.MatMul(g.OneHot(g.Reshape("x", [-1]), [6], [0.0, 1.0]), reals(6, WIDTH))
    x = g.LayerNormalization(g.Reshape(x, [-1, TOKENS, WIDTH]), reals(WIDTH))
    x = g.Reshape(x, [-1, WIDTH])
    shape = g.Concat(g.Shape("x"), [1], axis=0)
    ones = np.ones((1, TOKENS, 1)) if ones == "constant" else getattr(g, ones)([[[1.0]]], shape)
    mask = g.Mul(ones, g.Reshape(g.Cast(g.Greater("x", 0), to=FLOAT), [-1, 1, TOKENS]))
    bias = g.Mul(g.Sub(1.0, g.Unsqueeze(mask, [1])), -1e4)
    mixed = attend(g, *(in_heads(g, dense(g, x)) for _ in range(3)), lambda s: g.Add(s, bias))
    x = g.LayerNormalization(g.Add(dense(g, g.Reshape(mixed, [-1, WIDTH])), x), reals(WIDTH))
    x = g.Reshape(g.Add(g.Relu(dense(g, x)), x), [-1, TOKENS, WIDTH])
    ids = np.array([[1, 5, 6, -2, 0], [3, 2, -9, 0, 0]])
    ops = checked_ops(tmp_path, g, g.Gather(x, 0, axis=1), ["batch", TOKENS], ids, ids[:1])
    assert (ops["Linear"], ops["Embedding"], ops["Add"], ops.get("Relu")) == (5, 1, 1, None)
    np.savez(tmp_path / "in.npz", x=ids)
    report = qrt("run", tmp_path / "m.onnx", "-i", tmp_path / "in.npz", "-d", "CPU", "--profile")
    assert "Pack" in [row["op"] for row in report["profile"]]


def test_an_untrained_norm_fuses_in_tensorflows_spelling(tmp_path):
    g = Graph()
    mean = g.ReduceMean("x", axes=[-1])
    centred = g.Sub("x", mean)
    deviation = g.Sqrt(g.Add(g.ReduceMean(g.Mul(centred, centred), axes=[-1]), 1e-6))
    factor = g.Mul(g.Reciprocal(deviation), np.ones(WIDTH))
    y = g.Add(g.Mul("x", factor), g.Sub(np.zeros(WIDTH), g.Mul(mean, factor)))
    assert checked_ops(tmp_path, g, y, None, reals(2, TOKENS, WIDTH)) == {"LayerNormalization": 1}


MOVES = {
    "Pad": lambda g, x: g.Pad(x, [0, 0, 1, 0, 0, 0, 1, 2], np.uint8(90)),
    "Slice": lambda g, x: g.Slice(x, [1], [5], [2]),
    "Resize": lambda g, x: g.Resize(x, "", [1.0, 1.0, 2.0, 2.0]),
    "Pad with other bytes": lambda g, x: g.Pad(x, [0, 0, 1, 0, 0, 0, 1, 2]),
}


@pytest.mark.parametrize("name", MOVES)
def test_bytes_may_be_moved_on_their_way_to_a_convolution(tmp_path, name):
    g, grid = Graph(), (1 / 64, np.uint8(90))
    moved = g.DequantizeLinear(MOVES[name](g, g.QuantizeLinear("x", *grid)), *grid)
    weights = g.DequantizeLinear(RANDOM.integers(-99, 99, (3, 4, 2, 2), np.int8), 1 / 64)
    checked_ops(tmp_path, g, g.Conv(moved, weights), None, reals(2, 4, 5, 6))
    (layer,) = qrt("inspect", tmp_path / "m.onnx")["layers"]
    assert (layer["precision"] == "int8") == ("other" not in name)


def test_resizing_to_nothing_takes_no_memory_however_wide(tmp_path):
    shape = [1, 0, 2**34, 3]
    model = small_models.save_graph(
        tmp_path / "model.onnx",
        [small_models.node("Resize", ["x", "", "", "sizes"], ["y"], mode="linear")],
        {"x": ("float32", [1, 0, 4, 3])},
        {"y": ("float32", shape)},
        {"sizes": np.array(shape)},
    )
    feed = {"x": np.zeros((1, 0, 4, 3), np.float32)}
    assert list(run_tensors(model, feed)["y"].shape) == shape
