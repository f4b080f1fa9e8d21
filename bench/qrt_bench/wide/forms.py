"""The cached forms of a model. A tool's failure to make one is cached too."""

import hashlib

import numpy as np

from qrt_bench import places, prepare
from qrt_bench.engines import Output
from qrt_bench.wide.catalogue import WideModel

# Each build folder has its own, so that two builds can be timed in turn without quantizing again.
QRT_FORM = f"qrt-int8-{hashlib.sha256(bytes(places.BUILD)).hexdigest()[:8]}"
FAILURE = "failure"
MOST_CHARACTERS = 200


def _recipe(function: str, tool: str, source: str | None = "stock") -> prepare.Recipe:
    return prepare.Recipe("convert", function, tool, source, "qrt_bench.wide")


RECIPES = {
    "stock": _recipe("export", "torch", None),
    "expected": _recipe("expected_answers", "onnxruntime"),
    QRT_FORM: _recipe("qrt_int8", "qrt"),
    "onnxruntime-dynamic": _recipe("onnxruntime_dynamic", "onnxruntime"),
    "onnxruntime-static": _recipe("onnxruntime_static", "onnxruntime"),
    "onnxruntime-products": _recipe("onnxruntime_products", "onnxruntime"),
    "openvino-int8": _recipe("openvino_int8", "nncf"),
    "openvino-transformer": _recipe("openvino_transformer", "nncf"),
}


def brief(message: str) -> str:
    """A tool's error message, short enough for a list, and without this machine's paths."""
    words = " ".join(message.replace(f"{places.MODELS}/", "").split())
    return words if len(words) <= MOST_CHARACTERS else f"{words[:MOST_CHARACTERS]}..."


def export(model: WideModel) -> None:
    if model.download:
        prepare.download(model.download)
    prepare.prepared(model, "expected", RECIPES)


def expected(model: WideModel, size: str) -> Output:
    answers: Output = np.load(model.folder("expected") / f"{size}.npy")
    return answers


def reason(log: str) -> str:
    """qrt's error, or else the last line, which ends a Python traceback."""
    lines = log.strip().splitlines() or ["its process died"]
    said = [line for line in lines if line.startswith("qrt: ") and ": warning: " not in line]
    return brief((said or lines)[-1])


def failure_to_make(model: WideModel, form: str) -> str:
    """Makes that form of an exported model if need be. Returns why it cannot be made, or ""."""
    folder = model.folder(form)
    try:
        prepare.prepared(model, form, RECIPES)
    except RuntimeError:
        log = folder.with_suffix(".log").read_text(errors="replace")
        (folder / FAILURE).write_text(reason(log))
        (folder / prepare.STAMP).write_text(prepare.stamp_of(form, RECIPES))
    return (folder / FAILURE).read_text() if (folder / FAILURE).exists() else ""
