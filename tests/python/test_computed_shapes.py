"""Ops whose output shapes depend on data, against ONNX Runtime."""

import numpy as np
import pytest

import qrt
from graphs import reals
from written_graphs import assert_agrees_on, ints, run_session, save_text


def test_a_mask_picks_rows_for_a_layer(tmp_path):
    text = """g (float[n, 8] x, float[n] score) => (float[] y, int64[] count) {
        keep = Greater(score, limit)
        where = NonZero(keep)
        index = Squeeze(where, zero)
        picked = Gather(x, index)
        product = MatMul(picked, w)
        y = Relu(product)
        count = Shape(y) }"""
    path = save_text(tmp_path, text, limit=np.float32(0.3), zero=ints(0), w=reals(8, 20))
    feeds = [{"x": reals(n, 8), "score": reals(n)} for n in (5, 300, 40, 0)]
    assert_agrees_on(path, *feeds, {"x": reals(3, 8), "score": np.zeros(3, np.float32)})


@pytest.mark.parametrize("kind", ["float", "bool", "int64"])
def test_non_zero_of_several_axes(tmp_path, kind):
    path = save_text(tmp_path, f"g ({kind}[a, b, c] x) => (int64[] y) {{ y = NonZero(x) }}")
    dtype = {"float": np.float32, "bool": bool, "int64": np.int64}[kind]
    assert_agrees_on(path, *({"x": (reals(2, n, 7) > 0.6).astype(dtype)} for n in (1, 30, 0)))


def test_the_count_alone_keeps_its_node(tmp_path):
    text = """g (bool[n] x) => (float[] y) {
        where = NonZero(x)
        shape = Shape(where)
        y = ConstantOfShape(shape) }"""
    assert_agrees_on(save_text(tmp_path, text), {"x": reals(9) > 0}, {"x": reals(30) > 0})


@pytest.mark.parametrize("axis", ["", "<axis = 1>", "<axis = -1>"])
def test_compress(tmp_path, axis):
    text = f"g (float[a, b, 6] x, bool[k] mask) => (float[] y) {{ y = Compress{axis}(x, mask) }}"
    feeds = ({"x": reals(3, 6, 6), "mask": reals(k) > 0} for k in (6, 2, 5))
    assert_agrees_on(save_text(tmp_path, text), *feeds)


@pytest.mark.parametrize("axis", ["", ", axis = 0", ", axis = 1"])
@pytest.mark.parametrize("is_sorted", [0, 1])
def test_unique(tmp_path, axis, is_sorted):
    text = f"""g (float[a, b] x) => (float[] y, int64[] first, int64[] inverse, int64[] counts) {{
        y, first, inverse, counts = Unique<sorted = {is_sorted}{axis}>(x) }}"""
    feeds = ({"x": np.round(reals(*shape) * 0.7)} for shape in [(30, 2), (2, 40), (1, 1)])
    assert_agrees_on(save_text(tmp_path, text), *feeds)


@pytest.mark.parametrize("centred", [0, 1])
@pytest.mark.parametrize("spread", [1, 40, 1e5])
def test_suppression(tmp_path, centred, spread):
    text = f"""g (float[b, n, 4] boxes, float[b, c, n] scores, int64[1] most) => (int64[] y) {{
        y = NonMaxSuppression<center_point_box = {centred}>(boxes, scores, most, iou, least) }}"""
    path = save_text(tmp_path, text, iou=np.float32([0.3]), least=np.float32([-0.5]))

    def feed(count, most):
        places = np.round(reals(2, count, 1) * 4) * spread + reals(2, count, 2)
        sizes = reals(2, count, 2) * 2 + 1.5
        boxes = np.concatenate([places, sizes if centred else places + sizes], -1)
        scores = np.round(reals(2, 3, count), 1)  # with many ties
        return {"boxes": np.float32(boxes), "scores": scores, "most": ints(most)}

    assert_agrees_on(path, feed(20, 3), feed(400, 2**62), feed(7, 0), feed(1, 5))


def test_reshape_by_an_input(tmp_path):
    path = save_text(tmp_path, "g (float[a, 6] x, int64[3] s) => (float[] y) { y = Reshape(x, s) }")
    targets = [(2, 3, 4), (0, -1, 2), (-1, 1, 1), (4, 0, 1)]
    assert_agrees_on(path, *({"x": reals(4, 6), "s": ints(*s)} for s in targets))


def test_slice_by_inputs(tmp_path):
    text = """g (float[a, b] x, int64[2] from, int64[2] to) => (float[] y, float[] back) {
        y = Slice(x, from, to)
        back = Slice(x, to, from, axes, steps) }"""
    path = save_text(tmp_path, text, axes=ints(0, 1), steps=ints(-1, -2))
    bounds = [(0, 1, 3, 2**63 - 1), (-3, -100, -1, 4), (4, 2, 2, 2), (-(2**63), 7, 100, -9)]
    feeds = ({"x": reals(5, 9), "from": ints(*b[:2]), "to": ints(*b[2:])} for b in bounds)
    assert_agrees_on(path, *feeds)


