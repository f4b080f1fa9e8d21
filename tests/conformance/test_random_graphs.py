"""Random graphs with varying extents give ONNX Runtime's answers, before and after `optimize`.

QRT_GRAPH_ROUNDS=20 tries twenty times as many graphs. A failure prints its seed and graph.
"""

import os

import numpy as np
import pytest

from graphs import onnx, ort, runtime_session
from random_graphs import RandomGraph, evaluate
from support import python_package, qrt

GRAPHS_IN_A_ROUND = 400
ROUNDS = int(os.environ.get("QRT_GRAPH_ROUNDS", "1"))
package = python_package()
errors = ort.capi.onnxruntime_pybind11_state
REFUSALS = (package.Error, errors.Fail, errors.InvalidArgument, errors.RuntimeException)


def answer(session, feed):
    """The outputs, or the message with which the feed was refused."""
    try:
        return session.run(None, feed)
    except REFUSALS as error:
        return str(error)


def difference(got, expected):
    if isinstance(got, str):
        return got
    for ours, theirs in zip(got, expected, strict=True):
        if ours.shape != theirs.shape:
            return f"shape {ours.shape}, not {theirs.shape}"
        scale = np.abs(theirs[np.isfinite(theirs)]).max(initial=1)
        if not np.allclose(ours, theirs, rtol=1e-3, atol=1e-4 * scale, equal_nan=True):
            return f"off by {np.abs(ours - theirs).max()}"
    return None


def is_defined(model, feed, expected):
    """ONNX Runtime also answers where ONNX does not, as for a Concat of empty tensors that do not
    match, or for the mean of no numbers. ONNX's own reference then fails or disagrees."""
    answers = evaluate(onnx.load(model), feed)
    return answers and not difference(answers, expected)


def faults_of(graph, folder):
    """Yields None for each right answer, and a description of each other."""
    source, written = folder / "source.onnx", folder / "written.onnx"
    onnx.save(graph.model(), source)
    reference = runtime_session(source)
    feeds = [(feed, answer(reference, feed)) for feed in graph.feeds()]
    if all(isinstance(expected, str) for _, expected in feeds):
        return
    try:
        session = package.Session(source, device="CPU", threads=1)
    except package.Error as error:
        # What follows a branch on data must be valid for either rank, and a loop's must be fixed.
        if not graph.ranks_vary:
            yield str(error)
        return
    qrt("optimize", source, "-o", written)
    # To keep a layer fused, `optimize` may write an assumption, which then refuses other shapes.
    is_guarded = b"what qrt assumed" in written.read_bytes()
    may_assume = is_guarded or any(node.op_type == "Conv" for node in graph.nodes)
    sessions = {
        "qrt": session,
        "qrt, written": package.Session(written, device="CPU", threads=1),
        "ONNX Runtime, written": runtime_session(written),
    }
    for feed, expected in feeds:
        shapes = [array.shape for array in feed.values()]
        for who, session in sessions.items():
            got = answer(session, feed)
            if isinstance(expected, str):
                continue
            # A rank is ruled out even if it is invalid only in a branch that would not have run.
            is_ruled_out = graph.ranks_vary and "is too short" in str(got)
            may_refuse = (who != "qrt" and may_assume) or is_ruled_out
            if not (may_refuse and isinstance(got, str)):
                wrong = difference(got, expected)
                if not wrong or is_defined(source, feed, expected):
                    yield wrong and f"{who}, at {shapes}: {wrong}"


@pytest.mark.parametrize("round_", range(ROUNDS))
def test_random_graphs_match_onnx_runtime(round_, tmp_path):
    right, faults = 0, []
    for seed in range(round_ * GRAPHS_IN_A_ROUND, (round_ + 1) * GRAPHS_IN_A_ROUND):
        graph = RandomGraph(seed)
        results = list(faults_of(graph, tmp_path))
        right += results.count(None)
        faults += [f"seed {seed}: {fault}" for fault in results if fault]
        if any(results):
            print(f"seed {seed}:", onnx.printer.to_text(graph.model().graph))
    assert not faults, "\n".join(faults)
    assert right > 14 * GRAPHS_IN_A_ROUND
