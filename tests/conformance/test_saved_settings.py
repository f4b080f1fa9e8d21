"""A model finds its settings wherever users keep them, and `quantize` hands them on."""

import json
import shutil
import subprocess

import numpy as np
import pytest

from support import QRT, qrt

onnx = pytest.importorskip("onnx")
ort = pytest.importorskip("onnxruntime")
torch = pytest.importorskip("torch")
Image = pytest.importorskip("PIL.Image")
transformers = pytest.importorskip("transformers")
small_models = pytest.importorskip("small_models")

SIDE = 24
TEXT = "a warm funny film"
MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
FLAGS = ("--mean", "123.675,116.28,103.53", "--scale", "58.395,57.12,57.375")


def finish(*arguments):
    return subprocess.run([QRT, *map(str, arguments)], capture_output=True, text=True, check=False)


@pytest.fixture
def photos(tmp_path):
    folder = tmp_path / "photos"
    folder.mkdir()
    random = np.random.default_rng(0)
    for i in range(24):
        coarse = random.integers(0, 256, (4, 4, 3), np.uint8)
        Image.fromarray(coarse).resize((SIDE, SIDE), Image.BICUBIC).save(folder / f"{i}.png")
    return folder


@pytest.fixture
def cnn(tmp_path):
    folder = tmp_path / "cnn"
    folder.mkdir()
    small_models.convolutional(folder / "model.onnx", 3, SIDE)
    processor = transformers.ViTImageProcessor(size=SIDE, image_mean=[*MEAN], image_std=[*STD])
    processor.save_pretrained(folder)
    return folder


def assert_same_logits(model, cnn, photo, *flags):
    """The model gives what ONNX Runtime gives for the original, on transformers' pixels."""
    pixels = transformers.ViTImageProcessor.from_pretrained(cnn)(Image.open(photo)).pixel_values
    (expected,) = ort.InferenceSession(cnn / "model.onnx").run(None, {"x": np.array(pixels)})
    got = qrt("run", model, "--image", photo, "--task", "regression", *flags)["scores"]
    assert np.abs(got - expected[0]).max() < 0.03 * np.abs(expected).max()


def moved_away(path):
    """The same file, in a folder of its own."""
    (path.parent / "alone").mkdir()
    return path.rename(path.parent / "alone" / path.name)


@pytest.mark.parametrize("name", ["model.onnx", "onnx/model_fp32.onnx", "resnet.onnx"])
def test_a_bare_file_calibrates_on_the_preprocessing_beside_it(tmp_path, cnn, photos, name):
    (cnn / "onnx").mkdir()
    (cnn / name).write_bytes((cnn / "model.onnx").read_bytes())
    assert_same_logits(cnn / name, cnn, photos / "0.png")
    qrt("quantize", cnn / name, "--data", photos, "-o", tmp_path / "int8")
    assert_same_logits(tmp_path / "int8", cnn, photos / "0.png")


@pytest.mark.parametrize("command", ["quantize", "optimize"])
def test_a_folders_preprocessing_goes_into_a_file_and_out_again(tmp_path, cnn, photos, command):
    data = ("--data", photos) if command == "quantize" else ()
    qrt(command, cnn, *data, "-o", tmp_path / "x.onnx")
    file = moved_away(tmp_path / "x.onnx")
    transformers.ViTImageProcessor(size=SIDE, do_normalize=False).save_pretrained(file.parent)
    assert_same_logits(file, cnn, photos / "0.png")

    qrt("optimize", file, "-o", tmp_path / "again")
    name = "preprocessor_config.json"
    assert (tmp_path / "again" / name).read_bytes() == (cnn / name).read_bytes()
    packed = ort.InferenceSession(file).get_modelmeta().custom_metadata_map
    assert packed[f"qrt.file:{name}"] == (cnn / name).read_text()


