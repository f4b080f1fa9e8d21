"""Pickled copies of a model: a process loads it once."""

import multiprocessing
import os
import pickle
import re
import shutil
import weakref
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import qrt
import small_models
from qrt._stamp import take_stamp

ARRAYS = {"x": small_models.normal(0, 2, 4), "n": np.arange(4)}
PIXELS = np.arange(16 * 16 * 3, dtype=np.uint8).reshape(16, 16, 3)
loads = []


def count_loads():
    """Makes this process note each model that it opens."""

    def counted(open_it):
        return lambda *arguments: loads.append(1) or open_it(*arguments)

    loads.clear()
    qrt._native.open_model = counted(qrt._native.open_model)
    qrt._native.open_session = counted(qrt._native.open_session)


def answer(model):
    if isinstance(model, qrt.Session):
        return model.run(["sum"], ARRAYS)[0].tolist()
    return model.classify("a gem" if isinstance(model, qrt.TextModel) else PIXELS)


def answer_and_count(model):
    return answer(model), len(loads)


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_a_worker_loads_each_model_once(tmp_path, method):
    cnn = small_models.convolutional(tmp_path / "cnn.onnx", 3, 16)
    models = [
        qrt.Session(small_models.arithmetic(tmp_path / "sum.onnx"), "CPU", threads=1),
        qrt.TextModel(small_models.bert(tmp_path / "bert"), "CPU", threads=1),
        qrt.ImageModel(cnn, "CPU", threads=1, scale=255),
    ]
    context = multiprocessing.get_context(method)
    with ProcessPoolExecutor(1, context, initializer=count_loads) as pool:
        results, counts = zip(*pool.map(answer_and_count, models * 4), strict=True)
    assert list(results) == [answer(model) for model in models] * 4
    assert counts[-1] == (0 if method == "fork" else len(models))


def test_closing_one_copy_leaves_the_others_open(tmp_path):
    model = qrt.TextModel(small_models.bert(tmp_path / "bert"), "CPU")
    right, pickled = answer(model), pickle.dumps(model)
    first, second = pickle.loads(pickled), pickle.loads(pickled)
    first.close()
    assert answer(model) == right
    model.close()
    assert answer(second) == right
    second.close()
    assert answer(pickle.loads(pickled)) == right
    with pytest.raises(qrt.InvalidError, match="closed"):
        answer(first)


def test_only_the_last_few_models_outlive_their_copies(tmp_path):
    states = []
    for i in range(10):
        pickled = pickle.dumps(qrt.Session(small_models.arithmetic(tmp_path / f"{i}.onnx"), "CPU"))
        states.append(weakref.ref(pickle.loads(pickled)._loaded()))
    assert [state() is not None for state in states] == [False] * 6 + [True] * 4
    pickle.loads(pickled).close()
    assert states[-1]() is None


def replace_weights(folder, other):
    (other / "model.safetensors").replace(folder / "model.safetensors")


def test_a_copy_answers_as_its_original_did_or_not_at_all(tmp_path):
    folder = small_models.bert(tmp_path / "bert", bias=(9, 0))
    other = small_models.bert(tmp_path / "other", bias=(0, 9))
    used, unused = [pickle.dumps(qrt.TextModel(folder, "CPU", threads=n)) for n in (1, 2)]
    (folder / "results.json").write_text("{}")
    assert answer(pickle.loads(used))["label"] == "no"

    replace_weights(folder, other)
    reopened = pickle.dumps(qrt.TextModel(folder, "CPU", threads=1))
    assert answer(pickle.loads(reopened))["label"] == "yes"
    assert answer(pickle.loads(used))["label"] == "no"
    with pytest.raises(qrt.InvalidError, match="not those from which"):
        answer(pickle.loads(unused))


def test_another_machine_needs_the_same_content_but_not_the_same_times(tmp_path, monkeypatch):
    folder = small_models.bert(tmp_path / "bert", bias=(9, 0))
    first, second = [pickle.dumps(qrt.TextModel(folder, "CPU", threads=n)) for n in (1, 2)]
    monkeypatch.setattr(os, "uname", lambda: os.uname_result(["elsewhere"] * 5))
    replace_weights(folder, shutil.copytree(folder, tmp_path / "copy", copy_function=shutil.copy))
    assert answer(pickle.loads(first))["label"] == "no"
    replace_weights(folder, small_models.bert(tmp_path / "other", bias=(0, 9)))
    with pytest.raises(qrt.InvalidError, match="not those from which"):
        answer(pickle.loads(second))


def test_a_copy_never_takes_the_state_of_another_original(tmp_path):
    """The weights are in a file whose name says nothing, so no stamp shows that it has changed."""
    ends = [{name: ("float32", [1, 32])} for name in "xy"]
    nodes = [small_models.node("MatMul", ["x", "w"], ["y"])]
    path = small_models.save_graph(tmp_path / "m.onnx", nodes, *ends, {"w": np.eye(32, dtype="f")})
    onnx = small_models.onnx
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="w")
    old = qrt.Session(path, "CPU")
    (2 * np.eye(32, dtype="f")).tofile(tmp_path / "w")
    new = qrt.Session(path, "CPU")
    copies = [pickle.loads(pickle.dumps(session)) for session in (old, new)]
    assert [copy.run(None, {"x": np.ones((1, 32), "f")})[0][0, 0] for copy in copies] == [1, 2]


def test_the_stamp_covers_each_file_that_the_library_names(tmp_path):
    root = Path(__file__).parents[2]
    sources = [p for part in ("core/formats", "tasks") for p in (root / part).rglob("*.[ch]")]
    name = re.compile(r'"([\w-]+(?:\.\w+)*\.(?:json|txt|model|safetensors|onnx|onnx_data|xml))"')
    names = {found for source in sources for found in name.findall(source.read_text())}
    names -= {"pytorch_model.bin.index.json", "ai.onnx"}  # named in an error; not a file
    assert {"config.json", "vocab.txt", "model.safetensors"} <= names
    for found in names:
        (tmp_path / found).touch()
    assert {Path(file).name for file, *_ in take_stamp([str(tmp_path)])} == names
