"""The ways of quantizing that are compared. Each function fills a folder with the model."""

import functools
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from qrt_bench import places
from qrt_bench.engines import Feed
from qrt_bench.models import Model

Quantizer = Callable[[Model, Path, list[Feed]], None]


def _with_qrt(approach: str, model: Model, folder: Path, samples: list[Feed]) -> None:
    command: list[Path | str] = [places.QRT_PROGRAM, "quantize", model.folder("stock")]
    command += ["--approach", approach, "-o", folder / "model.onnx"]
    if approach != "dynamic":
        longest = max(feed["input_ids"].shape[1] for feed in samples)
        arrays = {name: np.zeros((len(samples), longest), np.int64) for name in model.inputs}
        for row, feed in enumerate(samples):
            for name, array in feed.items():
                arrays[name][row, : array.shape[1]] = array[0]
        np.savez(folder / "calibration.npz", allow_pickle=False, **arrays)
        command += ["--data", folder / "calibration.npz"]
    subprocess.run(command, check=True)


def _qrt(approach: str) -> Quantizer:
    return functools.partial(_with_qrt, approach)


def _nncf() -> Quantizer:
    from qrt_bench.convert import for_openvino

    return for_openvino.quantize


def _onnxruntime_static() -> Quantizer:
    from qrt_bench.convert import for_onnxruntime

    return for_onnxruntime.quantize_static


def _onnxruntime_dynamic() -> Quantizer:
    from qrt_bench.convert import for_onnxruntime

    return lambda model, folder, _: for_onnxruntime.quantize_dynamic(model, folder)


@dataclass(frozen=True)
class Method:
    title: str
    tool: str  # "qrt" or a Python distribution
    engine: str  # a module under engines/
    load: Callable[[], Quantizer] | None  # imports the tool, which is not timed
    source: str = "stock"  # the form of the model that it starts from


FP32 = Method("FP32", "onnxruntime", "reference", None)
DEFAULT = Method("qrt", "qrt", "with_qrt", functools.partial(_qrt, "auto"))
STATIC = Method("qrt, static", "qrt", "with_qrt", functools.partial(_qrt, "static"))
NNCF = Method("NNCF on OpenVINO", "nncf", "with_openvino", _nncf)
ONNXRUNTIME_STATIC = Method(
    "ONNX Runtime, static", "onnxruntime", "with_onnxruntime", _onnxruntime_static
)
METHODS = {
    "fp32": FP32,
    "qrt": DEFAULT,
    "qrt-static": STATIC,
    "qrt-dynamic": Method("qrt, dynamic", "qrt", "with_qrt", functools.partial(_qrt, "dynamic")),
    "nncf": NNCF,
    "onnxruntime-static": ONNXRUNTIME_STATIC,
    "onnxruntime-dynamic": Method(
        "ONNX Runtime, dynamic",
        "onnxruntime",
        "with_onnxruntime",
        _onnxruntime_dynamic,
        source="onnxruntime-fp32",
    ),
}
