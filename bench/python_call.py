"""Measures what qrt.Session.run adds to the C calls that it makes.

    PYTHONPATH=build/python python bench/python_call.py

Needs a build with -DQRT_TESTS=ON, and onnx. The models have BERT's three inputs and do almost no
work, so that the difference is not lost in the noise of a long run. C and Python take turns, and
each figure is the median of the rounds' medians.
"""

import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx

import qrt

C_PROGRAM = Path(qrt.__file__).parents[2] / "bench" / "call"
INPUTS = ("input_ids", "attention_mask", "token_type_ids")
TOKENS, ROUNDS, CALLS = 128, 5, 2001
OUTPUT_WIDTHS = (1, 768)


def save_model(path: Path, width: int) -> None:
    """Looks up a row of `width` floats for each token."""
    helper, types = onnx.helper, onnx.TensorProto
    nodes = [
        helper.make_node("Add", INPUTS[:2], ["partial"]),
        helper.make_node("Add", ["partial", INPUTS[2]], ["index"]),
        helper.make_node("Gather", ["table", "index"], ["output"]),
    ]
    inputs = [helper.make_tensor_value_info(name, types.INT64, [1, TOKENS]) for name in INPUTS]
    output = helper.make_tensor_value_info("output", types.FLOAT, [1, TOKENS, width])
    table = onnx.numpy_helper.from_array(np.ones((2, width), np.float32), "table")
    graph = helper.make_graph(nodes, "lookup", inputs, [output], [table])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)


def c_microseconds(path: Path) -> float:
    return float(subprocess.check_output([C_PROGRAM, path]))


def python_microseconds(path: Path) -> float:
    session = qrt.Session(path, device="CPU", threads=1)
    feed = {name: np.zeros((1, TOKENS), np.int64) for name in INPUTS}
    times = []
    for _ in range(CALLS):
        start = time.perf_counter()
        session.run(None, feed)
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6


def main() -> None:
    print("| Output | C, µs | Python, µs | Added, µs |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for width in OUTPUT_WIDTHS:
            path = Path(folder, f"{width}.onnx")
            save_model(path, width)
            rounds = [(c_microseconds(path), python_microseconds(path)) for _ in range(ROUNDS)]
            c, python = (statistics.median(column) for column in zip(*rounds, strict=True))
            print(f"| {TOKENS * width * 4:,} bytes | {c:.1f} | {python:.1f} | {python - c:.1f} |")


if __name__ == "__main__":
    main()
