"""If, Loop, Scan and sequences, against ONNX Runtime."""

import numpy as np
import pytest

import qrt
import support
from graphs import onnx, reals, run_in_runtime
from written_graphs import assert_agrees_on, ints, run_session, save_text

YES, NO = np.array(True), np.array(False)

# ---- If ----


def test_branches_give_different_shapes(tmp_path):
    text = """g (float[n, 4] x, bool c) => (float[] y) {
        turned = Transpose(w)
        r = If(c) <then_branch = a () => (float[] p) { p = MatMul(x, turned) },
                   else_branch = b () => (float[] q) { q = Concat<axis = 0>(x, x) }>
        y = Relu(r) }"""
    feeds = ({"x": reals(n, 4), "c": c} for n, c in [(2, YES), (3, NO), (9, YES), (0, NO)])
    assert_agrees_on(save_text(tmp_path, text, w=reals(6, 4)), *feeds)


def test_a_branch_constrains_extents_only_when_it_runs(tmp_path):
    text = """g (float[n] x) => (float[] y) {
        size = Size(x)
        c = Equal(size, six)
        y = If(c) <then_branch = a () => (float[] p) { p = MatMul(x, w) },
                   else_branch = b () => (float[] q) { q = Identity(x) }> }"""
    path = save_text(tmp_path, text, six=np.int64(6), w=reals(6, 2))
    assert_agrees_on(path, {"x": reals(6)}, {"x": reals(4)})


SQUEEZE_LAST = """shape{0} = Shape({1})
    last{0} = Gather(shape{0}, minus_one)
    c{0} = Equal(last{0}, one)
    {2} = If(c{0}) <then_branch = a () => (float[] p{0}) {{ p{0} = Squeeze({1}, minus_one) }},
                    else_branch = b () => (float[] q{0}) {{ q{0} = Identity({1}) }}>"""
NUMBERS = {"minus_one": ints(-1), "one": ints(1)}


def test_two_squeezes_that_may_each_change_the_rank(tmp_path):
    text = f"""g (float[2, h, w] x) => (float[] y, float[] total) {{
        {SQUEEZE_LAST.format(0, "x", "once")} {SQUEEZE_LAST.format(1, "once", "twice")}
        y = Tanh(twice)
        sum = ReduceSum<keepdims = 0>(y)
        total = Neg(sum) }}"""
    feeds = ({"x": reals(2, *size)} for size in [(1, 1), (3, 1), (1, 3), (2, 2)])
    assert_agrees_on(save_text(tmp_path, text, **NUMBERS), *feeds)


def test_a_branch_that_the_rest_cannot_take_becomes_a_requirement(tmp_path):
    text = f"""g (float[n, 3, t] x) => (float[] y) {{
        {SQUEEZE_LAST.format(0, "x", "flat")}
        y = Gemm(flat, w) }}"""
    path = save_text(tmp_path, text, w=reals(3, 5), **NUMBERS)
    assert_agrees_on(path, {"x": reals(4, 3, 1)})
    assert "If" not in {n.op_type for n in onnx.load(path.with_name("written.onnx")).graph.node}
    with pytest.raises(qrt.Error, match='input "x"'):
        qrt.Session(path).run(None, {"x": reals(4, 3, 2)})


@pytest.mark.parametrize("product", ["MatMul", "Gemm"])
def test_squeeze_without_axes_before_a_layer(tmp_path, product):
    text = f"""g (float[n, 6, 1, t] x) => (float[] y) {{
        pooled = ReduceMean<axes = [3]>(x)
        flat = Squeeze(pooled)
        y = {product}(flat, w) }}"""
    feeds = ({"x": reals(n, 6, 1, 3)} for n in (1, 4, 2))
    assert_agrees_on(save_text(tmp_path, text, w=reals(6, 3)), *feeds)


