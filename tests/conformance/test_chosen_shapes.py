"""Comparing and quantizing models that choose their output shapes: detectors, voices, loops."""

import subprocess

import numpy as np
import pytest

from graphs import onnx
from support import QRT, qrt, run_rows

BOXES = np.array(
    [[0, 0, 10.5, 10.5], [20.5, 0, 30, 10.5], [0.5, 20.5, 10, 30], [40.5, 40.5, 50, 50]]
)
SCORES = np.array([0.9, 0.8, 0.7, 0.26])
LABELS = np.array([1, 2, 3, 4])


def save(path, text, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {text}')
    for name, given in weights.items():
        array = np.asarray(given)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    onnx.save(model, path)
    return path


def printed(*arguments):
    finished = subprocess.run([QRT, *arguments], capture_output=True, text=True, check=False)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout + finished.stderr


def samples(folder, *arrays):
    (folder / "data").mkdir()
    for i, x in enumerate(arrays):
        np.savez(folder / "data" / f"{i}.npz", x=x.astype(np.float32))
    return folder / "data"


DETECTION_OUTPUTS = {
    "apart": ("float[] boxes, float[] scores, int64[] labels", ""),
    "joined": ("float[] y", "y = Identity(rows)"),
    "padded": (
        "float[] y",
        """long = Concat<axis = 0>(rows, padding)
        order = Gather(long, first_six)
        y = Unsqueeze(order, zero)""",
    ),
}


def detector(path, layout, boxes=BOXES, scores=SCORES, labels=LABELS):
    """For an input of ones, it finds the given rows whose scores are over 0.25."""
    outputs, last_nodes = DETECTION_OUTPUTS[layout]
    text = f"""g (float[1, 8] x) => ({outputs}) {{
        all_scores = MatMul(x, w)
        by_class = Unsqueeze(all_scores, zero)
        chosen = NonMaxSuppression(all_boxes, by_class, most, overlap, least)
        index = Gather<axis = 1>(chosen, two)
        flat_boxes = Squeeze(all_boxes, zero)
        flat_scores = Squeeze(all_scores, zero)
        boxes = Gather(flat_boxes, index)
        scores = Gather(flat_scores, index)
        labels = Gather(all_labels, index)
        score_column = Unsqueeze(scores, one)
        label_column = Unsqueeze(labels, one)
        float_labels = Cast<to = 1>(label_column)
        rows = Concat<axis = 1>(boxes, score_column, float_labels)
        {last_nodes} }}"""
    numbers = {"zero": [0], "one": [1], "two": 2, "most": [9], "overlap": [0.5], "least": [0.25]}
    return save(
        path,
        text,
        w=np.tile(scores, (8, 1)) / 8,
        all_boxes=boxes[None],
        all_labels=labels,
        padding=np.zeros((6, 6)),
        first_six=np.arange(6),
        **numbers,
    )


@pytest.mark.parametrize("layout", DETECTION_OUTPUTS)
@pytest.mark.parametrize(
    ("change", "is_harmless"),
    [
        ({"boxes": BOXES[::-1], "scores": SCORES[::-1], "labels": LABELS[::-1]}, True),
        ({"scores": [0.84, 0.85, 0.7, 0.24]}, True),  # two swap, and one misses the threshold
        ({"boxes": BOXES + 0.1}, True),
        ({"scores": [0.9, 0.1, 0.7, 0.26]}, False),
        ({"scores": [0.9, 0.8, 0.7, 0.95]}, False),
        ({"scores": [0.1, 0.1, 0.1, 0.1]}, False),
        ({"boxes": BOXES + np.array([[0], [5], [0], [0]])}, False),
        ({"labels": [1, 2, 7, 4]}, False),
    ],
)
def test_only_changes_to_confident_rows_count(tmp_path, layout, change, is_harmless):
    pair = detector(tmp_path / "a.onnx", layout), detector(tmp_path / "b.onnx", layout, **change)
    data = samples(tmp_path, np.ones((1, 8)))
    for models in pair, pair[::-1]:
        agreement = qrt("compare", *models, "--data", data)["row_agreement"]
        assert agreement > 0.99 if is_harmless else agreement < 0.93


@pytest.mark.parametrize("layout", DETECTION_OUTPUTS)
def test_a_detector_lists_its_rows(tmp_path, layout):
    data = samples(tmp_path, np.full((1, 8), 0.5), np.zeros((1, 8)))
    some, none = (
        row["detections"] for row in run_rows(detector(tmp_path / "a.onnx", layout), data)
    )
    got = [np.hstack(list(row.values())) for row in some]
    np.testing.assert_allclose(got, np.c_[BOXES, SCORES / 2, LABELS][:3], rtol=1e-5)
    assert none == []


def test_a_detector_is_quantized_and_tuned(tmp_path):
    data = samples(tmp_path, *np.random.default_rng(0).uniform(0, 1.1, (12, 1, 8)))
    command = "quantize", detector(tmp_path / "a.onnx", "apart"), "--data", data
    assert "Row agreement" in printed(*command, "-o", tmp_path / "b.onnx")
    tuned = printed(*command, "-o", tmp_path / "c.onnx", "--max-drop", "1%")
    assert "row_agreement" in tuned


def test_a_check_that_finds_nothing_says_so(tmp_path):
    data = samples(tmp_path, *np.random.default_rng(0).uniform(0, 0.1, (6, 1, 8)))
    model = detector(tmp_path / "a.onnx", "apart")
    assert "lists no rows" in printed("quantize", model, "--data", data, "-o", tmp_path / "b.onnx")


def voice(path, duration=8000.5, pitch=0.3, phase=0.0, gain=1.0):
    """For an input of ones, it gives a tone of about that many samples."""
    text = """g (float[1, 8] x) => (float[] y) {
        [durations] exact = MatMul(x, duration)
        [pitch] step = MatMul(x, pitch)
        whole = Ceil(exact)
        total = ReduceSum<keepdims = 0>(whole)
        length = Cast<to = 7>(total)
        lengths = Unsqueeze(length, zero)
        shape = Concat<axis = 0>(ones, lengths)
        steps = Expand(step, shape)
        sums = CumSum(steps, two)
        angles = Add(sums, phase)
        tone = Sin(angles)
        [decoder] filtered = Conv(tone, filter)
        [last] y = Conv(filtered, unit) }"""
    return save(
        path,
        text,
        duration=np.full((8, 2), duration / 16),
        pitch=np.full((8, 1), pitch / 8),
        filter=np.full((1, 1, 3), gain / 3),
        unit=np.ones((1, 1, 1)),
        phase=phase,
        zero=[0],
        ones=[1, 1],
        two=2,
    )


@pytest.mark.parametrize(
    ("change", "least", "most", "length_error"),
    [
        ({"phase": 3.0}, 0, 0.08, 0),
        ({"duration": 8200.5}, 0, 0.1, 0.025),
        ({"gain": 0.25}, 0.499, 0.501, 0),  # loudness is the root of the amplitude
        ({"pitch": 0.4}, 0.5, 2, 0),
    ],
)
def test_sounds_are_compared_by_their_spectra(tmp_path, change, least, most, length_error):
    pair = voice(tmp_path / "a.onnx"), voice(tmp_path / "b.onnx", **change)
    got = qrt("compare", *pair, "--data", samples(tmp_path, np.ones((1, 8))))
    assert got["outputs"][0]["compared_as"] == "spectra"
    assert least <= got["relative_error"] <= most
    assert got["length_error"] == pytest.approx(length_error, abs=1e-3)


def test_layers_that_decide_timing_or_end_a_signal_stay_in_float(tmp_path):
    data = samples(tmp_path, *np.random.default_rng(0).uniform(0.2, 0.6, (6, 1, 8)))
    command = "quantize", voice(tmp_path / "a.onnx"), "--data", data, "-o", tmp_path / "b.onnx"
    kept = [line for line in printed(*command).splitlines() if line.startswith("Kept")]
    assert kept == [
        "Kept in float: durations (it decides a duration or a phase)",
        "Kept in float: pitch (it decides a duration or a phase)",
        "Kept in float: last (it is the last layer of a signal)",
    ]


def doubling_loop(path, limit):
    text = """g (float[1, 8] x) => (float[] y) {
        start = MatMul(x, w)
        last, y = Loop(most, go, start) <body = b (int64 i, bool c, float[1, 2] v)
                => (bool more, float[1, 2] next, float[1, 2] row) {
            next = Add(v, v)
            row = Identity(next)
            top = ReduceMax<keepdims = 0>(next)
            more = Less(top, limit) }> }"""
    return save(path, text, w=np.full((8, 2), 1 / 8), most=99, go=True, limit=limit)


@pytest.mark.parametrize(("iterations", "length_error"), [(11, 0), (7, 0.2)])
def test_a_loop_may_end_one_iteration_apart(tmp_path, iterations, length_error):
    pair = (
        doubling_loop(tmp_path / "a.onnx", 1e3),
        doubling_loop(tmp_path / "b.onnx", 2.0**iterations),
    )
    got = qrt("compare", *pair, "--data", samples(tmp_path, np.ones((1, 8))))
    assert got["relative_error"] == 0
    assert got["length_error"] == pytest.approx(length_error)
