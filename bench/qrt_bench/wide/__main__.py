"""The command line."""

import argparse
import dataclasses
import json
import subprocess
import sys

from qrt_bench import machine, places, report
from qrt_bench.arguments import positive
from qrt_bench.contest import Contest
from qrt_bench.settings import PEERS, QRT, Field
from qrt_bench.wide import forms, peers, rows, tables
from qrt_bench.wide.catalogue import GROUPS, MODELS, SIZES, WideModel

OUTPUT = places.BUILD / "bench"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="bench/wide",
        description="Runs many kinds of model in qrt and in the faster of its peers. "
        f"Writes wide.json and wide.md to {OUTPUT}.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    names = ", ".join([*GROUPS, *MODELS])
    add("models", nargs="*", metavar="MODEL", help=f"a group or a model; by default all: {names}")
    add("--size", choices=SIZES, help="by default both")
    add("--threads", type=positive, default=machine.cores(), help="for every tool")
    add("--rounds", type=positive, default=5, help="turns for each contestant (%(default)s)")
    add("--build", metavar="DIR", help="measure the qrt in DIR/bin and DIR/lib, and build nothing")
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--qrt-alone", action="store_true", help="compare with the peers' stored times")
    mode("--prepare", action="store_true", help="only export, convert and screen for the peers")
    mode("--update-docs", action="store_true", help="put the tables into docs/")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.models if name not in {*GROUPS, *MODELS}]:
        parser.error(f"no model {unknown[0]!r}. The groups and models are: {names}")
    if arguments.update_docs and (arguments.models or arguments.size):
        parser.error("--update-docs needs all the models at both sizes")
    return arguments


def chosen_models(names: list[str]) -> list[WideModel]:
    named = (model for name in names or GROUPS for model in GROUPS.get(name) or [MODELS[name]])
    return list(dict.fromkeys(named))


def save(summary: str, measured: list[rows.Row]) -> None:
    OUTPUT.mkdir(parents=True, exist_ok=True)
    (OUTPUT / "wide.md").write_text("\n".join([summary, *map(tables.details, measured)]))
    fields = [{**dataclasses.asdict(row), "ratio": row.comparison.ratio} for row in measured]
    (OUTPUT / "wide.json").write_text(json.dumps(fields, indent=1) + "\n")


def main() -> None:
    arguments = parse_arguments()
    models, sizes = chosen_models(arguments.models), [arguments.size] if arguments.size else SIZES
    for model in models:
        forms.export(model)
        for size in () if arguments.qrt_alone else sizes:
            peers.screened(model, size)
    if arguments.prepare:
        return

    contest = Contest(Field((QRT, *PEERS), arguments.threads), arguments.rounds, pooled=PEERS)
    measure = rows.qrt_alone if arguments.qrt_alone else rows.interleaved
    measured = []
    for model in models:
        for size in sizes:
            measured.append(measure(contest, model, size))
            print(tables.details(measured[-1]), file=sys.stderr)
    warnings = [tables.NOT_INTERLEAVED] if arguments.qrt_alone else []
    summary = tables.summary(measured, [machine.describe(arguments.threads), *warnings])
    print(summary, end="")
    save(summary, measured)
    if arguments.update_docs:
        report.publish(places.MEASUREMENTS, "bench/wide", summary)
    if any(entry.tool == QRT and not entry.is_right for row in measured for entry in row.entries):
        raise RuntimeError("qrt gave wrong answers")


if __name__ == "__main__":
    try:
        main()
    except (RuntimeError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"bench/wide: {error}")
