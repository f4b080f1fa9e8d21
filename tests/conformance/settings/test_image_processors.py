"""qrt makes the same tensor of a picture as transformers' image processors and timm do."""

import dataclasses
import inspect
import json
import random
import subprocess

import numpy as np
import pytest
import timm
import transformers
from onnx.helper import make_node
from outcomes import NEWER, edit_json, run_or_refuse, seeds
from PIL import Image
from timm.models._hub import save_config_for_hf
from transformers.models.auto.image_processing_auto import IMAGE_PROCESSOR_MAPPING_NAMES

from echo import echo_model, noise
from support import QRT, qrt, run_tensors

# Each class, with a model type that uses it, and the keys that it has beyond the common ones.
CLASSES = {
    "Beit": ("beit", "crop"),
    "Bit": ("dinov2", "crop", "shorter"),
    "Blip": ("blip",),
    "ChineseCLIP": ("chinese_clip", "crop"),
    "CLIP": ("clip", "crop", "shorter"),
    "ConvNext": ("resnet", "shorter", "crop_pct"),
    "DeiT": ("deit", "crop"),
    "DINOv3ViT": ("dinov3_vit",),
    "EfficientFormer": ("efficientformer", "crop"),
    "EfficientNet": ("efficientnet", "crop", "include_top", "rescale_offset"),
    "Levit": ("levit", "crop", "shorter"),
    "MobileNetV1": ("mobilenet_v1", "crop", "shorter"),
    "MobileNetV2": ("mobilenet_v2", "crop", "shorter"),
    "MobileViT": ("mobilevit", "crop", "shorter", "do_flip_channel_order"),
    "PoolFormer": ("poolformer", "crop", "shorter", "crop_pct"),
    "Pvt": ("pvt",),
    "Segformer": ("segformer",),
    "Siglip": ("siglip",),
    "ViT": ("swin",),
    "ViTHybrid": ("vit_hybrid", "crop", "shorter"),
}
SUFFIXES = ("", "Pil") if NEWER else ("", "Fast")
IMPLEMENTATIONS = [
    (name, suffix)
    for name in CLASSES
    for suffix in SUFFIXES
    if hasattr(transformers, f"{name}ImageProcessor{suffix}")
]
FILE = "preprocessor_config.json"


def class_of(name, suffix=""):
    return getattr(transformers, f"{name}ImageProcessor{suffix}")


def save_config(folder, model_type):
    config = {"model_type": model_type, "transformers_version": transformers.__version__}
    (folder / "config.json").write_text(json.dumps(config))


def tensor_of(processor, picture):
    return processor(picture, return_tensors="pt").pixel_values[0].float().numpy()


def check(folder, picture, transform, levels=0, fixed=True):
    """`levels` is the error allowed, in steps of a pixel."""
    expected = np.asarray(transform(picture))
    white, black = (
        np.asarray(transform(Image.new("RGB", picture.size, colour)))
        for colour in ("white", "black")
    )
    step = np.abs(white - black).max() / 255
    echo_model(folder, expected.shape if fixed else [3, "height", "width"], count=expected.size)
    picture.save(folder / "p.png", compress_level=0)
    output = run_or_refuse(folder, "--image", folder / "p.png")
    got = np.reshape(output[0]["embedding"], expected.shape)
    assert np.abs(got - expected).max() / step <= levels + 0.01


def check_processor(folder, picture):
    processor = transformers.AutoImageProcessor.from_pretrained(folder)
    check(folder, picture, lambda p: tensor_of(processor, p))


def random_picture(rng):
    return noise(*(rng.choice([rng.randint(12, 60), rng.randint(60, 250)]) for _ in "wh"))


def random_size(rng):
    side = rng.randint(16, 40)
    return rng.choice([side, {"height": side, "width": rng.choice([side, rng.randint(16, 40)])}])


