"""Calibration streams its samples, so its memory is small and does not follow their number."""

import gzip
import json
import subprocess
import sys

import published
from support import QRT

# A process inherits its parent's peak, so the parent must be smaller than pytest may have become.
PRINT_PEAK_KIB = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=sys.stderr)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def peak_mib(model, samples, output, data=None):
    data = data or published.data("mrpc/train.tsv")
    command = [QRT, "quantize", published.model(model), "--data", data, "--samples", str(samples)]
    kib = subprocess.check_output([sys.executable, "-c", PRINT_PEAK_KIB, *command, "-o", output])
    return int(kib) / 1024


def test_bert_base_is_quantized_in_under_a_gibibyte(tmp_path):
    assert peak_mib("bert-base-uncased", 300, tmp_path / "int8") < 1024


def test_ten_times_the_samples_take_no_more_memory(tmp_path):
    few = peak_mib("minilm", 100, tmp_path / "few")
    many = peak_mib("minilm", 1000, tmp_path / "many")
    assert many < 1.1 * few


def test_a_data_file_takes_the_memory_of_its_text(tmp_path):
    def peak_with(name, content):
        (tmp_path / name).write_bytes(content)
        return peak_mib("minilm", 2, tmp_path / "int8", tmp_path / name)

    short_rows = b"text\n" + b"a fine film\n" * 2_000_000
    # In every file all texts give the same tokens, so that no run spends memory on calibrating.
    question = {"id": "1", "question": "A fine film.", "answers": [{"text": "fine"}]}
    paragraphs = [{"context": "A fine film." + " " * 400, "qas": [question] * 2}] * 40_000
    squad = json.dumps({"data": [{"paragraphs": paragraphs}]}).encode()
    least = peak_with("few.tsv", short_rows[:1000])
    for name, text, pack in [
        ("many.tsv", short_rows, bytes),
        ("many.tsv.gz", short_rows, gzip.compress),
        ("squad.json", squad, bytes),
    ]:
        assert peak_with(name, pack(text)) - least < len(text) / 2**20 + 12, name
