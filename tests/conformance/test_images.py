"""Images in every form become the tensors that transformers and NumPy make of them."""

import gzip
import json
import subprocess

import numpy as np
import pytest

from echo import echo_model
from support import QRT, qrt

onnx = pytest.importorskip("onnx")
Image = pytest.importorskip("PIL.Image")
transformers = pytest.importorskip("transformers")

IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}


def photograph(width, height):
    coarse = np.random.default_rng(0).integers(0, 256, (height // 6, width // 6, 3), np.uint8)
    return Image.fromarray(coarse).resize((width, height), Image.BICUBIC)


def inputs_of(model, *arguments):
    lines = subprocess.check_output([QRT, "run", model, "--data", *map(str, arguments)], text=True)
    return np.array([json.loads(line)["embedding"] for line in lines.splitlines()])


def refusal(*arguments):
    finished = subprocess.run(
        [QRT, *map(str, arguments)], capture_output=True, text=True, check=False
    )
    assert finished.returncode == 1
    return finished.stderr


@pytest.mark.parametrize("size", [(150, 97), (61, 200), (24, 30)])
@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("ConvNext", {"size": 32, "crop_pct": 0.875, "resample": 3}),
        ("ViT", {"size": 32}),
        ("CLIP", {"size": 36, "crop_size": 32, "do_center_crop": True, "resample": 3}),
        (
            "MobileNetV2",
            {
                "size": {"shortest_edge": 40},
                "crop_size": {"height": 32, "width": 32},
                "do_center_crop": True,
            },
        ),
    ],
)
def test_a_folders_preprocessing_is_that_of_transformers(tmp_path, kind, settings, size):
    model = echo_model(tmp_path / "m", [3, 32, 32])
    settings = {"image_processor_type": f"{kind}ImageProcessor", **IMAGENET, **settings}
    (model / "preprocessor_config.json").write_text(json.dumps(settings))
    picture = photograph(*size)
    picture.save(tmp_path / "p.png")
    processor = getattr(transformers, f"{kind}ImageProcessor").from_pretrained(model)
    expected = processor(picture, return_tensors="np").pixel_values.ravel()
    got = qrt("run", model, "--image", tmp_path / "p.png")["embedding"]
    assert np.abs(got - expected).max() < 1e-5


def test_flags_set_the_arithmetic_and_the_order_of_channels(tmp_path):
    model = echo_model(tmp_path / "m", [12, 12, 3])
    pixels = np.array(photograph(18, 12))
    Image.fromarray(pixels).convert("RGBA").save(tmp_path / "p.PNG")
    flags = ("--mean", "1,2,3", "--scale", "4", "--bgr", "--crop", "12")
    got = qrt("run", model, "--image", tmp_path / "p.PNG", *flags)["embedding"]
    assert np.array_equal(got, ((pixels[:, 3:15, ::-1] - [1, 2, 3]) / 4).ravel())


def test_a_model_that_takes_bytes_gets_pixels_that_are_not_normalized(tmp_path):
    cast = onnx.helper.make_node("Cast", ["x"], ["y"], to=onnx.TensorProto.FLOAT)
    path = echo_model(tmp_path, [12, 12, 3], before=cast) / "model.onnx"
    model = onnx.load(path)
    model.graph.input[0].type.tensor_type.elem_type = onnx.TensorProto.UINT8
    onnx.save(model, path)
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(IMAGENET))
    photograph(12, 12).save(tmp_path / "p.png")
    got = qrt("run", tmp_path, "--image", tmp_path / "p.png")["embedding"]
    assert np.array_equal(got, np.ravel(photograph(12, 12)))


