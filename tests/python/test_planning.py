"""Requests that a first plan does not take: extents of 1, other ranks and optional inputs."""

import logging
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from onnx.helper import make_node as node

import qrt
import support
from graphs import runtime_session
from small_models import normal, save_graph

WIDTH = 32
WEIGHTS = {"w": normal(1, WIDTH, WIDTH) / 6, "v": normal(2, WIDTH, WIDTH) / 6}
ANY = {"y": ("float32", None)}


def floats(*shape):
    return ("float32", list(shape))


def ranker(path):
    nodes = [
        node("MatMul", ["user", "w"], ["u"]),
        node("MatMul", ["item", "v"], ["i"]),
        node("Add", ["u", "i"], ["y"]),
    ]
    inputs = {"user": floats("users", WIDTH), "item": floats("items", WIDTH)}
    return save_graph(path, nodes, inputs, ANY, WEIGHTS)


def pairs(*counts):
    return [
        {"user": normal(i, users, WIDTH), "item": normal(i + 99, items, WIDTH)}
        for i, (users, items) in enumerate(counts)
    ]


def shapeless(path, last="Relu", **attributes):
    nodes = [node("MatMul", ["x", "w"], ["h"]), node(last, ["h"], ["y"], **attributes)]
    return save_graph(path, nodes, {"x": ("float32", None)}, ANY, {"w": WEIGHTS["w"]})


def ranks(*wanted):
    return [{"x": normal(rank, *[3] * (rank - 1), WIDTH)} for rank in wanted]


def tempered(path):
    nodes = [node("MatMul", ["x", "w"], ["h"]), node("Div", ["h", "heat"], ["y"])]
    inputs = {"heat": floats(1), "x": floats("batch", WIDTH)}
    return save_graph(path, nodes, inputs, ANY, {"w": WEIGHTS["w"], "heat": np.float32([2])})


HEATS = [{"x": normal(5, 3, WIDTH), **given} for given in ({}, {"heat": np.float32([0.5])}, {})]
CASES = {
    "broadcast": (ranker, pairs((1, 7), (4, 4), (5, 1), (0, 1))),
    "rank": (shapeless, ranks(3, 2, 1, 4, 5, 6, 7, 3)),  # more than a session keeps
    "default": (tempered, HEATS),
}


def assert_agrees(session, source, feeds, tolerance=1e-5):
    reference = runtime_session(source)
    for feed in feeds:
        (got,), (expected,) = session.run(None, feed), reference.run(None, feed)
        assert got.shape == expected.shape
        assert np.linalg.norm(got - expected) <= tolerance * np.linalg.norm(expected)


def compilations(caplog):
    return sum("compiling again" in record.getMessage() for record in caplog.records)


@pytest.fixture(params=CASES)
def case(request, tmp_path):
    make, feeds = CASES[request.param]
    return make(tmp_path / "source.onnx"), feeds


@pytest.mark.parametrize("device", ["CPU", "REFERENCE", "AUTO"])
def test_threads_share_a_session_whose_file_is_gone(case, device, tmp_path):
    source, feeds = case
    (tmp_path / "copy.onnx").write_bytes(source.read_bytes())
    session = qrt.Session(tmp_path / "copy.onnx", device=device, threads=2, streams=2)
    (tmp_path / "copy.onnx").unlink()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda i: assert_agrees(session, source, (feeds[i:] + feeds) * 3), range(4)))


def test_a_forked_child_uses_the_plans_and_makes_more(case):
    source, feeds = case
    session = qrt.Session(source, threads=2)
    expected = [runtime_session(source).run(None, feed)[0] for feed in feeds]
    session.run(None, feeds[0])
    if (child := os.fork()) == 0:
        try:
            for feed, y in zip(feeds, expected, strict=True):
                np.testing.assert_allclose(session.run(None, feed)[0], y, atol=1e-4)
            session.close()
            os._exit(0)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0


def test_an_optimized_model_takes_the_same_requests(case, tmp_path):
    source, feeds = case
    support.qrt("optimize", source, "-o", tmp_path / "out.onnx")
    for session in (qrt.Session(tmp_path / "out.onnx"), runtime_session(tmp_path / "out.onnx")):
        assert_agrees(session, source, feeds)


