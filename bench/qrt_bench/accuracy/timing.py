"""The figures that need an idle machine. Unlike the outcomes, they are measured on every run."""

import json
import resource
import shutil
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from qrt_bench import machine, photographs, prepare
from qrt_bench.accuracy import measure
from qrt_bench.accuracy.cases import CASES
from qrt_bench.accuracy.methods import METHODS, QRT
from qrt_bench.contest import Contest, Contestant
from qrt_bench.engines import Options
from qrt_bench.results import Entry
from qrt_bench.settings import Field, Setting

ROUNDS = 7


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_mib: float


def _quantize(case_name: str, method_name: str, folder: Path) -> None:
    case, method = CASES[case_name], METHODS[method_name]
    assert method.load
    quantizer, samples = method.load(), case.load(case.model).calibration
    start = time.perf_counter()
    quantizer(case.model, folder, samples)
    seconds = time.perf_counter() - start
    if method.tool is QRT:  # which ran as this process's child
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / machine.KIB_PER_MIB
    else:
        peak = machine.memory_mib("VmHWM")
    (folder / "cost.json").write_text(json.dumps([seconds, peak]))


def cost_of_quantizing(case_name: str, method_name: str) -> Cost:
    """From the ONNX file to the saved model, in a fresh process."""
    measure.source(case_name, method_name)
    folder = measure.folder_of(case_name, f"{method_name}-timed")
    prepare.make(folder, "", partial(_quantize, case_name, method_name, folder))
    cost = Cost(*json.loads((folder / "cost.json").read_text()))
    shutil.rmtree(folder)
    return cost


def speed_over_fp32(case_name: str) -> float:
    """Of an image model in qrt, at batch 1. `measure.outcome` must have quantized it."""
    threads = machine.cores()
    feeds = photographs.feeds(CASES[case_name].model, photographs.FOR_TESTS, photographs.TIMED)
    folders = {
        "FP32": measure.source(case_name, "qrt"),
        "INT8": measure.folder_of(case_name, "qrt"),
    }
    # Each is a tool of its own, as a race drops the slower settings of one tool.
    contestants = [
        Contestant(Setting(f"qrt in {name}", name, QRT.engine, Options(folder, threads)), feeds)
        for name, folder in folders.items()
    ]
    race = Contest(Field((), threads), ROUNDS).race(contestants, _unchecked, limit=None)
    fp32, int8 = race.entries
    return fp32.median / int8.median


def _unchecked(setting: Setting, _: object) -> Entry:
    """The table gives the error in columns of its own."""
    return Entry(setting.tool, setting.label, error=0, is_right=True)
