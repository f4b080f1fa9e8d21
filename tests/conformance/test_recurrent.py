"""RNN, GRU and LSTM on the CPU, against ONNX Runtime: as read, quantized, and written again."""

import numpy as np
import pytest

from graphs import MICROSOFT, Graph, assert_outputs, onnx, run_in_runtime, save
from support import qrt, run_tensors

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
FUNCTIONS = {"RNN": 1, "GRU": 2, "LSTM": 3}


def uniform(random, *shape, size=1.0):
    return random.uniform(-size, size, shape).astype(np.float32)


def weights(random, op, ways, depth, units):
    rows = GATES[op] * units
    return [
        uniform(random, ways, rows, depth, size=2 / depth**0.5),
        uniform(random, ways, rows, units, size=1 / units**0.5),
        uniform(random, ways, 2 * rows, size=0.5),
    ]


def random_attributes(random, op, ways):
    attributes = {"linear_before_reset": int(random.integers(2))} if op == "GRU" else {}
    if random.random() < 0.25:
        attributes["clip"] = 0.8
    if op == "LSTM" and random.random() < 0.2:
        attributes["input_forget"] = 1
    if random.random() < 0.3:
        gate = ["Relu", "Tanh"] if op == "RNN" else ["HardSigmoid", "Sigmoid"]
        names = []
        for _ in range(ways):
            names += [random.choice(gate), *random.choice(["Relu", "Tanh"], FUNCTIONS[op] - 1)]
        attributes["activations"] = [str(name) for name in names]
        if hard := names.count("HardSigmoid"):
            attributes["activation_alpha"] = [0.3, 0.15][:hard]
            attributes["activation_beta"] = [0.4, 0.6][:hard]
    return attributes


def random_layer(path, seed):
    """One op, with a random choice of its sizes, optional inputs and attributes."""
    random = np.random.default_rng(seed)
    op = list(GATES)[seed % 3]
    direction = str(random.choice(["forward", "reverse", "bidirectional"]))
    ways = 1 + (direction == "bidirectional")
    units, batch = int(random.choice([1, 7, 16, 33, 64, 81, 260])), random.choice([1, 2, 5, 13, 51])
    x = uniform(random, random.integers(1, 7), batch, 9)
    w, r, bias = weights(random, op, ways, 9, units)
    lengths = random.integers(0, len(x) + 1, batch).astype(np.int32)
    lengths[0] = len(x)
    optional = [bias, lengths, uniform(random, ways, batch, units)]
    if op == "LSTM":
        optional += [uniform(random, ways, batch, units), uniform(random, ways, 3 * units)]
    g = Graph()
    outputs = getattr(g, op)(
        "x",
        w,
        r,
        *[given if random.random() < 0.6 else "" for given in optional],
        results=2 + (op == "LSTM"),
        hidden_size=units,
        direction=direction,
        **random_attributes(random, op, ways),
    )
    return save(path, g.nodes, x, g.constants, outputs), {"x": x}


@pytest.mark.parametrize("seed", range(45))
def test_a_layer_matches_before_and_after_it_is_written(tmp_path, seed):
    path, feed = random_layer(tmp_path / "model.onnx", seed)
    expected = run_in_runtime(path, feed)
    assert_outputs(run_tensors(path, feed), expected, 2e-5)
    qrt("optimize", path, "-o", tmp_path / "written.onnx")
    assert_outputs(run_in_runtime(tmp_path / "written.onnx", feed), expected, 2e-5)


def tagger(path, op, ways):
    """Two batch-first layers, among the ops that PyTorch's exporter writes."""
    random, g, units = np.random.default_rng(1), Graph(), 40
    x = uniform(random, 3, 30, 24)
    y = g.Transpose("x", perm=[1, 0, 2])
    shape = g.Concat([2 * ways], g.Gather(g.Shape(y), [1]), [units], axis=0)
    zeros = g.ConstantOfShape(shape) if op == "LSTM" else g.Expand(np.float32([[[0]]]), shape)
    steps = g.Cast(g.Gather(g.Shape(y), [0]), to=onnx.TensorProto.INT32)
    lengths = g.Expand(steps, g.Gather(g.Shape(y), [1]))
    for layer, depth in enumerate([24, ways * units]):
        state = g.Slice(zeros, [layer * ways], [(layer + 1) * ways], [0])
        y = getattr(g, op)(
            y,
            *weights(random, op, ways, depth, units),
            lengths if op == "RNN" else "",
            *[state] * (1 + (op == "LSTM")),
            name=f"layer{layer}",
            hidden_size=units,
            direction=["forward", "bidirectional"][ways - 1],
            **({"linear_before_reset": 1} if op == "GRU" else {}),
        )
        if ways == 1:
            y = g.Squeeze(y, [1])
        else:
            y = g.Reshape(g.Transpose(y, perm=[0, 2, 1, 3]), [0, 0, -1])
    y = g.Transpose(y, perm=[1, 0, 2])
    return g.save(path, y, x, ["batch", "time", 24]), {"x": x}