def test_squeeze_of_a_computed_extent(tmp_path):
    text = "g (bool[n] x) => (int64[] y) { where = NonZero(x) y = Squeeze(where) }"
    feeds = ({"x": np.array(x, bool)} for x in ([1, 0, 1], [0, 1], [0, 0]))
    assert_agrees_on(save_text(tmp_path, text), *feeds)


def test_a_branch_knows_its_own_condition(tmp_path):
    """As PyTorch writes `break`: a placeholder, which a second test of the flag passes over."""
    text = """g (float[n] x, bool stop) => (float[] y) {
        y = Loop(two, yes, x) <body = step (int64 i, bool go, float[] a) => (bool on, float[] b) {
            on = Identity(go)
            flag = Cast<to = 9>(stop)
            maybe = If(flag) <then_branch = t () => (float[] u) { u = Identity(placeholder) },
                              else_branch = e () => (float[] v) { v = Add(a, a) }>
            b = If(stop) <then_branch = t () => (float[] p) { p = Neg(a) },
                          else_branch = e () => (float[] q) { q = Identity(maybe) }> }> }"""
    path = save_text(tmp_path, text, two=np.int64(2), yes=YES, placeholder=np.float32(0))
    assert_agrees_on(path, {"x": reals(3), "stop": YES}, {"x": reals(2), "stop": NO})


def test_half_precision_passes_in_and_out_of_a_branch(tmp_path):
    text = """g (float16[n] x, bool c) => (float16[] y, float16[] z) {
        twice = Add(x, x)
        z = If(c) <then_branch = a () => (float16[] p) { p = Mul(twice, w) },
                   else_branch = b () => (float16[] q) { q = Identity(x) }>
        y = Add(z, x) }"""
    feeds = ({"x": np.float16([1, 2.5, -3]), "c": c} for c in (YES, NO))
    assert_agrees_on(save_text(tmp_path, text, w=np.float16([4])), *feeds)


def test_a_function_may_hold_a_branch(tmp_path):
    text = """g (float[n] x, bool c) => (float[] y) { a = f.Pick(x, c) y = f.Pick(a, c) }
        <domain: "f", opset_import: ["": 17]> Pick (x, c) => (y) {
        y = If(c) <then_branch = a () => (float[] p) { p = Exp(x) },
                   else_branch = b () => (float[] q) { q = Add(x, x) }> }"""
    assert_agrees_on(save_text(tmp_path, text), *({"x": reals(3), "c": c} for c in (YES, NO)))


def test_unsupported_ops_in_subgraphs_are_listed_with_the_rest(tmp_path):
    text = """g (float[n] x, bool c) => (float[] y) {
        r = If(c) <then_branch = a () => (float[] p) { p = Odd(x) },
                   else_branch = b () => (float[] q) { q = Odder(x) }>
        y = Oddest(r) }"""
    with pytest.raises(qrt.Error, match="unsupported ops: Odd, Odder, Oddest"):
        qrt.Session(save_text(tmp_path, text))


# ---- Loop and Scan ----

RECURRENCE = """g (float[t, b, 16] x, float[b, 16] first) => (float[] last, float[] all) {
    shape = Shape(x)
    trips = Gather(shape, zero)
    last, all = Loop(trips, , first) <body = step (int64 i, bool go, float[] h)
                                            => (bool on, float[] next, float[] row) {
        on = Identity(go)
        now = Gather(x, i)
        product = MatMul(h, w)
        sum = Add(product, now)
        next = Tanh(sum)
        row = Identity(next) }> }"""


def recurrence(folder):
    return save_text(folder, RECURRENCE, zero=np.int64(0), w=reals(16, 16) / 5)


def test_a_recurrence_keeps_its_shapes_symbolic(tmp_path):
    path = recurrence(tmp_path)
    feeds = ({"x": reals(t, b, 16), "first": reals(b, 16)} for t, b in [(3, 2), (40, 5), (1, 1)])
    assert_agrees_on(path, *feeds)
    assert qrt.Session(path).get_outputs()[0].shape[1] == 16


