"""The rows of the table, and how each is measured."""

import json
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from qrt_bench import inputs, machine, photographs, places, translation
from qrt_bench.contest import Contest, Contestant, Outcome
from qrt_bench.engines import Feed
from qrt_bench.models import BERT, BERT_ENCODER, DISTILBERT, IMAGE_MODELS, MINILM, T5_SMALL, Model
from qrt_bench.results import Comparison, Figure, Results, best
from qrt_bench.settings import OPENVINO_WITHOUT_AMX, PEERS, QRT, TRANSLATION_PEERS, Field, Setting
from qrt_bench.worker import Runner, Worker

TOKENS = 128
BATCH = 8
SHAPES = 1000


@dataclass(frozen=True)
class Row:
    model: Model
    measure: Callable[[Contest, Results, Model], None]
    tools: tuple[str, ...] = (QRT, *PEERS)  # that take part


def _race(
    contest: Contest, model: Model, settings: list[Setting], feeds: list[Feed], loop: str | None
) -> Outcome:
    return contest.speed(model, [Contestant(setting, feeds) for setting in settings], loop)


def _add_share(results: Results, model: Model, outcome: Outcome, title: str) -> None:
    ours = best(outcome.entries, QRT)
    if ours and outcome.limit:
        rate = model.needed_operations(TOKENS) / (ours.median * 1e6)
        detail = f"{title} ({rate:,.0f} of {outcome.limit:,.0f} GOP/s)"
        results.figures.append(Figure(detail, 100 * rate / outcome.limit, "%"))


def bert(name: str, contest: Contest, results: Results, model: Model) -> None:
    settings = contest.field.int8(model, (1, TOKENS))
    loop = "vnni" if machine.has_vnni() else None
    outcome = _race(contest, model, settings, inputs.real_text(model, TOKENS), loop)
    title = f"{name}, 1 x {TOKENS} real tokens"
    results.comparisons.append(Comparison(title, "ms", outcome.entries))
    _add_share(results, model, outcome, f"{name}: share of the VNNI limit")


def mrpc(padded: bool, contest: Contest, results: Results, model: Model) -> None:
    title = f"MRPC pairs padded to {inputs.MRPC_LENGTH}" if padded else "MRPC pairs unpadded"
    if not places.MRPC.exists():
        results.notes.append(f"{title}: skipped, as {places.MRPC} is absent.")
        return
    settings = contest.field.int8(model, (1, inputs.MRPC_LENGTH) if padded else None)
    outcome = _race(contest, model, settings, inputs.mrpc_pairs(model, padded), None)
    results.comparisons.append(Comparison(title, "ms", outcome.entries))


