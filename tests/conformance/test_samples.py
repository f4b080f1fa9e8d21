"""Sample models, and what `qrt optimize` makes of them, against ONNX Runtime and OpenVINO."""

import json

import numpy as np
import pytest

from graphs import RANDOM, assert_outputs, reals, run_in_runtime
from support import SHARED, qrt, run_tensors, shared_path

SAMPLES = sorted(SHARED.glob("data/models/*/*.onnx"))
CORPUS = sorted(case.parent for case in SHARED.glob("corpus/*/case.json"))
FLAGS = ["", "--level 1 --float16", "--level 0 --input-int32"]


def made_up_feed(path):
    """Ones for a mask, and ids that any table has."""
    feed = {}
    for entry in qrt("inspect", path)["inputs"]:
        shape = [
            (64 if axis > 1 else 2) if isinstance(extent, str) else extent
            for axis, extent in enumerate(entry["shape"])
        ]
        numbers = reals(*shape) if "float" in entry["type"] else RANDOM.integers(0, 2, shape)
        feed[entry["name"]] = np.where("mask" in entry["name"], 1, numbers).astype(entry["type"])
    return feed


def assert_optimized_alike(path, written, flags, feed, expected, tolerance):
    """Gives the report of `qrt optimize`. ONNX Runtime is held to its own result where it has one,
    because its INT8 products saturate on a CPU without VNNI."""
    report = qrt("optimize", path, "-o", written, *flags.split())
    own = run_in_runtime(path, feed) if path.suffix == ".onnx" else expected
    if "--input-int32" in flags:
        feed = {key: x.astype(np.int32) if x.dtype == np.int64 else x for key, x in feed.items()}
    assert_outputs(run_in_runtime(written, feed), own, tolerance)
    assert_outputs(run_tensors(written, feed), expected, tolerance)
    return report


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.name)
def test_a_sample_matches_onnx_runtime_however_it_is_optimized(tmp_path, path):
    feed = made_up_feed(path)
    expected = run_in_runtime(path, feed)
    assert_outputs(run_tensors(path, feed), expected, 1e-4)
    largest = max(np.abs(array.astype(float)).max() for array in expected.values())
    for flags in FLAGS:
        tolerance = largest / 100 if "--float16" in flags else 1e-4
        assert_optimized_alike(path, tmp_path / "out.onnx", flags, feed, expected, tolerance)


@pytest.mark.parametrize(
    "name",
    [
        "FP32/landmarks-regression-retail-0009",
        "FP16-INT8/landmarks-regression-retail-0009",
        "lenet",
    ],
)
def test_a_sample_matches_openvino_however_it_is_optimized(tmp_path, name):
    openvino = pytest.importorskip("openvino")
    path = shared_path(f"data/models/openvino/{name}.xml")
    feed = {
        key: np.abs(x) * (1 if name == "lenet" else 255) for key, x in made_up_feed(path).items()
    }
    compiled = openvino.Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    got = run_tensors(path, feed)
    expected = dict.fromkeys(got, compiled(feed)[0])
    assert_outputs(got, expected, 1e-2 if "INT8" in name else 1e-5)
    for flags in FLAGS:
        tolerance = 1e-2 if "INT8" in name or "--float16" in flags else 1e-5
        assert_optimized_alike(path, tmp_path / "out.onnx", flags, feed, expected, tolerance)


@pytest.mark.parametrize("folder", CORPUS, ids=lambda folder: folder.name)
def test_an_optimized_export_runs_in_both_runtimes(tmp_path, folder):
    facts, written = json.loads((folder / "case.json").read_text()), tmp_path / "out.onnx"
    feed, expected = dict(np.load(folder / "in_1.npz")), dict(np.load(folder / "out_1.npz"))
    largest = max(np.abs(array).max() for array in expected.values())
    for flags in FLAGS:
        tolerance = 2 * facts["atol"] + largest / 100 if "--float16" in flags else facts["atol"]
        report = assert_optimized_alike(
            folder / "model.onnx", written, flags, feed, expected, tolerance
        )
        if "--level" not in flags:
            assert report["fused"].get("Attention", 0) == facts["attention_blocks"]
        if "--float16" in flags and folder.name in ("bert_sdpa_opset14", "resnet"):
            assert report["bytes_after"] < 0.65 * report["bytes_before"]
        assert qrt("inspect", written)["fused"].get("Attention", 0) == facts["attention_blocks"]
