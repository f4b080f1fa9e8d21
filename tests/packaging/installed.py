"""Run by scripts/check-wheel, with the installed package and a copy of the model in this folder."""

import json
import logging.handlers
import ssl
import subprocess
import sys
from pathlib import Path

import numpy as np

import qrt

PACKAGE = Path(qrt.__file__).parent
SENTENCE = "A warm, funny film that earns every one of its tears."

warnings = logging.handlers.BufferingHandler(capacity=100)
logging.getLogger("qrt").addHandler(warnings)

assert PACKAGE.is_relative_to(sys.prefix), PACKAGE
assert (PACKAGE / "py.typed").exists()
assert list(PACKAGE.glob("licenses/libzip*/*")), "the licences are missing"
assert "CPU" in [device["name"] for device in qrt.devices()]
warnings.flush()

with Path("sentences.txt").open(encoding="utf-8") as lines:
    report = qrt.quantize("distilbert-sst2", "int8", (line.strip() for line in lines), samples=16)
assert report["bytes_after"] < report["bytes_before"] / 3, report

model = qrt.TextModel("int8")
result = model.classify(SENTENCE)
assert result["label"] == "POSITIVE", result

session, tokens = qrt.Session("int8"), model.tokenize(SENTENCE)
(logits,) = session.run(None, {i.name: np.array([tokens[i.name]]) for i in session.get_inputs()})
assert logits.argmax() == model.labels.index("POSITIVE"), logits
assert not warnings.buffer, [record.getMessage() for record in warnings.buffer]

command = [Path(sys.executable).with_name("qrt"), "run", "int8", "--text", SENTENCE, "--json"]
assert json.loads(subprocess.check_output(command))["scores"] == result["scores"]

# Python's own use of a library that the wheel also carries is undisturbed.
ssl.create_default_context()
print(f"qrt {qrt.__version__} in {PACKAGE}: {result['label']} {result['score']:.4f}")
