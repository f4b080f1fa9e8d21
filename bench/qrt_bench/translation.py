"""The translation rows: their settings, and the check of their answers."""

import functools
import importlib.metadata
import json
import subprocess
from collections import Counter
from dataclasses import replace

import numpy as np

from qrt_bench import machine, places, sentences
from qrt_bench.contest import Contest, Contestant
from qrt_bench.engines import Options, Output
from qrt_bench.models import Model
from qrt_bench.prepare import prepared
from qrt_bench.results import Entry, Figure, Results, Translation, best
from qrt_bench.settings import (
    CTRANSLATE2,
    PEER_INT8_TOLERANCE,
    PYTORCH,
    QRT,
    QRT_INT8_TOLERANCE,
    Field,
    Setting,
)
from qrt_bench.worker import Runner, Worker

_PACKAGES = {CTRANSLATE2: "ctranslate2", PYTORCH: "torch"}
FIRST_TOKEN = "qrt, to its first token"


def _ctranslate2(model: Model, options: Options, batch: int) -> list[Setting]:
    backends = {
        "MKL, packed": {"CT2_USE_MKL": "1", "CT2_PACKED_GEMM": "1"},
        "oneDNN": {"CT2_USE_MKL": "0"},
    }
    if machine.has("avx512bw"):  # it takes AVX2 for its own kernels unless told otherwise
        backends["MKL, packed, AVX-512"] = backends["MKL, packed"] | {"CT2_FORCE_CPU_ISA": "AVX512"}
    options = replace(options, folder=prepared(model, "ctranslate2-int8"))
    settings = [
        Setting(CTRANSLATE2, label, "with_ctranslate2", options, environment=environment)
        for label, environment in backends.items()
    ]
    replicas = min(options.threads, batch)
    if replicas == 1:
        return settings
    split = replace(options, replicas=replicas)
    return settings + [setting.varied(f"{replicas} replicas", split) for setting in settings]


def _settings(field: Field, model: Model, batch: int, beams: int) -> list[Setting]:
    options = Options(model.checkpoint, field.threads, beams=beams)
    settings = []
    if QRT in field.tools:
        ours = replace(options, folder=prepared(model, "qrt-dynamic"))
        settings += [Setting(QRT, "dynamic INT8", "qrt_translator", ours, QRT_INT8_TOLERANCE)]
    if CTRANSLATE2 in field.tools:
        settings += _ctranslate2(model, options, batch)
    if PYTORCH in field.tools:
        settings += [Setting(PYTORCH, "dynamic INT8", "with_pytorch", options, PEER_INT8_TOLERANCE)]
    return settings


@functools.cache
def _expected(model: Model, threads: int, beams: int) -> Output:
    options = Options(model.checkpoint, threads, float32=True, beams=beams)
    feeds = sentences.feeds(model, sentences.COUNT // 2)
    with Worker(Setting("reference", "FP32", "with_pytorch", options), feeds) as worker:
        return worker.call(Runner.answers).reshape(-1, sentences.MAX_NEW_TOKENS)


def _tokens(rows: Output) -> Counter[tuple[int, int]]:
    """How often each sentence has each token."""
    sentence, place = np.nonzero(rows != sentences.PADDING)
    return Counter(zip(sentence.tolist(), rows[sentence, place].tolist(), strict=True))


def _judge(expected: Output, setting: Setting, answers: Output) -> Entry:
    """The error is the share of tokens that the same sentence lacks on the other side."""
    ours, theirs = _tokens(answers.reshape(expected.shape)), _tokens(expected)
    error = 1 - 2 * (ours & theirs).total() / (ours.total() + theirs.total())
    tokens = ours.total() / len(expected)
    return Entry(setting.tool, setting.label, error, error <= setting.tolerance, tokens=tokens)


def _step_bytes(model: Model) -> int:
    """The INT8 weights that a step reads. The encoder's keys and values are made beforehand."""
    vocabulary = int(json.loads((model.checkpoint / "config.json").read_text())["vocab_size"])
    layer = 6 * model.width * model.width + 2 * model.width * model.inner_width
    return model.layers * layer + vocabulary * model.width


def _has_data(results: Results) -> bool:
    versions = (f"{tool} {importlib.metadata.version(name)}" for tool, name in _PACKAGES.items())
    found = places.NEWS.exists()
    note = "; ".join(versions) + "." if found else f"t5-small: skipped, as {places.NEWS} is absent."
    if note not in results.notes:
        results.notes.append(note)
    return found


def speed(batch: int, beams: int, contest: Contest, results: Results, model: Model) -> None:
    if not _has_data(results):
        return
    every = 2 if batch == 1 else 1  # one at a time takes long
    feeds = sentences.feeds(model, batch, every)
    threads, weights = contest.field.threads, _step_bytes(model)
    settings = _settings(contest.field, model, batch, beams)
    is_step_timed = batch == 1 and beams == 1 and settings[0].tool == QRT
    if is_step_timed:
        options = replace(settings[0].options, first_token_only=True)
        settings.append(replace(settings[0], tool=FIRST_TOKEN, options=options, tolerance=1))
    outcome = replace(contest, rounds=(contest.rounds + 1) // 2).race(
        [Contestant(setting, feeds) for setting in settings],
        functools.partial(_judge, _expected(model, threads, beams)[::every]),
        functools.partial(machine.limit, "stream", threads, weights) if is_step_timed else None,
    )
    search = "greedy" if beams == 1 else f"{beams} beams"
    title = f"{model.name}, batch {batch}, {search}"
    results.translations.append(Translation(title, outcome.entries))
    ours, first = best(outcome.entries, QRT), best(outcome.entries, FIRST_TOKEN)
    if ours and first and outcome.limit:
        step = (ours.median * ours.tokens - first.median) / (ours.tokens - 1)
        streaming = weights / outcome.limit / 1e6
        title += f": one step / reading its weights ({step:.2f} / {streaming:.2f} ms)"
        results.figures.append(Figure(title, step / streaming, "x"))


def peak_memory(contest: Contest, results: Results, model: Model) -> None:
    flags = f"-d CPU -api sync -niter 10 -nthreads {contest.field.threads} --json"
    folder = prepared(model, "qrt-dynamic")
    report = subprocess.check_output([places.QRT_PROGRAM, "bench", "-m", folder, *flags.split()])
    title = f"{model.name}: peak memory of the whole `qrt bench` process"
    peak = json.loads(report)["peak_rss_mib"]
    results.figures.append(Figure(title, peak, "MiB"))