def precisions(path):
    return {layer["node"]: layer["precision"] for layer in qrt("inspect", path)["layers"]}


def assert_only_layers_are_left(path):
    ops = qrt("inspect", path)["ops"]
    assert ops == {"Linear": 2, "Recurrence": 2}


@pytest.mark.parametrize(("op", "ways"), [("LSTM", 2), ("GRU", 1), ("RNN", 2)])
def test_what_an_exporter_adds_is_removed(tmp_path, op, ways):
    path, feed = tagger(tmp_path / "model.onnx", op, ways)
    assert_only_layers_are_left(path)
    assert_outputs(run_tensors(path, feed), run_in_runtime(path, feed), 2e-5)


@pytest.mark.parametrize(("op", "ways"), [("LSTM", 2), ("GRU", 1)])
@pytest.mark.parametrize(
    ("options", "precision", "tolerance"),
    [
        ([], "int8", 0.02),
        (["--data", "DATA", "--approach", "static"], "int8", 0.02),
        (["--data", "DATA", "--approach", "dynamic", "--smoothing", "0.5"], "int8", 0.02),
        (["--approach", "weights", "--layer", "*:weight-range=asymmetric"], "mixed", 1e-4),
        (["--approach", "weights", "--weights", "per-tensor"], "mixed", 1e-4),
    ],
)
def test_a_quantized_layer_is_standard_and_is_read_back(
    tmp_path, op, ways, options, precision, tolerance
):
    path, feed = tagger(tmp_path / "model.onnx", op, ways)
    data, quantized = tmp_path / "data.npz", tmp_path / "int8.onnx"
    np.savez(data, x=uniform(np.random.default_rng(2), 16, 30, 24))
    qrt("quantize", path, "-o", quantized, *[data if o == "DATA" else o for o in options])
    names = ["layer0/input", "layer0", "layer1/input", "layer1"]
    assert precisions(quantized) == dict.fromkeys(names, precision)
    assert_only_layers_are_left(quantized)
    onnx.checker.check_model(onnx.load(quantized), full_check=True)
    assert quantized.stat().st_size < path.stat().st_size / 2
    got = run_tensors(quantized, feed)
    assert_outputs(got, run_in_runtime(quantized, feed), tolerance)
    assert_outputs(got, run_in_runtime(path, feed), 0.03)


def test_openvino_runs_a_quantized_layer(tmp_path):
    openvino = pytest.importorskip("openvino")
    path, feed = tagger(tmp_path / "model.onnx", "GRU", 1)
    quantized = tmp_path / "int8.onnx"
    qrt("quantize", path, "-o", quantized)
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
    got = openvino.Core().compile_model(quantized, "CPU", settings)(feed)[0]
    np.testing.assert_allclose(got, *run_tensors(quantized, feed).values(), atol=0.02)


@pytest.mark.parametrize(
    ("pattern", "kept"), [("layer1", ["layer1/input", "layer1"]), ("*0/input", ["layer0/input"])]
)
def test_a_rule_for_a_layer_covers_its_input(tmp_path, pattern, kept):
    path, feed = tagger(tmp_path / "model.onnx", "LSTM", 2)
    quantized = tmp_path / "int8.onnx"
    qrt("quantize", path, "-o", quantized, "--layer", f"{pattern}:approach=float")
    assert [name for name, bits in precisions(quantized).items() if bits == "fp32"] == kept
    assert_outputs(run_tensors(quantized, feed), run_in_runtime(quantized, feed), 0.02)


def test_a_rule_may_name_the_op(tmp_path):
    path, _ = tagger(tmp_path / "model.onnx", "GRU", 1)
    qrt("quantize", path, "-o", tmp_path / "int8.onnx", "--layer", "gru:approach=weights")
    assert set(precisions(tmp_path / "int8.onnx").values()) == {"mixed"}


