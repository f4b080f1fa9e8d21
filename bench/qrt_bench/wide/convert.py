"""Makes the forms of a model. Each function takes the model and an empty folder to fill.

Each runs in a process of its own, and imports only the tool that it needs.
"""

import importlib
from pathlib import Path

import numpy as np

from qrt_bench import machine, places
from qrt_bench.engines import Options
from qrt_bench.wide.catalogue import SIZES, WideModel


def export(model: WideModel, folder: Path) -> None:
    import torch

    module, function = model.exporter.split(".")
    exporter = getattr(importlib.import_module(f"qrt_bench.wide.networks.{module}"), function)
    torch.manual_seed(0)
    with torch.no_grad():
        exporter(places.MODELS / model.download, folder)


def expected_answers(model: WideModel, folder: Path) -> None:
    from qrt_bench.engines.reference import Engine

    run = Engine(Options(model.folder("stock"), machine.cores())).stream()
    for size in SIZES:
        np.save(folder / f"{size}.npy", run(model.feed(size)).flatten())


def qrt_int8(model: WideModel, folder: Path) -> None:
    from qrt_bench.convert.for_qrt import quantize_stock

    quantize_stock(model, folder, "--data", model.calibration_folder)


def onnxruntime_dynamic(model: WideModel, folder: Path) -> None:
    """Convolutions stay in float, where they are faster than as ConvInteger."""
    import onnx
    from onnxruntime.transformers.optimizer import optimize_model

    from qrt_bench.convert.for_onnxruntime import dividing_scores, write_dynamic

    source = model.source
    if model.has_attention:
        source = folder / "model.onnx"
        onnx.save(dividing_scores(onnx.load(model.source)), source)
        optimize_model(str(source)).save_model_to_file(str(source))
    write_dynamic(source, folder, ["MatMul", "Attention", "LSTM"])


def onnxruntime_static(model: WideModel, folder: Path, ops: list[str] | None = None) -> None:
    from qrt_bench.convert.for_onnxruntime import preprocessed, write_static

    write_static(preprocessed(model.source, folder), folder, model.peer_calibration(), ops)


def onnxruntime_products(model: WideModel, folder: Path) -> None:
    """Leaves in float what INT8 would spoil or slow down, such as boxes and attention."""
    onnxruntime_static(model, folder, ["Conv", "Gemm", "MatMul", "Relu", "Clip"])


def openvino_int8(model: WideModel, folder: Path, as_transformer: bool = False) -> None:
    from qrt_bench.convert.for_openvino import write_ir

    samples = model.peer_calibration()
    write_ir(model.source, folder, samples, as_transformer, smooth=as_transformer, preset=None)


def openvino_transformer(model: WideModel, folder: Path) -> None:
    openvino_int8(model, folder, as_transformer=True)