def test_other_shape_inputs(tmp_path):
    text = """g (float[a, 3] x, int64[2] s, int64[4] pads, int64[2] parts, int64[1] k)
        => (float[] tiled, float[] filled, float[] padded, float[] head, float[] tail,
            float[] best, int64[] places, float[] wide) {
        tiled = Tile(x, s)
        filled = ConstantOfShape<value = float[1] {2}>(s)
        padded = Pad(x, pads)
        head, tail = Split(x, parts)
        best, places = TopK<axis = 0>(x, k)
        wide = Expand(one, s) }"""

    def feed(rows, s, pads, first, k):
        given = {"s": ints(*s), "pads": ints(*pads), "parts": ints(first, rows - first)}
        return {"x": reals(rows, 3), "k": ints(k), **given}

    path = save_text(tmp_path, text, one=np.float32([1]))
    assert_agrees_on(
        path, feed(4, (2, 3), (1, 0, 2, 1), 1, 2), feed(7, (1, 0), (-1, 2, 0, -1), 0, 7)
    )


@pytest.mark.parametrize("kind", ["float", "int64"])
def test_range_of_inputs(tmp_path, kind):
    text = f"g ({kind} a, {kind} b, {kind} step) => ({kind}[] y) {{ y = Range(a, b, step) }}"
    dtype = np.float32 if kind == "float" else np.int64
    given = [(0, 7, 2), (5.5, -3, -1.25), (3, 3, 1), (4, 1, 1)]
    feeds = (
        {n: np.array(v, dtype) for n, v in zip(["a", "b", "step"], g, strict=True)} for g in given
    )
    assert_agrees_on(save_text(tmp_path, text), *feeds)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_resize_by_computed_scales_keeps_the_channels_fixed(tmp_path, mode):
    text = f"""g (float[1, 4, h, w] x, float[2] factors) => (float[] y) {{
        scales = Concat<axis = 0>(ones, factors)
        resized = Resize<mode = "{mode}">(x, , scales)
        y = Conv(resized, weight) }}"""
    path = save_text(tmp_path, text, ones=np.ones(2, np.float32), weight=reals(5, 4, 1, 1))
    feeds = ({"x": reals(1, 4, 6, 7), "factors": np.float32(f)} for f in [(2, 2), (0.7, 1.3)])
    assert_agrees_on(path, *feeds)
    assert qrt.Session(path).get_outputs()[0].shape[:2] == [1, 5]


def test_two_computed_extents_broadcast(tmp_path):
    text = """g (float[n] a, float[n] b) => (float[] y) {
        keep_a = Greater(a, zero)
        keep_b = Greater(b, zero)
        left = Compress(a, keep_a)
        right = Compress(b, keep_b)
        y = Add(left, right) }"""
    three, one = np.float32([1, 2, -1, 3]), np.float32([-1, -1, 5, -1])
    pairs = [(three, three), (three, one), (one, three)]
    path = save_text(tmp_path, text, zero=np.float32(0))
    assert_agrees_on(path, *({"a": a, "b": b} for a, b in pairs))


@pytest.mark.parametrize(
    ("shape", "words"),
    [((-2, 3), "cannot be an extent"), ((2**40, 2**40), "2\\^36"), ((2**18, 2**18), "memory")],
)
def test_a_bad_computed_shape_fails_only_its_request(tmp_path, shape, words):
    text = "g (int64[2] s) => (float[] y) { filled = ConstantOfShape(s) y = Exp(filled) }"
    session = qrt.Session(save_text(tmp_path, text), device="CPU")
    with pytest.raises((qrt.Error, MemoryError), match=words):
        session.run(None, {"s": ints(*shape)})
    assert run_session(session, {"s": ints(1, 2)})["y"].tolist() == [[1, 1]]


def test_work_on_shapes_alone_follows_each_change_of_shape(tmp_path):
    text = """g (float[1, 2, h, w] x) => (float[] y) {
        shape = Shape(x)
        table = Resize<mode = "linear">(positions, , , shape)
        waves = Sin(table)
        y = Add(x, waves) }"""
    path = save_text(tmp_path, text, positions=reals(1, 2, 5, 5))
    sizes = [(4, 6), (4, 6), (6, 4), (3, 3), (3, 3), (20, 20)]
    assert_agrees_on(path, *({"x": reals(1, 2, *size) * k} for k, size in enumerate(sizes)))


def test_an_extent_from_shapes_meets_one_from_data(tmp_path):
    """The first is computed once for each shape, ahead of the second, which comes earlier."""
    text = """g (float[n] x) => (float[] y) {
        positive = Relu(x)
        from_data = NonZero(positive)
        length = Size(x)
        numbers = Range(zero, length, one)
        from_shapes = NonZero(numbers)
        places = Cast<to = 1>(from_shapes)
        shape = Shape(from_data)
        y = Expand(places, shape) }"""
    feeds = ({"x": np.float32(x)} for x in ([1, -1, 1], [1, -1, -1], [1, 1]))
    assert_agrees_on(save_text(tmp_path, text, zero=np.int64(0), one=np.int64(1)), *feeds)


def test_a_count_that_a_later_node_fixes(tmp_path):
    text = """g (float[n] x) => (float[] y) {
        places = NonZero(x)
        rows = Transpose(places)
        picked = GatherND(x, rows)
        y = MatMul(picked, w) }"""
    assert_agrees_on(save_text(tmp_path, text, w=reals(1, 4)), {"x": np.float32([0, 3, 0])})