def random_settings(rng, name, torchvision):
    keys = CLASSES[name][1:]
    settings = {"size": random_size(rng)}
    if name == "ConvNext" or ("shorter" in keys and rng.random() < 0.6):
        settings["size"] = rng.choice([side := rng.randint(16, 40), {"shortest_edge": side}])
    elif name in ("Siglip", "ChineseCLIP"):
        settings["size"] = {"height": rng.randint(16, 40), "width": rng.randint(16, 40)}
    elif torchvision and name in ("CLIP", "Bit", "ViT") and rng.random() < 0.5:
        settings["size"] = rng.choice(
            [{"shortest_edge": 30, "longest_edge": 41}, {"max_height": 30, "max_width": 37}]
        )
    if "crop" in keys or rng.random() < 0.3:
        settings |= {"do_center_crop": rng.random() < 0.8, "crop_size": random_size(rng)}
    choices = {
        "resample": [0, 2, 3, 1 if NEWER else 3] if torchvision else range(6),
        "do_resize": [True, True, True, False],
        "do_rescale": [True, True, False],
        "rescale_factor": [1 / 255, 1 / 127.5],
        "do_normalize": [True, True, False],
        "image_mean": [[0.4, 0.5, 0.6], [0, 0, 0], 0.3],
        "image_std": [[0.2, 0.3, 0.4], 0.25],
        "crop_pct": [0.875, 0.95, 1.0, 1.15] if "crop_pct" in keys else [0.8],
    }
    choices |= {key: [True, False] for key in keys if key not in ("crop", "shorter", "crop_pct")}
    if name == "DINOv3ViT":  # it resizes floats, which overshoot where bytes are clipped
        choices["resample"] = [2]
    if torchvision and name in ("DINOv3ViT", "EfficientNet"):  # they cannot normalize bytes
        del choices["do_rescale"]
    if torchvision and name == "MobileViT":  # it may have no mean to check
        del choices["do_normalize"]
    return settings | {key: rng.choice(v) for key, v in choices.items() if rng.random() < 0.6}


@pytest.mark.parametrize("seed", seeds(76))
def test_a_saved_processor_gives_its_own_tensor(tmp_path, seed):
    rng = random.Random(seed)
    name, suffix = IMPLEMENTATIONS[seed % len(IMPLEMENTATIONS)]
    torchvision = suffix == ("" if NEWER else "Fast")
    class_of(name, suffix)(**random_settings(rng, name, torchvision)).save_pretrained(tmp_path)
    save_config(tmp_path, CLASSES[name][0])

    path = tmp_path / FILE
    saved = json.loads(path.read_text())
    absent = [key for key in saved if not key.endswith(("size", "_type")) and rng.random() < 0.3]
    edit_json(path, **dict.fromkeys(absent, ...))
    naming = rng.choice(["class", "class", "old", "none"]) if not suffix else "class"
    if naming != "class" and name != "DINOv3ViT":
        old = f"{name}FeatureExtractor" if naming == "old" else ...
        edit_json(path, image_processor_type=..., feature_extractor_type=old)
    if suffix == "Pil":  # transformers saves it under the name of the default backend
        edit_json(path, image_processor_type=f"{name}ImageProcessorPil")
    if rng.random() < 0.25:
        nested = {"image_processor": json.loads(path.read_text()), "processor_class": "Any"}
        (tmp_path / "processor_config.json").write_text(json.dumps(nested))
        path.unlink()

    processor = class_of(name, suffix).from_pretrained(tmp_path)
    check(
        tmp_path,
        random_picture(rng),
        lambda picture: tensor_of(processor, picture),
        levels=1 if name == "DINOv3ViT" else 0,
        fixed=rng.random() < 0.5,
    )


# The Pillow class for ChineseCLIP in transformers 4 fails on its own default size.
@pytest.mark.parametrize(
    ("name", "suffix"), [i for i in IMPLEMENTATIONS if NEWER or i != ("ChineseCLIP", "")]
)
def test_a_class_has_its_own_defaults(tmp_path, name, suffix):
    processor = class_of(name, suffix)()
    (tmp_path / FILE).write_text(json.dumps({"image_processor_type": type(processor).__name__}))
    save_config(tmp_path, CLASSES[name][0])
    picture = noise(97, 70)
    picture.save(tmp_path / "p.png")
    expected = tensor_of(processor, picture)
    thinning = make_node("MaxPool", ["x"], ["y"], kernel_shape=[1, 1], strides=[13, 13])
    echo_model(tmp_path, expected.shape, before=thinning)
    got = qrt("run", tmp_path, "-d", "CPU", "--image", tmp_path / "p.png")["embedding"]
    tolerance = 0.02 if name == "DINOv3ViT" else 1e-5
    np.testing.assert_allclose(got, expected[:, ::13, ::13].ravel(), atol=tolerance)


