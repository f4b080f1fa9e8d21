"""Writes small ONNX graphs, and asks ONNX Runtime what they mean."""

import numpy as np
import pytest

onnx = pytest.importorskip("onnx")
ort = pytest.importorskip("onnxruntime")
helper = onnx.helper

MICROSOFT = "com.microsoft"
RANDOM = np.random.default_rng(0)


def reals(*shape):
    return RANDOM.uniform(-1, 1, shape).astype(np.float32)


def runtime_session(path):
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return ort.InferenceSession(str(path), options)


def run_in_runtime(path, feed):
    session = runtime_session(path)
    return dict(zip([o.name for o in session.get_outputs()], session.run(None, feed), strict=True))


def assert_outputs(got, expected, tolerance):
    for name, array in expected.items():
        assert got[name].dtype == array.dtype
        assert got[name].shape == array.shape
        np.testing.assert_allclose(got[name].astype(float), array, atol=tolerance, rtol=1e-4)


def save(path, nodes, x, constants=(), outputs=("y",), opset=17, functions=(), shape=None):
    """A model whose one input is "x". Names in `shape` are extents that vary."""
    kind = helper.np_dtype_to_tensor_dtype(x.dtype)
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info("x", kind, shape or x.shape)],
        [helper.make_empty_tensor_value_info(name) for name in outputs if name],
        constants,
    )
    domains = {"": opset, MICROSOFT: 1, "local": 1}
    opsets = [helper.make_opsetid(*pair) for pair in domains.items()]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10, functions=functions)
    onnx.save(model, path)
    return path


class Graph:
    """`g.Add("x", 1.0)` adds a node and gives its result's name. Other operands are constants."""

    def __init__(self):
        self.nodes, self.constants = [], []

    def _operand(self, given):
        if isinstance(given, str):
            return given
        array, name = np.asarray(given), f"c{len(self.constants)}"
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self.constants.append(onnx.numpy_helper.from_array(array, name))
        return name

    def __getattr__(self, op):
        def add(*inputs, results=1, **attributes):
            names = [f"t{len(self.nodes)}.{i}" for i in range(results)]
            operands = [self._operand(given) for given in inputs]
            self.nodes.append(helper.make_node(op, operands, names, **attributes))
            return names if results > 1 else names[0]

        return add

    def save(self, path, result, x, shape=None):
        return save(path, self.nodes, x, self.constants, [result], shape=shape)
