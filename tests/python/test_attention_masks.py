"""Each form of mask of ONNX Runtime's Attention, against ONNX Runtime."""

import numpy as np
import pytest

from graphs import reals
from one_node import Fed, assert_agrees, save_node

BATCH, TOKENS = 2, 5
ENDS, STARTS = [5, 4], [2, 1]
MASKS = {
    "ends": ENDS,
    "ends and starts": ENDS + STARTS,
    "ends and offsets": [*ENDS, 0, 5, 10, 0, 5, 9],
    "one column": [[0], [1]],
    "by key": [[1, 0, 1, 1, 0], [0, 1, 1, 0, 0]],
    "by query and key": [np.eye(TOKENS), np.tri(TOKENS)],
}


@pytest.mark.parametrize("varying", [(), (0,)])
@pytest.mark.parametrize("form", MASKS)
def test_mask(tmp_path, form, varying):
    x, mask = Fed(reals(BATCH, TOKENS, 8), varying), Fed(np.int32(MASKS[form]), varying)
    operands = [x, reals(8, 24), reals(24), mask]
    node = save_node(tmp_path, "Attention", operands, domain="com.microsoft", num_heads=2)
    assert_agrees(*node, 1e-4)
