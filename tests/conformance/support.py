"""Finds the inputs of the conformance tests, and drives the qrt program."""

import importlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("QRT_BUILD_DIR", ROOT / "build"))
MODELS = Path(os.environ.get("QRT_MODELS_DIR", ROOT / "models"))
SHARED = Path(os.environ.get("QRT_SHARED_DIR", ROOT.parent / "shared"))
QRT = BUILD / "bin" / "qrt"

# Without VNNI, the INT8 products of ONNX Runtime and OpenVINO saturate by default.
HAS_VNNI = "_vnni" in Path("/proc/cpuinfo").read_text()

# The published files that were absent, and that seeded ones replaced.
REPLACED = []


def _required(path):
    if not path.exists():
        pytest.skip(f"{path} is absent")
    return path


def model_path(relative):
    return _required(MODELS / relative)


def shared_path(relative):
    return _required(SHARED / relative)


def python_package():
    """The built Python package."""
    sys.path.insert(0, str(_required(BUILD / "python")))
    return importlib.import_module("qrt")


def qrt(*arguments):
    """Runs a command that must succeed, and gives its JSON report."""
    command = [QRT, *map(str, arguments), "--json"]
    finished = subprocess.run(command, capture_output=True, text=True, check=False)
    assert finished.returncode == 0, finished.stderr
    return json.loads(finished.stdout)


def run_rows(model, data, *options):
    """What the model gives on the CPU for each sample of a file."""
    command = [QRT, "run", model, "-d", "CPU", "--data", data, *options]
    finished = subprocess.run(command, capture_output=True, text=True, check=False)
    assert finished.returncode == 0, finished.stderr
    return [json.loads(line) for line in finished.stdout.splitlines()]


def run_tensors(model, feed):
    """The model's outputs on the CPU, by name."""
    with tempfile.TemporaryDirectory() as folder:
        inputs, outputs = Path(folder, "in.npz"), Path(folder, "out.npz")
        np.savez(inputs, **feed)
        qrt("run", model, "-d", "CPU", "-i", inputs, "-o", outputs)
        with np.load(outputs) as arrays:
            return dict(arrays)


def read_sst2(path):
    """The sentences and their labels."""
    lines = path.read_text(encoding="utf-8").splitlines()[1:]
    rows = [line.split("\t") for line in lines]
    return [sentence for sentence, _ in rows], [int(label) for _, label in rows]


def encode(model, texts, with_types=False):
    """One right-padded batch, from Hugging Face's tokenizer, for an uncased model."""
    tokenizers = pytest.importorskip("tokenizers")
    tokenizer = tokenizers.BertWordPieceTokenizer.from_file(str(model / "vocab.txt"))
    tokenizer.enable_padding()
    batch = tokenizer.encode_batch(texts)
    feed = {
        "input_ids": [encoding.ids for encoding in batch],
        "attention_mask": [encoding.attention_mask for encoding in batch],
    }
    if with_types:
        feed["token_type_ids"] = [encoding.type_ids for encoding in batch]
    return {name: np.array(rows, dtype=np.int64) for name, rows in feed.items()}