def test_a_loop_that_never_runs_gives_its_first_values(tmp_path):
    first = reals(2, 16)
    session = qrt.Session(recurrence(tmp_path))
    outputs = run_session(session, {"x": reals(0, 2, 16), "first": first})
    assert np.array_equal(outputs["last"], first)
    assert outputs["all"].shape[0] == 0


def test_a_carried_value_grows_until_a_condition_fails(tmp_path):
    text = """g (float[1, 2] x, float limit) => (float[] y) {
        y = Loop(, yes, x) <body = grow (int64 i, bool go, float[] rows)
                                  => (bool on, float[] more) {
            total = ReduceSum(rows, zero)
            more = Concat<axis = 0>(rows, total)
            most = ReduceMax<keepdims = 0>(more)
            on = Less(most, limit) }> }"""
    feeds = ({"x": np.float32([[1, 0.5]]), "limit": np.array(n, np.float32)} for n in (9, 1e12, 0))
    assert_agrees_on(save_text(tmp_path, text, yes=YES, zero=ints(0)), *feeds)


def test_a_branch_that_is_invalid_until_the_state_has_grown(tmp_path):
    text = """g (float[2] x, int64 trips) => (float[] y) {
        y = Loop(trips, yes, x) <body = grow (int64 i, bool go, float[] a) => (bool on, float[] b) {
            on = Identity(go)
            second = Equal(i, one)
            b = If(second) <then_branch = t () => (float[] u) { u = MatMul(a, w) },
                else_branch = e () => (float[] v) { v = Concat<axis = 0>(a, x) }> }> }"""
    path = save_text(tmp_path, text, yes=YES, one=np.int64(1), w=reals(4, 3))
    assert_agrees_on(path, *({"x": reals(2), "trips": np.array(n)} for n in (3, 1)))


def test_nested_loops_read_the_outermost_graph(tmp_path):
    text = """g (float[n] x, int64 trips) => (float[] y) {
        y = Loop(trips, yes, x) <body = outer (int64 i, bool a, float[] u)
                                        => (bool a2, float[] u2) {
            a2 = Identity(a)
            u2 = Loop(i, yes, u) <body = inner (int64 j, bool b, float[] v)
                                         => (bool b2, float[] v2) {
                b2 = Identity(b)
                v2 = Add(v, x) }> }> }"""
    feeds = ({"x": reals(3), "trips": np.array(n)} for n in (4, 0, 7))
    assert_agrees_on(save_text(tmp_path, text, yes=YES), *feeds)


@pytest.mark.parametrize(("axis", "backwards"), [(0, 0), (1, 1), (-1, 0)])
def test_scan(tmp_path, axis, backwards):
    text = f"""g (float[n] first, float[a, b] x) => (float[] last, float[] all) {{
        last, all = Scan(first, x) <num_scan_inputs = 1, scan_input_axes = [{axis}],
            scan_input_directions = [{backwards}], scan_output_axes = [{axis}],
            scan_output_directions = [{backwards}],
            body = step (float[] sum, float[] item) => (float[] next, float[] row) {{
                next = Add(sum, item)
                row = Mul(next, item) }}> }}"""
    feeds = ({"x": reals(*s), "first": reals(s[not axis])} for s in [(3, 4), (6, 2)])
    assert_agrees_on(save_text(tmp_path, text), *feeds)


def test_a_loop_that_would_exhaust_memory_fails_only_its_request(tmp_path):
    text = """g (float[n] x, int64[1] times) => (float[] y) {
        y = Loop(two, yes, x) <body = grow (int64 i, bool go, float[] a) => (bool on, float[] b) {
            on = Identity(go)
            b = Tile(a, times) }> }"""
    session = qrt.Session(save_text(tmp_path, text, yes=YES, two=np.int64(2)), device="CPU")
    with pytest.raises((qrt.Error, MemoryError), match=r"iteration 1.*memory"):
        session.run(None, {"x": reals(1), "times": ints(2**18)})
    assert session.run(None, {"x": reals(1), "times": ints(3)})[0].shape == (9,)


