"""Models of one node, and a check that qrt gives ONNX Runtime's answers for them."""

import numpy as np

import qrt
import support
from graphs import MICROSOFT, assert_outputs, helper, onnx, run_in_runtime

ML = "ai.onnx.ml"


class Fed:
    """Marks an operand as an input of the model. The axes in `varying` have no fixed size."""

    def __init__(self, array, varying=()):
        self.array, self.varying = np.asarray(array), varying

    def info(self, name):
        shape = [f"{name}{i}" if i in self.varying else n for i, n in enumerate(self.array.shape)]
        kind = helper.np_dtype_to_tensor_dtype(self.array.dtype)
        return helper.make_tensor_value_info(name, kind, shape)


def save_node(folder, op, operands, opset=17, results=1, **attributes):
    """Gives the model's path and its feed. An operand is Fed, a constant, or None if absent."""
    named = {f"x{i}": v for i, v in enumerate(operands) if v is not None}
    fed = {name: v for name, v in named.items() if isinstance(v, Fed)}
    inputs = [f"x{i}" if v is not None else "" for i, v in enumerate(operands)]
    outputs = [f"y{i}" for i in range(results)]
    graph = helper.make_graph(
        [helper.make_node(op, inputs, outputs, **attributes)],
        "test",
        [v.info(name) for name, v in fed.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [onnx.numpy_helper.from_array(np.asarray(v), k) for k, v in named.items() if k not in fed],
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid(ML, 4)]
    opsets.append(helper.make_opsetid(MICROSOFT, 1))
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), folder / "node.onnx")
    return folder / "node.onnx", {name: v.array for name, v in fed.items()}


def run_in_qrt(path, feed, device="CPU", **options):
    session = qrt.Session(path, device=device, **{"threads": 2, **options})
    return dict(zip([o.name for o in session.get_outputs()], session.run(None, feed), strict=True))


def rewritten(path):
    """The model as qrt writes it."""
    support.qrt("optimize", path, "-o", path.with_name("written.onnx"))
    return path.with_name("written.onnx")


def assert_agrees(path, feed, tolerance=1e-5, expected=None):
    """On the CPU, on the reference kernels, and in both runtimes once qrt has written the model."""
    written = rewritten(path)
    if expected is None:
        expected = run_in_runtime(path, feed)
        assert_outputs(run_in_runtime(written, feed), expected, tolerance)
    for model, device in (path, "CPU"), (path, "REFERENCE"), (written, "CPU"):
        assert_outputs(run_in_qrt(model, feed, device), expected, tolerance)
