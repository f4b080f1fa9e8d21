"""NNCF's INT8 forms of a model."""

from pathlib import Path
from typing import Any

import nncf
import onnx
import openvino

from qrt_bench.engines import Feed
from qrt_bench.inputs import peer_calibration
from qrt_bench.models import Model


def _quantized(model: Model, graph: Any, samples: list[Feed]) -> Any:
    kind = nncf.ModelType.TRANSFORMER if model.is_transformer else None
    return nncf.quantize(graph, nncf.Dataset(samples), model_type=kind, subset_size=len(samples))


def quantize(model: Model, folder: Path, samples: list[Feed] | None = None) -> None:
    # Merely read, a depthwise layer gets scales that keep OpenVINO from running it in INT8.
    read = openvino.Core().read_model if model.is_transformer else openvino.convert_model
    graph = read(model.folder("stock") / "model.onnx")
    quantized = _quantized(model, graph, samples or peer_calibration(model))
    openvino.save_model(quantized, folder / "model.xml", compress_to_fp16=False)


def quantize_onnx(model: Model, folder: Path) -> None:
    graph = onnx.load(model.folder("stock") / "model.onnx")
    onnx.save(_quantized(model, graph, peer_calibration(model)), folder / "model.onnx")
