"""qrt's INT8 forms of a model."""

import subprocess
from pathlib import Path

import numpy as np

from qrt_bench import photographs, places
from qrt_bench.models import Model


def quantize(model: Model, folder: Path) -> None:
    data = places.SENTENCES
    if model.takes_images:
        data = folder / "calibration.npz"
        crops = photographs.crops(model, photographs.FOR_CALIBRATION)
        arrays = {name: np.concatenate([crop[name] for crop in crops]) for name in model.inputs}
        np.savez(data, allow_pickle=False, **arrays)
    source, output = model.folder("stock"), folder / "model.onnx"
    command = [places.QRT_PROGRAM, "quantize", source, "--data", data, "-o", output]
    subprocess.run([str(word) for word in command], check=True)


def quantize_checkpoint(model: Model, folder: Path) -> None:
    folder.rmdir()  # qrt makes it
    flags = ["--approach", "dynamic", "-o", str(folder)]
    subprocess.run([places.QRT_PROGRAM, "quantize", model.checkpoint, *flags], check=True)
