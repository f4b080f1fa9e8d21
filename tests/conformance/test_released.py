"""The two promises of tests/released/README.md hold for each release."""

import configparser
import json
import os
import re
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import small_models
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


def test_stored_models_still_run_in_int8(release):
    for inputs in Path().glob("*.in.npz"):
        layers = qrt("inspect", inputs.name.removesuffix(".in.npz"))["layers"]
        assert "int8" in {layer["precision"] for layer in layers}


def settings(path):
    """The options in a config file that reach `quantize`, as (section, key, value)."""
    parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=[";"])
    parser.read_string("[top]\n" + Path(path).read_text())
    return {
        (section if section.startswith("layer") else "quantize", key.replace("_", "-"), value)
        for section in parser
        if section in ("top", "quantize") or section.startswith("layer")
        for key, value in parser[section].items()
        if key not in ("output", "threads")  # these do not shape the model
    }


@pytest.mark.parametrize("recipe", ["classifier/recipe.ini", "job.ini"])
def test_every_setting_of_a_stored_recipe_is_taken(release, recipe):
    shutil.copy(recipe, "again.ini")
    layers = qrt("quantize", "--config", "again.ini", "-o", "again")["layers"]
    assert settings(recipe) <= settings("again/recipe.ini")
    for part, approach in ("intermediate", "dynamic"), ("pooler", "weights"), ("key", "static"):
        assert {layer["approach"] for layer in layers if part in layer["node"]} == {approach}


def test_the_config_files_that_a_release_offered_still_work(release):
    texts = small_models.sentences(12)
    question = {"id": "1", "question": "the film", "answers": [{"text": "film"}]}
    squad = json.dumps({"data": [{"paragraphs": [{"context": "a film", "qas": [question]}]}]})
    for name in "train.tsv", "dev.tsv":
        shutil.copy("data.tsv", name)
    for name in "train-v1.1.json", "dev-v1.1.json":
        Path(name).write_text(squad)
    for name in "newsdev2016.en", "newsdev2016.ro":
        Path(name).write_text("\n".join(texts))
    makers = {
        "squad": lambda folder: small_models.bert(folder, "QuestionAnswering"),
        "translation": small_models.t5,
    }
    for config in sorted(release.glob("conf/*.ini")):
        shutil.rmtree("model", ignore_errors=True)
        makers.get(config.stem, partial(small_models.bert, bias=(0, 9)))(Path("model"))
        shutil.copy(config, config.name)
        for command in re.findall(r"^\[(\w+)\]", config.read_text(), re.MULTILINE):
            brief = ["-t", 0.01, "-shape", "[1,8]"] if command == "bench" else []
            assert qrt(command, "--config", config.name, *brief), config.name


def test_commands_still_print_their_documented_keys(release):
    for command, keys in interface(release)["keys"].items():
        assert set(keys) <= set(qrt(*command.split())), command


def complaint(*words):
    """What qrt says against these arguments, which it reads before it comes to --help."""
    return subprocess.run([QRT, *words, "--help"], capture_output=True, text=True).stderr


def test_commands_still_take_their_documented_flags_and_choices(release):
    assert complaint("run", "--task", "no-such-choice")
    for command, words in interface(release)["flags"].items():
        refusal = complaint(command, "--no-such-flag")
        assert "--no-such-flag" in refusal
        for word in words.split():
            if word.startswith("-"):
                flag = word
                assert complaint(command, flag) != refusal.replace("--no-such-flag", flag)
            else:
                assert not complaint(command, flag, word)


def test_the_example_programs_answer_as_the_command_does(release):
    def example(name, *arguments):
        program = BUILD / "bin" / f"released.{release.name}.{name}"
        return subprocess.check_output([program, *map(str, arguments)], text=True)

    text, ids = "a warm funny film", [2, 5, 6, 7, 9, 3]
    logits = [
        float(line.split()[-1]) for line in example("classify", "classifier", *ids).splitlines()
    ]
    assert logits == pytest.approx([-0.35233, -0.29382], abs=TOLERANCE)  # ONNX Runtime's
    label = qrt("run", "classifier", "--text", text)["label"]
    assert example("threads", "classifier", *[text] * 5) == f"{label}\t{text}\n" * 5
    printed = example("quantize", "float", "data.tsv", "int8", text)
    assert qrt("run", "int8", "--text", text)["label"] in printed
    translation = qrt("run", "translator", "--text", text, "--max-new-tokens", 128)["text"]
    assert example("translate", "translator", text) == translation + "\n"


def test_the_example_plugin_passes_its_checks(release):
    (plugin,) = BUILD.glob(f"tests/released.{release.name}/example/*.so")
    report = qrt("check-plugin", plugin)
    assert (report["passed"] > 0, report["failures"]) == (True, [])


def test_the_python_program_runs(release):
    if not (BUILD / "python" / "qrt").is_dir():
        pytest.skip("the Python package is not built")
    environment = {**os.environ, "PYTHONPATH": str(BUILD / "python")}
    subprocess.run([sys.executable, release / "program.py", "int8"], check=True, env=environment)
