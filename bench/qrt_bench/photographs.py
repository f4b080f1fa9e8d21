"""Crops of the photographs that scikit-image and scikit-learn ship, as a model's input."""

import json
from importlib.metadata import distribution

import numpy as np
from PIL import Image

from qrt_bench.engines import Feed
from qrt_bench.models import Model

SIDE = 224
SHAPE = (1, 3, SIDE, SIDE)
CROPS_OF_EACH = 4
FOLDERS = {"scikit-image": "skimage/data", "scikit-learn": "sklearn/datasets/images"}

FOR_CALIBRATION = {
    "scikit-image": ("astronaut.png", "coffee.png", "ihc.png", "camera.png", "grass.png"),
    "scikit-learn": ("china.jpg",),
}
FOR_TESTS = {
    "scikit-image": ("chelsea.png", "rocket.jpg", "motorcycle_left.png", "retina.jpg", "coins.png"),
    "scikit-learn": ("flower.jpg",),
}


def _mean_and_deviation(model: Model) -> tuple[list[float], list[float]]:
    if timm := json.loads((model.checkpoint / "config.json").read_text()).get("pretrained_cfg"):
        return timm["mean"], timm["std"]
    processor = json.loads((model.checkpoint / "preprocessor_config.json").read_text())
    return processor["image_mean"], processor["image_std"]


def crops(model: Model, names: dict[str, tuple[str, ...]]) -> list[Feed]:
    """Seeded squares, of half to all of the shorter side. The photographs take turns."""
    mean, deviation = _mean_and_deviation(model)
    photographs = [
        Image.open(str(distribution(package).locate_file(f"{FOLDERS[package]}/{name}")))
        for package in names
        for name in names[package]
    ]
    generator = np.random.default_rng(0)
    feeds: list[Feed] = []
    for photograph in photographs * CROPS_OF_EACH:
        side = generator.uniform(0.5, 1) * min(photograph.size)
        left, top = (generator.uniform(0, extent - side) for extent in photograph.size)
        box = (left, top, left + side, top + side)
        crop = photograph.convert("RGB").resize((SIDE, SIDE), Image.Resampling.BICUBIC, box)
        pixels = ((np.asarray(crop) / 255 - mean) / deviation).transpose(2, 0, 1)[None]
        feeds.append({model.inputs[0]: np.ascontiguousarray(pixels, np.float32)})
    return feeds
