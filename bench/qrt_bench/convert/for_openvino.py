"""OpenVINO's INT8 form of a model, made with NNCF."""

from pathlib import Path

import nncf
import openvino

from qrt_bench.engines import Feed
from qrt_bench.inputs import peer_calibration
from qrt_bench.models import Model


def quantize(model: Model, folder: Path, samples: list[Feed] | None = None) -> None:
    samples = samples or peer_calibration(model)
    quantized = nncf.quantize(
        openvino.Core().read_model(model.folder("stock") / "model.onnx"),
        nncf.Dataset(samples),
        model_type=nncf.ModelType.TRANSFORMER,
        subset_size=len(samples),
    )
    openvino.save_model(quantized, folder / "model.xml", compress_to_fp16=False)
