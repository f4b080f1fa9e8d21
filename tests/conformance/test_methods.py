"""The calibrators against numpy, and every approach's files in ONNX Runtime and OpenVINO."""

import numpy as np
import pytest

from support import HAS_VNNI, qrt, run_tensors

onnx = pytest.importorskip("onnx")

WIDTH, HIDDEN, WORDS, LENGTH, SAMPLES = 32, 64, 50, 12, 100


def save_model(path, signature, body, constants):
    model = onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["" : 17]> model {signature} {{ {body} }}'
    )
    for node in model.graph.node:
        node.name = node.output[0]
    for name, array in constants.items():
        array = np.asarray(array)
        stored = array.astype(np.float32) if array.dtype.kind == "f" else array
        model.graph.initializer.append(onnx.numpy_helper.from_array(stored, name))
    onnx.save(model, path)
    return path


def quantize(model, output, *flags):
    qrt("quantize", model, "-o", output, "-d", "CPU", "--threads", 1, *flags)
    return output


# ---- Calibrators ----


def magnitudes_histogram(x):
    counts, edges = np.histogram(np.abs(x), bins=1024, range=(0, np.abs(x).max()))
    return counts.astype(float), edges[1]


def hist_threshold(x):
    counts, width = magnitudes_histogram(x)
    return (np.argmax(np.cumsum(counts) >= 0.99999 * x.size) + 0.5) * width