# ---- Sequences ----


def test_a_loop_reads_a_sequence_that_starts_empty(tmp_path):
    text = """g (float[n] x, int64 trips) => (float[] y) {
        none = SequenceEmpty()
        all = Loop(trips, yes, none) <body = step (int64 i, bool go, seq(float[n]) list)
                                               => (bool on, seq(float[n]) longer) {
            on = Identity(go)
            later = Greater(i, zero)
            item = If(later) <then_branch = t () => (float[] u) { p = SequenceAt(list, last)
                                                                  u = Add(p, x) },
                              else_branch = e () => (float[] v) { v = Neg(x) }>
            longer = SequenceInsert(list, item) }>
        y = ConcatFromSequence<axis = 0>(all) }"""
    path = save_text(tmp_path, text, yes=YES, zero=np.int64(0), last=np.int64(-1))
    assert_agrees_on(path, *({"x": reals(2), "trips": np.array(n)} for n in (3, 1)))


def test_an_item_of_known_length_can_be_part_of_a_shape(tmp_path):
    """As PyTorch writes `repeat_interleave`."""
    text = """g (float[1, 2] x, int64[n] counts, int64 at) => (float[] y) {
        length = Shape(counts)
        ones = ConstantOfShape<value = int64[1] {1}>(length)
        parts = SplitToSequence(counts, ones)
        count = SequenceAt(parts, at)
        shape = Concat<axis = 0>(count, two)
        y = Expand(x, shape) }"""
    feeds = ({"x": reals(1, 2), "counts": ints(3, 1, 5), "at": np.array(i)} for i in (0, -1))
    assert_agrees_on(save_text(tmp_path, text, two=ints(2)), *feeds)


@pytest.mark.parametrize("joining", ["axis = 0", "axis = 1", "axis = 1, new_axis = 1"])
def test_a_loop_appends_to_a_sequence(tmp_path, joining):
    ragged = {"axis = 0": "Slice(x, zero, end)", "axis = 1": "Slice(x, zero, end, one)"}
    text = f"""g (float[a, b, 2] x, int64 trips) => (float[] y, int64 length) {{
        empty = SequenceEmpty()
        all = Loop(trips, yes, empty) <body = add (int64 i, bool go, seq(float[]) s)
                                                 => (bool on, seq(float[]) longer) {{
            on = Identity(go)
            end = Add(i, one)
            factor = Cast<to = 1>(end)
            part = {ragged.get(joining, "Identity(x)")}
            item = Mul(part, factor)
            longer = SequenceInsert(s, item) }}>
        y = ConcatFromSequence<{joining}>(all)
        length = SequenceLength(all) }}"""
    path = save_text(tmp_path, text, yes=YES, zero=ints(0), one=ints(1))
    assert_agrees_on(path, *({"x": reals(3, 4, 2), "trips": np.array(n)} for n in (1, 6, 3)))


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("split", ["", ", three", ", sizes"])
@pytest.mark.parametrize("shape", ["7, 7", "a, b"])
def test_splitting_and_editing_a_sequence(tmp_path, axis, split, shape):
    text = f"""g (float[{shape}] x, int64 at, int64[3] sizes) => (float[] item, float[] y) {{
        parts = SplitToSequence<axis = {axis}, keepdims = {int(bool(split))}>(x{split})
        item = SequenceAt(parts, at)
        first = SequenceAt(parts, zero)
        fewer = SequenceErase(parts, at)
        moved = SequenceInsert(fewer, item, zero)
        more = SequenceInsert(moved, first, at)
        shorter = SequenceErase(more)
        y = ConcatFromSequence<axis = {axis if split else 0}>(shorter) }}"""
    path = save_text(tmp_path, text, three=np.int64(3), zero=np.int64(0))
    given = [(1, (2, 4, 1)), (-1, (0, 5, 2)), (0, (3, 0, 4))]
    feeds = ({"x": reals(7, 7), "at": np.array(at), "sizes": ints(*s)} for at, s in given)
    assert_agrees_on(path, *feeds)


