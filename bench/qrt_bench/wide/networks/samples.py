"""Inputs for the wide benchmark's models: photographs, speech and seeded numbers."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from qrt_bench import photographs, speech
from qrt_bench.engines import Feed
from qrt_bench.wide.networks.export import Feeds

CALIBRATION_FEEDS = 8
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)
PHOTOGRAPH_STEP = 7  # neighbours in the folder show similar things

Shape = tuple[int, ...]
Array = NDArray[Any]


def feeds(
    draw: Callable[..., Feed],
    small: Shape,
    large: Shape,
    calibration: Shape | None = None,
    count: int = CALIBRATION_FEEDS,
) -> Feeds:
    """`draw(*shape)` gives a new feed on each call. Calibration is at `small` by default."""
    return Feeds(draw(*small), draw(*large), [draw(*calibration or small) for _ in range(count)])


def pictures(name: str = "images", normalized: bool = True) -> Callable[[int, int, int], Feed]:
    """Draws batches of photographs, normalized as for ImageNet, or else between 0 and 1."""
    every = sorted(photographs.FOR_CALIBRATION.iterdir())
    indices: Iterator[int] = itertools.count(0, PHOTOGRAPH_STEP)

    def picture(height: int, width: int) -> Array:
        with Image.open(every[next(indices) % len(every)]) as image:
            resized = image.convert("RGB").resize((width, height), Image.Resampling.BICUBIC)
        pixels = np.asarray(resized) / 255
        scaled: Array = (pixels - IMAGENET_MEAN) / IMAGENET_DEVIATION if normalized else pixels
        return scaled.transpose(2, 0, 1)

    def draw(batch: int, height: int, width: int) -> Feed:
        return {
            name: np.array([picture(height, width) for _ in range(batch)], np.float32, order="C")
        }

    return draw


def sound() -> Callable[[int], Array]:
    """Draws consecutive stretches of speech, each of so many samples and of variance 1."""
    rest = np.concatenate(speech.waveforms(slice(None)))

    def draw(count: int) -> Array:
        nonlocal rest
        stretch, rest = rest[:count], np.roll(rest, -count)
        normalized: Array = (stretch - stretch.mean()) / stretch.std()
        return normalized.astype(np.float32)

    return draw


def numbers(name: str) -> Callable[..., Feed]:
    """Draws from the standard normal distribution."""
    generator = np.random.default_rng(0)
    return lambda *shape: {name: generator.standard_normal(shape, np.float32)}