def throughput(contest: Contest, results: Results, model: Model) -> None:
    threads = contest.field.threads
    contestants = []
    for streams, batch in sorted({(1, BATCH), (threads, 1), (threads, BATCH // 2)}):
        feeds = inputs.real_text(model, TOKENS, BATCH, batch)
        for setting in contest.field.int8(model, (batch, TOKENS)):
            options = replace(setting.options, streams=streams)
            label = f"{streams} x batch {batch}"
            contestants.append(Contestant(setting.varied(label, options), feeds))
    outcome = contest.speed(model, contestants, None)
    title = f"Throughput at {TOKENS} real tokens, time per sequence"
    results.comparisons.append(Comparison(title, "ms", outcome.entries))


def small(name: str, tokens: int, contest: Contest, results: Results, model: Model) -> None:
    settings = contest.field.int8(model, (1, tokens))
    outcome = _race(contest, model, settings, inputs.real_text(model, tokens), None)
    title = f"{name}, {tokens} tokens"
    results.comparisons.append(Comparison(title, "ms", outcome.entries))


def image(name: str, contest: Contest, results: Results, model: Model) -> None:
    title = f"{name}, one image"
    if not places.PHOTOGRAPHS.exists():
        results.notes.append(f"{title}: skipped, as {places.PHOTOGRAPHS} is absent.")
        return
    settings = contest.field.int8(model, photographs.SHAPE)
    feeds = photographs.feeds(model, photographs.FOR_TESTS, photographs.TIMED)
    outcome = _race(contest, model, settings, feeds, None)
    results.comparisons.append(Comparison(title, "ms", outcome.entries))


def peers_file(maker: str, form: str, contest: Contest, results: Results, model: Model) -> None:
    settings = contest.field.one_file(model, form, (1, TOKENS))
    outcome = _race(contest, model, settings, inputs.real_text(model, TOKENS, sequences=2), None)
    results.comparisons.append(Comparison(f"BERT-base quantized by {maker}", "ms", outcome.entries))


def fp32(contest: Contest, results: Results, model: Model) -> None:
    settings = contest.field.fp32(model, (1, TOKENS))
    loop = "fma" if machine.has("fma") else None
    outcome = _race(contest, model, settings, inputs.real_text(model, TOKENS, sequences=2), loop)
    title = f"FP32 BERT-base, 1 x {TOKENS}"
    results.comparisons.append(Comparison(title, "ms", outcome.entries))
    _add_share(results, model, outcome, "FP32 BERT-base: share of the FMA limit")


def avx2(contest: Contest, results: Results, model: Model) -> None:
    if not machine.has("avx2"):
        results.notes.append("AVX2: skipped, as this CPU lacks it.")
        return
    held = replace(_qrt_int8(contest, model), environment={"QRT_CPU_ISA": "avx2"})
    outcome = _race(contest, model, [held], inputs.real_text(model, TOKENS), "avx2")
    title = f"BERT-base with QRT_CPU_ISA=avx2, 1 x {TOKENS}"
    results.comparisons.append(Comparison(title, "ms", outcome.entries))
    _add_share(results, model, outcome, "With AVX2: share of the exact loop's rate")


def load(contest: Contest, results: Results, model: Model) -> None:
    settings = [
        setting
        for setting in contest.field.int8(model, None)
        if setting.tool != OPENVINO_WITHOUT_AMX and not setting.options.float32
    ]
    with tempfile.TemporaryDirectory(dir=places.MODELS) as caches:
        for setting in [setting for setting in settings if setting.tool != QRT]:
            cache = Path(tempfile.mkdtemp(dir=caches))
            settings.append(setting.varied("cached", replace(setting.options, cache=cache)))
        times, memory = contest.starts(model, settings, inputs.real_text(model, TOKENS)[0])
    results.comparisons += [
        Comparison("Load to first answer", "ms", times),
        Comparison("Memory added up to the first answer", "MiB", memory),
    ]


def _qrt_int8(contest: Contest, model: Model) -> Setting:
    return Field((QRT,), contest.field.threads).int8(model, None)[0]


def peak_memory(contest: Contest, results: Results, model: Model) -> None:
    path = _qrt_int8(contest, model).options.folder / "model.onnx"
    shapes = ",".join(f"[1,{TOKENS}]" for _ in model.inputs)
    flags = f"-shape {shapes} -d CPU -api sync -niter 10 -nthreads {contest.field.threads} --json"
    report = subprocess.check_output([places.QRT_PROGRAM, "bench", "-m", path, *flags.split()])
    title = "BERT-base: peak memory of the whole `qrt bench` process"
    results.figures.append(Figure(title, json.loads(report)["peak_rss_mib"], "MiB"))


def many_shapes(contest: Contest, results: Results, model: Model) -> None:
    largest = inputs.real_text(model, SHAPES // BATCH, BATCH, BATCH)[0]
    feeds = [
        {name: np.ascontiguousarray(array[:batch, :length]) for name, array in largest.items()}
        for length in range(SHAPES // BATCH, 0, -1)
        for batch in range(BATCH, 0, -1)
    ]
    with Worker(_qrt_int8(contest, model), feeds) as worker:
        growth = worker.call(Runner.peak_growth_mib)
    title = f"MiniLM-L6: rise in peak memory over {SHAPES:,} shapes, after the largest"
    results.figures.append(Figure(title, growth, "MiB"))


ROWS = {
    "bert": Row(BERT, partial(bert, "BERT-base classifier")),
    "bert-encoder": Row(BERT_ENCODER, partial(bert, "BERT-base encoder")),
    "mrpc-padded": Row(BERT, partial(mrpc, True)),
    "mrpc-unpadded": Row(BERT, partial(mrpc, False)),
    "throughput": Row(BERT, throughput),
    **{
        f"{model.name}-{tokens}": Row(model, partial(small, name, tokens))
        for name, model in (("DistilBERT", DISTILBERT), ("MiniLM-L6", MINILM))
        for tokens in (16, 64, 384)
    },
    **{model.name: Row(model, partial(image, name)) for name, model in IMAGE_MODELS.items()},
    **{
        f"by-{form}": Row(BERT, partial(peers_file, maker, form))
        for form, maker in (
            ("onnxruntime-static", "ONNX Runtime, static"),
            ("onnxruntime-dynamic", "ONNX Runtime, dynamic"),
            ("nncf-onnx", "NNCF, as ONNX"),
            ("openvino-int8", "NNCF, as IR"),
        )
    },
    "fp32": Row(BERT, fp32),
    "load": Row(BERT, load),
    "avx2": Row(BERT, avx2, tools=(QRT,)),
    "memory": Row(BERT, peak_memory, tools=(QRT,)),
    "shapes": Row(MINILM, many_shapes, tools=(QRT,)),
    **{
        f"t5-{name}-{batch}": Row(
            T5_SMALL, partial(translation.speed, batch, beams), (QRT, *TRANSLATION_PEERS)
        )
        for batch in (1, BATCH)
        for name, beams in (("greedy", 1), ("beams", 4))
    },
    "t5-memory": Row(T5_SMALL, translation.peak_memory, tools=(QRT,)),
}
