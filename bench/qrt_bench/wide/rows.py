"""Measures one model at one size."""

import json
import subprocess
from dataclasses import asdict, dataclass, field, replace

from qrt_bench import machine, places
from qrt_bench.contest import Contest, Contestant
from qrt_bench.engines import Options, Output
from qrt_bench.results import Comparison, Entry, best
from qrt_bench.settings import PEERS, QRT, QRT_INT8_TOLERANCE, Setting
from qrt_bench.wide import forms, peers
from qrt_bench.wide.catalogue import WideModel

PROFILED_RUN = 3  # late enough that the work that is done once for each shape is over


@dataclass
class Row:
    model: str
    size: str
    title: str
    entries: list[Entry] = field(default_factory=list)  # milliseconds a request
    refusal: str = ""  # qrt's error, if it could not quantize or run the model
    reference_share: float | None = None  # of qrt's time
    left_out: list[str] = field(default_factory=list)  # the peers' settings that failed, and why

    @property
    def comparison(self) -> Comparison:
        return Comparison(self.title, "ms", self.entries)


def _race(contest: Contest, model: WideModel, size: str, settings: list[Setting]) -> list[Entry]:
    feed, expected = model.feed(size), forms.expected(model, size)

    def judge(setting: Setting, answers: Output) -> Entry:
        error = model.error(answers, expected)
        return Entry(setting.tool, setting.label, error, error <= setting.tolerance)

    entries = contest.race([Contestant(s, [feed]) for s in settings], judge, None).entries
    batch = len(next(iter(feed.values())))  # a race gives the time for each member of a batch
    return [replace(entry, samples=[batch * time for time in entry.samples]) for entry in entries]


def _reference_share(model: WideModel, size: str, threads: int) -> float:
    """Raises qrt's error if it cannot run the model."""
    files = ("-m", model.folder(forms.QRT_FORM) / "model.onnx", "-i", model.feed_file(size))
    flags = f"-d CPU -api sync -nthreads {threads} -niter {PROFILED_RUN} -pc --json".split()
    run = subprocess.run(
        [places.QRT_PROGRAM, "bench", *files, *flags], capture_output=True, text=True, check=False
    )
    if run.returncode != 0:
        raise RuntimeError(forms.reason(run.stderr))
    steps = json.loads(run.stdout)["profile"]
    slow = sum(step["ms"] for step in steps if step["device"] == "REFERENCE")
    return float(slow / sum(step["ms"] for step in steps))


def _with_qrt(model: WideModel, size: str, threads: int) -> tuple[Row, list[Setting]]:
    """A row without times, and qrt's setting unless qrt refuses the model."""
    shape = " x ".join(map(str, next(iter(model.feed(size).values())).shape))
    row = Row(model.name, size, f"{model.title}, {shape}")
    row.refusal = forms.failure_to_make(model, forms.QRT_FORM)
    if not row.refusal:
        try:
            row.reference_share = _reference_share(model, size, threads)
        except RuntimeError as error:
            row.refusal = str(error)
    options = Options(model.folder(forms.QRT_FORM), threads)
    return row, [] if row.refusal else [
        Setting(QRT, "INT8", "with_qrt", options, QRT_INT8_TOLERANCE)
    ]


def interleaved(contest: Contest, model: WideModel, size: str) -> Row:
    """Also stores the best peer's times, for `qrt_alone`."""
    threads, trials = contest.field.threads, peers.screened(model, size)
    row, settings = _with_qrt(model, size, threads)
    row.left_out = [f"{t.tool}, {t.label}: {t.failure}" for t in trials if t.failure]
    settings += [trial.setting(model, size, threads) for trial in peers.finalists(trials)]
    row.entries = _race(contest, model, size, settings)
    if peer := best(row.entries, *PEERS):
        stored = {"machine": machine.describe(threads), "entry": asdict(peer)}
        model.folder(f"times-{size}.json").write_text(json.dumps(stored))
    return row


def qrt_alone(contest: Contest, model: WideModel, size: str) -> Row:
    """The row has a peer only if one was timed earlier on this machine, with as many threads."""
    threads, path = contest.field.threads, model.folder(f"times-{size}.json")
    row, settings = _with_qrt(model, size, threads)
    row.entries = _race(contest, model, size, settings)
    if path.exists():
        stored = json.loads(path.read_text())
        if stored["machine"] == machine.describe(threads):
            row.entries.append(Entry(**stored["entry"]))
    return row
