"""How far a model's first output is from the expected one. 0 is the same, and 1 is unrelated.

Both outputs are flat. Their sizes may differ where the model's data decides the size.
"""

import math

import numpy as np

from qrt_bench.engines import Output

SAME_BOX = 0.7  # intersection over union
LEADING_SHARE = 0.25
FRAME = 512  # samples
BANDS = 32


def of_values(found: Output, expected: Output) -> float:
    """The relative error."""
    if found.shape != expected.shape:
        return math.inf
    return float(np.linalg.norm(found - expected) / np.linalg.norm(expected))


def of_boxes(found: Output, expected: Output) -> float:
    """The share of the best expected boxes that were not found.

    Boxes are corners, in falling order of score. Rounding may rightly drop the later ones, whose
    scores are near the threshold.
    """
    wanted = expected.reshape(-1, 1, 4)
    wanted = wanted[: math.ceil(LEADING_SHARE * len(wanted))]
    boxes = found.reshape(1, -1, 4)
    first = np.maximum(wanted[..., :2], boxes[..., :2])
    last = np.minimum(wanted[..., 2:], boxes[..., 2:])
    shared = (last - first).clip(min=0).prod(axis=-1)
    both = sum((some[..., 2:] - some[..., :2]).prod(axis=-1) for some in (wanted, boxes))
    return 1 - float((shared >= SAME_BOX * (both - shared)).any(axis=1).mean())


def _loudness_by_band(sound: Output) -> Output:
    frames = sound[: len(sound) // FRAME * FRAME].reshape(-1, FRAME)
    magnitudes = np.abs(np.fft.rfft(frames * np.hanning(FRAME)))[:, 1:]
    bands: Output = np.sqrt(magnitudes.reshape(len(frames), BANDS, -1).mean(axis=(0, 2)))
    return bands


def of_speech(found: Output, expected: Output) -> float:
    """The relative error of the length or of the mean spectrum, whichever is greater.

    The samples cannot be compared: a small change of pitch or duration shifts every later phase.
    """
    if len(found) < FRAME:
        return math.inf
    spectrum = of_values(_loudness_by_band(found), _loudness_by_band(expected))
    return max(spectrum, abs(len(found) / len(expected) - 1))
