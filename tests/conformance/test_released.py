"""What each release offered and stored still works. tests/released/README.md has the layout."""

import json
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

from support import BUILD, QRT, ROOT, qrt, run_tensors

RELEASES = sorted(path.parent for path in (ROOT / "tests" / "released").glob("*/interface.json"))

# Devices round the FP32 between INT8 layers differently, and so some integers too.
TOLERANCE = 0.03


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request, tmp_path, monkeypatch):
    """Its folder, with a copy of what it stored as the current one."""
    monkeypatch.chdir(shutil.copytree(request.param / "stored", tmp_path / "stored"))
    return request.param


def interface(release):
    return json.loads((release / "interface.json").read_text())


def assert_gives_outputs_of(model, inputs):
    outputs = run_tensors(model, dict(np.load(inputs)))
    expected = np.load(str(inputs).replace(".in.", ".out."))
    for name in expected:
        bound = TOLERANCE * np.abs(expected[name]).max()
        np.testing.assert_allclose(outputs[name], expected[name], atol=bound, err_msg=model)


def test_stored_models_give_their_outputs(release):
    cases = sorted((release / "stored").glob("*.in.npz"))
    assert cases
    for inputs in cases:
        assert_gives_outputs_of(inputs.name.removesuffix(".in.npz"), inputs)


def test_stored_models_are_still_fused_and_in_int8(release):
    for model, ops in interface(release)["ops"].items():
        report = qrt("inspect", model)
        assert ops.items() <= report["ops"].items()
        assert {layer["precision"] for layer in report["layers"]} >= {"int8"}


def test_a_stored_recipe_makes_its_model_again(release):
    shutil.copy("classifier/recipe.ini", ".")
    qrt("quantize", "--config", "recipe.ini", "-o", "classifier")
    assert_gives_outputs_of("classifier", release / "stored" / "classifier.in.npz")


def test_commands_still_print_their_keys(release):
    for command, keys in interface(release)["keys"].items():
        assert set(keys) <= set(qrt(*command.split())), command


def test_commands_still_have_their_flags_and_choices(release):
    for command, words in interface(release)["flags"].items():
        offered = subprocess.check_output([QRT, command, "--help"], text=True)
        assert set(words.split()) <= set(re.split(r"[\s,|]+", offered)), command


def test_the_python_program_runs(release):
    if not (BUILD / "python" / "qrt").is_dir():
        pytest.skip("the Python package is not built")
    environment = {**os.environ, "PYTHONPATH": str(BUILD / "python")}
    subprocess.run([sys.executable, release / "program.py", "int8"], check=True, env=environment)
