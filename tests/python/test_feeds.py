"""Whole sets of inputs, from a list of dicts and from a folder: a scalar, state and a cache."""

import numpy as np
import pytest
from onnx.helper import make_node as node

import qrt
import small_models
import support
from small_models import WIDTH, normal

FEEDS = 24


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Sums over the rows of "x" and of a cache, so their first axis is no batch."""
    return small_models.save_graph(
        tmp_path_factory.mktemp("feeds") / "model.onnx",
        [
            node("MatMul", ["x", "w1"], ["new"], name="new"),
            node("MatMul", ["cache", "w2"], ["old"], name="old"),
            node("Concat", ["old", "new"], ["rows"], axis=0),
            node("Relu", ["rows"], ["positive"]),
            node("ReduceSum", ["positive", "first"], ["total"]),
            node("Mul", ["state", "time"], ["scaled"]),
            node("Add", ["scaled", "total"], ["both"]),
            node("MatMul", ["both", "w3"], ["y"], name="head"),
        ],
        {
            "x": ("float32", ["nodes", WIDTH]),
            "cache": ("float32", ["past", WIDTH]),
            "state": ("float32", [2, "batch", WIDTH]),
            "time": ("float32", []),
        },
        {"y": ("float32", [2, "batch", WIDTH])},
        {"first": np.array([0]), **{f"w{i}": normal(i, WIDTH, WIDTH) for i in (1, 2, 3)}},
    )


def feed(seed, past):
    return {
        "x": normal(seed, 6 + seed % 5, WIDTH).astype(np.float64),
        "cache": normal(seed + 100, past, WIDTH),
        "state": normal(seed + 200, 2, 1, WIDTH),
        "time": seed / FEEDS,
    }


def output(path, inputs):
    typed = {name: np.asarray(array, np.float32) for name, array in inputs.items()}
    return qrt.Session(path, "CPU").run(None, typed)[0]


@pytest.mark.parametrize("pasts", [4, 1], ids=["some caches are empty", "all are"])
def test_a_list_and_a_folder_calibrate_alike(model, pasts, tmp_path):
    feeds = [feed(seed, seed % pasts) for seed in range(FEEDS)]
    folder, listed, saved = tmp_path / "feeds", tmp_path / "list.onnx", tmp_path / "folder.onnx"
    folder.mkdir()
    for index, inputs in enumerate(feeds):
        np.savez_compressed(folder / f"{index}.npz", **inputs)
    assert qrt.quantize(model, listed, feeds, device="CPU")["quantized"] == 3
    support.qrt("quantize", model, "--data", folder, "-o", saved, "-d", "CPU")

    unseen = feed(FEEDS, 2)
    right = output(model, unseen)
    np.testing.assert_array_equal(output(listed, unseen), output(saved, unseen))
    assert np.linalg.norm(output(listed, unseen) - right) < 0.05 * np.linalg.norm(right)
    assert support.qrt("compare", model, saved, "--data", folder, "-d", "CPU")["samples"] == FEEDS


def test_a_feed_that_does_not_fit_is_named(model, tmp_path):
    feeds = [feed(0, 0), {**feed(1, 0), "state": normal(0, 3, 1, WIDTH)}]
    with pytest.raises(qrt.InvalidError, match=r'samples\[1\]: input "state" has shape \[3,1,'):
        qrt.quantize(model, tmp_path / "int8.onnx", feeds)
    with pytest.raises(TypeError, match="put it in a list"):
        qrt.quantize(model, tmp_path / "int8.onnx", feeds[0])
