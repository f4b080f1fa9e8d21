"""A published ONNX export gives the same answers as in ONNX Runtime."""

import numpy as np
import pytest

from support import ROOT, encode, model_path, run_tensors

onnxruntime = pytest.importorskip("onnxruntime")


@pytest.mark.parametrize("padding", ["right", "left"])
def test_minilm_matches_onnx_runtime_on_every_row(padding):
    model = model_path("minilm-onnx")
    sentences = (ROOT / "examples" / "sentences.txt").read_text(encoding="utf-8").splitlines()
    feed = encode(model, sentences[:12], with_types=True)
    if padding == "left":
        shifts = (feed["attention_mask"] == 0).sum(axis=1)
        feed = {name: np.stack(list(map(np.roll, rows, shifts))) for name, rows in feed.items()}

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model / "onnx" / "model.onnx", options)
    (expected,) = session.run(["last_hidden_state"], feed)
    np.testing.assert_allclose(run_tensors(model, feed)["last_hidden_state"], expected, atol=1e-4)
