"""Every IR layer that qrt reads, against OpenVINO. QRT_TEST_ROUNDS sets the number of draws."""

import os
import re
import zlib

import numpy as np
import pytest

import qrt
from graphs import assert_outputs
from one_node import run_in_qrt

openvino = pytest.importorskip("openvino")

from random_layers import LAYERS, Draw  # noqa: E402

ROUNDS = int(os.environ.get("QRT_TEST_ROUNDS", "2"))
# These have many forms.
THOROUGH = ("Pool", "Backprop", "Attention", "Interpolate", "StridedSlice", "Loop", "Iterator")
CORE = openvino.Core()


def save_layer(name, draw, path):
    made = LAYERS[name](draw, name)
    parts = made if isinstance(made, list) else [made]
    outputs = [v for p in parts for v in (p.outputs() if isinstance(p, openvino.Node) else [p])]
    model = openvino.Model(outputs, draw.parameters)
    model.validate_nodes_and_infer_types()
    for i, output in enumerate(model.outputs):
        output.set_names({f"y{i}"})
    openvino.save_model(model, path, compress_to_fp16=False)


def expected_outputs(path, draw):
    if draw.expected is not None:
        return {"y0": draw.expected}
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
    results = CORE.compile_model(path, "CPU", settings)(draw.feed).values()
    return {f"y{i}": np.array(y) for i, y in enumerate(results)}


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_gives_openvinos_answer(tmp_path, name):
    for seed in range(ROUNDS * (6 if any(part in name for part in THOROUGH) else 1)):
        draw, path = Draw([zlib.crc32(name.encode()), seed], seed % 2), tmp_path / f"{seed}.xml"
        save_layer(name, draw, path)
        print(path)
        assert_outputs(run_in_qrt(path, draw.feed), expected_outputs(path, draw), 1e-4)


def test_a_layer_that_is_not_supported_is_listed_though_it_is_in_a_body(tmp_path):
    path = tmp_path / "m.xml"
    save_layer("If", Draw(0, False), path)
    path.write_text(path.read_text().replace('"ReLU"', '"Inner"'))
    with pytest.raises(qrt.Error, match="unsupported op: Inner"):
        qrt.Session(path, device="CPU")


@pytest.mark.parametrize("name", ["If", "Loop", "TensorIterator"])
def test_a_damaged_port_map_is_read_or_refused(tmp_path, name):
    path, refusals = tmp_path / "m.xml", []
    save_layer(name, Draw(1, True), path)
    text = path.read_text()
    for found in re.finditer(r'(?:_id|axis|start|end|stride|part_size)="(-?\d+)"', text):
        for number in "-1", "0", "9":
            path.write_text(text[: found.start(1)] + number + text[found.end(1) :])
            try:
                qrt.Session(path, device="CPU", threads=1)
            except qrt.Error as error:
                refusals.append(str(error))
    assert refusals
    assert all("m.xml" in message for message in refusals)
