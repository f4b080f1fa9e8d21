"""Calibration streams its samples, so its memory is small and does not follow their number."""

import subprocess
import sys

from support import QRT, model_path, shared_path

# A process inherits its parent's peak, so the parent must be smaller than pytest may have become.
PRINT_PEAK_KIB = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=sys.stderr)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def peak_mib(model, samples, output):
    data = shared_path("data/mrpc/train.tsv")
    command = [QRT, "quantize", model_path(model), "--data", data, "--samples", str(samples)]
    kib = subprocess.check_output([sys.executable, "-c", PRINT_PEAK_KIB, *command, "-o", output])
    return int(kib) / 1024


def test_bert_base_is_quantized_in_under_a_gibibyte(tmp_path):
    assert peak_mib("bert-base-uncased", 300, tmp_path / "int8") < 1024


def test_ten_times_the_samples_take_no_more_memory(tmp_path):
    few = peak_mib("minilm", 300, tmp_path / "few")
    many = peak_mib("minilm", 3000, tmp_path / "many")
    assert many < 1.1 * few