@pytest.mark.parametrize("output", ["int8", "int8.onnx"])
@pytest.mark.parametrize("calibrated", [True, False])
def test_flags_given_to_quantize_become_the_models_defaults(
    tmp_path, cnn, photos, output, calibrated
):
    bare = shutil.copy(cnn / "model.onnx", tmp_path / "bare.onnx")
    method = ("--data", photos) if calibrated else ("--approach", "weights")
    qrt("quantize", bare, *method, *FLAGS, "-o", tmp_path / output)
    assert_same_logits(tmp_path / output, cnn, photos / "0.png")
    assert qrt("compare", bare, tmp_path / output, "--data", photos)["cosine"] > 0.999

    def scores(model, *flags):
        return qrt("run", model, "--image", photos / "0.png", "--task=regression", *flags)["scores"]

    other = ("--mean", "100", "--scale", "200")
    assert scores(tmp_path / output, *other[:2]) != scores(tmp_path / output)
    if not calibrated:
        np.testing.assert_allclose(scores(tmp_path / output, *other), scores(bare, *other), atol=1)


def test_a_saved_order_of_channels_can_be_turned_off(tmp_path, cnn, photos):
    qrt("quantize", cnn, "--approach", "weights", "--bgr", "-o", tmp_path / "int8")
    assert_same_logits(tmp_path / "int8", cnn, photos / "0.png", "--bgr=false")
    with pytest.raises(AssertionError):
        assert_same_logits(tmp_path / "int8", cnn, photos / "0.png")


def deep_cnn(path, first_layers_gain, *before):
    torch.manual_seed(0)
    layers = [torch.nn.Conv2d(3, 8, 3)]
    layers[0].weight.data *= first_layers_gain
    for _ in range(8):
        layers += [torch.nn.ReLU(), torch.nn.Conv2d(8, 8, 3)]
    network = torch.nn.Sequential(
        *before, *layers, torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten()
    )
    torch.onnx.export(network, torch.zeros(1, 3, SIDE, SIDE), path, dynamo=False)
    return path


def test_a_network_for_normalized_pixels_is_not_given_raw_ones(tmp_path, photos):
    def run(model, *flags):
        return finish("run", model, "--image", photos / "0.png", *flags)

    normalized, raw = deep_cnn(tmp_path / "a.onnx", 1), deep_cnn(tmp_path / "b.onnx", 1 / 58)
    for file in (normalized, raw):
        qrt("quantize", file, "-o", file.with_suffix(""))
    for file in (normalized, normalized.with_suffix("")):
        assert "--mean 123.675,116.28,103.53" in run(file).stderr
        assert run(file, "--scale", "1").returncode == run(file, *FLAGS).returncode == 0
    assert run(raw).returncode == run(raw.with_suffix("")).returncode == 0
    assert "multiply both by 255" in run(raw, "--mean", "0.485", "--scale", "0.229").stderr


def test_bytes_in_an_array_do_not_calibrate_a_network_for_normalized_pixels(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (8, 3, SIDE, SIDE), np.uint8)
    np.savez(tmp_path / "raw.npz", x=pixels)
    file = deep_cnn(tmp_path / "a.onnx", 1)
    finished = finish("quantize", file, "--data", tmp_path / "raw.npz", "-o", tmp_path / "int8")
    assert "holds raw pixels" in finished.stderr


def test_a_graphs_own_scaling_shows_which_pixels_it_takes(tmp_path, photos):
    normalize = pytest.importorskip("torchvision.transforms").Normalize
    for unit, status in [(1, 1), (255, 0)]:
        file = deep_cnn(tmp_path / "a.onnx", 1, normalize([*MEAN * unit], [*STD * unit]))
        assert finish("run", file, "--image", photos / "0.png").returncode == status
    file = deep_cnn(tmp_path / "a.onnx", 1)
    assert "no --scale" in finish("run", file, "--image", photos / "0.png", *FLAGS[:2]).stderr


def test_saved_flags_keep_out_another_models_settings(tmp_path, cnn, photos):
    bare = shutil.copy(cnn / "model.onnx", tmp_path / "bare.onnx")
    qrt("quantize", bare, "--data", photos, *FLAGS, "-o", tmp_path / "x.onnx")
    file = moved_away(tmp_path / "x.onnx")
    transformers.MobileViTImageProcessor(size=40, crop_size=SIDE).save_pretrained(file.parent)
    assert_same_logits(file, cnn, photos / "0.png")


