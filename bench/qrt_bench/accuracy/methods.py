"""The ways of quantizing that are compared."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from qrt_bench.convert import for_qrt
from qrt_bench.engines import Feed
from qrt_bench.models import Model

# Fills the folder with the quantized model, given the calibration samples.
Quantizer = Callable[[Model, Path, list[Feed]], None]


def _qrt() -> Quantizer:
    return for_qrt.quantize_on


def _qrt_static() -> Quantizer:
    flags = ("--approach", "static")
    return lambda model, folder, samples: for_qrt.quantize_on(model, folder, samples, *flags)


def _qrt_dynamic() -> Quantizer:
    return lambda model, folder, _: for_qrt.quantize_on(model, folder, [], "--approach", "dynamic")


def _nncf(smooth: bool = False) -> Quantizer:
    from qrt_bench.convert import for_openvino

    return partial(for_openvino.quantize_mixed, smooth=smooth)


def _onnxruntime_static() -> Quantizer:
    from qrt_bench.convert import for_onnxruntime

    return for_onnxruntime.quantize_static


def _onnxruntime_dynamic() -> Quantizer:
    from qrt_bench.convert import for_onnxruntime

    return lambda model, folder, _: for_onnxruntime.quantize_dynamic(model, folder)


@dataclass(frozen=True)
class Tool:
    engine: str  # a module under engines/
    versioned: tuple[str, ...]  # "qrt" or Python distributions; a change outdates the results


REFERENCE = Tool("reference", ("onnxruntime",))
QRT = Tool("with_qrt", ("qrt",))
NNCF = Tool("with_openvino", ("nncf", "openvino"))
ONNXRUNTIME = Tool("with_onnxruntime", ("onnxruntime",))


@dataclass(frozen=True)
class Method:
    title: str
    tool: Tool
    load: Callable[[], Quantizer] | None  # imports the tool, which is not timed
    source: str = "stock"  # the form of the model that it starts from


METHODS = {
    "fp32": Method("FP32", REFERENCE, None),
    "qrt": Method("qrt", QRT, _qrt),
    "qrt-static": Method("qrt, static", QRT, _qrt_static),
    "qrt-dynamic": Method("qrt, dynamic", QRT, _qrt_dynamic),
    "nncf": Method("NNCF", NNCF, _nncf),
    "nncf-smooth": Method("NNCF, SmoothQuant", NNCF, partial(_nncf, smooth=True)),
    "onnxruntime-static": Method("ONNX Runtime, static", ONNXRUNTIME, _onnxruntime_static),
    "onnxruntime-dynamic": Method(
        "ONNX Runtime, dynamic", ONNXRUNTIME, _onnxruntime_dynamic, source="onnxruntime-fp32"
    ),
}
