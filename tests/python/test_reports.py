"""qrt.evaluate, qrt.compare and qrt.inspect, against the program."""

import itertools

import numpy as np
import pytest

import qrt
import small_models
import support

TEXTS = small_models.sentences(40)
ROWS = [{"sentence": text, "label": len(text) % 2} for text in TEXTS]


def untimed(report):
    return {
        key: untimed(value) if isinstance(value, dict) else value
        for key, value in report.items()
        if key != "samples_per_second"
    }


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return small_models.bert(tmp_path_factory.mktemp("reports") / "bert")


@pytest.fixture(scope="module")
def int8(model):
    qrt.quantize(model, model.with_name("int8"), TEXTS, device="CPU", allow_over_budget=True)
    return model.with_name("int8")


@pytest.fixture
def data(tmp_path):
    lines = [f"{row['sentence']}\t{row['label']}\n" for row in ROWS]
    (tmp_path / "dev.tsv").write_text("".join(["sentence\tlabel\n", *lines]), encoding="utf-8")
    return tmp_path / "dev.tsv"


def test_evaluates_a_file_or_rows_in_memory_as_the_command_does(model, data):
    printed = untimed(support.qrt("eval", model, "-d", "CPU", "--data", data))
    columns = {name: [row[name] for row in ROWS] for name in ROWS[0]}
    for given in data, ROWS, columns:
        assert untimed(qrt.evaluate(model, given, device="CPU", threads=1)) == printed
    assert untimed(qrt.evaluate(model, itertools.cycle(ROWS), device="CPU", limit=40)) == printed


def test_writes_predictions_and_scores_them_with_no_model(model, data, tmp_path):
    ours, theirs = tmp_path / "ours.txt", tmp_path / "theirs.txt"
    qrt.evaluate(model, data, device="CPU", predictions=ours)
    support.qrt("eval", model, "-d", "CPU", "--data", data, "--predictions", theirs)
    assert ours.read_bytes() == theirs.read_bytes()
    printed = support.qrt("eval", "--score", theirs, "--data", data)
    assert qrt.evaluate(None, data, score=ours) == printed
    assert qrt.evaluate(None, {"label": [row["label"] for row in ROWS]}, score=ours) == printed


def test_compares_as_the_command_does(model, int8, data, tmp_path):
    printed = untimed(support.qrt("compare", model, int8, "-d", "CPU", "--data", data))
    page = tmp_path / "page.html"
    assert untimed(qrt.compare(model, int8, ROWS, device="CPU", html=page)) == printed
    assert printed["layers"][0]["node"] in page.read_text(encoding="utf-8")
    unlabelled = qrt.compare(model, int8, TEXTS, device="CPU")
    assert (unlabelled["layers"], unlabelled["b"]["metrics"]) == (printed["layers"], {})
    pairs = qrt.compare(model, int8, [(text, "a gem") for text in TEXTS], device="CPU")
    assert pairs["layers"] != printed["layers"]


def test_inspects_as_the_command_does(model, int8):
    assert qrt.inspect(model) == support.qrt("inspect", model)
    assert qrt.inspect(int8, thresholds=True) == support.qrt("inspect", int8, "--thresholds")


def test_an_interrupted_call_leaves_the_earlier_file(model, int8, data, tmp_path):
    def interrupt(_stage, done, _total):
        if done:
            raise KeyboardInterrupt

    output = tmp_path / "output"
    output.write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        qrt.evaluate(model, data, device="CPU", batch=4, predictions=output, progress=interrupt)
    with pytest.raises(KeyboardInterrupt):
        qrt.compare(model, int8, data, device="CPU", html=output, progress=interrupt)
    assert output.read_text() == "earlier"
    assert set(tmp_path.iterdir()) == {data, output}


def test_an_input_is_never_written_over(model, int8, data):
    for output in data, model / "config.json", model / "model.safetensors":
        with pytest.raises(qrt.InvalidError, match="is an input"):
            qrt.evaluate(model, data, device="CPU", predictions=output)
    with pytest.raises(qrt.InvalidError, match="is an input"):
        qrt.compare(model, int8, data, device="CPU", html=int8 / "model.onnx")


def test_arrays_in_cells_are_lists_as_parquet_meant_them(model):
    lists = [{"text": text, "labels": [i % 2, 1]} for i, text in enumerate(TEXTS)]
    arrays = [{**row, "labels": np.array(row["labels"])} for row in lists]
    reports = [qrt.evaluate(model, d, device="CPU", task="multi-label") for d in (lists, arrays)]
    assert untimed(reports[0]) == untimed(reports[1])


def test_mistakes_are_explained(model, data):
    with pytest.raises(qrt.InvalidError, match=r'one of a model and option "score"'):
        qrt.evaluate(None, data)
    with pytest.raises(qrt.InvalidError, match=r"^data:2: "):
        qrt.evaluate(model, [ROWS[0], {"sentence": "a", "label": "maybe"}], device="CPU")
    with pytest.raises(qrt.InvalidError, match="no samples"):
        qrt.evaluate(model, [], device="CPU")
    with pytest.raises(TypeError, match=r"samples\[0\] is int"):
        qrt.evaluate(model, [1])
    with pytest.raises(TypeError, match="html must be a path, not bool"):
        qrt.compare(model, model, data, html=True)
    with pytest.raises(TypeError, match="must be lists"):
        qrt.evaluate(model, {"sentence": {0: "a"}, "label": {0: 1}})
    with pytest.raises(qrt.InvalidError, match='Did you mean "thresholds"'):
        qrt.inspect(model, threshold=True)
