"""DistilBERT on SST-2, before and after `qrt quantize`."""

import pytest

from support import HAS_VNNI, encode, model_path, qrt, read_sst2, shared_path

DEV_SENTENCES = 872
PUBLISHED_CORRECT = 794
LAYERS = 6


@pytest.fixture(scope="module")
def fp32():
    return model_path("distilbert-sst2")


@pytest.fixture(scope="module")
def int8(fp32, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sst2") / "int8"
    qrt("quantize", fp32, "--data", shared_path("data/sst2/train.tsv"), "-o", folder)
    return folder


@pytest.fixture(scope="module")
def int8_correct(int8):
    return count_correct(int8)


def count_correct(model):
    report = qrt("eval", model, "-d", "CPU", "--data", shared_path("data/sst2/dev.tsv"))
    assert report["samples"] == DEV_SENTENCES
    return round(report["metrics"]["accuracy"] * DEV_SENTENCES)


def test_fp32_has_the_published_accuracy(fp32):
    assert count_correct(fp32) == PUBLISHED_CORRECT


def test_int8_loses_at_most_four_sentences(int8_correct):
    assert int8_correct >= PUBLISHED_CORRECT - 4


def test_int8_file_is_valid_onnx(int8):
    pytest.importorskip("onnx").checker.check_model(int8 / "model.onnx", full_check=True)


def test_int8_file_is_little_over_a_quarter_of_the_size(fp32, int8):
    size = sum(path.stat().st_size for path in int8.glob("model.onnx*"))
    assert size <= 0.27 * (fp32 / "model.safetensors").stat().st_size


@pytest.mark.parametrize("exact_on_avx2", [False, True] if HAS_VNNI else [True])
def test_int8_file_scores_alike_in_onnx_runtime(fp32, int8, int8_correct, exact_on_avx2):
    onnxruntime = pytest.importorskip("onnxruntime")
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.x64quantprecision", str(int(exact_on_avx2)))
    options.intra_op_num_threads = 1  # its spinning threads crawl beside other tests
    session = onnxruntime.InferenceSession(int8 / "model.onnx", options)
    sentences, labels = read_sst2(shared_path("data/sst2/dev.tsv"))
    padded = encode(fp32, sentences)
    correct = 0
    for row, label in enumerate(labels):
        length = padded["attention_mask"][row].sum()
        feed = {name: array[row : row + 1, :length] for name, array in padded.items()}
        correct += session.run(["logits"], feed)[0].argmax() == label
    assert abs(correct - int8_correct) <= 3


def test_every_linear_layer_runs_as_int8_on_the_cpu(int8):
    report = qrt("run", int8, "-d", "AUTO", "--text", "A warm, funny film.", "--profile")
    linears = [row for row in report["profile"] if row["op"] == "Linear"]
    assert report["label"] == "POSITIVE"
    assert len(linears) >= 4 * LAYERS  # Q, K and V may be one
    assert {(row["device"], row["precision"]) for row in linears} == {("CPU", "int8")}
