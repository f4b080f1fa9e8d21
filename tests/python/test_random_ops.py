"""The random ops: their distributions, and when their numbers repeat."""

import numpy as np
import pytest

import qrt
import support
from graphs import Graph, onnx, reals, run_in_runtime
from one_node import Fed, rewritten, run_in_qrt, save_node

COUNT = 40000
LIKE = [Fed(np.zeros((4, COUNT // 4), np.float32), [0, 1])]
CHANCES = np.float32([0.1, 0, 0.6, 0.3])


@pytest.mark.parametrize(
    ("op", "operands", "settings", "mean", "deviation"),
    [
        ("RandomNormal", [], {"shape": [COUNT], "mean": 2.0, "scale": 3.0}, 2, 3),
        ("RandomNormalLike", LIKE, {"dtype": 11}, 0, 1),
        ("RandomUniform", [], {"shape": [COUNT], "low": -1.0, "high": 5.0}, 2, 3**0.5),
        ("RandomUniformLike", LIKE, {"seed": 3.0}, 0.5, 12**-0.5),
        ("Bernoulli", [Fed(np.full(COUNT, 0.2, np.float32))], {}, 0.2, 0.4),
        ("Dropout", [Fed(np.ones(COUNT, np.float32)), np.float32(0.2), True], {"seed": 1}, 1, 0.5),
        ("Multinomial", [Fed(np.log(CHANCES[None] + 1e-30))], {"sample_size": COUNT}, 2.1, 0.8307),
    ],
)
def test_distributions(tmp_path, op, operands, settings, mean, deviation):
    model, feed = save_node(tmp_path, op, operands, **settings)
    theirs, written = run_in_runtime(model, feed)["y0"], rewritten(model)
    ours = run_in_qrt(model, feed, seed=1)["y0"]
    for y in ours, run_in_runtime(written, feed)["y0"]:
        assert (y.dtype, y.shape) == (theirs.dtype, theirs.shape)
        assert (y.mean(), y.std()) == pytest.approx((mean, deviation), abs=0.04 * deviation)
    for lag in 1, 16:
        assert abs(np.corrcoef(ours.flat[lag:], ours.flat[:-lag])[0, 1]) < 0.03
    np.testing.assert_array_equal(run_in_qrt(written, feed, seed=1, threads=1)["y0"], ours)
    np.testing.assert_allclose(run_in_qrt(model, feed, "REFERENCE", seed=1)["y0"], ours, atol=1e-5)


def two_runs(model, **options):
    session = qrt.Session(model, device="CPU", threads=1, **options)
    return [session.run(None, {})[0].tobytes() for _ in range(2)]


def test_runs_differ_unless_the_session_has_a_seed(tmp_path):
    model, _ = save_node(tmp_path, "RandomNormal", [], shape=[8])
    assert len({*two_runs(model), *two_runs(model)}) == 4
    assert len({*two_runs(model, seed=0), *two_runs(model, seed=0)}) == 1
    assert two_runs(model, seed=0) != two_runs(model, seed=1)


def test_a_nodes_seed_repeats_the_series_of_runs(tmp_path):
    model, _ = save_node(tmp_path, "RandomNormal", [], shape=[8], seed=7.0)
    first, second = two_runs(model)
    assert first != second
    assert two_runs(model) == [first, second]
    assert len(set(two_runs(model, seed=0))) == 1


def test_equal_nodes_draw_different_numbers(tmp_path):
    g, x = Graph(), reals(8)
    model = g.save(
        tmp_path / "m.onnx", g.Sub(g.RandomUniformLike("x"), g.RandomUniformLike("x")), x
    )
    assert all(y.all() for y in run_in_qrt(model, {"x": x}, seed=1).values())


def test_each_trip_of_a_loop_draws_new_numbers(tmp_path):
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        g (int64 trips) => (float[n, 4] y) {
            y = Loop(trips, ) <body = b (int64 i, bool go) => (bool on, float[4] drawn) {
                on = Identity(go)
                drawn = RandomUniform<shape = [4]>()
            }>
        }""")
    onnx.save(model, tmp_path / "m.onnx")
    runs = [run_in_qrt(tmp_path / "m.onnx", {"trips": np.array(5)}, seed=2)["y"] for _ in range(2)]
    assert len(np.unique(runs[0])) == 20
    np.testing.assert_array_equal(*runs)


def test_quantize_and_compare_give_both_models_the_same_noise(tmp_path):
    g, x = Graph(), reals(200, 64)
    y = g.MatMul(g.Add("x", g.RandomNormalLike("x")), reals(64, 64))
    model = g.save(tmp_path / "m.onnx", y, x, shape=["batch", 64])
    np.savez(tmp_path / "x.npz", x=x)
    qrt.quantize(model, tmp_path / "int8.onnx", tmp_path / "x.npz")
    report = support.qrt("compare", model, tmp_path / "int8.onnx", "--data", tmp_path / "x.npz")
    assert 0 < report["outputs"][0]["relative_error"] < 0.05
