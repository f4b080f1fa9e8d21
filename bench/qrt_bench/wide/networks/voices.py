"""Text to speech. Both models are published as ONNX files."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np

from qrt_bench.engines import Feed
from qrt_bench.wide.networks.export import Feeds

# Sentences as phonemes.
# ruff: noqa: RUF001
SHORT = "ɡˈʊd mˈɔːɹnɪŋ."
LONG = "ðə nˈɛkst tɹˈeɪn lˈiːvz fɹʌm plˈætfɔːɹm sˈɛvən."
FOR_CALIBRATION = (
    "θˈæŋk juː vˈɛɹi mˈʌtʃ.",
    "wˈʌt tˈaɪm ɪz ɪt?",
    "tˈɜːn lˈɛft hˈɪɹ.",
    "ðə dˈɔːɹ ɪz ˈoʊpən.",
    "plˈiːz tɹˈaɪ ɐɡˈɛn.",
    "ʃiː sˈoʊld ðə hˈaʊs!",
)
STYLE_WIDTH = 256
STYLE_DEVIATION = 0.2
STYLE_SEED = 8  # most random styles give a sound that is far too loud


def _write(model: Path, feed: Callable[[str], Feed], folder: Path) -> None:
    shutil.copy(model, folder / "model.onnx")
    Feeds(feed(SHORT), feed(LONG), list(map(feed, FOR_CALIBRATION))).save(folder)


def piper(checkpoint: Path, folder: Path) -> None:
    (model,) = checkpoint.rglob("*.onnx")
    ids = json.loads(model.with_suffix(".onnx.json").read_bytes())["phoneme_id_map"]

    def feed(phonemes: str) -> Feed:
        padded = [ids[symbol][0] for symbol in "_".join(f"^{phonemes}$")]
        return {
            "input": np.array([padded], np.int64),
            "input_lengths": np.array([len(padded)], np.int64),
            "scales": np.array([0, 1, 0], np.float32),  # no noise, at the usual pace
        }

    _write(model, feed, folder)


def kokoro(checkpoint: Path, folder: Path) -> None:
    """A seeded style stands in for a voice file."""
    ids = json.loads((checkpoint / "tokenizer.json").read_bytes())["model"]["vocab"]
    style = np.random.default_rng(STYLE_SEED).normal(0, STYLE_DEVIATION, (1, STYLE_WIDTH))

    def feed(phonemes: str) -> Feed:
        return {
            "input_ids": np.array([[ids[symbol] for symbol in f"${phonemes}$"]], np.int64),
            "style": style.astype(np.float32),
            "speed": np.ones(1, np.float32),
        }

    _write(checkpoint / "onnx" / "model.onnx", feed, folder)
