"""qrt's INT8 form of a model, made with its defaults."""

import subprocess
from pathlib import Path

from qrt_bench import places
from qrt_bench.models import Model


def quantize(model: Model, folder: Path) -> None:
    source = model.folder("stock")
    output = folder / "model.onnx"
    command = [places.QRT_PROGRAM, "quantize", source, "--data", places.SENTENCES, "-o", output]
    subprocess.run([str(word) for word in command], check=True)