@pytest.mark.parametrize("data", ["none", "first", "samples", "folder"])
def test_a_quantized_model_takes_the_same_requests(case, data, tmp_path):
    source, feeds = case
    out = tmp_path / "int8.onnx"
    has_many_ranks = feeds is CASES["rank"][1]  # calibration takes only one
    samples = feeds[:1] if data == "first" or has_many_ranks else feeds[:3]
    samples = [{k: v * 1.1**i for k, v in s.items()} for i in range(8) for s in samples]
    if data == "folder":
        for i, sample in enumerate(samples):
            np.savez(tmp_path / f"{i}.npz", **sample)
        support.qrt("quantize", source, "--data", tmp_path, "-o", out)
        assert support.qrt("compare", source, out, "--data", tmp_path)["samples"] >= 8
    else:
        qrt.quantize(source, out, data=None if data == "none" else samples)
    assert {layer["precision"] for layer in support.qrt("inspect", out)["layers"]} == {"int8"}
    for session in (qrt.Session(out), runtime_session(out)):
        assert_agrees(session, source, feeds, 0.08)


def test_bench_takes_the_same_requests(case, tmp_path):
    source, feeds = case
    for feed in feeds[:2]:
        np.savez(tmp_path / "in.npz", **feed)
        shapes = ",".join(f"{name}{list(array.shape)}" for name, array in feed.items())
        for flags in (["-i", tmp_path / "in.npz"], ["-shape", shapes]):
            report = support.qrt("bench", "-m", source, "-d", "CPU", "-niter", 1, "-pc", *flags)
            assert all(name in str(report) for name in feed)


def test_one_plan_serves_many_shapes_and_a_wrong_request_compiles_none(tmp_path, caplog):
    caplog.set_level(logging.INFO, "qrt")
    session = qrt.Session(source := ranker(tmp_path / "model.onnx"), device="CPU")
    for feed in pairs((2, 3), (5, 4)):
        with pytest.raises(qrt.InvalidError, match='but "user" set "users" to'):
            session.run(None, feed)
    assert_agrees(session, source, pairs((3, 3), (1, 1)))
    assert compilations(caplog) == 0
    assert_agrees(session, source, pairs((1, 2), (1, 3), (1, 9)))
    assert compilations(caplog) == 1


def test_large_weights_are_read_from_the_file_that_was_opened(tmp_path):
    weight = normal(0, WIDTH, 40_000)
    nodes = [node("MatMul", ["x", "w"], ["y"])]
    path = save_graph(tmp_path / "m.onnx", nodes, {"x": ("float32", None)}, ANY, {"w": weight})
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="weights")
    overwritten, deleted = qrt.Session(path, device="CPU"), qrt.Session(path, device="CPU")
    (feed,), (usual,) = ranks(3), ranks(2)
    with (tmp_path / "weights").open("r+b") as weights:
        (tmp_path / "weights").unlink()
        np.testing.assert_allclose(deleted.run(None, feed)[0], feed["x"] @ weight, atol=1e-4)
        weights.truncate(10)
    with pytest.raises(qrt.Error, match="overwritten while in use"):
        overwritten.run(None, feed)
    np.testing.assert_allclose(overwritten.run(None, usual)[0], usual["x"] @ weight, atol=1e-4)


def test_optional_inputs_are_described_and_checked(tmp_path):
    session = qrt.Session(source := tempered(tmp_path / "model.onnx"))
    assert [info.name for info in session.get_inputs()] == ["x"]
    assert [(i.name, i.shape) for i in session.get_overridable_initializers()] == [("heat", [1])]
    assert [entry["name"] for entry in support.qrt("inspect", source)["optional_inputs"]] == [
        "heat"
    ]
    with pytest.raises(qrt.InvalidError, match=r"has shape \[1,1\], but the model needs \[1\]"):
        session.run(None, {**HEATS[0], "heat": [[1.0]]})
    with pytest.raises(qrt.InvalidError, match='"x" is missing'):
        session.run(None, {"heat": [1.0]})


