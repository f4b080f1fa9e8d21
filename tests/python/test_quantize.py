"""qrt.quantize: each form of the same samples must give the model that the command does."""

import itertools
import json
import pickle

import numpy as np
import pytest

import qrt
import small_models
import support
from qrt._encoding import encode_options
from small_models import WIDTH, normal

TEXTS, PAIRS = small_models.sentences(12, 1), small_models.sentences(12, 2)
ROWS = normal(5, 12, WIDTH)
STATIC = {"approach": "static", "calibrator": "minmax", "device": "CPU"}
STATIC_FLAGS = [word for key, value in STATIC.items() for word in (f"--{key}", value)]


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    return small_models.bert(tmp_path_factory.mktemp("quantize") / "bert")


@pytest.fixture(scope="module")
def perceptron(tmp_path_factory):
    return small_models.perceptron(tmp_path_factory.mktemp("quantize") / "perceptron.onnx")


def constants(path):
    tensors = small_models.onnx.load(path).graph.initializer
    return {t.name: small_models.onnx.numpy_helper.to_array(t).tobytes() for t in tensors}


def assert_same_as_command(model, data, file, folder):
    support.qrt("quantize", model, "--data", file, "-o", folder / "command.onnx", *STATIC_FLAGS)
    report = qrt.quantize(model, folder / "python.onnx", data, **STATIC)
    assert (report["samples"], report["checked_samples"]) == (9, 3)
    assert report["quantized"] > 0
    assert constants(folder / "python.onnx") == constants(folder / "command.onnx")


@pytest.mark.parametrize(
    ("form", "paired"),
    [
        (lambda file: file, False),
        (lambda _: (text for text in TEXTS), False),
        (lambda _: np.array(TEXTS), False),
        (lambda _: [{"id": np.int64(1), "sentence": t, "label": np.nan} for t in TEXTS], False),
        (lambda _: {"text": TEXTS}, False),
        (lambda _: zip(TEXTS, PAIRS, strict=True), True),
        (lambda _: {"hypothesis": PAIRS, "premise": TEXTS}, True),
    ],
)
def test_texts_in_any_form(bert, form, paired, tmp_path):
    file = tmp_path / "data.jsonl"
    rows = [
        {"sentence1": text, "sentence2": pair} if paired else {"text": text}
        for text, pair in zip(TEXTS, PAIRS, strict=True)
    ]
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    assert_same_as_command(bert, form(file), file, tmp_path)


@pytest.mark.parametrize(
    "data",
    [
        ROWS,
        np.asfortranarray(ROWS.astype(np.float64)),
        [row[None] for row in ROWS],
        [{"x": row[None], "labels": 1} for row in ROWS],
        {"x": ROWS},
        ROWS.tolist(),
    ],
)
def test_arrays_in_any_form(perceptron, data, tmp_path):
    np.savez(tmp_path / "data.npz", x=ROWS)
    assert_same_as_command(perceptron, data, tmp_path / "data.npz", tmp_path)


@pytest.mark.parametrize("wrap", [str, lambda text: {"text": text}])
@pytest.mark.parametrize(("samples", "taken"), [(None, 300), (5, 5)])
def test_an_endless_source_is_read_only_as_far_as_needed(bert, wrap, samples, taken, tmp_path):
    counter = itertools.count()
    source = (wrap(TEXTS[i % len(TEXTS)]) for i in counter)
    report = qrt.quantize(bert, tmp_path / "int8", source, samples=samples, calibrate="on")
    assert report["samples"] + report["checked_samples"] == min(taken, len(TEXTS))
    assert next(counter) == taken


def test_needs_no_data_and_takes_lists_of_options(bert, tmp_path):
    everything = qrt.quantize(bert, tmp_path / "all")
    fewer = qrt.quantize(bert, tmp_path / "fewer", ignore=["*intermediate*", "*pooler*"])
    assert fewer["quantized"] < everything["quantized"]
    before, after = (qrt.TextModel(m, "CPU").classify("a gem") for m in (bert, tmp_path / "all"))
    assert after["scores"] == pytest.approx(before["scores"], abs=0.03)


