"""The command line."""

import argparse
import subprocess
import sys

from qrt_bench import machine, places, report
from qrt_bench.accuracy import measure
from qrt_bench.accuracy.methods import METHODS
from qrt_bench.accuracy.tables import ALL_CASES, TABLES, USUAL_CASES, WHOLE_SQUAD, Selection

PUBLISHED = Selection(USUAL_CASES, list(METHODS), with_times=True)


def parse_arguments() -> tuple[Selection, bool]:
    """What to measure, and whether to put it into the docs."""
    parser = argparse.ArgumentParser(
        prog="bench/accuracy",
        description="Quantizes the same models on the same data with qrt, NNCF and ONNX Runtime, "
        f"and compares each with FP32. Keeps its results, but no times, in {measure.FOLDER}.",
    )
    add = parser.add_argument
    add(
        "--cases",
        nargs="+",
        choices=ALL_CASES,
        default=USUAL_CASES,
        help=f"by default all but {WHOLE_SQUAD}",
    )
    add("--methods", nargs="+", choices=METHODS, default=list(METHODS), help="by default all")
    add("--no-times", action="store_true", help="leave out the figures that need an idle machine")
    add("--update-docs", action="store_true", help="put the tables into docs/measurements.md")
    arguments = parser.parse_args()
    selection = Selection(arguments.cases, arguments.methods, not arguments.no_times)
    if arguments.update_docs and selection != PUBLISHED:
        parser.error("--update-docs needs the default cases, all the methods and the times")
    return selection, arguments.update_docs


def main() -> None:
    selection, update_docs = parse_arguments()
    parts = [machine.describe(machine.cores())]
    print(parts[0], flush=True)
    for make_table in TABLES:
        if table := make_table(selection):
            parts.append(table)
            print(f"\n{table}", flush=True)
    if update_docs:
        report.publish(places.MEASUREMENTS, "bench/accuracy", "\n\n".join(parts) + "\n")


if __name__ == "__main__":
    try:
        main()
    except (RuntimeError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"bench/accuracy: {error}")
