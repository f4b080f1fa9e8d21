"""What a case gives every tool, and how a tool's outputs are scored."""

import json
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from qrt_bench import places
from qrt_bench.engines import Feed, Output


@dataclass(frozen=True)
class Outcome:
    metric: float | None  # against the labels, where there are any
    predictions: list[str]  # one for each sample
    values: Output | None = None  # that are compared with FP32's: logits, or embeddings


@dataclass(frozen=True)
class Samples:
    calibration: list[Feed]
    evaluation: list[Feed]
    score: Callable[[Sequence[Output]], Outcome]  # takes the whole output of each evaluation feed


def flattened(outputs: Sequence[Output]) -> Output:
    return np.concatenate([output.ravel() for output in outputs])


def top_classes(outputs: Sequence[Output]) -> list[str]:
    return [str(output.argmax()) for output in outputs]


def run_qrt(*words: str | Path) -> Any:
    """Returns the command's report."""
    return json.loads(subprocess.check_output([places.QRT_PROGRAM, *words, "--json"]))


def metric_by_qrt(metric: str, predictions: list[str], labelled: Path | list[Any]) -> float:
    """Scores predictions against a file of labelled data, or against its rows as JSON objects."""
    with tempfile.TemporaryDirectory() as scratch:
        predicted, data = Path(scratch, "predictions.txt"), Path(scratch, "data.jsonl")
        predicted.write_text("".join(f"{line}\n" for line in predictions), encoding="utf-8")
        if isinstance(labelled, Path):
            data = labelled
        else:
            data.write_text("".join(json.dumps(row) + "\n" for row in labelled), encoding="utf-8")
        task = "classification" if data.suffix == ".tsv" else "question-answering"
        report = run_qrt("eval", "--score", predicted, "--data", data, "--task", task)
    return float(report["metrics"][metric])
