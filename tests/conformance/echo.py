"""A model that shows the tensor that qrt made of an image, and pictures to give it."""

import numpy as np
import pytest

onnx = pytest.importorskip("onnx")
Image = pytest.importorskip("PIL.Image")


def echo_model(folder, shape, output="embedding", count=None, before=None):
    """Its output is its input, flattened. A `shape` that varies needs the `count` of an output's
    numbers. `before` is a node from "x" to "y" that makes them fewer."""
    helper, real = onnx.helper, onnx.TensorProto.FLOAT
    source = "y" if before else "x"
    nodes = [helper.make_node("Flatten", [source], [output])]
    if count:
        nodes = [
            helper.make_node("Constant", [], ["shape"], value_ints=[0, count]),
            helper.make_node("Reshape", [source, "shape"], [output]),
        ]
    graph = helper.make_graph(
        [before, *nodes] if before else nodes,
        "echo",
        [helper.make_tensor_value_info("x", real, ["n", *shape])],
        [helper.make_tensor_value_info(output, real, ["n", None])],
    )
    folder.mkdir(exist_ok=True)
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), folder / "model.onnx"
    )
    return folder


def noise(width, height, channels=3):
    """Every pixel differs from its neighbours, so that a shift by one shows."""
    pixels = np.random.default_rng(width).integers(0, 256, (height, width, channels), np.uint8)
    return Image.fromarray(pixels if channels > 1 else pixels[..., 0])
