"""Usage, from tests/fuzz: python3 -m seeds FOLDER TARGET...

Writes FOLDER/TARGET/ and FOLDER/TARGET.dict.
"""

import re
import shutil
import sys
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

from .files import ROOT

# A dictionary has the short texts in the source of the target's parsers.
SOURCES = {
    "onnx": ["core/formats/onnx/**/*.c", "core/ops/*.c"],
    "openvino": ["core/formats/openvino/*.c"],
    "checkpoint": ["core/formats/checkpoint/*.c"],
    "arrays": ["core/formats/np?.c"],
    "idx": ["tasks/data/idx.c"],
    "pictures": ["tasks/image/*.c"],
    "tokenizer": ["tasks/tokenizer/*.c"],
    "tables": ["tasks/data/*.c", "tasks/metrics/labels.c", "core/base/settings.c"],
}


def words(target: str) -> Iterator[str]:
    for pattern in SOURCES[target]:
        for source in ROOT.glob(pattern):
            yield from re.findall(r'(?<!include )"[\w<>|.:\[\]#-]{2,40}"', source.read_text())


def main(output: Path, targets: list[str]) -> None:
    for target in targets:
        shutil.rmtree(output / target, ignore_errors=True)
        (output / target).mkdir(parents=True)
        for number, seed in enumerate(import_module(f"seeds.{target}").seeds()):
            (output / target / f"{number:03}").write_bytes(seed)
        (output / f"{target}.dict").write_text("\n".join(sorted(set(words(target)))) + "\n")


main(Path(sys.argv[1]), sys.argv[2:])
