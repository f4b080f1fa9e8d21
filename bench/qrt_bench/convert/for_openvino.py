"""NNCF's INT8 forms of a model."""

from pathlib import Path
from typing import Any

import nncf
import onnx
import openvino

from qrt_bench.engines import Feed
from qrt_bench.inputs import peer_calibration
from qrt_bench.models import Model


def _quantized(graph: Any, samples: list[Feed], smooth: bool, preset: Any = None) -> Any:
    """`smooth` chooses NNCF's mode for transformers, which includes SmoothQuant."""
    kind = nncf.ModelType.TRANSFORMER if smooth else None
    data = nncf.Dataset(samples)
    return nncf.quantize(graph, data, preset=preset, model_type=kind, subset_size=len(samples))


def write_ir(
    source: Path, folder: Path, samples: list[Feed], is_transformer: bool, smooth: bool, preset: Any
) -> None:
    # Merely read, a depthwise layer gets scales that keep OpenVINO from running it in INT8.
    read = openvino.Core().read_model if is_transformer else openvino.convert_model
    quantized = _quantized(read(source), samples, smooth, preset)
    openvino.save_model(quantized, folder / "model.xml", compress_to_fp16=False)


def _write_ir(model: Model, folder: Path, samples: list[Feed], smooth: bool, preset: Any) -> None:
    source = model.folder("stock") / "model.onnx"
    write_ir(source, folder, samples, model.is_transformer, smooth, preset)


def quantize(model: Model, folder: Path) -> None:
    """For speed: the default preset, which gives a convolutional network symmetric activations."""
    _write_ir(model, folder, peer_calibration(model), model.is_transformer, preset=None)


def quantize_mixed(model: Model, folder: Path, samples: list[Feed], smooth: bool = False) -> None:
    """For accuracy: activations have zero points. A transformer is always smoothed."""
    smooth = smooth or model.is_transformer
    _write_ir(model, folder, samples, smooth, nncf.QuantizationPreset.MIXED)


def quantize_onnx(model: Model, folder: Path) -> None:
    graph = onnx.load(model.folder("stock") / "model.onnx")
    quantized = _quantized(graph, peer_calibration(model), model.is_transformer)
    onnx.save(quantized, folder / "model.onnx")
