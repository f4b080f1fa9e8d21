"""The command line, and the table."""

import argparse
import os
import subprocess
import sys

import numpy as np

from qrt_bench import machine, places, report
from qrt_bench.accuracy import images, measure
from qrt_bench.accuracy.cases import CASES, Case
from qrt_bench.accuracy.measure import Outcome
from qrt_bench.accuracy.methods import (
    DEFAULT,
    FP32,
    METHODS,
    NNCF,
    ONNXRUNTIME_STATIC,
    STATIC,
    Method,
)
from qrt_bench.models import IMAGE_MODELS

WHOLE_SQUAD = "squad-whole"
IMAGE_CASES = {model.name: (title, model) for title, model in IMAGE_MODELS.items()}
ALL_CASES = [*CASES, WHOLE_SQUAD, *IMAGE_CASES]
HEADER = ["Data and model", "Method", "Metric", "Agreement", "Logit error", "To quantize", "Goals"]
MOST_ERROR_RATIO = 0.7
MOST_F1_LOSS = 0.3
LEAST_TIME_RATIO = {ONNXRUNTIME_STATIC: 4, NNCF: 10}

Outcomes = dict[Method, Outcome]


def agreement(outcome: Outcome, fp32: Outcome) -> float:
    return float(np.mean(np.array(outcome.predictions) == np.array(fp32.predictions)))


def logit_error(outcome: Outcome, fp32: Outcome) -> float:
    assert outcome.logits is not None
    assert fp32.logits is not None
    return float(np.sqrt(np.mean(np.square(outcome.logits - fp32.logits, dtype=np.float64))))


def goals(case: Case, method: Method, outcomes: Outcomes) -> list[str]:
    own, fp32 = outcomes[method], outcomes[FP32]
    found = []
    if case.compares_times and method in LEAST_TIME_RATIO and STATIC in outcomes:
        ratio = (own.seconds or 0) / (outcomes[STATIC].seconds or 1)
        goal = LEAST_TIME_RATIO[method]
        found.append(report.verdict_on(f"{ratio:.1f}x qrt's time, goal {goal}x", ratio >= goal))
    peers = [outcomes[peer] for peer in outcomes if peer.load and peer.tool != "qrt"]
    if method is DEFAULT and peers:
        ratio = logit_error(own, fp32) / min(logit_error(peer, fp32) for peer in peers)
        text = f"{ratio:.2f}x the best peer's error, goal {MOST_ERROR_RATIO}x"
        found.append(report.verdict_on(text, ratio <= MOST_ERROR_RATIO))
    if method is DEFAULT and (least := case.least_agreement):
        found.append(report.verdict_on(f"{least:.0%} agreement", agreement(own, fp32) >= least))
    return found


def cells(metric: str, own: Outcome, fp32: Outcome) -> list[str]:
    return [
        f"{metric.replace('f1', 'F1')} {100 * own.metric:.2f}" if own.metric is not None else "",
        f"{agreement(own, fp32):.2%}" if own is not fp32 else "",
        f"{logit_error(own, fp32):.4f}" if own is not fp32 and own.logits is not None else "",
        f"{own.seconds:.1f} s" if own.seconds else "",
    ]


def case_rows(name: str, method_names: list[str]) -> list[list[str]]:
    case = CASES[name]
    outcomes = {METHODS[key]: measure.outcome(name, key) for key in ["fp32", *method_names]}
    return [
        [
            case.title if method is FP32 else "",
            method.title,
            *cells(case.metric, own, outcomes[FP32]),
            "; ".join(goals(case, method, outcomes)),
        ]
        for method, own in outcomes.items()
    ]


def whole_squad_rows(method_names: list[str]) -> list[list[str]]:
    fp32 = measure.whole_squad(quantized=False)
    rows = [["SQuAD (all), DistilBERT", "FP32 in qrt", *cells("f1", fp32, fp32), ""]]
    if "qrt" in method_names:
        own = measure.whole_squad(quantized=True)
        assert fp32.metric is not None
        assert own.metric is not None
        loss = 100 * (fp32.metric - own.metric)
        goal = report.verdict_on(f"{-loss:+.2f} points, goal -{MOST_F1_LOSS}", loss <= MOST_F1_LOSS)
        rows.append(["", DEFAULT.title, *cells("f1", own, fp32), goal])
    return rows


def image_rows(name: str, method_names: list[str]) -> list[list[str]]:
    title, model = IMAGE_CASES[name]
    chosen = [FP32, *(METHODS[key] for key in method_names)]
    outcomes = {
        method: images.outcome(model, method) for method in images.FORMS if method in chosen
    }
    fp32 = outcomes.pop(FP32)
    rows: list[list[str]] = []
    for method, own in outcomes.items():
        goal = ""
        if method is DEFAULT and NNCF in outcomes:
            ratio = logit_error(own, fp32) / logit_error(outcomes[NNCF], fp32)
            goal = report.verdict_on(f"{ratio:.2f}x NNCF's error, goal 1x", ratio <= 1)
        heading = "" if rows else f"Photographs, {title}"
        rows.append([heading, method.title, *cells("", own, fp32), goal])
    return rows


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="bench/accuracy",
        description="Quantizes the same models on the same data with qrt, NNCF and ONNX Runtime, "
        f"and compares each with FP32. Keeps its results in {measure.FOLDER}.",
    )
    add = parser.add_argument
    add("--cases", nargs="+", choices=ALL_CASES, default=ALL_CASES, help="by default all")
    add("--methods", nargs="+", choices=METHODS, default=list(METHODS), help="by default all")
    add("--update-docs", action="store_true", help="put the table into docs/accuracy.md")
    arguments = parser.parse_args()
    if arguments.update_docs and (arguments.cases, arguments.methods) != (ALL_CASES, list(METHODS)):
        parser.error("--update-docs needs all the cases and all the methods")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    rows = []
    for name in arguments.cases:
        if name == WHOLE_SQUAD:
            rows += whole_squad_rows(arguments.methods)
        else:
            rows += (image_rows if name in IMAGE_CASES else case_rows)(name, arguments.methods)
    text = f"{machine.describe(len(os.sched_getaffinity(0)))}\n\n{report.table(HEADER, rows)}\n"
    print(text, end="")
    if arguments.update_docs:
        report.publish(places.ROOT / "docs" / "accuracy.md", "bench/accuracy", text)


if __name__ == "__main__":
    try:
        main()
    except (RuntimeError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"bench/accuracy: {error}")
