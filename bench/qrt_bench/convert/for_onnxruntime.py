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


def dividing_scores(exported: onnx.ModelProto) -> onnx.ModelProto:
    """The optimizer knows attention without a mask only if a Div scales its scores."""
    nodes = exported.graph.node
    scores = {node.input[0] for node in nodes if node.op_type == "Softmax"}
    for index, node in reversed(list(enumerate(nodes))):
        if node.op_type == "Mul" and node.output[0] in scores:
            factor, divisor = node.input[1], f"{node.name}/divisor"
            node.op_type, node.input[1] = "Div", divisor
            nodes.insert(index, onnx.helper.make_node("Reciprocal", [factor], [divisor]))
    return exported


def optimize(model: Model, folder: Path) -> None:
    source = folder / "model.onnx"
    onnx.save(dividing_scores(onnx.load(model.folder("stock") / "model.onnx")), source)
    optimized = optimize_model(str(source), num_heads=model.heads, hidden_size=model.width)
    fused = optimized.get_fused_operator_statistics()["Attention"]
    if fused != model.layers:
        raise RuntimeError(
            f"ONNX Runtime fused {fused} of {model.name}'s {model.layers} attention blocks, "
            "so it would not be measured at its best"
        )
    optimized.save_model_to_file(str(folder / "model.onnx"))


def write_dynamic(source: Path, folder: Path, ops: list[str] | None) -> None:
    quantization.quantize_dynamic(
        source,
        folder / "model.onnx",
        op_types_to_quantize=ops,
        per_channel=True,
        weight_type=quantization.QuantType.QInt8,
        extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
    )


def quantize_dynamic(model: Model, folder: Path) -> None:
    # ConvInteger would be slower than the float Conv that embeds an image's patches.
    ops = ["MatMul", "Attention"] if model.takes_images else None
    write_dynamic(model.folder("onnxruntime-fp32") / "model.onnx", folder, ops)


def preprocessed(source: Path, folder: Path) -> Path:
    quantization.quant_pre_process(source, folder / "model.onnx", skip_symbolic_shape=True)
    return folder / "model.onnx"


def write_static(source: Path, folder: Path, samples: list[Feed], ops: list[str] | None) -> None:
    """With a list of ops, a MatMul is quantized only if it has weights, and its result is float."""
    products_only = {"MatMulConstBOnly": True, "OpTypesToExcludeOutputQuantization": ["MatMul"]}
    quantization.quantize_static(
        source,
        folder / "model.onnx",
        Samples(samples),
        quant_format=quantization.QuantFormat.QDQ,
        op_types_to_quantize=ops,
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QInt8,
        extra_options=products_only if ops else {},
    )


def quantize_static(model: Model, folder: Path, samples: list[Feed] | None = None) -> None:
    """From the stock graph, as QDQ cannot reach the products inside a fused Attention."""
    source, samples = model.folder("stock") / "model.onnx", samples or peer_calibration(model)
    if model.is_transformer:
        write_static(source, folder, samples, ["MatMul"])
    else:
        write_static(preprocessed(source, folder), folder, samples, None)
