"""Narrow images, or no data at all, do not give a ruined model. ONNX Runtime is the judge."""

import json
import subprocess

import numpy as np
import pytest

from support import QRT

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")
Image = pytest.importorskip("PIL.Image")

SIDE = 32
node = onnx.helper.make_node


def save(path, nodes, weights, given, output, shape):
    graph = onnx.helper.make_graph(
        nodes,
        "model",
        [given],
        [onnx.helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, shape)],
        [onnx.numpy_helper.from_array(w.astype(np.float32), name) for name, w in weights.items()],
    )
    opsets = [onnx.helper.make_opsetid("", 17)]
    onnx.save(onnx.helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
    return path


def convolutional(path, channels, first_op="Identity"):
    rng = np.random.default_rng(0)
    weights = {"a": rng.normal(size=(32, channels, 3, 3)), "b": rng.normal(size=(32, 32, 3, 3))}
    nodes = [
        node(first_op, ["x"], ["pixels"]),
        node("Conv", ["pixels", "a"], ["first"]),
        node("Relu", ["first"], ["positive"]),
        node("Conv", ["positive", "b"], ["features"]),
    ]
    shape = ["n", channels, SIDE, SIDE]
    given = onnx.helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape)
    return save(path, nodes, weights, given, "features", ["n", 32, SIDE - 4, SIDE - 4])


def pixels(seed, brightest, darkest=0):
    rng = np.random.default_rng(seed)
    return rng.integers(darkest, brightest + 1, (40, SIDE, SIDE, 3), np.uint8)


def images(folder, brightest, darkest=0):
    folder.mkdir()
    for number, picture in enumerate(pixels(1, brightest, darkest)):
        Image.fromarray(picture).save(folder / f"{number}.png")
    return folder


def quantize(*arguments):
    command = [QRT, "quantize", "--json", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def report(*arguments):
    finished = quantize(*arguments)
    assert finished.returncode == 0, finished.stderr
    return json.loads(finished.stdout)


def output_of(model, feed):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options).run(None, feed)[0]


def error_on_bright_images(original, quantized):
    feed = {"x": pixels(2, 255).transpose(0, 3, 1, 2).astype(np.float32)}
    right = output_of(original, feed)
    return np.linalg.norm(output_of(quantized, feed) - right) / np.linalg.norm(right)


def test_dark_images_are_widened_and_the_recipe_repeats_it(tmp_path):
    model, dark = convolutional(tmp_path / "m.onnx", 3), images(tmp_path / "dark", 60)
    trusted = report(model, "--data", dark, "--calibrate=on", "-o", tmp_path / "on.onnx")
    assert trusted["data_widened"] is None
    assert error_on_bright_images(model, tmp_path / "on.onnx") > 0.3

    finished = quantize(model, "--data", dark, "-o", tmp_path / "auto")
    assert finished.returncode == 0
    assert "has too little variety, so made-up pictures were calibrated on too" in finished.stderr
    assert "12 made-up pictures" in json.loads(finished.stdout)["data_widened"]
    assert error_on_bright_images(model, tmp_path / "auto/model.onnx") < 0.04

    recipe = tmp_path / "again.ini"
    recipe.write_text((tmp_path / "auto/recipe.ini").read_text())
    assert "widened" in recipe.read_text()
    report("--config", recipe, "-o", tmp_path / "again")
    assert (tmp_path / "again/model.onnx").read_bytes() == (
        tmp_path / "auto/model.onnx"
    ).read_bytes()


@pytest.mark.parametrize("setting", ["--approach=static", "--max-drop=50%"])
def test_dark_images_are_widened_under_other_settings(tmp_path, setting):
    model, dark = convolutional(tmp_path / "m.onnx", 3), images(tmp_path / "dark", 60)
    assert report(model, "--data", dark, setting, "-o", tmp_path / "q.onnx")["data_widened"]
    assert error_on_bright_images(model, tmp_path / "q.onnx") < 0.04


def test_images_of_the_full_range_are_calibrated_on_alone(tmp_path):
    model, bright = convolutional(tmp_path / "m.onnx", 3), images(tmp_path / "bright", 255)
    assert report(model, "--data", bright, "-o", tmp_path / "auto.onnx")["data_widened"] is None
    report(model, "--data", bright, "--calibrate=on", "-o", tmp_path / "on.onnx")
    errors = [error_on_bright_images(model, tmp_path / name) for name in ("auto.onnx", "on.onnx")]
    assert errors[0] == errors[1] < 0.04


def test_a_model_that_cannot_take_the_made_up_pictures_keeps_its_data(tmp_path):
    """They have black pixels, whose logarithm is infinite."""
    model, data = convolutional(tmp_path / "m.onnx", 3, "Log"), images(tmp_path / "d", 60, 5)
    kept = report(model, "--data", data, "-o", tmp_path / "auto.onnx")
    trusted = report(model, "--data", data, "--calibrate=on", "-o", tmp_path / "on.onnx")
    assert kept["data_widened"] is None
    assert kept["relative_error"] == trusted["relative_error"]
    finished = quantize(model, "--data", data, "--calibrate=widened", "-o", tmp_path / "w.onnx")
    assert "and made-up pictures" in finished.stderr


def test_a_model_of_grey_images_is_never_widened(tmp_path):
    model, dark = convolutional(tmp_path / "m.onnx", 1), images(tmp_path / "dark", 60)
    assert report(model, "--data", dark, "-o", tmp_path / "q.onnx")["data_widened"] is None
    finished = quantize(model, "--data", dark, "--calibrate=widened", "-o", tmp_path / "w.onnx")
    assert finished.returncode != 0
    assert "a model for colour images" in finished.stderr


def test_an_offset_in_the_logits_does_not_hide_a_ruined_language_model(tmp_path):
    """One huge channel, which no weight reads, leaves the others few steps of a run-time scale."""
    rng = np.random.default_rng(0)
    words, width = 200, 64
    table, head = rng.normal(size=(words, width)), 0.4 * rng.normal(size=(width, words))
    table[:, 0], head[0] = 400, 0
    nodes = [
        node("Gather", ["table", "input_ids"], ["rows"]),
        node("Add", ["rows", "shift"], ["hidden"]),
        node("MatMul", ["hidden", "head"], ["product"]),
        node("Add", ["product", "offset"], ["logits"]),
    ]
    shift = table[0] * (np.arange(width) == 0)
    weights = {"table": table - shift, "shift": shift, "head": head, "offset": np.full(words, -100)}
    given = onnx.helper.make_tensor_value_info("input_ids", onnx.TensorProto.INT64, ["n", "length"])
    model = save(tmp_path / "m.onnx", nodes, weights, given, "logits", ["n", "length", words])
    feed = {"input_ids": np.arange(words)[None]}

    def agreement(name):
        best = [output_of(m, feed).argmax(-1) for m in (model, tmp_path / name)]
        return np.mean(best[0] == best[1])

    assert report(model, "--no-repair", "-o", tmp_path / "plain.onnx")["relative_error"] < 0.05
    assert agreement("plain.onnx") < 0.7
    assert report(model, "-o", tmp_path / "repaired.onnx")["within_budget"]
    assert agreement("repaired.onnx") > 0.9
