"""ONNX's own node tests: qrt passes most of those that ONNX Runtime passes, and gets none wrong.

Run as a program, this lists the tests that qrt refuses, by cause.
"""

import collections
import re
import tempfile
import warnings
from pathlib import Path

import numpy as np

import qrt
from graphs import onnx, run_in_runtime
from one_node import run_in_qrt

LEAST_SHARE = 0.9
WRONG = "a wrong answer"


def is_numeric(array):
    """Whether it is a tensor of numbers that NumPy itself has a type for."""
    return isinstance(array, np.ndarray | np.generic) and array.dtype.char in "?bBhHiIlLqQefd"


def agrees(got, expected, case):
    return all(
        (a.dtype, a.shape) == (b.dtype, b.shape)
        and np.allclose(a, b, case.rtol, max(case.atol, 1e-5), equal_nan=True)
        and (a.dtype.kind == "f" or np.array_equal(a, b))
        for a, b in zip(got, expected, strict=True)
    )


def as_arrays(values):
    is_proto = lambda v: isinstance(v, onnx.TensorProto)  # noqa: E731
    return [onnx.numpy_helper.to_array(v) if is_proto(v) else v for v in values]


def numeric_cases():
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        cases = collect_testcases(None)
    for case in cases:
        inputs, outputs = map(as_arrays, case.data_sets[0])
        is_random = re.match(r"test_(bernoulli|training_dropout(?!_zero))", case.name)
        if all(map(is_numeric, inputs + outputs)) and not is_random:
            names = [v.name for v in case.model.graph.input]
            yield case, dict(zip(names, map(np.asarray, inputs), strict=True)), outputs


def runtime_answers(path, feed):
    try:
        return list(run_in_runtime(path, feed).values())
    except Exception:
        return None


def failure_in_qrt(path, case, feed, right_answers):
    """None, WRONG, or the cause of qrt's refusal."""
    try:
        runs = [run_in_qrt(path, feed, device, threads=1) for device in ("CPU", "REFERENCE")]
    except qrt.Error as error:
        return re.sub(r'"[^"]*"', '"..."', str(error).removeprefix(f"{path}: "))
    is_right = [any(agrees(got.values(), a, case) for a in right_answers) for got in runs]
    return None if all(is_right) else WRONG


def run_all(folder):
    """The names of the tests that ONNX Runtime passes and of the rest, each by qrt's failure."""
    passed, others = collections.defaultdict(list), collections.defaultdict(list)
    for case, feed, expected in numeric_cases():
        onnx.save(case.model, folder / "case.onnx")
        theirs = runtime_answers(folder / "case.onnx", feed)
        # Where the runtimes agree against a test, as on align_corners, qrt follows them.
        failure = failure_in_qrt(folder / "case.onnx", case, feed, [expected, theirs or expected])
        (passed if theirs and agrees(theirs, expected, case) else others)[failure].append(case.name)
    return passed, others


def test_most_pass_and_none_is_wrong(tmp_path):
    passed, others = run_all(tmp_path)
    assert passed[WRONG] + others[WRONG] == []
    assert len(passed[None]) >= LEAST_SHARE * sum(map(len, passed.values())) > 1000


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for title, results in zip(("passes", "fails"), run_all(Path(scratch)), strict=True):
            total = sum(map(len, results.values()))
            print(f"Of {total} that ONNX Runtime {title}, qrt passes {len(results.pop(None))}")
            for cause, names in sorted(results.items(), key=lambda item: -len(item[1])):
                print(f"{len(names):5} {cause}: {' '.join(names)}")