@pytest.mark.parametrize(
    ("data", "kind", "message"),
    [
        ([], qrt.InvalidError, "no samples"),
        (["a", None], TypeError, r"samples\[1\] is NoneType"),
        ([("a gem", 1)], TypeError, r"samples\[0\] is tuple"),
        ([["a", "b", "c"]], qrt.InvalidError, r"samples\[0\] holds"),
        (["a", ("a", "b")], qrt.InvalidError, "pair"),
        ([{"text": "a"}, "b"], qrt.InvalidError, r"samples\[1\] is not a dict"),
        ([{"input_ids": [[[1]]]}], qrt.InvalidError, r"samples\[0\]: .* has 3 axes"),
        ([{"colour": "a", "shape": "b", "size": "c"}], qrt.InvalidError, r"^data\b.*colour"),
        ({"text": "a gem"}, TypeError, "single sample"),
        ("absent.tsv", FileNotFoundError, r"absent\.tsv"),
    ],
)
def test_wrong_data_is_explained(bert, data, kind, message, tmp_path):
    with pytest.raises(kind, match=message):
        qrt.quantize(bert, tmp_path / "int8", data)
    assert not list(tmp_path.iterdir())


def test_the_tuner_reads_the_labels_of_rows(bert, tmp_path):
    results = qrt.TextModel(bert, "CPU").classify(TEXTS)
    rows = {"text": TEXTS, "label": np.argmax([result["scores"] for result in results], axis=1)}
    for label_map, accuracy in [(None, 1), ({0: "yes", 1: "no"}, 0)]:
        report = qrt.quantize(bert, tmp_path / "int8", rows, max_drop=1, label_map=label_map)
        assert (report["tuning"]["metric"], report["tuning"]["baseline"]) == ("accuracy", accuracy)


def test_a_list_of_channels_is_one_value():
    words = encode_options({"mean": [1, 2.5, 3], "scale": (4, 5, 6)})
    assert words == (b"mean", b"1,2.5,3", b"scale", b"4,5,6")


def closeness_to(original):
    def outputs(path):
        return qrt.Session(path, "CPU").run(None, {"x": ROWS})[0]

    return lambda path: -np.abs(outputs(path) - outputs(original)).mean()


def test_tunes_by_the_users_score(perceptron, tmp_path):
    score = closeness_to(perceptron)
    qrt.quantize(perceptron, tmp_path / "plain.onnx", ROWS, **STATIC)
    allowed = -score(tmp_path / "plain.onnx") * 0.9
    tuned = tmp_path / "tuned.onnx"
    report = qrt.quantize(perceptron, tuned, ROWS, score=score, max_drop=allowed, **STATIC)
    assert report["trials"] > 1
    assert report["tuning"]["score"] == pytest.approx(score(tuned))
    assert score(tuned) >= -allowed


def test_a_missed_goal_raises_with_the_report(perceptron, tmp_path):
    score, output = closeness_to(perceptron), tmp_path / "best.onnx"
    with pytest.raises(qrt.GoalMissedError) as raised:
        qrt.quantize(perceptron, output, ROWS, score=score, max_drop=1e-9, max_trials=1, **STATIC)
    report = pickle.loads(pickle.dumps(raised.value)).report
    assert report["tuning"]["score"] == pytest.approx(score(output))


def test_a_model_over_the_budget_raises_and_is_saved_only_if_allowed(perceptron, tmp_path):
    output = tmp_path / "int8.onnx"
    # Each sample is loud in a channel of its own, so fixed ranges clip those that are held back.
    rows = np.eye(12, WIDTH, dtype=np.float32) * 10 + ROWS / 1000
    with pytest.raises(qrt.GoalMissedError, match='"allow_over_budget" saves it') as raised:
        qrt.quantize(perceptron, output, rows, smoothing=1, **STATIC)
    assert not raised.value.report["saved"]
    assert not list(tmp_path.iterdir())
    report = qrt.quantize(perceptron, output, rows, smoothing=1, allow_over_budget=True, **STATIC)
    assert (report["within_budget"], output.exists()) == (False, True)


@pytest.mark.parametrize("hook", ["data", "score", "progress"])
def test_an_exception_in_the_users_code_comes_out_unchanged(perceptron, hook, tmp_path):
    mine, calls = ZeroDivisionError(), []

    def fail(*_):
        calls.append(1)
        raise mine

    arguments = {
        "data": {"data": itertools.chain(ROWS, map(fail, ROWS))},
        "score": {"score": fail, "max_drop": 0.01},
        "progress": {"data": ROWS, "progress": fail},
    }
    with pytest.raises(ZeroDivisionError) as raised:
        qrt.quantize(perceptron, tmp_path / "int8.onnx", **arguments[hook])
    assert (raised.value, len(calls)) == (mine, 1)
    assert not list(tmp_path.iterdir())


def test_a_score_must_be_a_number(perceptron, tmp_path):
    with pytest.raises(TypeError, match="gave NoneType"):
        qrt.quantize(perceptron, tmp_path / "int8.onnx", score=lambda _: None, max_drop=0.01)
