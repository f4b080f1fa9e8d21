"""A written attention gives zeros where -inf masks all the keys, as its source does."""

import numpy as np
import pytest

from graphs import onnx, reals
from one_node import rewritten
from written_graphs import assert_agrees_on, save_text

ATTENTION = """g (float[b, 2, 3, 4] x, bool[b, 1, 3, 3] open) => (float[] y) {
    keys = Transpose<perm = [0, 1, 3, 2]>(x)
    scores = MatMul(x, keys)
    bias = Where(open, zero, fill)
    masked = Add(scores, bias)
    weights = Softmax(masked)
    lost = IsNaN(weights)
    kept = Where(lost, zero, weights)
    y = MatMul(kept, x) }"""


@pytest.mark.parametrize(("fill", "guards"), [(-np.inf, 1), (np.finfo(np.float32).min, 0)])
def test_only_an_infinite_mask_is_guarded(tmp_path, fill, guards):
    path = save_text(tmp_path, ATTENTION, zero=np.float32(0), fill=np.float32(fill))
    mask = np.tri(3, k=-1, dtype=bool)[None, None]
    assert_agrees_on(path, {"x": reals(1, 2, 3, 4), "open": mask})
    assert [n.op_type for n in onnx.load(rewritten(path)).graph.node].count("IsNaN") == guards