def save_timm(folder, settings):
    model = timm.create_model("test_resnet", num_classes=2, pretrained_cfg_overlay=settings)
    save_config_for_hf(model, folder / "config.json")


def timm_transform(folder):
    settings, _, _ = timm.models._hub.load_model_config_from_path(folder)
    return timm.data.create_transform(**timm.data.resolve_data_config(pretrained_cfg=settings))


@pytest.mark.parametrize("seed", seeds(24))
def test_timms_settings_give_its_own_tensor(tmp_path, seed):
    rng = random.Random(seed)
    side = rng.randint(16, 40)
    settings = {
        "input_size": (3, side, rng.choice([side, rng.randint(16, 40)])),
        "test_input_size": (3, 48, 48),
        "test_crop_pct": 1.0,
        "interpolation": rng.choice(
            ["nearest", "bilinear", "bicubic", "box", "hamming", "lanczos"]
        ),
        "crop_pct": rng.choice([0.875, 0.9, 0.95, 1.0, 1.15, 1.3]),
        "crop_mode": ["center", "squash", "border"][seed % 3],
        "mean": rng.choice([(0.5, 0.5, 0.5), (0.1, 0.3, 0.7), (0, 0, 0)]),
        "std": rng.choice([(0.5, 0.5, 0.5), (0.2, 0.3, 0.4)]),
    }
    save_timm(tmp_path, settings)
    config = json.loads((tmp_path / "config.json").read_text())
    for key in ("interpolation", "crop_pct", "crop_mode", "mean", "std"):
        if rng.random() < 0.2:
            del config["pretrained_cfg"][key]
    if rng.random() < 0.25:
        config = config.pop("pretrained_cfg") | config
    (tmp_path / "config.json").write_text(json.dumps(config))
    check(tmp_path, random_picture(rng), timm_transform(tmp_path), fixed=rng.random() < 0.5)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("EfficientNet", {"size": 32, "resample": 0, "image_std": [0.47, 0.48, 0.49]}),
        ("EfficientNet", {"size": 32, "rescale_offset": True, "rescale_factor": 1 / 127.5}),
        ("Levit", {"size": 28, "crop_size": 28}),
        ("MobileViT", {"size": 36, "crop_size": 32}),
        ("PoolFormer", {"size": 32, "crop_size": 32}),
        ("ConvNext", {"size": 32}),
        ("ViT", {"size": 32}),
    ],
)
def test_a_file_with_few_keys_means_what_its_class_says(tmp_path, name, settings):
    settings = {"image_processor_type": f"{name}ImageProcessor", **settings}
    (tmp_path / FILE).write_text(json.dumps(settings))
    save_config(tmp_path, CLASSES[name][0])
    check_processor(tmp_path, noise(90, 61))


def test_a_file_that_names_no_class_has_that_of_the_model(tmp_path):
    (tmp_path / FILE).write_text('{"size": 36, "crop_size": 32}')
    save_config(tmp_path, "mobilevit")
    check_processor(tmp_path, noise(90, 61))


def test_the_processor_in_processor_config_wins_over_an_older_file(tmp_path):
    processor = class_of("CLIP")(size=32, crop_size=32)
    nested = {"image_processor": json.loads(processor.to_json_string())}
    (tmp_path / "processor_config.json").write_text(json.dumps(nested))
    class_of("ViT")(size=32).save_pretrained(tmp_path)
    save_config(tmp_path, "clip")
    check(tmp_path, noise(90, 61), lambda picture: tensor_of(processor, picture))


@pytest.mark.parametrize(
    "settings",
    [{"crop_mode": "border"}, {"crop_pct": None}, {"crop_pct": 1.15, "crop_mode": "squash"}],
    ids=["border", "no crop_pct", "crop_pct over 1"],
)
def test_timms_crop_is_that_of_transformers_wrapper(tmp_path, settings):
    save_timm(tmp_path, {"input_size": (3, 32, 32), **settings})
    check_processor(tmp_path, noise(90, 61))


def test_a_timm_model_of_fixed_size_takes_the_size_that_it_was_built_with(tmp_path):
    config = {
        "architecture": "test_vit",
        "pretrained_cfg": {"fixed_input_size": True},
        "model_args": {"img_size": 24},
    }
    (tmp_path / "config.json").write_text(json.dumps(config))
    check(tmp_path, noise(90, 61), timm_transform(tmp_path))


