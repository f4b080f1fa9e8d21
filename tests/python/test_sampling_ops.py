"""GridSample and RoiAlign against ONNX Runtime."""

import numpy as np
import pytest

import qrt
from graphs import RANDOM, reals
from one_node import Fed, assert_agrees, run_in_qrt, save_node


@pytest.mark.parametrize("align_corners", [0, 1])
@pytest.mark.parametrize("padding_mode", ["zeros", "border", "reflection"])
@pytest.mark.parametrize(("mode", "channels"), [("bilinear", 35), ("nearest", 3), ("bicubic", 1)])
def test_grid_sample(tmp_path, mode, channels, padding_mode, align_corners):
    operands = [Fed(reals(2, channels, 5, 7), [0, 2, 3]), Fed(3 * reals(2, 6, 13, 2), [0, 1])]
    settings = {"mode": mode, "padding_mode": padding_mode, "align_corners": align_corners}
    assert_agrees(*save_node(tmp_path, "GridSample", operands, **settings))


@pytest.mark.parametrize("device", ["CPU", "REFERENCE"])
def test_a_grid_that_is_not_finite_reads_zeros(tmp_path, device):
    grid = np.float32([np.nan, np.inf, -np.inf, 1e30] * 2).reshape(1, 2, 2, 2)
    model, feed = save_node(tmp_path, "GridSample", [Fed(reals(1, 2, 3, 3)), Fed(grid)])
    assert not run_in_qrt(model, feed, device)["y0"].any()


@pytest.mark.parametrize("mode", ["linear", "nearest"])
@pytest.mark.parametrize("padding_mode", ["zeros", "reflection"])
def test_grid_sample_of_a_volume(tmp_path, mode, padding_mode):
    operands = [Fed(reals(2, 3, 4, 5, 3), [0, 2]), Fed(2 * reals(2, 3, 2, 7, 3), [0, 1])]
    assert_agrees(
        *save_node(tmp_path, "GridSample", operands, 20, mode=mode, padding_mode=padding_mode)
    )


def boxes_in(count, side):
    corners = RANDOM.uniform(-side / 4, side, (count, 2))
    return np.float32(np.hstack([corners, corners + RANDOM.uniform(0, side, (count, 2))]))


@pytest.mark.parametrize("opset", [10, 16])
@pytest.mark.parametrize("sampling_ratio", [0, 2])
@pytest.mark.parametrize(("mode", "channels"), [("avg", 3), ("avg", 83), ("max", 2)])
def test_roi_align(tmp_path, mode, channels, sampling_ratio, opset):
    boxes = np.vstack([boxes_in(9, 40), np.float32([[-300, -200, 400, 500]])])
    operands = [Fed(reals(2, channels, 9, 11), [2, 3]), Fed(boxes, [0])]
    operands.append(Fed(RANDOM.integers(0, 2, 10), [0]))
    settings = {"output_height": 3, "output_width": 2, "spatial_scale": 0.25, "mode": mode}
    node = save_node(
        tmp_path, "RoiAlign", operands, opset, sampling_ratio=sampling_ratio, **settings
    )
    assert_agrees(*node)


@pytest.mark.parametrize("device", ["CPU", "REFERENCE"])
def test_roi_align_survives_bad_boxes_and_refuses_a_bad_image(tmp_path, device):
    boxes = np.float32([[0, 0, 1e30, 1e30], [np.nan] * 4, [-np.inf, -1e9, np.inf, 1e9]])
    operands = [Fed(reals(1, 2, 4, 4)), Fed(boxes, [0]), Fed(np.zeros(3, np.int64), [0])]
    model, feed = save_node(tmp_path, "RoiAlign", operands)
    np.testing.assert_allclose(run_in_qrt(model, feed, device)["y0"], 0, atol=1e-6)
    empty = {**feed, "x1": boxes[:0], "x2": feed["x2"][:0]}
    assert run_in_qrt(model, empty, device)["y0"].shape == (0, 2, 1, 1)
    with pytest.raises(qrt.InvalidError, match="batch index"):
        run_in_qrt(model, {**feed, "x2": np.int64([0, 1, 0])}, device)
