"""qrt's INT8 forms of a model."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

from qrt_bench import photographs, places
from qrt_bench.engines import Feed
from qrt_bench.models import Model
from qrt_bench.prepare import Stored


def _stacked(samples: list[Feed]) -> Feed:
    """One batch. Shorter texts are padded with zeros, in the attention mask too."""
    stacked = {}
    for name, first in samples[0].items():
        longest = max(feed[name].shape[-1] for feed in samples)
        stacked[name] = np.zeros((len(samples), *first.shape[1:-1], longest), first.dtype)
        for row, feed in zip(stacked[name], samples, strict=True):
            row[..., : feed[name].shape[-1]] = feed[name][0]
    return stacked


def _write_data(model: Model, samples: list[Feed], folder: Path) -> Path:
    """Returns what to pass as --data. Clips have no mask for padding, so each gets its own file."""
    if model.takes_speech:
        for index, feed in enumerate(samples):
            np.savez(folder / f"{index:04}.npz", allow_pickle=False, **feed)
        return folder
    np.savez(folder / "samples.npz", allow_pickle=False, **_stacked(samples))
    return folder / "samples.npz"


def quantize_stock(model: Stored, folder: Path, *flags: str | Path) -> None:
    source, output = model.folder("stock"), folder / "model.onnx"
    subprocess.run([places.QRT_PROGRAM, "quantize", source, *flags, "-o", output], check=True)


def quantize_on(model: Model, folder: Path, samples: list[Feed], *flags: str) -> None:
    """With no samples, qrt gets no data."""
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        data = ("--data", _write_data(model, samples, Path(scratch))) if samples else ()
        quantize_stock(model, folder, *data, *flags)


def quantize(model: Model, folder: Path) -> None:
    if model.takes_images:
        quantize_on(model, folder, photographs.feeds(model, photographs.FOR_CALIBRATION))
    else:
        quantize_stock(model, folder, "--data", places.SENTENCES)


def quantize_checkpoint(model: Model, folder: Path) -> None:
    folder.rmdir()  # qrt makes it
    flags = ["--approach", "dynamic", "-o", str(folder)]
    subprocess.run([places.QRT_PROGRAM, "quantize", model.checkpoint, *flags], check=True)
