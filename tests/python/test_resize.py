"""Where ONNX's text leaves room, Resize gives ONNX Runtime's values."""

import numpy as np
import pytest

import qrt
from graphs import ort, reals
from one_node import Fed, assert_agrees, save_node


@pytest.mark.parametrize("mode", ["linear", "cubic", "nearest"])
@pytest.mark.parametrize("scale", [0.5, 0.7, 1.3])
def test_align_corners_uses_the_rounded_length(tmp_path, mode, scale):
    operands = [Fed(reals(1, 2, 7, 9), [2, 3]), None, np.float32([1, 1, scale, scale])]
    settings = {"mode": mode, "coordinate_transformation_mode": "align_corners"}
    assert_agrees(*save_node(tmp_path, "Resize", operands, **settings))


@pytest.mark.parametrize("mapping", ["half_pixel", "asymmetric"])
@pytest.mark.parametrize("rounding", ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])
@pytest.mark.parametrize("size", [6, 18, 29, 42])
def test_nearest_breaks_ties_alike(tmp_path, mapping, rounding, size):
    operands = [Fed(reals(1, 1, 1, 2), [3]), None, None, np.int64([1, 1, 1, size])]
    settings = {"nearest_mode": rounding, "coordinate_transformation_mode": mapping}
    model, _ = save_node(tmp_path, "Resize", operands, **settings)
    theirs = ort.InferenceSession(model)
    for device in "CPU", "REFERENCE":
        ours = qrt.Session(model, device=device, threads=1)
        for width in range(1, 60):
            feed = {"x0": np.arange(width, dtype=np.float32).reshape(1, 1, 1, -1)}
            assert ours.run(None, feed)[0].tolist() == theirs.run(None, feed)[0].tolist()
