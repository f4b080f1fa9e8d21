"""OpenVINO's layers that no sample has, against OpenVINO."""

import numpy as np
import pytest

from graphs import assert_outputs, reals
from support import run_tensors

openvino = pytest.importorskip("openvino")
ops = pytest.importorskip("openvino.opset13")

X = reals(2, 5, 4)
STATE, LENGTHS = reals(2, 1, 3), np.array([5, 5], np.int32)
PLACES = np.array([[[1, 0, 3]], [[2, 3, 0]]])


def weights(gates, biases):
    return reals(1, gates * 3, 4), reals(1, gates * 3, 3), reals(1, biases * 3)


LAYERS = {
    "Roll": lambda x: ops.roll(x, np.array([-7, 1]), np.array([1, -1])),
    "OneHot": lambda x: ops.one_hot(
        ops.convert(ops.multiply(x, np.float32(4)), "i32"), 3, np.float32(2), np.float32(-1), 1
    ),
    "Eye": lambda x: x + ops.eye(np.int32(5), np.int32(4), np.int32(1), "f32"),
    "ScatterElementsUpdate": lambda x: ops.scatter_elements_update(x, PLACES, STATE, 2),
    "RNN": lambda x: ops.rnn_sequence(x, STATE, LENGTHS, *weights(1, 1), 3, "reverse"),
    "GRU": lambda x: ops.gru_sequence(x, STATE, LENGTHS, *weights(3, 3), 3, "forward"),
    "GRU, reset last": lambda x: ops.gru_sequence(
        x, STATE, LENGTHS, *weights(3, 4), 3, "forward", linear_before_reset=True
    ),
    "LSTM": lambda x: ops.lstm_sequence(x, STATE, -STATE, LENGTHS, *weights(4, 4), 3, "forward"),
}


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_matches_openvino(tmp_path, name):
    x, path = ops.parameter(X.shape, np.float32, name="x"), tmp_path / "m.xml"
    model = openvino.Model(LAYERS[name](x).outputs(), [x])
    for i, output in enumerate(model.outputs):
        output.set_names({f"y{i}"})
    openvino.save_model(model, path, compress_to_fp16=False)
    compiled = openvino.Core().compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    expected = {f"y{i}": y for i, y in enumerate(compiled(X).values())}
    assert_outputs(run_tensors(path, {"x": X}), expected, 1e-5)
