"""Finds the few settings of the peers that are worth timing for a row, and remembers them.

Every setting runs alone, on one thread, and is rated by its CPU time. That does not need an idle
machine, and it is done again only when a peer's version changes.
"""

import functools
import json
import math
import sys
from dataclasses import asdict, dataclass, replace

import onnx

from qrt_bench import machine, prepare
from qrt_bench.engines import Options
from qrt_bench.settings import ONNXRUNTIME, OPENVINO, PEERS, Setting
from qrt_bench.wide import forms
from qrt_bench.wide.catalogue import WideModel
from qrt_bench.worker import Runner, Worker

ENGINES = {ONNXRUNTIME: "with_onnxruntime", OPENVINO: "with_openvino"}
# A setting is timed if its CPU time is within these multiples of the best, and of its peer's best.
BEHIND_ALL = 1.8
BEHIND_OWN = 1.25
MOST_FOR_A_PEER = 2


@dataclass(frozen=True)
class Trial:
    """A peer's setting, and how it did on one thread."""

    tool: str
    name: str
    form: str
    float32: bool = False
    fixed: bool = True  # to the row's shapes
    milliseconds: float = math.inf
    failure: str = ""

    @property
    def label(self) -> str:
        return self.name + ", no BF16" * self.float32 + ", fixed shape" * self.fixed

    def setting(self, model: WideModel, size: str, threads: int) -> Setting:
        options = Options(model.folder(self.form), threads, float32=self.float32)
        if self.fixed:
            shapes = {name: array.shape for name, array in model.feed(size).items()}
            extents = {label: shapes[name][axis] for name, axis, label in _varying_axes(model)}
            options = replace(options, input_shapes=shapes, named_extents=extents)
        return Setting(self.tool, self.label, ENGINES[self.tool], options, model.peer_tolerance)


@functools.cache
def _varying_axes(model: WideModel) -> list[tuple[str, int, str]]:
    """The input, the axis and the axis's name."""
    return [
        (value.name, axis, extent.dim_param)
        for value in onnx.load(model.source).graph.input
        for axis, extent in enumerate(value.type.tensor_type.shape.dim)
        if extent.dim_param
    ]


def candidates(model: WideModel) -> list[Trial]:
    openvino = [
        Trial(OPENVINO, "unquantized", "stock"),
        Trial(OPENVINO, "NNCF INT8", "openvino-int8"),
    ]
    if model.has_attention:
        openvino += [Trial(OPENVINO, "NNCF INT8 for transformers", "openvino-transformer")]
    if machine.has("avx512_bf16"):
        openvino += [replace(trial, float32=True) for trial in openvino]
    return [
        Trial(ONNXRUNTIME, "FP32", "stock"),
        Trial(ONNXRUNTIME, "dynamic INT8", "onnxruntime-dynamic"),
        Trial(ONNXRUNTIME, "static QDQ", "onnxruntime-static"),
        # Told the shape, it runs a transformer's QDQ graph several times slower.
        Trial(ONNXRUNTIME, "static QDQ of products", "onnxruntime-products", fixed=False),
        *openvino,
    ]


def _tried(trial: Trial, model: WideModel, size: str) -> Trial:
    setting = trial.setting(model, size, threads=1)
    try:
        with Worker(setting, [model.feed(size)]) as worker:
            error = model.error(worker.call(Runner.answers), forms.expected(model, size))
            if not error <= setting.tolerance:
                return replace(trial, failure=f"wrong answers, with an error of {error:.2g}")
            return replace(trial, milliseconds=worker.call(Runner.processor_milliseconds))
    except Exception as problem:  # each peer has exceptions of its own
        return replace(trial, failure=f"does not run: {forms.brief(str(problem))}")


def _screen(model: WideModel, size: str) -> list[Trial]:
    """A setting that fails with fixed shapes is also tried without. So is the best one."""
    print(f"trying the peers' settings for {model.name}, {size}", file=sys.stderr)
    trials = []
    for candidate in candidates(model):
        if failure := forms.failure_to_make(model, candidate.form):
            trials.append(replace(candidate, fixed=False, failure=f"does not convert: {failure}"))
            continue
        trials.append(_tried(candidate, model, size))
        if trials[-1].failure and candidate.fixed:
            trials.append(_tried(replace(candidate, fixed=False), model, size))
    leader = min(trials, key=lambda trial: trial.milliseconds)
    if leader.fixed and not leader.failure:
        trials.append(_tried(replace(leader, fixed=False, milliseconds=math.inf), model, size))
    return trials


def stamp() -> str:
    """What a peer's speed depends on."""
    return f"{machine.describe(1)} torch {prepare.version('torch')}"


def screened(model: WideModel, size: str) -> list[Trial]:
    path = model.folder(f"trials-{size}.json")
    if path.exists() and (stored := json.loads(path.read_text()))["stamp"] == stamp():
        return [Trial(**fields) for fields in stored["trials"]]
    trials = _screen(model, size)
    path.write_text(json.dumps({"stamp": stamp(), "trials": list(map(asdict, trials))}, indent=1))
    return trials


def finalists(trials: list[Trial]) -> list[Trial]:
    ranked = sorted((t for t in trials if not t.failure), key=lambda trial: trial.milliseconds)
    close = [t for t in ranked if t.milliseconds <= BEHIND_ALL * ranked[0].milliseconds]
    chosen = []
    for tool in PEERS:
        own = [trial for trial in close if trial.tool == tool][:MOST_FOR_A_PEER]
        chosen += [t for t in own if t.milliseconds <= BEHIND_OWN * own[0].milliseconds]
    return chosen