@pytest.mark.parametrize("width", [41, 43, 45, 47])
def test_without_settings_the_flags_crop_as_torchvision_does(tmp_path, width):
    transforms = pytest.importorskip("torchvision.transforms")
    real = "float32"
    file = small_models.save_graph(
        tmp_path / "echo.onnx",
        [small_models.node("Flatten", ["x"], ["features"])],
        {"x": (real, [1, 3, SIDE, SIDE])},
        {"features": (real, [1, 3 * SIDE * SIDE])},
    )
    picture = Image.fromarray(np.random.default_rng(0).integers(0, 256, (28, width, 3), np.uint8))
    picture.save(tmp_path / "p.png")
    expected = transforms.PILToTensor()(transforms.CenterCrop(SIDE)(transforms.Resize(28)(picture)))
    got = qrt("run", file, "--image", tmp_path / "p.png", "--resize", 28)["embedding"]
    assert got == expected.flatten().tolist()


def test_floats_from_0_to_255_are_not_calibrated_on(tmp_path, cnn):
    pixels = np.random.default_rng(0).uniform(0, 255, (8, 3, SIDE, SIDE)).astype(np.float32)
    np.savez(tmp_path / "raw.npz", x=pixels)
    finished = finish("quantize", cnn, "--data", tmp_path / "raw.npz", "-o", tmp_path / "int8")
    assert "holds raw pixels" in finished.stderr


def save_timm(folder, classes, seed=0, **config):
    timm = pytest.importorskip("timm")
    torch.manual_seed(seed)
    network = timm.create_model("test_resnet", num_classes=classes).eval()
    timm.models._hub.save_for_hf(network, folder, config, safe_serialization=True)
    transform = timm.data.create_transform(**timm.data.resolve_data_config(model=network))
    return network, lambda path: transform(Image.open(path))[None]


def test_timms_names_and_headless_models_are_read(tmp_path, photos):
    names, photo = ["cat", "dog", "eel"], photos / "0.png"
    for classes in (3, 0):
        folder = tmp_path / str(classes)
        network, pixels = save_timm(folder, classes, label_names=names[:classes])
        torch.onnx.export(network, pixels(photo), folder / "model.onnx", dynamo=False)
        expected = network(pixels(photo))[0].detach().numpy()
        got = qrt("run", folder, "--image", photo)
        if classes:
            assert got["label"] == names[expected.argmax()]
        else:
            np.testing.assert_allclose(got["embedding"], expected, atol=1e-4)


@pytest.mark.parametrize("classes", [3, 5])
def test_an_export_that_is_older_than_an_unreadable_checkpoint_is_refused(
    tmp_path, photos, classes
):
    folder, photo = tmp_path / "timm", photos / "0.png"
    network, pixels = save_timm(folder, 3)
    torch.onnx.export(network, pixels(photo), folder / "model.onnx", dynamo=False)
    save_timm(folder, classes, seed=1)
    assert '"fc.bias" differs' in finish("run", folder, "--image", photo).stderr
    assert finish("run", folder / "model.onnx", "--image", photo).returncode == 0


def test_clips_embedding_is_its_projection(tmp_path, photos):
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.CLIPVisionConfig(image_size=SIDE, patch_size=8, projection_dim=6, **sizes)
    network = transformers.CLIPVisionModelWithProjection(config).eval()
    processor = transformers.CLIPImageProcessor(size=SIDE, crop_size=SIDE)
    processor.save_pretrained(tmp_path)
    pixels = processor(Image.open(photos / "0.png"), return_tensors="pt").pixel_values
    names = ["image_embeds", "last_hidden_state"]
    torch.onnx.export(network, pixels, tmp_path / "model.onnx", output_names=names, dynamo=False)
    got = qrt("run", tmp_path, "--image", photos / "0.png")["embedding"]
    np.testing.assert_allclose(got, network(pixels).image_embeds[0].detach(), atol=1e-4)


def test_image_flags_are_refused_for_a_text_model_even_without_data(tmp_path):
    small_models.bert(tmp_path / "bert")
    finished = finish("quantize", tmp_path / "bert", *FLAGS, "-o", tmp_path / "int8")
    assert finished.returncode == 1
    assert "--mean is for images" in finished.stderr


