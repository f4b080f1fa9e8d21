"""Quantizes and runs one case by one method. The result is kept until the tool changes."""

import hashlib
import importlib
import json
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from qrt_bench import machine, places, prepare
from qrt_bench.accuracy import cases, text
from qrt_bench.accuracy.cases import CASES
from qrt_bench.accuracy.methods import METHODS, QRT, Tool
from qrt_bench.accuracy.samples import Outcome, metric_by_qrt, run_qrt
from qrt_bench.engines import Options
from qrt_bench.models import Model

FOLDER = places.MODELS / "bench" / "accuracy"
OVER_BUDGET = 3  # the exit status with which `qrt quantize` refuses its own result
REFUSED = "refused"  # the file that marks a folder of such a result


def _obtain(model: Model) -> None:
    base = cases.FINE_TUNED_FROM.get(model)
    if model.checkpoint.exists():
        return
    prepare.download(base or model.download)
    if base:
        from qrt_bench.accuracy.finetune import finetune

        print(f"fine-tuning {model.checkpoint}", file=sys.stderr)
        finetune(places.MODELS / base, model.checkpoint)


def source(case_name: str, method_name: str) -> Path:
    """The folder with the unquantized model that the method starts from."""
    _obtain(CASES[case_name].model)
    return prepare.prepared(CASES[case_name].model, METHODS[method_name].source)


def _version(tool: Tool) -> str:
    """qrt's results also depend on its CPU plugin."""
    plugins = sorted(places.QRT_LIBRARY.parent.glob("qrt/*cpu*.so")) if tool is QRT else []
    digests = [hashlib.sha256(plugin.read_bytes()).hexdigest() for plugin in plugins]
    return " ".join([*map(prepare.version, tool.versioned), *digests])


def _save(measure: Callable[[Path], Outcome], folder: Path) -> None:
    try:
        found = measure(folder)
    except subprocess.CalledProcessError as error:
        if error.returncode != OVER_BUDGET:
            raise
        (folder / REFUSED).touch()
        return
    (folder / "outcome.json").write_text(json.dumps([found.metric, found.predictions]))
    if found.values is not None:
        np.save(folder / "values.npy", found.values)


def _kept(folder: Path, stamp: str, measure: Callable[[Path], Outcome]) -> Outcome | None:
    """The outcome in the folder, measured first if it is out of date. None if qrt refused."""
    if not prepare.is_current(folder, stamp):
        prepare.make(folder, stamp, partial(_save, measure, folder))
    if (folder / REFUSED).exists():
        return None
    metric, predictions = json.loads((folder / "outcome.json").read_text())
    values = folder / "values.npy"
    return Outcome(metric, predictions, np.load(values) if values.exists() else None)


def _quantize_and_run(case_name: str, method_name: str, folder: Path) -> Outcome:
    case, method = CASES[case_name], METHODS[method_name]
    samples = case.load(case.model)
    if method.load:
        method.load()(case.model, folder, samples.calibration)
    else:
        folder = case.model.folder(method.source)
    module = importlib.import_module(f"qrt_bench.engines.{method.tool.engine}")
    options = Options(
        folder, machine.cores(), float32=True, avoid_saturation=not machine.has_vnni()
    )
    run = module.Engine(options).stream()
    return samples.score([run(feed).copy() for feed in samples.evaluation])


def folder_of(case_name: str, method_name: str) -> Path:
    """Where `outcome` keeps the quantized model and its results."""
    return FOLDER / case_name / method_name


def outcome(case_name: str, method_name: str) -> Outcome | None:
    """None if qrt refused to write the model."""
    stamp = (source(case_name, method_name) / prepare.STAMP).read_text()
    stamp += _version(METHODS[method_name].tool)
    measure = partial(_quantize_and_run, case_name, method_name)
    return _kept(folder_of(case_name, method_name), stamp, measure)


def _answer_all(quantized: bool, folder: Path) -> Outcome:
    model, predictions = cases.DISTILBERT_SQUAD.checkpoint, folder / "predictions.txt"
    if quantized:
        run_qrt("quantize", model, "--data", text.SQUAD, "-o", folder / "model")
        model = folder / "model"
    run_qrt("eval", model, "--data", text.SQUAD, "--predictions", predictions)
    answers = predictions.read_text(encoding="utf-8").split("\n")[:-1]
    return Outcome(metric_by_qrt("f1", answers, text.SQUAD), answers)


def whole_squad(method_name: str) -> Outcome | None:
    """qrt alone, from the checkpoint and the text to the answers, as "fp32" or "qrt". FP32 is run
    only once, as its answers do not depend on the quantizer."""
    _obtain(cases.DISTILBERT_SQUAD)
    quantized = method_name == "qrt"
    stamp = _version(QRT) if quantized else ""
    return _kept(folder_of("squad-whole", method_name), stamp, partial(_answer_all, quantized))