def kl_threshold(x):
    counts, width = magnitudes_histogram(x)

    def divergence(cut):
        kept = counts[:cut]
        filled = kept > 0
        level = np.minimum(np.arange(cut) // (cut // 127), 126)
        q = (np.bincount(level, kept) / np.maximum(np.bincount(level, filled), 1))[level]
        p = kept.copy()
        p[-1] += counts[cut:].sum()
        p, q = p[filled] / p.sum(), q[filled] / kept.sum()
        return np.sum(p * np.log(p / q))

    return (min((c for c in range(511, 1024) if counts[c - 1]), key=divergence) + 0.5) * width


def mse_threshold(x):
    def error(threshold):
        step = threshold / 127
        return np.mean((np.clip(np.rint(x / step), -127, 127) * step - x) ** 2)

    return min(np.abs(x).max() * np.arange(50, 101) / 100, key=error)


def mean_extremes(x):
    return x.min(axis=(1, 2)).mean(), x.max(axis=(1, 2)).mean()


# Each symmetric threshold, and how near it must be, as a share of the greatest magnitude.
THRESHOLDS = {
    "minmax": (lambda x: np.abs(x).max(), 1e-5),
    "absmax": (lambda x: np.abs(x).max(), 1e-5),
    "mean-minmax": (lambda x: np.abs(mean_extremes(x)).max(), 1e-5),
    "percentile": (lambda x: np.percentile(np.abs(x), 99.999, method="inverted_cdf"), 1 / 2048),
    "hist": (hist_threshold, 1.01 / 1024),
    "kl": (kl_threshold, 2 / 1024),
    "mse": (mse_threshold, 0.0101),
}


@pytest.fixture(scope="module")
def one_layer(tmp_path_factory):
    """Its input has long tails, and grows from sample to sample so that histograms regroup."""
    folder = tmp_path_factory.mktemp("calibrators")
    random = np.random.default_rng(1)
    x = random.laplace(0.5, 1, (200, 64, WIDTH)) * np.geomspace(0.1, 1, 200)[:, None, None]
    x, w = x.astype(np.float32), random.normal(size=(WIDTH, WIDTH)).astype(np.float32)
    signature = f"(float[n,64,{WIDTH}] x) => (float[n,64,{WIDTH}] y)"
    model = save_model(folder / "model.onnx", signature, "y = MatMul(x, w)", {"w": w})
    np.savez(folder / "data.npz", x=x)

    def thresholds(*flags):
        data = ("--data", folder / "data.npz", "--approach", "static")
        as_given = ("--calibrate", "all", "--no-repair", "--allow-over-budget")
        output = quantize(model, folder / "int8.onnx", *data, *as_given, *flags)
        return qrt("inspect", output, "--thresholds")["thresholds"][0]

    return x, w, thresholds


@pytest.mark.parametrize("calibrator", THRESHOLDS)
def test_thresholds_match_numpy(one_layer, calibrator):
    x, w, thresholds = one_layer
    listed = thresholds("--calibrator", calibrator, "--activations", "symmetric")
    calculate, share = THRESHOLDS[calibrator]
    for role, tensor in (("input", x), ("output", x @ w)):
        exact = tensor.astype(float)
        assert listed[role] == pytest.approx(calculate(exact), abs=share * np.abs(exact).max())
    assert listed["weight"] == pytest.approx(np.abs(w).max())


def test_asymmetric_ranges_match_numpy_within_a_step(one_layer):
    x, _, thresholds = one_layer
    for calibrator, (low, high) in (
        ("minmax", (x.min(), x.max())),
        ("mean-minmax", mean_extremes(x)),
    ):
        listed = thresholds("--calibrator", calibrator)["input_range"]
        assert listed == pytest.approx([low, high], abs=float(high - low) / 255 / 2)


# ---- Other runtimes ----

BLOCK = """
    words = Gather(table, ids)
    normed = LayerNormalization(words, gamma, beta)
    up = MatMul(normed, w_up)
    active = Relu(up)
    down = MatMul(active, w_down)
    side = MatMul(normed, w_side)
    sum = Add(down, side)
    turned = Transpose(table)
    tied = MatMul(sum, turned)
    first = Gather<axis=1>(sum, zero)
    shifted = Sub(first, shift)
    head = Gemm(shifted, w_head, b_head)
"""
OUTPUTS = ["tied", "head"]

METHODS = {
    "auto": "--data",
    "static": "--data --approach static",
    "static-symmetric": "--data --approach static --activations symmetric --weights per-tensor",
    "static-mse": "--data --approach static --calibrator mse --weight-range asymmetric",
    "dynamic": "--approach dynamic",
    "dynamic-asymmetric": "--approach dynamic --weight-range asymmetric",
    "dynamic-smoothed": "--data --approach dynamic --weights per-tensor",
    "weights": "--approach weights",
    "weights-asymmetric": "--approach weights --weight-range asymmetric",
}


@pytest.fixture(scope="module")
def block(tmp_path_factory):
    """A float model with a tied table, shared inputs, and a matrix with channels below zero."""
    folder = tmp_path_factory.mktemp("runtimes")
    random = np.random.default_rng(2)
    shapes = {"up": (WIDTH, HIDDEN), "down": (HIDDEN, WIDTH), "side": (WIDTH, WIDTH)}
    constants = {f"w_{k}": random.normal(size=s) / np.sqrt(s[0]) for k, s in shapes.items()}
    constants |= {
        "table": random.normal(size=(WORDS, WIDTH)),
        "gamma": random.uniform(0.5, 3, WIDTH),
        "beta": random.normal(size=WIDTH),
        "shift": np.where(np.arange(WIDTH) % 4, 0.0, 10.0),
        "w_head": random.normal(size=(WIDTH, 8)),
        "b_head": random.normal(size=8),
        "zero": np.int64(0),
    }
    signature = f"(int64[n,s] ids) => (float[n,s,{WORDS}] tied, float[n,8] head)"
    model = save_model(folder / "model.onnx", signature, BLOCK, constants)
    feed = {"ids": random.integers(WORDS, size=(SAMPLES, LENGTH))}
    np.savez(folder / "data.npz", **feed)
    return model, feed, run_tensors(model, feed)


@pytest.fixture(scope="module", params=METHODS)
def quantized(request, block):
    """The file, and qrt's own results from it."""
    model, feed, _ = block
    flags = METHODS[request.param].split()
    if flags[0] == "--data":
        flags.insert(1, model.with_name("data.npz"))
    path = quantize(model, model.with_name(request.param + ".onnx"), *flags)
    return path, run_tensors(path, feed)


def rms(x):
    return np.sqrt(np.mean(np.square(x)))


def assert_as_accurate(block, quantized, results):
    for name, result in zip(OUTPUTS, results, strict=True):
        exact = block[2][name]
        assert rms(result - exact) <= 1.25 * rms(quantized[1][name] - exact), name


def test_the_file_is_valid_accurate_and_fuses_again(block, quantized):
    path, results = quantized
    onnx.checker.check_model(path, full_check=True)
    for name in OUTPUTS:
        assert 0 < rms(results[name] - block[2][name]) < 0.04 * rms(block[2][name])
    report = qrt("inspect", path, "--thresholds")
    assert report["ops"] == qrt("inspect", block[0])["ops"]
    approaches = {row["node"]: row["approach"] for row in report["thresholds"]}
    assert approaches.keys() == {"words", "up", "down", "side", "tied", "head"}
    assert "float" not in approaches.values()
    if path.stem != "auto":
        assert approaches["down"] == path.stem.split("-")[0]


def test_a_tied_table_is_stored_once_unless_the_head_needs_another_form(quantized):
    path, _ = quantized
    sizes = [np.prod(tensor.dims) for tensor in onnx.load(path).graph.initializer]
    flags = METHODS[path.stem]
    another_form = "per-tensor" in flags or "--weight-range" in flags
    assert sizes.count(WORDS * WIDTH) == 1 + another_form


def test_onnx_runtime_keeps_the_accuracy(block, quantized):
    onnxruntime = pytest.importorskip("onnxruntime")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # Both runtimes quantize the inputs of INT8 weights by themselves, unless they are told not to.
    options.add_session_config_entry("session.qdq_matmulnbits_accuracy_level", "1")
    options.add_session_config_entry("session.x64quantprecision", "1")  # exact without VNNI too
    session = onnxruntime.InferenceSession(quantized[0], options)
    assert_as_accurate(block, quantized, session.run(OUTPUTS, block[1]))


def test_openvino_keeps_the_accuracy(block, quantized):
    """The static head has negative factors on a matrix, which the writer shields for OpenVINO."""
    openvino = pytest.importorskip("openvino")
    path = quantized[0]
    if path.stem == "static":
        assert "head/shield" in {node.name for node in onnx.load(path).graph.node}
    settings = {
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": 1,
        "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0,
    }
    compiled = openvino.Core().compile_model(path, "CPU", settings)
    results = compiled(block[1])
    if HAS_VNNI:
        assert_as_accurate(block, quantized, [results[name] for name in OUTPUTS])
