"""ImageNet photographs from the shared data, each preprocessed as its model asks."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from qrt_bench import places
from qrt_bench.engines import Feed
from qrt_bench.models import Model

SIDE = 224
SHAPE = (1, 3, SIDE, SIDE)
FOR_CALIBRATION = places.PHOTOGRAPHS / "calibration"
FOR_TESTS = places.PHOTOGRAPHS / "test"
TIMED = 2  # how many photographs a measurement of speed cycles through


@dataclass(frozen=True)
class Preprocessing:
    mean: list[float]
    deviation: list[float]
    resampling: Image.Resampling
    crop_share: float | None  # of the shorter side; with None, the whole image is stretched
    to_pixel: Callable[[float], int]  # rounds the crop's margin, as timm or transformers does

    @classmethod
    def of(cls, model: Model) -> "Preprocessing":
        if timm := json.loads((model.checkpoint / "config.json").read_text()).get("pretrained_cfg"):
            resampling = Image.Resampling[timm["interpolation"].upper()]
            return cls(timm["mean"], timm["std"], resampling, timm["crop_pct"], round)
        settings = json.loads((model.checkpoint / "preprocessor_config.json").read_text())
        resampling = Image.Resampling(settings.get("resample", Image.Resampling.BILINEAR))
        mean, deviation = settings["image_mean"], settings["image_std"]
        return cls(mean, deviation, resampling, settings.get("crop_pct"), math.floor)

    def _square(self, image: Image.Image) -> Image.Image:
        if self.crop_share is None:
            return image.resize((SIDE, SIDE), self.resampling)
        shorter = int(SIDE / self.crop_share)
        width, height = (shorter * extent // min(image.size) for extent in image.size)
        left, top = (self.to_pixel((extent - SIDE) / 2) for extent in (width, height))
        resized = image.resize((width, height), self.resampling)
        return resized.crop((left, top, left + SIDE, top + SIDE))

    def feed(self, name: str, path: Path) -> Feed:
        with Image.open(path) as image:
            square = np.asarray(self._square(image.convert("RGB")))
        pixels = ((square / 255 - self.mean) / self.deviation).transpose(2, 0, 1)[None]
        return {name: np.ascontiguousarray(pixels, np.float32)}


def feeds(model: Model, folder: Path, count: int | None = None) -> list[Feed]:
    """One for each of the first `count` photographs, or for all of them."""
    preprocessing = Preprocessing.of(model)
    return [preprocessing.feed(model.inputs[0], path) for path in sorted(folder.iterdir())[:count]]


def labels(folder: Path) -> list[str]:
    """The photographs' classes, in the order of `feeds`."""
    return folder.with_name(f"{folder.name}-labels.txt").read_text().split()