# ---- Quantizing ----


def save_feeds(folder, feeds):
    folder.mkdir()
    for index, feed in enumerate(feeds):
        np.savez(folder / f"{index:02}.npz", **feed)
    return folder


def precisions(path):
    return {row["node"]: row["precision"] for row in support.qrt("inspect", path)["layers"]}


def test_a_layer_in_a_loop_is_calibrated_on_its_iterations(tmp_path):
    path, random = recurrence(tmp_path), np.random.default_rng(0)
    draw = [random.uniform(-1, 1, (7, 1, 16)).astype(np.float32) for _ in range(41)]
    *feeds, unseen = ({"x": x[1:], "first": x[0]} for x in draw)
    data, int8 = save_feeds(tmp_path / "data", feeds), tmp_path / "int8.onnx"
    support.qrt("quantize", path, "--data", data, "--approach", "static", "-o", int8)
    assert precisions(int8) == {"product": "int8"}
    expected = run_in_runtime(path, unseen)["all"]
    for got in run_in_runtime(int8, unseen), run_session(qrt.Session(int8), unseen):
        assert 1e-4 < np.linalg.norm(got["all"] - expected) / np.linalg.norm(expected) < 0.02
    (layer,) = support.qrt("compare", path, int8, "--data", data)["layers"]
    assert layer["node"] == "product"


def test_a_branch_that_no_sample_takes_stays_in_float(tmp_path):
    text = """g (float[n, 16] x, bool c) => (float[] y) {
        y = If(c) <then_branch = a () => (float[] taken) { taken = MatMul(x, w) },
                   else_branch = b () => (float[] other) { other = MatMul(x, v) }> }"""
    path = save_text(tmp_path, text, w=reals(16, 8), v=reals(16, 8) * 2)
    rows = np.random.default_rng(0).uniform(-1, 1, (40, 3, 16)).astype(np.float32)
    data = save_feeds(tmp_path / "data", ({"x": x, "c": YES} for x in rows))
    support.qrt("quantize", path, "--data", data, "-o", tmp_path / "int8.onnx")
    assert precisions(tmp_path / "int8.onnx") == {"taken": "int8", "other": "fp32"}


def test_a_layer_whose_width_is_a_formula_is_quantized(tmp_path):
    text = """g (float[b, h, n] x) => (float[] y) {
        rows = Flatten(x)
        y = MatMul(rows, w) }"""
    path, int8 = save_text(tmp_path, text, w=reals(16, 16)), tmp_path / "int8.onnx"
    feed = {"x": reals(20, 2, 8)}
    support.qrt("quantize", path, "--data", save_feeds(tmp_path / "data", [feed]), "-o", int8)
    assert list(precisions(int8).values()) == ["int8"]
    expected = run_in_runtime(path, feed)["y"]
    for got in run_in_runtime(int8, feed), run_session(qrt.Session(int8), feed):
        assert np.linalg.norm(got["y"] - expected) / np.linalg.norm(expected) < 0.02


def test_progress_can_end_an_endless_loop_while_quantizing(tmp_path):
    text = """g (float[1, 16] x) => (float[] y) {
        y = Loop(, yes, x) <body = step (int64 i, bool go, float[] h) => (bool on, float[] next) {
            on = Identity(go)
            product = MatMul(h, w)
            next = Tanh(product) }> }"""
    path = save_text(tmp_path, text, yes=YES, w=reals(16, 16))
    data = save_feeds(tmp_path / "data", ({"x": reals(1, 16)} for _ in range(8)))

    def stop_in_the_loop(stage, done, total):
        if stage == "Looping":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        qrt.quantize(path, tmp_path / "int8.onnx", data=data, progress=stop_in_the_loop)
