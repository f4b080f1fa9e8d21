"""The command line."""

import argparse
import dataclasses
import json
import subprocess
import sys

from qrt_bench import chart, machine, places, prepare, report
from qrt_bench.arguments import positive
from qrt_bench.contest import Contest
from qrt_bench.results import Results
from qrt_bench.rows import ROWS
from qrt_bench.settings import CTRANSLATE2, ONNXRUNTIME, OPENVINO, PYTORCH, QRT, Field

TOOLS = {
    "qrt": QRT,
    "onnxruntime": ONNXRUNTIME,
    "openvino": OPENVINO,
    "ctranslate2": CTRANSLATE2,
    "pytorch": PYTORCH,
}
OUTPUT = places.BUILD / "bench"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="bench/run",
        description="Runs qrt and its peers side by side, each at its best settings. "
        f"Writes results.json, results.md and results.svg to {OUTPUT}.",
    )
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help=f"by default all: {', '.join(ROWS)}")
    add("--tools", nargs="+", choices=TOOLS, default=list(TOOLS), help="by default all")
    add("--threads", type=positive, default=machine.cores(), help="for every tool")
    add("--rounds", type=positive, default=7, help="turns for each contestant (%(default)s)")
    add("--update-docs", action="store_true", help="put the table and the chart into docs/")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.rows if name not in ROWS]:
        parser.error(f"no row {unknown[0]!r}. The rows are: {', '.join(ROWS)}")
    if arguments.update_docs and (arguments.rows or set(arguments.tools) != set(TOOLS)):
        parser.error("--update-docs needs all the rows and all the tools")
    return arguments


def measure(names: list[str], contest: Contest) -> Results:
    results = Results(machine.describe(contest.field.threads))
    for name in names:
        row = ROWS[name]
        if not set(row.tools) & set(contest.field.tools):
            continue
        print(f"measuring {name}", file=sys.stderr)
        prepare.download(row.model.download)
        reported = results.every_comparison()
        row.measure(contest, results, row.model)
        for comparison in results.every_comparison():
            if comparison not in reported:
                print(report.details(comparison), file=sys.stderr)
    return results


def save(results: Results) -> None:
    tables = [report.summary(results), *map(report.details, results.every_comparison())]
    OUTPUT.mkdir(parents=True, exist_ok=True)
    (OUTPUT / "results.json").write_text(json.dumps(dataclasses.asdict(results), indent=1) + "\n")
    (OUTPUT / "results.md").write_text("\n".join(tables))
    (OUTPUT / "results.svg").write_text(chart.svg(results))


def update_docs(results: Results) -> None:
    report.publish(places.MEASUREMENTS, "bench/run", report.summary(results))
    places.MEASUREMENTS.with_suffix(".svg").write_text(chart.svg(results))


def main() -> None:
    arguments = parse_arguments()
    field = Field(tuple(TOOLS[name] for name in arguments.tools), arguments.threads)
    results = measure(arguments.rows or list(ROWS), Contest(field, arguments.rounds))
    print(report.summary(results), end="")
    save(results)
    entries = [entry for c in results.every_comparison() for entry in c.entries]
    if any(entry.tool == QRT and not entry.is_right for entry in entries):
        raise RuntimeError("qrt gave wrong answers")
    if arguments.update_docs:
        update_docs(results)


if __name__ == "__main__":
    try:
        main()
    except (RuntimeError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"bench/run: {error}")