def test_a_graph_that_depends_on_its_rank_is_written_with_the_rank_that_loads(tmp_path):
    source = shapeless(tmp_path / "source.onnx", "Flatten", axis=3)
    assert_agrees(qrt.Session(source), source, ranks(3, 4))
    model = onnx.load(source)
    model.graph.node[-1].CopyFrom(node("Shape", ["h"], ["y"]))
    model.graph.output[0].type.tensor_type.elem_type = onnx.TensorProto.INT64
    onnx.save(model, source)
    support.qrt("optimize", source, "-o", tmp_path / "out.onnx")
    with pytest.raises(qrt.InvalidError, match=r"but the model needs \[\?,32\]"):
        qrt.Session(tmp_path / "out.onnx").run(None, ranks(3)[0])


def test_a_model_that_loads_only_without_assumptions(tmp_path):
    nodes = [
        node("Add", ["x", "three"], ["a"]),
        node("Add", ["x", "five"], ["b"]),
        node("Concat", ["a", "b"], ["y"], axis=0),
    ]
    constants = {"three": normal(0, 3), "five": normal(1, 5)}
    source = save_graph(tmp_path / "model.onnx", nodes, {"x": floats("n")}, ANY, constants)
    assert_agrees(qrt.Session(source), source, [{"x": normal(2, 1)}])


def test_a_written_assumption_is_enforced_by_both_runtimes(tmp_path):
    """Attention is fused only if the queries and keys have one batch."""
    nodes = [
        node("Transpose", ["k"], ["columns"], perm=[0, 1, 3, 2]),
        node("MatMul", ["q", "columns"], ["scores"]),
        node("Softmax", ["scores"], ["weights"]),
        node("MatMul", ["weights", "k"], ["y"]),
    ]
    inputs = {"q": floats("a", 2, 5, 8), "k": floats("b", 2, 6, 8)}
    source, out = save_graph(tmp_path / "source.onnx", nodes, inputs, ANY), tmp_path / "out.onnx"
    usual, odd = ({"q": normal(0, n, 2, 5, 8), "k": normal(1, 3, 2, 6, 8)} for n in (3, 1))
    assert_agrees(qrt.Session(source), source, [usual, odd])
    assert support.qrt("optimize", source, "-o", out)["fused"]["Attention"] == 1
    for session in (qrt.Session(out), runtime_session(out)):
        assert_agrees(session, source, [usual])
        with pytest.raises(Exception, match=r'what qrt assumed|but "q" set "a" to 1'):
            session.run(None, odd)


def test_a_negative_index_counts_from_the_end_of_a_table(tmp_path):
    nodes = [node("Gather", ["w", "ids"], ["y"])]
    source = save_graph(tmp_path / "m.onnx", nodes, {"ids": ("int64", ["n"])}, ANY, WEIGHTS)
    session = qrt.Session(source)
    assert_agrees(session, source, [{"ids": np.array([-1, 0, -WIDTH])}])
    with pytest.raises(qrt.InvalidError, match=r"id -33 at \[1\], outside the vocabulary of 32"):
        session.run(None, {"ids": [0, -33]})


def test_an_openvino_model_broadcasts_and_takes_any_rank(tmp_path):
    def parameter(index, name, shape):
        return f"""<layer id="{index}" name="{name}" type="Parameter" version="opset1">
            <data shape="{shape}" element_type="f32"/><output><port id="0"/></output></layer>"""

    (path := tmp_path / "model.xml").write_text(f"""<net version="11"><layers>
        {parameter(0, "a", "...")}{parameter(1, "b", "?,2")}
        <layer id="2" name="sum" type="Add" version="opset1">
            <input><port id="0"/><port id="1"/></input><output><port id="2"/></output></layer>
        <layer id="3" name="y" type="Result" version="opset1"><input><port id="0"/></input></layer>
        </layers><edges><edge from-layer="0" from-port="0" to-layer="2" to-port="0"/>
        <edge from-layer="1" from-port="0" to-layer="2" to-port="1"/>
        <edge from-layer="2" from-port="2" to-layer="3" to-port="0"/></edges></net>""")
    session = qrt.Session(path)
    path.unlink()
    for shape in [(3, 2), (1, 2), (), (4, 3, 1)]:
        a, b = normal(0, *shape), normal(1, 3, 2)
        np.testing.assert_array_equal(session.run(None, {"a": a, "b": b})[0], a + b)
