"""Models in ONNX's text syntax, and a check that qrt gives ONNX Runtime's answers for them."""

import numpy as np

import qrt
from graphs import assert_outputs, onnx, run_in_runtime
from one_node import rewritten


def save_text(folder, text, opset=17, **weights):
    """`text` is a graph. An output may be declared without a shape, as `float[] y`."""
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": {opset}, "f": 1]> {text}')
    for name, array in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array), name))
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def run_session(session, feed):
    return dict(zip([o.name for o in session.get_outputs()], session.run(None, feed), strict=True))


def assert_agrees_on(path, *feeds, tolerance=1e-5):
    """Each session takes all the feeds in turn, twice, so that sizes both grow and shrink."""
    written = rewritten(path)
    expected = [run_in_runtime(path, feed) for feed in feeds]
    for feed, outputs in zip(feeds, expected, strict=True):
        assert_outputs(run_in_runtime(written, feed), outputs, tolerance)
    for model, device in (path, "CPU"), (path, "REFERENCE"), (path, "OPENCL"), (written, "CPU"):
        session = qrt.Session(model, device=device, threads=2)
        for feed, outputs in zip(feeds * 2, expected * 2, strict=True):
            assert_outputs(run_session(session, feed), outputs, tolerance)


def ints(*numbers):
    return np.array(numbers, np.int64)
