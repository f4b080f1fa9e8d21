"""qrt.Session, against NumPy and ONNX Runtime."""

import gc
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import qrt
import small_models
import support
from small_models import node, normal

N = np.arange(4, dtype=np.int64)
COPIED_ROWS, LENT_ROWS = 3, 5000


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return small_models.arithmetic(tmp_path_factory.mktemp("session") / "arithmétique.onnx")


@pytest.fixture(scope="module")
def session(path):
    return qrt.Session(path, device="CPU", threads=2, hint="throughput")


def expected(x):
    return x + N.astype(np.float32)


def test_agrees_with_onnx_runtime(path, session):
    theirs = pytest.importorskip("onnxruntime").InferenceSession(path)
    for ours, reference in zip(
        session.get_inputs() + session.get_outputs(),
        theirs.get_inputs() + theirs.get_outputs(),
        strict=True,
    ):
        assert (ours.name, ours.type, ours.shape) == (
            reference.name,
            reference.type,
            reference.shape,
        )
    feed = {"n": N, "x": normal(0, 3, 4)}
    for names in (None, [], ["total"], ["total", "sum"]):
        for ours, reference in zip(session.run(names, feed), theirs.run(names, feed), strict=True):
            np.testing.assert_allclose(ours, reference, rtol=1e-5, strict=True)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int8", "int32", "int64", "float16", "float32"])
def test_each_type_comes_back(dtype, tmp_path):
    types = (dtype, [2, 3]), (dtype, [3, 2])
    nodes = [node("Transpose", ["x"], ["y"])]
    model = small_models.save_graph(tmp_path / "t.onnx", nodes, {"x": types[0]}, {"y": types[1]})
    x = np.arange(6).reshape(2, 3).astype(dtype)
    np.testing.assert_array_equal(
        qrt.Session(model, "CPU").run(None, {"x": x})[0], x.T, strict=True
    )


def unaligned(x):
    return np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape)


@pytest.mark.parametrize(
    "rearrange",
    [
        np.asfortranarray,
        lambda x: x[::-2],
        lambda x: np.broadcast_to(x[0], x.shape),
        lambda x: x.astype(">f4"),
        lambda x: x[:0],
        lambda x: np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape),
        unaligned,
        np.ndarray.tolist,
    ],
)
def test_any_layout_gives_the_same_answer(session, rearrange):
    x = rearrange(normal(1, 6, 4))
    (result,) = session.run(["sum"], {"x": x, "n": [0, 1, 2, 3]})
    np.testing.assert_array_equal(result, expected(np.array(x, np.float32)))


def test_large_arrays_are_copied_neither_in_nor_out(session):
    x = normal(2, 100_000, 4)
    tracemalloc.start()
    session.run(None, {"x": x, "n": N})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 10


@pytest.mark.parametrize("rows", [COPIED_ROWS, LENT_ROWS])
def test_outputs_outlast_later_runs_and_the_session(path, rows):
    inputs = [normal(seed, rows, 4) for seed in range(20)]
    with qrt.Session(path, "CPU") as session:
        views = [session.run(["sum", "sum"], {"x": x, "n": N})[1][1:] for x in inputs]
    del session
    gc.collect()
    for x, view in zip(inputs, views, strict=True):
        view += 1
        np.testing.assert_array_equal(view, expected(x)[1:] + 1)


def test_a_dropped_output_gives_its_memory_to_the_next_run(session):
    feed = {"x": normal(3, LENT_ROWS, 4), "n": N}
    assert len({session.run(None, feed)[0].ctypes.data for _ in range(10)}) == 1


def test_an_output_can_be_the_next_input(session):
    x = np.zeros((LENT_ROWS, 4), np.float32)
    for _ in range(5):
        (x,) = session.run(["sum"], {"x": x, "n": N})
    assert (x == 5 * N).all()


def test_threads_share_a_session(session):
    def is_right(seed):
        x = normal(seed, 1 + seed * 37 % LENT_ROWS, 4)
        return np.array_equal(session.run(None, {"x": x, "n": N})[0], expected(x))

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(is_right, range(400)))


@pytest.mark.parametrize(
    ("names", "change", "message"),
    [
        (None, {"x": np.zeros((1, 4))}, '"x" is float64, but the model needs float32'),
        (None, {"n": N.astype(np.int32)}, r'astype\("int64"\)'),
        (None, {"n": [0.5, 1, 2, 3]}, '"n" holds float64'),
        (None, {"n": [2**63] * 4}, "not int64"),
        (None, {"x": [[1.0], [1.0, 2.0]]}, '"x" is not an array'),
        (None, {"x": normal(0, 1, 5)}, r"\[1,5\]"),
        (None, {"y": N}, 'no input "y"; the model\'s inputs are x, n'),
        (None, {"n": None}, 'input "n" is missing'),
        (["logits"], {}, 'no output "logits"'),
    ],
)
def test_a_wrong_call_is_explained(session, names, change, message):
    good = {"x": normal(0, 1, 4), "n": N}
    session.run(None, good)
    with pytest.raises(qrt.InvalidError, match=message):
        session.run(names, {k: v for k, v in (good | change).items() if v is not None})
    np.testing.assert_array_equal(session.run(None, good)[0], expected(good["x"]))


def test_failures_are_also_pythons_own_kinds(path, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.onnx"):
        qrt.Session(tmp_path / "absent.onnx")
    with pytest.raises(qrt.NotFoundError, match="NOSUCH"):
        qrt.Session(path, device="NOSUCH")
    with pytest.raises(ValueError, match="threds"):
        qrt.Session(path, threds=1)
    with pytest.raises(TypeError, match="path"):
        qrt.Session(path.read_bytes())
    damaged = tmp_path / "damaged.onnx"
    damaged.write_bytes(path.read_bytes()[:40])
    with pytest.raises(ValueError, match=r"damaged\.onnx") as raised:
        qrt.Session(damaged)
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (type(copy), copy.args) == (qrt.InvalidError, raised.value.args)


def test_a_closed_session_refuses(path):
    session = qrt.Session(path, "CPU")
    session.close()
    session.close()
    with pytest.raises(qrt.InvalidError, match="closed"):
        session.get_inputs()


def test_a_pickle_finds_its_model_from_another_folder_or_says_so(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    small_models.arithmetic("model.onnx")
    pickled = pickle.dumps(qrt.Session("model.onnx", "CPU", threads=1))
    monkeypatch.chdir("/")
    x = normal(4, 2, 4)
    np.testing.assert_array_equal(pickle.loads(pickled).run(None, {"x": x, "n": N})[0], expected(x))
    (tmp_path / "model.onnx").unlink()
    elsewhere = pickle.loads(pickled)
    with pytest.raises(FileNotFoundError, match=str(tmp_path)):
        elsewhere.get_inputs()


def test_devices_are_the_commands():
    assert qrt.devices() == support.qrt("devices")["devices"]