@pytest.mark.parametrize(("family", "outputs"), [("vit", 2), ("dinov2", 2), ("dinov2", 1)])
def test_an_images_embedding_is_the_models_pooled_output(tmp_path, family, outputs):
    torch, transformers = map(pytest.importorskip, ("torch", "transformers"))
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.AutoConfig.for_model(
        family, image_size=16, patch_size=8, initializer_range=0.2, **sizes
    )
    torch.manual_seed(0)
    network = transformers.AutoModel.from_config(config).eval()

    class Exported(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.network = network

        def forward(self, pixels):
            return self.network(pixels)[:outputs]

    picture = photograph(16, 16)
    picture.save(tmp_path / "p.png")
    pixels = torch.from_numpy(np.float32(picture) / 255).permute(2, 0, 1)[None]
    config.save_pretrained(tmp_path / "m")
    names = ["last_hidden_state", "pooler_output"][:outputs]
    path = tmp_path / "m" / "model.onnx"
    torch.onnx.export(Exported().eval(), (pixels,), path, output_names=names, dynamo=False)
    with torch.no_grad():
        expected = network(pixels)
    command = ("run", tmp_path / "m", "--image", tmp_path / "p.png", "--scale", 255)
    np.testing.assert_allclose(qrt(*command)["embedding"], expected.pooler_output[0], atol=1e-4)
    mean = qrt(*command, "--bind", "output=last_hidden_state")["embedding"]
    np.testing.assert_allclose(mean, expected.last_hidden_state[0].mean(0), atol=1e-4)


def idx(array):
    return bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes()


@pytest.fixture
def digits():
    pixels = np.random.default_rng(1).integers(0, 256, (20, 8, 8), np.uint8)
    pixels[:, 0, 0] = pixels[:, -1, -1] = 0
    ranks = np.arange(20) % 10
    order = np.argsort(-pixels.reshape(20, -1).astype(int), axis=1, kind="stable")
    return pixels, order[np.arange(20), ranks].astype(np.uint8)


def table(rows, separator=",", end="\n"):
    return "".join(separator.join(map(str, row)) + end for row in rows).encode()


def test_every_format_gives_the_same_pixels_and_scores(tmp_path, digits):
    pixels, labels = digits
    flat = pixels.reshape(20, -1)
    first, last = np.c_[labels, flat].tolist(), np.c_[flat, labels].tolist()
    header = ["Label", *(f"pixel{i}" for i in range(64))]
    files = {
        "first.csv": table(first),
        "last.csv.gz": gzip.compress(table(last)),
        "header.csv": b"\xef\xbb\xbf" + table([["Digits"], header, *first, []], ";", "\r\n"),
        "pandas.tsv": table([range(65), *last], "\t"),
        "images.gz": gzip.compress(idx(pixels)),
    }
    (tmp_path / "labels").write_bytes(idx(labels))
    echo = echo_model(tmp_path / "echo", [1, 8, 8])
    classifier = echo_model(tmp_path / "classifier", [64], "logits")
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
        assert np.array_equal(inputs_of(echo, tmp_path / name), flat)
        given = ("--labels", tmp_path / "labels") if name == "images.gz" else ()
        report = qrt("eval", classifier, "--data", tmp_path / name, "--scale", "255", *given)
        assert (report["metrics"]["accuracy"], report["metrics"]["top5"]) == (0.1, 0.5)

    for index, (picture, label) in enumerate(zip(pixels, labels, strict=True)):
        (tmp_path / "set" / str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(tmp_path / "set" / str(label) / f"{index}.png")
    (tmp_path / "set" / ".DS_Store").write_text("")
    report = qrt("eval", classifier, "--data", tmp_path / "set", "--scale", "255")
    assert (report["metrics"]["accuracy"], report["metrics"]["top5"]) == (0.1, 0.5)


def linear_model(folder):
    """Ten scores from 8 by 8 pixels."""
    echo_model(folder, [1, 8, 8], "flat")
    model = onnx.load(folder / "model.onnx")
    weights = np.random.default_rng(2).normal(size=(64, 10)).astype(np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    model.graph.node.append(onnx.helper.make_node("MatMul", ["flat", "w"], ["logits"]))
    model.graph.output[0].name = "logits"
    onnx.save(model, folder / "model.onnx")
    return folder


def test_every_command_takes_the_label_column_that_a_table_needs(tmp_path, digits):
    flat = digits[0].reshape(20, -1)
    flat[:, -1] = np.arange(20)
    data, other = tmp_path / "a.csv", tmp_path / "b.csv"
    for path in (data, other):
        path.write_bytes(table(np.c_[np.arange(20) % 10, flat].tolist()))
    column = ("--label-column", 1)
    assert np.array_equal(inputs_of(echo_model(tmp_path / "e", [1, 8, 8]), data, *column), flat)
    model = linear_model(tmp_path / "m")
    for tuning in ((), ("--max-drop", "1"), ("--max-drop", "1", "--eval-data", other)):
        report = qrt("quantize", model, "--data", data, *column, *tuning, "-o", tmp_path / "int8")
        assert report["samples"] + report["checked_samples"] == 20


def test_raw_pixels_in_arrays_are_refused_where_the_model_normalizes_them(tmp_path, digits):
    model, data = linear_model(tmp_path / "m"), tmp_path / "pixels.npz"
    np.savez(data, digits[0].reshape(20, 1, 8, 8).astype(np.uint8))
    flags = ("--data", data, "--allow-over-budget", "-o", tmp_path / "int8")
    assert qrt("quantize", model, *flags)["saved"]
    (model / "preprocessor_config.json").write_text('{"image_mean": 0.5, "image_std": 0.5}')
    assert "raw pixels" in refusal("quantize", model, *flags)


def test_a_bare_file_is_compared_with_the_other_models_preprocessing(tmp_path, digits):
    model = linear_model(tmp_path / "m")
    settings = model / "preprocessor_config.json"
    settings.write_text('{"image_mean": 0.5, "image_std": 0.5}')
    bare, data = tmp_path / "bare.onnx", tmp_path / "images"
    bare.write_bytes((model / "model.onnx").read_bytes())
    data.write_bytes(idx(digits[0]))
    assert qrt("compare", model, bare, "--data", data)["rms_error"] == 0
    qrt("quantize", bare, "--tokenizer", model, "--data", data, "-o", tmp_path / "int8")
    assert (tmp_path / "int8" / settings.name).read_text() == settings.read_text()
    settings.write_text('{"size": 8, "crop_pct": 1e-300}')
    assert "over the limit" in refusal("run", model, "--data", data)


def test_bad_images_are_refused_with_their_cause(tmp_path, digits):
    pixels, labels = digits
    model = echo_model(tmp_path / "m", [1, 8, 8], "logits")
    rows = np.c_[labels, pixels.reshape(20, -1)].tolist()
    wide = [row + [0] * 17 for row in rows]
    cases = {
        "promises 1280 bytes": idx(pixels)[:-1],
        "cut short": gzip.compress(idx(pixels))[:-20],
        "has no labels": idx(pixels),
        "holds labels": idx(labels),
        ":21: expected 65 columns": table([*rows, rows[0][:-1]]),
        ':21: column 3 has "256"': table([*rows, [1, 0, 256, *rows[0][3:]]]),
        ':1: column 3 has "n/a"': table([["one", 0, "n/a", *wide[0][3:]], *wide]),
        '"p2", follows "p19"': table([["label", *sorted(f"p{i}" for i in range(64))], *rows]),
        "first column or the last": table([[*row[:-1], row[0]] for row in rows]),
    }
    for cause, content in cases.items():
        (tmp_path / "data").write_bytes(content)
        assert cause in refusal("eval", model, "--data", tmp_path / "data")
    photograph(24, 24).save(tmp_path / "p.png")
    (tmp_path / "cut.png").write_bytes((tmp_path / "p.png").read_bytes()[:60])
    assert "cut.png: a damaged" in refusal("run", model, "--image", tmp_path / "cut.png")
    assert "not a PNG or a JPEG" in refusal("run", model, "--image", tmp_path / "data")
    assert "2 numbers" in refusal("run", model, "--image", tmp_path / "p.png", "--mean", "1,2")
    assert "a scale of 0" in refusal("run", model, "--image", tmp_path / "p.png", "--scale", "0")
