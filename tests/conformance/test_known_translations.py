"""The real T5 models say what transformers 4.57 does. Unlike test_generation, it needs no torch."""

import json
import subprocess

import pytest

from support import QRT, model_path

SOURCES = ("The old bridge was closed after the storm.", "Thank you.")
T5_BRIDGE = "Die alte Brücke wurde nach dem Sturm geschlossen."
FLAN_BRIDGE = "Die alten Brücke wurde nach dem Straße geschlossen."


@pytest.mark.parametrize(
    ("name", "beams", "expected"),
    [
        ("t5-small", 1, [T5_BRIDGE, "Vielen Dank."]),
        ("t5-small", 4, [T5_BRIDGE, "Vielen Dank."]),
        ("flan-t5-small", 1, [FLAN_BRIDGE, "Danke."]),
        ("flan-t5-small", 4, [FLAN_BRIDGE, "Vielen Dank."]),
    ],
)
def test_translations_are_the_known_ones(name, beams, expected, tmp_path):
    data = tmp_path / "sources.txt"
    data.write_text("\n".join(SOURCES))
    command = [QRT, "run", model_path(name), "-d", "CPU", "--data", data, f"--num-beams={beams}"]
    flags = ["--prefix", "translate English to German: ", "--max-new-tokens=32"]
    lines = subprocess.check_output([*command, *flags], encoding="utf-8").splitlines()
    assert [json.loads(line)["text"] for line in lines] == expected