def test_data_improves_the_rounding_of_the_state_weights(tmp_path):
    """The input has two degrees of freedom, so the states are strongly correlated."""
    random, g = np.random.default_rng(6), Graph()
    x = uniform(random, 16, 40, 2)
    y = g.LSTM(g.Transpose("x", perm=[1, 0, 2]), *weights(random, "LSTM", 1, 2, 48), hidden_size=48)
    y = g.MatMul(g.Transpose(g.Squeeze(y, [1]), perm=[1, 0, 2]), np.eye(48))
    path, quantized = g.save(tmp_path / "model.onnx", y, x, ["batch", 40, 2]), tmp_path / "q.onnx"
    np.savez(tmp_path / "data.npz", x=uniform(random, 32, 40, 2))
    errors = []
    for rounding in ("nearest", "compensated"):
        options = ["--data", tmp_path / "data.npz", "--layer", f"*:rounding={rounding}"]
        options += ["--ignore", "*/input", "--approach", "weights"]
        qrt("quantize", path, "-o", quantized, *options)
        got, expected = run_tensors(quantized, {"x": x}), run_in_runtime(path, {"x": x})
        errors.append(np.linalg.norm(got[y] - expected[y]))
    assert errors[1] < 0.6 * errors[0]


def test_compare_measures_the_recurrence(tmp_path):
    path, feed = tagger(tmp_path / "model.onnx", "LSTM", 2)
    np.savez(tmp_path / "data.npz", **feed)
    qrt("quantize", path, "-o", tmp_path / "int8.onnx")
    report = qrt("compare", path, tmp_path / "int8.onnx", "--data", tmp_path / "data.npz")
    layers = [layer for layer in report["layers"] if layer["op"] == "Recurrence"]
    assert len(layers) == 2
    assert all(30 < layer["sqnr_db"] < 70 for layer in layers)


@pytest.mark.parametrize("kind", [np.int8, np.uint8])
@pytest.mark.parametrize("per_channel", [False, True])
def test_dynamic_quantize_lstm_keeps_its_8_bit_weights(tmp_path, kind, per_channel):
    random, g, units = np.random.default_rng(3), Graph(), 20
    x, shape = uniform(random, 6, 3, 9), (2, 4 * units) if per_channel else (2,)
    # Seven bits, since ONNX Runtime's sums can saturate on processors without VNNI.
    middle = 0 if kind == np.int8 else 110
    matrices = [(random.integers(-63, 64, (2, k, 4 * units)) + middle) for k in (9, units)]
    parameters = []
    for _ in matrices:
        parameters += [random.uniform(0.002, 0.005, shape), np.full(shape, middle, kind)]
    outputs = g.DynamicQuantizeLSTM(
        "x",
        *[matrix.astype(kind) for matrix in matrices],
        uniform(random, 2, 8 * units),
        *[""] * 4,
        *parameters,
        results=3,
        domain=MICROSOFT,
        hidden_size=units,
        direction="bidirectional",
    )
    path = save(tmp_path / "model.onnx", g.nodes, x, g.constants, outputs)
    expected = run_in_runtime(path, {"x": x})
    assert list(precisions(path).values()) == ["int8", "int8"]
    assert_outputs(run_tensors(path, {"x": x}), expected, 5e-3)
    qrt("optimize", path, "-o", tmp_path / "written.onnx")
    assert list(precisions(tmp_path / "written.onnx").values()) == ["int8", "int8"]
    assert_outputs(run_in_runtime(tmp_path / "written.onnx", {"x": x}), expected, 5e-3)


def test_the_steps_of_an_unrolled_loop_share_their_weights(tmp_path):
    random, g, y = np.random.default_rng(4), Graph(), "x"
    x = uniform(random, 1, 1, 96)
    shared = [g.Identity(w) for w in weights(random, "LSTM", 1, 96, 96)]
    for _ in range(4):
        y = g.LSTM(y, *shared, "", y, results=2, hidden_size=96)[1]
    path, quantized = g.save(tmp_path / "model.onnx", y, x), tmp_path / "int8.onnx"
    qrt("quantize", path, "-o", quantized)
    assert quantized.stat().st_size < path.stat().st_size / 3
    assert set(precisions(quantized).values()) == {"int8"}
    assert_outputs(run_tensors(quantized, {"x": x}), run_in_runtime(path, {"x": x}), 0.02)


@pytest.mark.parametrize(
    ("inputs", "attributes", "message"),
    [
        ([], {"activations": ["Elu"]}, "the activations Elu are not supported"),
        ([], {"clip": -1.0}, "clip must be above 0"),
        ([np.int32([3])], {}, "sequence length"),
        ([np.int32([-1])], {}, "sequence length"),
    ],
)
def test_a_bad_layer_is_refused(tmp_path, inputs, attributes, message):
    random, g = np.random.default_rng(5), Graph()
    x = uniform(random, 2, 1, 4)
    y = g.RNN("x", *weights(random, "RNN", 1, 4, 4), *inputs, hidden_size=4, **attributes)
    with pytest.raises(AssertionError, match=message):
        run_tensors(g.save(tmp_path / "model.onnx", y, x), {"x": x})
