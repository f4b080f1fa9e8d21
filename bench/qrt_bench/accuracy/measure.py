"""Quantizes and runs one case by one method. Results are kept until the tool changes."""

import functools
import hashlib
import importlib
import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from qrt_bench import inputs, places, prepare
from qrt_bench.accuracy import cases
from qrt_bench.accuracy.cases import CASES
from qrt_bench.accuracy.methods import METHODS
from qrt_bench.engines import Options, Output
from qrt_bench.models import Model

FOLDER = places.MODELS / "bench" / "accuracy"


@dataclass(frozen=True)
class Outcome:
    metric: float | None
    predictions: list[str]
    logits: Output | None = None
    seconds: float | None = None  # to quantize


def _qrt(*words: str | Path) -> Any:
    return json.loads(subprocess.check_output([places.QRT_PROGRAM, *words, "--json"]))


def _obtain(model: Model) -> None:
    base = cases.FINE_TUNED_FROM.get(model)
    if model.checkpoint.exists():
        return
    prepare.download(base or model.download)
    if base:
        from qrt_bench.accuracy.finetune import finetune

        print(f"fine-tuning {model.checkpoint}", file=sys.stderr)
        finetune(places.MODELS / base, model.checkpoint)


def _quantize(case_name: str, method_name: str, folder: Path) -> None:
    case, load = CASES[case_name], METHODS[method_name].load
    assert load
    feeds = [inputs.feed(case.model, [sample]) for sample in case.load(case.model).calibration]
    quantizer = load()
    start = time.perf_counter()
    quantizer(case.model, folder, feeds)
    (folder / "seconds").write_text(str(time.perf_counter() - start))


def _run(case_name: str, method_name: str, source: Path, folder: Path) -> None:
    case = CASES[case_name]
    samples = case.load(case.model)
    module = importlib.import_module(f"qrt_bench.engines.{METHODS[method_name].engine}")
    run = module.Engine(Options(source, len(os.sched_getaffinity(0)), float32=True)).stream()
    outputs = [run(inputs.feed(case.model, [sample]))[0].copy() for sample in samples.evaluation]
    np.save(folder / "logits.npy", np.concatenate([output.ravel() for output in outputs]))
    lines = "".join(f"{line}\n" for line in samples.predict(outputs))
    (folder / "predictions.txt").write_text(lines, encoding="utf-8")
    (folder / f"data{samples.suffix}").write_text(samples.data, encoding="utf-8")


def _lines(path: Path) -> list[str]:
    return path.read_text(encoding="utf-8").split("\n")[:-1]


def _version(tool: str) -> str:
    """qrt's results also depend on its CPU plugin."""
    plugins = sorted(places.QRT_LIBRARY.parent.glob("qrt/*cpu*.so")) if tool == "qrt" else []
    digests = [hashlib.sha256(plugin.read_bytes()).hexdigest() for plugin in plugins]
    return " ".join([prepare.version(tool), *digests])


def outcome(case_name: str, method_name: str) -> Outcome:
    case, method = CASES[case_name], METHODS[method_name]
    _obtain(case.model)
    source = prepare.prepared(case.model, method.source)
    stamp = (source / prepare.STAMP).read_text() + _version(method.tool)
    seconds = None
    if method.load:
        source = FOLDER / case_name / method_name
        if not prepare.is_current(source, stamp):
            prepare.make(
                source, stamp, functools.partial(_quantize, case_name, method_name, source)
            )
        seconds = float((source / "seconds").read_text())
    folder = FOLDER / case_name / f"{method_name}-results"
    if not prepare.is_current(folder, stamp):
        prepare.make(folder, stamp, functools.partial(_run, case_name, method_name, source, folder))

    predictions = folder / "predictions.txt"
    task = "question-answering" if case.model.answers_questions else "classification"
    data = next(folder.glob("data.*"))
    metrics = _qrt("eval", "--score", predictions, "--data", data, "--task", task)["metrics"]
    logits = np.load(folder / "logits.npy")
    return Outcome(metrics[case.metric], _lines(predictions), logits, seconds)


def _answer_all(quantized: bool, folder: Path) -> None:
    model = cases.DISTILBERT_SQUAD.checkpoint
    if quantized:
        _qrt("quantize", model, "--data", cases.SQUAD, "-o", folder / "model")
        model = folder / "model"
    _qrt("eval", model, "--data", cases.SQUAD, "--predictions", folder / "predictions.txt")


def whole_squad(quantized: bool) -> Outcome:
    """qrt alone, from the checkpoint and the text to the answers. FP32 is run only once, as its
    answers do not depend on the quantizer."""
    _obtain(cases.DISTILBERT_SQUAD)
    folder = FOLDER / "squad-whole" / ("qrt" if quantized else "fp32")
    stamp = _version("qrt") if quantized else ""
    if not prepare.is_current(folder, stamp):
        prepare.make(folder, stamp, functools.partial(_answer_all, quantized, folder))
    predictions = folder / "predictions.txt"
    metrics = _qrt("eval", "--score", predictions, "--data", cases.SQUAD)["metrics"]
    return Outcome(metrics["f1"], _lines(predictions))
