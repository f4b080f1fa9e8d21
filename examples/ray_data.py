"""Classifies lines of text on a Ray cluster, and writes the results as JSON Lines.

    pip install "ray[data]"
    python examples/ray_data.py int8 examples/sentences.txt results --workers 2

The text is a file or a folder of them, and may be far larger than one machine's memory. Ray starts
on this machine unless RAY_ADDRESS names a cluster, whose machines then all need the same paths.
"""

import argparse
import os
from pathlib import Path
from typing import Any

import ray

import qrt

BATCH_ROWS = 64


class Classify:
    """Ray makes one on each worker, from a pickle of the model: its path and its options."""

    def __init__(self, model: qrt.TextModel) -> None:
        self.model = model

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        results = self.model.classify(batch["text"])
        return {
            "text": batch["text"],
            "label": [result["label"] for result in results],
            "score": [result["score"] for result in results],
            "worker": [os.getpid()] * len(results),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description="Classifies lines of text on a Ray cluster.")
    parser.add_argument("model", type=Path)
    parser.add_argument("text", type=Path)
    parser.add_argument("output", type=Path, help="a folder")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--threads", type=int, default=1, help="for each worker")
    arguments = parser.parse_args()

    if "RAY_ADDRESS" not in os.environ:
        # The workers hold their CPUs throughout, and reading and writing need one too.
        ray.init(num_cpus=arguments.workers * arguments.threads + 1, include_dashboard=False)
    # Without `threads`, each worker would take every core of its machine.
    model = qrt.TextModel(arguments.model, device="CPU", threads=arguments.threads)
    lines = ray.data.read_text(str(arguments.text.absolute()))
    # A small file is a single block, which would go to a single worker.
    blocks = lines.repartition(target_num_rows_per_block=BATCH_ROWS)
    results = blocks.map_batches(
        Classify,
        fn_constructor_args=(model,),
        batch_size=BATCH_ROWS,
        num_cpus=arguments.threads,
        compute=ray.data.ActorPoolStrategy(size=arguments.workers),
    )
    results.write_json(str(arguments.output.absolute()))


if __name__ == "__main__":
    main()
