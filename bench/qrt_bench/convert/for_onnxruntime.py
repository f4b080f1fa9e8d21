"""ONNX Runtime's forms of a model, made with its own tools."""

from pathlib import Path

import onnx
from onnxruntime import quantization
from onnxruntime.transformers.optimizer import optimize_model

from qrt_bench.engines import Feed
from qrt_bench.inputs import peer_calibration
from qrt_bench.models import Model


class Samples:
    def __init__(self, feeds: list[Feed]) -> None:
        self._feeds = iter(feeds)

    def get_next(self) -> Feed | None:
        return next(self._feeds, None)


def optimize(model: Model, folder: Path) -> None:
    optimized = optimize_model(
        str(model.folder("stock") / "model.onnx"), num_heads=model.heads, hidden_size=model.width
    )
    fused = optimized.get_fused_operator_statistics()["Attention"]
    if fused != model.layers:
        raise RuntimeError(
            f"ONNX Runtime fused {fused} of {model.name}'s {model.layers} attention blocks, "
            "so it would not be measured at its best"
        )
    optimized.save_model_to_file(str(folder / "model.onnx"))


def quantize_dynamic(model: Model, folder: Path) -> None:
    quantization.quantize_dynamic(
        model.folder("onnxruntime-fp32") / "model.onnx",
        folder / "model.onnx",
        per_channel=True,
        weight_type=quantization.QuantType.QInt8,
        extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
    )


def quantize_static(model: Model, folder: Path, samples: list[Feed] | None = None) -> None:
    """From the stock graph, as QDQ cannot reach the products inside a fused Attention."""
    quantization.quantize_static(
        model.folder("stock") / "model.onnx",
        folder / "model.onnx",
        Samples(samples or peer_calibration(model)),
        quant_format=quantization.QuantFormat.QDQ,
        op_types_to_quantize=["MatMul"],
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QInt8,
        extra_options={
            "MatMulConstBOnly": True,
            "OpTypesToExcludeOutputQuantization": ["MatMul"],
        },
    )
