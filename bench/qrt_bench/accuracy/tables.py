"""One table for each kind of case."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

from qrt_bench import report, speech
from qrt_bench.accuracy import cases, compare, measure, timing
from qrt_bench.accuracy.cases import CASES
from qrt_bench.accuracy.methods import METHODS, NNCF, ONNXRUNTIME, QRT, Tool
from qrt_bench.accuracy.samples import Outcome

WHOLE_SQUAD = "squad-whole"
QUANTIZING = "quantizing"
USUAL_CASES = [*CASES, QUANTIZING]
ALL_CASES = [*USUAL_CASES, WHOLE_SQUAD]
TIMED_CASE = "mrpc-bert"
TIMED_METHODS = ("qrt", "onnxruntime-static")

Outcomes = dict[str, Outcome | None]  # by method, from "fp32" on; None where qrt refused
Row = list[str]


@dataclass(frozen=True)
class Selection:
    cases: list[str]
    methods: list[str]
    with_times: bool

    def outcomes(
        self, methods: Iterable[str], measured: Callable[[str], Outcome | None]
    ) -> Outcomes:
        return {key: measured(key) for key in ["fp32", *methods] if key in ("fp32", *self.methods)}

    def each(self, kind: Iterable[str]) -> Iterable[tuple[str, Outcomes]]:
        """The selected cases of that kind."""
        for name in kind:
            if name in self.cases:
                yield name, self.outcomes(CASES[name].methods, partial(measure.outcome, name))


def _rows(
    title: str, outcomes: Outcomes, cells: Callable[[str, Outcome, Outcome], Row]
) -> list[Row]:
    """`cells` takes a method, its outcome and FP32's."""
    fp32 = outcomes["fp32"]
    assert fp32
    return [
        [
            title if key == "fp32" else "",
            METHODS[key].title,
            *(cells(key, own, fp32) if own else ["**refused**"]),
        ]
        for key, own in outcomes.items()
    ]


def _table(header: Row, rows: list[Row]) -> str:
    """Fills short rows with empty cells."""
    return report.table(header, [row + [""] * (len(header) - len(row)) for row in rows])


def _error_ratio(own: Outcome, fp32: Outcome, outcomes: Outcomes, *tools: Tool) -> str:
    """The error over the least among those tools' methods."""
    peers = [peer for key, peer in outcomes.items() if peer and METHODS[key].tool in tools]
    least = min((compare.error(peer, fp32) for peer in peers), default=None)
    return f"{compare.error(own, fp32) / least:.2f}" if least else ""


def _score(outcome: Outcome, metric: str = "") -> str:
    assert outcome.metric is not None
    return f"{metric} {100 * outcome.metric:.2f}".strip()


def _labelled_cells(
    metric: str, outcomes: Outcomes, peers: tuple[Tool, ...], key: str, own: Outcome, fp32: Outcome
) -> Row:
    cells = [_score(own, metric)]
    if own is not fp32:
        cells += [f"{compare.agreement(own, fp32):.2%}"]
    if own is not fp32 and own.values is not None:
        ratio = _error_ratio(own, fp32, outcomes, *peers) if METHODS[key].tool is QRT else ""
        cells += [f"{compare.error(own, fp32):.4f}", ratio]
    return cells


def text(selection: Selection) -> str:
    rows = []
    for name, outcomes in selection.each(cases.TEXT):
        cells = partial(_labelled_cells, CASES[name].metric, outcomes, (NNCF, ONNXRUNTIME))
        rows += _rows(CASES[name].title, outcomes, cells)
    if WHOLE_SQUAD in selection.cases:
        outcomes = selection.outcomes(["qrt"], measure.whole_squad)
        cells = partial(_labelled_cells, "F1", outcomes, ())
        rows += _rows("SQuAD (all), DistilBERT", outcomes, cells)
    header = ["Text", "Method", "Metric", "Agreement", "Logit error", "Error / best peer's"]
    return _table(header, rows)


def images(selection: Selection) -> str:
    rows = []
    for name, outcomes in selection.each(cases.IMAGES):
        own_rows = _rows(
            CASES[name].title, outcomes, partial(_labelled_cells, "", outcomes, (NNCF,))
        )
        if selection.with_times and outcomes.get("qrt"):
            own_rows[list(outcomes).index("qrt")].append(f"{timing.speed_over_fp32(name):.2f}x")
        rows += own_rows
    header = ["Photographs", "Method", "Top-1", "Agreement", "Logit error", "Error / NNCF's"]
    return _table([*header, "Speedup over FP32"], rows)


def _embedding_cells(outcomes: Outcomes, key: str, own: Outcome, fp32: Outcome) -> Row:
    cells = [f"{compare.neighbours_kept(own, fp32):.2%}"]
    if METHODS[key].tool is QRT:
        cells += [_error_ratio(own, fp32, outcomes, NNCF, ONNXRUNTIME)]
    return cells


def embeddings(selection: Selection) -> str:
    rows = []
    for name, outcomes in selection.each(cases.EMBEDDINGS):
        rows += _rows(CASES[name].title, outcomes, partial(_embedding_cells, outcomes))
    kept = f"{compare.NEIGHBOURS} nearest neighbours kept"
    return _table(["Embeddings", "Method", kept, "Error / best peer's"], rows)


def _speech_cells(_key: str, own: Outcome, _fp32: Outcome) -> Row:
    assert own.metric is not None
    words = sum(map(len, speech.spoken_words(speech.FOR_TESTS)))
    return [f"{own.metric:.0f} of {words}", f"{own.metric / words:.1%}"]


def transcripts(selection: Selection) -> str:
    rows = []
    for name, outcomes in selection.each(cases.SPEECH):
        rows += _rows(CASES[name].title, outcomes, _speech_cells)
    return _table(["Speech", "Method", "Word errors", "Rate"], rows)


def quantizing(selection: Selection) -> str:
    if QUANTIZING not in selection.cases or not selection.with_times:
        return ""
    methods = [key for key in TIMED_METHODS if key in selection.methods]
    costs = {key: timing.cost_of_quantizing(TIMED_CASE, key) for key in methods}
    ours = costs.get("qrt")
    rows = [
        [
            METHODS[key].title,
            f"{cost.seconds:.1f} s",
            f"{cost.seconds / ours.seconds:.1f}" if ours and cost is not ours else "",
            f"{cost.peak_mib:,.0f} MiB",
        ]
        for key, cost in costs.items()
    ]
    return _table(
        ["Quantizing BERT-base on 300 pairs", "Time", "Time / qrt's", "Peak memory"], rows
    )


TABLES = (text, embeddings, images, transcripts, quantizing)