def classifier(folder, seed):
    torch.manual_seed(seed)
    config = transformers.BertConfig(
        vocab_size=len(small_models.VOCABULARY),
        hidden_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=32,
        initializer_range=0.3,
        id2label={0: "bad", 1: "good", 2: "mixed"},
    )
    transformers.BertForSequenceClassification(config).save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(small_models.VOCABULARY))
    return folder


def assert_same_class(model, checkpoint, tolerance=1e-5):
    (expected,) = transformers.pipeline("text-classification", str(checkpoint))(TEXT)
    got = qrt("run", model, "--text", TEXT)
    assert got["label"] == expected["label"]
    assert got["score"] == pytest.approx(expected["score"], abs=tolerance)


def export(checkpoint, path):
    path.parent.mkdir(exist_ok=True)
    network = transformers.AutoModelForSequenceClassification.from_pretrained(checkpoint).eval()
    ids, names = torch.ones(2, 5, dtype=torch.int64), ["input_ids", "attention_mask"]
    axes = {name: {0: "batch", 1: "sequence"} for name in names}
    torch.onnx.export(
        network,
        (ids, ids.clone()),
        path,
        input_names=names,
        output_names=["logits"],
        dynamic_axes=axes,
        dynamo=False,
    )
    return path


def test_a_bare_file_uses_the_tokenizer_beside_it_and_keeps_it(tmp_path):
    folder = classifier(tmp_path / "bert", 0)
    file = export(folder, folder / "onnx/model.onnx")
    assert_same_class(file, folder)
    assert_same_class(folder / "onnx", folder)
    qrt("quantize", file, "-o", tmp_path / "x.onnx", "--allow-over-budget")
    alone = moved_away(tmp_path / "x.onnx")
    (alone.parent / "vocab.txt").write_text("\n".join(reversed(small_models.VOCABULARY)))
    assert_same_class(alone, folder, tolerance=0.03)


def test_another_tokenizers_folder_does_not_rename_a_packed_models_labels(tmp_path):
    folder, other = classifier(tmp_path / "bert", 0), classifier(tmp_path / "other", 1)
    transformers.BertConfig(id2label={0: "a", 1: "b", 2: "c"}).save_pretrained(other)
    qrt("optimize", folder, "-o", tmp_path / "x.onnx")
    (expected,) = transformers.pipeline("text-classification", str(folder))(TEXT)
    got = qrt("run", tmp_path / "x.onnx", "--tokenizer", other, "--text", TEXT)
    assert got["label"] == expected["label"]


def test_binary_files_are_packed_too(tmp_path):
    small_models.bert(tmp_path / "bert")
    content = bytes(range(256))
    (tmp_path / "bert/spiece.model").write_bytes(content)
    qrt("optimize", tmp_path / "bert", "-o", tmp_path / "x.onnx")
    onnx.checker.check_model(tmp_path / "x.onnx")
    qrt("optimize", tmp_path / "x.onnx", "-o", tmp_path / "again")
    assert (tmp_path / "again/spiece.model").read_bytes() == content
    keys = [entry.key for entry in onnx.load(tmp_path / "again/model.onnx").metadata_props]
    assert keys == ["qrt.format_version"]


def test_another_programs_config_beside_a_file_is_left_alone(tmp_path, photos):
    file = small_models.convolutional(tmp_path / "net.onnx", 3, SIDE)
    (tmp_path / "config.json").write_text('// not JSON\n{"port": 8080}')
    assert finish("run", file, "--image", photos / "0.png").stderr == ""
    (tmp_path / "config.json").write_text('{"model_type": "resnet", "id2label": {')
    assert "config.json:1" in finish("run", file, "--image", photos / "0.png").stderr


@pytest.mark.parametrize("name", ["onnx/model.onnx", "model.onnx"])
def test_a_checkpoint_comes_before_an_older_export(tmp_path, name):
    old, folder = classifier(tmp_path / "old", 1), classifier(tmp_path / "new", 2)
    export(old, folder / name)
    assert_same_class(folder, folder)
    assert_same_class(folder / name, old)
    finished = finish("inspect", folder, "--json")
    assert json.loads(finished.stdout)["files"] == [str(folder / "model.safetensors")]
    assert f"reading {folder / 'model.safetensors'}, and not its export" in finished.stderr