@pytest.mark.parametrize("size", [(3, 900), (900, 3), (1, 1), (640, 480)])
@pytest.mark.parametrize("mode", ["center", "squash"])
def test_a_picture_of_any_proportions_is_resized_exactly(tmp_path, mode, size):
    save_timm(tmp_path, {"input_size": (3, 16, 16), "crop_mode": mode})
    check(tmp_path, noise(*size), timm_transform(tmp_path))


def message(folder, *options):
    """What qrt says if it refuses the settings; otherwise nothing."""
    echo_model(folder, [3, "height", "width"], before=make_node("GlobalMaxPool", ["x"], ["y"]))
    noise(40, 30).save(folder / "p.png")
    command = [QRT, "run", folder, "-d", "CPU", "--image", folder / "p.png", *options]
    finished = subprocess.run(command, capture_output=True, text=True, check=False)
    return finished.stderr if finished.returncode else ""


@pytest.mark.parametrize(
    ("settings", "key"),
    [
        ({"image_processor_type": "DonutImageProcessor"}, "image_processor_type"),
        ({"feature_extractor_type": "DetrFeatureExtractor"}, "feature_extractor_type"),
        ({"auto_map": {"AutoImageProcessor": "own.Processor"}}, "auto_map"),
        ({"do_color_quantize": True}, "do_color_quantize"),
        ({"use_square_size": True}, "use_square_size"),
        ({"resample": 7}, "resample"),
        ({"do_pad": True, "pad_size": {"height": 64, "width": 64}}, "pad_size"),
    ],
)
def test_what_qrt_lacks_is_refused_by_name(tmp_path, settings, key):
    (tmp_path / FILE).write_text(json.dumps({"size": 32, **settings}))
    refusal = message(tmp_path)
    assert f'"{key}"' in refusal
    assert not key.endswith("_type") or settings[key] in refusal
    assert message(tmp_path, "--ignore-setting", key) == ""
    pixels = np.ones((1, 3, 2, 2), np.float32)
    assert run_tensors(tmp_path, {"x": pixels})["embedding"].tolist() == [[1, 1, 1]]


def test_a_size_that_the_graph_does_not_take_is_refused(tmp_path):
    noise(40, 30).save(tmp_path / "p.png")
    echo_model(tmp_path, [3, 32, 32])
    command = [QRT, "run", tmp_path, "--image", tmp_path / "p.png"]
    for size, cause in [(24, "give 24 by 24"), ({"shortest_edge": 32}, "resizes to 42 by 32")]:
        (tmp_path / FILE).write_text(json.dumps({"size": size}))
        assert cause in subprocess.run(command, capture_output=True, text=True, check=False).stderr


def test_every_key_that_the_libraries_know_is_known(tmp_path):
    keys = set()
    for name, suffix in IMPLEMENTATIONS:
        kind = class_of(name, suffix)
        keys |= {*kind().to_dict(), *inspect.signature(kind.__init__).parameters}
        keys |= {*getattr(getattr(kind, "valid_kwargs", None), "__annotations__", ())}
    keys -= {"self", "kwargs", "image_processor_type", "size"}
    unused = {"do_resize": False, "do_rescale": False, "do_normalize": False}
    settings = dict.fromkeys(keys, False) | unused | {"image_processor_type": "ViTImageProcessor"}
    (tmp_path / FILE).write_text(json.dumps(settings))
    assert message(tmp_path) == ""

    defaults = dataclasses.asdict(timm.models.PretrainedCfg())
    settings = {key: "any" if value is None else value for key, value in defaults.items()}
    (tmp_path / "config.json").write_text(json.dumps({"pretrained_cfg": settings}))
    assert message(tmp_path) == ""


def test_every_classifier_with_a_known_processor_is_known_by_its_type(tmp_path):
    classifiers = (
        transformers.models.auto.modeling_auto.MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING_NAMES
    )
    (tmp_path / FILE).write_text('{"do_resize": false, "do_center_crop": false}')
    for model_type in classifiers.keys() & IMAGE_PROCESSOR_MAPPING_NAMES.keys():
        names = str(IMAGE_PROCESSOR_MAPPING_NAMES[model_type])
        known = any(f"'{name}ImageProcessor" in names for name in CLASSES)
        save_config(tmp_path, model_type)
        assert (message(tmp_path) == "") == known, model_type
