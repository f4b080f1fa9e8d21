"""qrt's INT8 forms of a model."""

import subprocess
from pathlib import Path

from qrt_bench import places
from qrt_bench.models import Model


def quantize(model: Model, folder: Path) -> None:
    source = model.folder("stock")
    output = folder / "model.onnx"
    command = [places.QRT_PROGRAM, "quantize", source, "--data", places.SENTENCES, "-o", output]
    subprocess.run([str(word) for word in command], check=True)


def quantize_checkpoint(model: Model, folder: Path) -> None:
    folder.rmdir()  # qrt makes it
    flags = ["--approach", "dynamic", "-o", str(folder)]
    subprocess.run([places.QRT_PROGRAM, "quantize", model.checkpoint, *flags], check=True)
