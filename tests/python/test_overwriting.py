"""A model whose files change while it is in use gives its old answers or an error."""

import multiprocessing
import os
import shutil
import threading
import time

import numpy as np
import pytest

import qrt
import small_models
from small_models import node, normal, onnx

WIDTH, OUTPUTS = 256, 5000  # a file of over 4 MiB is not simply copied
SMALL_TABLE, LARGE_TABLE = 1000, 40_000  # the rows of a table of over 32 MiB are read on demand


def weights(rows, seed):
    return {
        "table": normal(seed, rows, WIDTH),
        "shift": normal(seed + 1, 100, WIDTH),
        "w": normal(seed + 2, WIDTH, OUTPUTS) / 16,
    }


def feed(first):
    return {"ids": np.arange(first, first + 100)[None]}


def expected(first, rows=SMALL_TABLE, seed=0):
    w = weights(rows, seed)
    return (w["table"][feed(first)["ids"]] + w["shift"]) @ w["w"]


def answers(session, first, **model):
    return np.allclose(session.run(None, feed(first))[0], expected(first, **model), atol=1e-3)


def save(folder, form="raw", rows=SMALL_TABLE, seed=0):
    folder.mkdir()
    nodes = [
        node("Gather", ["table", "ids"], ["found"]),
        node("Add", ["found", "shift"], ["x"]),
        node("MatMul", ["x", "w"], ["y"]),
    ]
    ends = {"ids": ("int64", [1, 100])}, {"y": ("float32", [1, 100, OUTPUTS])}
    path = small_models.save_graph(folder / "model.onnx", nodes, *ends, weights(rows, seed))
    model = onnx.load(path)
    tensors = model.graph.initializer
    if form == "float_data":
        for tensor in tensors:
            tensor.float_data.extend(np.frombuffer(tensor.raw_data, np.float32))
            tensor.ClearField("raw_data")
    elif form == "nodes":
        model.graph.node.extend([node("Constant", [], [t.name], value=t) for t in tensors])
        del tensors[:]
    onnx.save(model, path, save_as_external_data=form == "external", location="model.onnx_data")
    if form != "openvino":
        return path
    openvino = pytest.importorskip("openvino")
    openvino.save_model(openvino.Core().read_model(path), folder / "m.xml", compress_to_fp16=False)
    return folder / "m.xml"


def copy_over(old, new):
    shutil.copyfile(new, old)


def copy_with_old_time(old, new):
    before = old.stat()
    time.sleep(0.02)  # past a tick of the file system's clock
    shutil.copyfile(new, old)
    os.utime(old, ns=(before.st_atime_ns, before.st_mtime_ns))


def truncate(old, new):
    os.truncate(old, 0)


def rename_over(old, new):
    new.replace(old)


def delete(old, new):
    old.unlink()


def move_and_protect(old, new):
    old.rename(old.with_name("moved")).chmod(0o400)


def change_all(change, old, new):
    for file in list(new.iterdir()):
        change(old / file.name, file)


def in_child(check):
    """A signal then fails one test, instead of ending them all."""
    child = multiprocessing.get_context("fork").Process(target=check)
    child.start()
    child.join()
    assert child.exitcode == 0


@pytest.mark.parametrize("change", [copy_over, truncate])
@pytest.mark.parametrize("form", ["raw", "float_data", "nodes", "external", "openvino"])
def test_an_open_session_keeps_its_answers(tmp_path, form, change):
    path = save(tmp_path / "old", form)
    save(tmp_path / "new", form, seed=10)
    sessions = [qrt.Session(path, device, threads=1) for device in ("CPU", "REFERENCE")]
    change_all(change, tmp_path / "old", tmp_path / "new")

    def check():
        assert all(answers(session, 500) for session in sessions)

    in_child(check)


@pytest.mark.parametrize("change", [copy_over, truncate])
def test_an_open_checkpoint_keeps_its_answers(tmp_path, change):
    folder = small_models.bert(tmp_path / "old", width=512, ids=100, positions=64)
    other = small_models.bert(tmp_path / "new", width=512, ids=101, positions=64)
    before = qrt.TextModel(folder, "CPU").classify("a long dull story")
    model = qrt.TextModel(folder, "CPU")
    change_all(change, folder, other)

    def check():
        assert model.classify("a long dull story") == before

    in_child(check)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    return [save(folder / str(seed), rows=LARGE_TABLE, seed=seed) for seed in (0, 10)]


def open_large_and_change(tmp_path, large, change):
    old, new = [shutil.copyfile(path, tmp_path / f"{i}.onnx") for i, path in enumerate(large)]
    session = qrt.Session(old, "CPU", threads=1)
    session.run(None, feed(0))
    change(old, new)
    return session


@pytest.mark.parametrize("change", [copy_over, copy_with_old_time, truncate])
def test_a_large_table_gives_the_rows_it_has_read_and_refuses_others(tmp_path, large, change):
    session = open_large_and_change(tmp_path, large, change)

    def check():
        with pytest.raises(qrt.FileError, match=r"0\.onnx: the file was overwritten"):
            session.run(None, feed(30_000))
        assert answers(session, 0, rows=LARGE_TABLE)

    in_child(check)


@pytest.mark.parametrize("change", [rename_over, delete, move_and_protect])
def test_renaming_and_deleting_do_no_harm(tmp_path, large, change):
    session = open_large_and_change(tmp_path, large, change)
    assert answers(session, 30_000, rows=LARGE_TABLE)


@pytest.mark.parametrize("change", [copy_over, truncate])
def test_quantize_saves_no_mixture(tmp_path, change):
    old, new = save(tmp_path / "old"), save(tmp_path / "new", seed=10)

    def samples():
        yield feed(0)
        change(old, new)
        yield from map(feed, range(100, 900, 20))

    def check():
        with pytest.raises(qrt.FileError, match="overwritten"):
            qrt.quantize(old, tmp_path / "out.onnx", data=samples())

    in_child(check)
    assert not (tmp_path / "out.onnx").exists()


def test_a_model_that_is_overwritten_as_it_loads_is_one_or_the_other(tmp_path):
    versions = [save(tmp_path / str(seed), seed=seed) for seed in (0, 10)]
    path = shutil.copyfile(versions[0], tmp_path / "model.onnx")
    right = [expected(0, seed=seed) for seed in (0, 10)]

    def overwrite():
        for i in range(60):
            time.sleep(0.012)  # past a tick of the file system's clock
            copy_over(path, versions[i % 2])

    def check():
        writer = threading.Thread(target=overwrite)
        writer.start()
        while writer.is_alive():
            try:
                got = qrt.Session(path, "CPU", threads=1).run(None, feed(0))[0]
            except (qrt.FileError, qrt.InvalidError):
                continue
            assert any(np.allclose(got, one, atol=1e-3) for one in right)

    in_child(check)
