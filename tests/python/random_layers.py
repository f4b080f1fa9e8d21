"""OpenVINO's layers with randomly drawn attributes, for test_openvino_layers.py."""

import numpy as np
import openvino
import openvino.opset16 as ops
from openvino import opset1
from openvino.utils.node_factory import NodeFactory

LAYERS = {}


def layer(*names):
    """Registers a function from a Draw and a layer's name to that layer."""

    def register(make):
        LAYERS.update(dict.fromkeys(names, make))
        return make

    return register


def ints(numbers):
    return ops.constant(np.array(numbers, np.int64))


def node(kind, *inputs, opset=16, **attributes):
    inputs = [ops.constant(v) if isinstance(v, np.ndarray | np.generic) else v for v in inputs]
    return NodeFactory(f"opset{opset}").create(kind, inputs, attributes)


class Draw:
    """Random choices, and the inputs that have been drawn. If `varies`, some extents are open."""

    def __init__(self, seed, varies):
        self.rng, self.varies = np.random.default_rng(seed), varies
        self.parameters, self.feed = [], {}
        self.expected = None  # NumPy's answer, for a form that OpenVINO's CPU gets wrong

    def int(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def ints(self, low, high, count):
        return [self.int(low, high) for _ in range(count)]

    def pick(self, *choices):
        return choices[self.int(0, len(choices) - 1)]

    def flag(self):
        return self.pick(False, True)

    def shape(self, least=1, most=4):
        return self.ints(1, 5, self.int(least, most))

    def axis(self, rank):
        return self.int(-rank, rank - 1)

    def axes(self, rank, least=1):
        chosen = self.rng.permutation(rank)[: self.int(least, rank)]
        return [int(axis) - rank * self.flag() for axis in chosen]

    def reals(self, *shape):
        return np.float32(self.rng.normal(size=shape))

    def fed(self, array, fixed=()):
        """An input. An extent of 1, which may broadcast, stays fixed, as do the axes in `fixed`."""
        array, name = np.asarray(array), f"x{len(self.feed)}"
        shape = [
            -1 if self.varies and n > 1 and axis not in fixed and self.int(0, 3) else n
            for axis, n in enumerate(array.shape)
        ]
        self.parameters.append(ops.parameter(shape, array.dtype, name=name))
        self.parameters[-1].output(0).set_names({name})
        self.feed[name] = array
        return self.parameters[-1]

    def x(self, *shape, fixed=()):
        return self.fed(self.reals(*shape), fixed)

    def sizes(self, numbers, dtype=np.int64):
        """Numbers that set a shape: a constant or, now and then, an input."""
        numbers = np.array(numbers, dtype)
        computed = self.varies and numbers.size and self.flag()
        return self.fed(numbers, [0]) if computed else ops.constant(numbers)

    def broadcastable(self, shape):
        return [self.pick(n, n, 1) for n in shape[self.int(0, len(shape)) :]]


# ---- Elementwise ----

UNARY = """Abs Negative Exp Erf Tanh Sigmoid Relu Floor Ceiling Sign Sin Cos Tan Atan Sinh Cosh
    Asinh SoftPlus SoftSign Mish HSwish HSigmoid Identity"""


@layer(*UNARY.split())
def unary(d, name):
    return node(name, d.x(*d.shape(0)))


@layer("Sqrt", "Log", "Asin", "Acos", "Atanh", "Acosh")
def partial(d, name):
    return node(name, d.fed(np.float32(d.rng.uniform(0.1, 0.9, d.shape()) + (name == "Acosh"))))


@layer("IsNaN", "IsInf", "IsFinite")
def classify(d, name):
    sides = {"detect_negative": d.flag(), "detect_positive": d.flag()} if name == "IsInf" else {}
    return node(name, d.fed(np.float32([0, np.nan, np.inf, -np.inf, 3e38])), **sides)


@layer("Round", "Clamp", "Gelu", "Elu", "Selu", "Swish", "HardSigmoid", "Convert")
def activation(d, name):
    x = d.fed(np.float32(d.rng.integers(-12, 12, d.shape()) / 4))
    a, b = np.float32(d.rng.uniform(0.2, 2, 2))
    return {
        "Round": lambda: ops.round(x, d.pick("half_to_even", "half_away_from_zero")),
        "Clamp": lambda: ops.clamp(d.pick(x, ops.convert(x, "i32")), -float(a), float(b) + 1),
        "Gelu": lambda: ops.gelu(x, d.pick("erf", "tanh")),
        "Elu": lambda: ops.elu(x, float(a)),
        "Selu": lambda: ops.selu(x, np.float32([a]), np.float32([b])),
        "Swish": lambda: ops.swish(x, a),
        "HardSigmoid": lambda: ops.hard_sigmoid(x, a, b),
        "Convert": lambda: ops.convert(x, d.pick("i32", "i64", "i8", "boolean")),
    }[name]()


BINARY = """Add Subtract Multiply Divide Maximum Minimum FloorMod Mod SquaredDifference Equal
    NotEqual Less LessEqual Greater GreaterEqual"""


@layer(*BINARY.split())
def binary(d, name):
    shape, dtype = d.shape(), d.pick(np.float32, np.int32)
    shapes = d.pick([shape, d.broadcastable(shape)], [d.broadcastable(shape), shape])
    return node(name, *[d.fed(dtype(d.rng.choice([-7, -4, -1, 2, 4, 9], s))) for s in shapes])


@layer(*[f"{kind}{op}" for kind in ("Logical", "Bitwise") for op in ("And", "Or", "Xor", "Not")])
def bits(d, name):
    dtype = d.pick(bool, np.int32, np.uint8) if "Bitwise" in name else bool
    operands = d.rng.integers(-100, 100, (1 if "Not" in name else 2, *d.shape()))
    return node(name, *[d.fed(v > 0 if dtype is bool else v.astype(dtype)) for v in operands])


@layer("BitwiseLeftShift", "BitwiseRightShift")
def shift(d, name):
    return node(name, d.fed(np.int32(d.ints(-99, 99, 6))), d.fed(np.int32(d.ints(0, 9, 6))))


@layer("Power", "Select", "ConvertLike")
def mixed(d, name):
    shape = d.shape()
    x, y = d.x(*shape), d.x(*d.broadcastable(shape))
    if name == "Select":
        return ops.select(d.fed(d.reals(*d.broadcastable(shape)) > 0), x, y)
    return ops.power(ops.abs(x), y) if name == "Power" else node(name, x, ops.convert(y, "i32"))


@layer("PRelu")
def prelu(d, name):
    shape = d.shape(2)
    slopes = d.pick([shape[1]], [shape[1]], [1], [shape[1]] + [1] * (len(shape) - 2))
    return ops.prelu(d.x(*shape), d.reals(*slopes))


@layer("FakeQuantize")
def fake_quantize(d, name):
    shape = d.shape(2)
    each = d.pick([], [1, shape[1]] + [1] * (len(shape) - 2))
    low, high = -abs(d.reals(*each)) - np.float32(0.1), abs(d.reals(*each)) + np.float32(0.1)
    return ops.fake_quantize(d.x(*shape), low, high, low, high, d.pick(4, 16, 256))


# ---- Along axes ----


REDUCTIONS = "Mean Sum Max Min Prod L1 L2 LogicalAnd LogicalOr"


@layer(*[f"Reduce{how}" for how in REDUCTIONS.split()])
def reduce(d, name):
    x = d.reals(*d.shape())
    axes = ints(d.axes(x.ndim, 1 if name in ("ReduceL1", "ReduceL2") else 0))
    return node(name, d.fed(x > 0 if "Logical" in name else x), axes, keep_dims=d.flag())


@layer("Softmax", "LogSoftmax", "CumSum", "MVN", "NormalizeL2")
def along(d, name):
    shape = d.shape()
    x, axis = d.x(*shape), d.axis(len(shape))
    axes = ints(range(axis % len(shape), len(shape)))
    return {
        "CumSum": lambda: ops.cum_sum(x, ints(axis), d.flag(), d.flag()),
        "MVN": lambda: ops.mvn(x, axes, d.flag(), 0.1, d.pick("inside_sqrt", "outside_sqrt")),
        "NormalizeL2": lambda: ops.normalize_l2(x, axes, 0.5, d.pick("add", "max")),
    }.get(name, lambda: node(name, x, axis=axis))()


@layer("GroupNormalization", "BatchNormInference")
def norm(d, name):
    x, vectors = d.x(d.int(1, 3), 6, *d.shape(1, 2), fixed=[1]), abs(d.reals(4, 6))
    if name == "BatchNormInference":
        return ops.batch_norm_inference(x, *vectors, 0.01)
    return ops.group_normalization(x, *vectors[:2], d.pick(1, 2, 3), 0.01)


@layer("MatMul")
def matmul(d, name):
    batch, (rows, depth, columns), flips = d.shape(0, 2), d.ints(1, 6, 3), (d.flag(), d.flag())
    a = d.pick([depth], *[batch + [rows, depth][:: -1 if flips[0] else 1]] * 3)
    b = d.pick([depth], *[d.broadcastable(batch) + [depth, columns][:: -1 if flips[1] else 1]] * 3)
    return ops.matmul(d.x(*a), d.x(*b) if d.flag() else d.reals(*b), *flips)


@layer("Einsum")
def einsum(d, name):
    equation = d.pick("ab,bc->ac", "abc,adc->adb", "abc->ca", "ab,ab->a", "a,b->ba")
    sizes = dict(zip("abcd", d.ints(2, 4, 4), strict=True))
    terms = equation.split("->")[0].split(",")
    return ops.einsum([d.x(*map(sizes.get, term)) for term in terms], equation)


@layer("ScaledDotProductAttention")
def attention(d, name):
    batch, (queries, keys, depth) = d.ints(1, 3, d.int(1, 3)), d.ints(2, 6, 3)
    operands = [d.x(*batch, rows, depth) for rows in (queries, keys, keys)]
    mask = d.reals(*d.broadcastable(batch), d.pick(queries, 1), d.pick(keys, keys, 1))
    allowed = mask >= np.median(mask, -1, keepdims=True)
    if given := d.int(0, 2):
        operands += [d.fed(d.pick(mask, allowed)), np.float32(0.7)][:given]
    return node(name, *operands, causal=not given and d.flag())


# ---- Shapes ----


@layer("Reshape")
def reshape(d, name):
    shape, special = d.shape(), d.flag()
    target = [int(n) for n in d.rng.permutation(shape)] + d.pick([], [1])
    target = [0 if special and shape[i : i + 1] == [n] else n for i, n in enumerate(target)]
    if d.flag():
        target[d.axis(len(target))] = -1
    return ops.reshape(d.x(*shape), d.sizes(target, d.pick(np.int32, np.int64)), special)


@layer("Transpose", "Squeeze", "Unsqueeze", "ShapeOf", "Tile", "Roll")
def rearrange(d, name):
    shape = d.shape()
    x, rank, axes = d.x(*shape), len(shape), d.axes(len(shape))
    ones = [axis for axis in axes if shape[axis] == 1]
    return {
        "Transpose": lambda: ops.transpose(x, ints(d.pick(d.rng.permutation(rank), []))),
        "Squeeze": lambda: ops.squeeze(x, ints(ones if d.varies else axes)) if ones else ops.abs(x),
        "Unsqueeze": lambda: ops.unsqueeze(x, ints(d.axis(rank + 1))),
        "ShapeOf": lambda: ops.shape_of(x, d.pick("i32", "i64")),
        "Tile": lambda: ops.tile(x, d.sizes(d.ints(1, 3, d.int(1, 4)))),
        "Roll": lambda: ops.roll(x, d.sizes(d.ints(-7, 7, len(axes))), ints(axes)),
    }[name]()


@layer("Concat", "Split", "VariadicSplit")
def join(d, name):
    shape, lengths = d.shape(), d.ints(1, 3, d.pick(1, 2, 3, 20))
    axis = d.axis(len(shape))

    def sized(length):
        return [length if i == axis % len(shape) else n for i, n in enumerate(shape)]

    if name == "Concat":
        return ops.concat([d.reals(*sized(0))] + [d.x(*sized(n)) for n in lengths[:3]], axis)
    if name == "Split":
        return ops.split(d.x(*sized(2 * len(lengths))), ints(axis), len(lengths))
    x = d.x(*sized(sum(lengths)))
    return ops.variadic_split(x, ints(axis), ints(d.pick(lengths, [-1, *lengths[1:]])))


@layer("Broadcast")
def broadcast(d, name):
    shape, mode = d.shape(), d.pick("NUMPY", "BIDIRECTIONAL", "EXPLICIT")
    if mode == "EXPLICIT":
        axes = sorted(axis % len(shape) for axis in d.axes(len(shape)))
        return ops.broadcast(d.x(*[shape[i] for i in axes]), d.sizes(shape), ints(axes), mode)
    return ops.broadcast(d.x(*d.broadcastable(shape)), d.sizes(shape), broadcast_spec=mode)


@layer("Range")
def count(d, name):
    dtype, step = d.pick(np.int32, np.int64, np.float32), d.pick(1, 2, -3)
    start = d.fed(dtype(d.int(-5, 5)))
    return node(name, start, *map(dtype, (d.int(6, 9) * step, step)), output_type=kind(dtype))


def kind(dtype):
    return openvino.Type(dtype).get_type_name()


@layer("Slice")
def slices(d, name):
    shape = d.ints(3, 6, d.int(1, 3))
    axes = d.axes(len(shape))
    starts, ends = ([d.pick(*range(-7, 8), 2**31 - 1) for _ in axes] for _ in range(2))
    steps = [d.pick(1, 1, 2, -1, -2) for _ in axes]
    return ops.slice(d.x(*shape), d.sizes(starts), d.sizes(ends), ints(steps), ints(axes))


@layer("StridedSlice")
def strided_slice(d, name):
    roles = [d.pick("slice", "slice", "new", "shrink") for _ in range(d.int(1, 3))]
    if d.flag():
        roles.insert(d.int(0, len(roles)), "ellipsis")
    steps = [d.pick(1, 2, -1) if role == "slice" else 1 for role in roles]
    begins, ends = d.ints(-3, 2, len(roles)), d.ints(-4, 6, len(roles))
    open_ends = [[int(role == "slice" and d.flag()) for role in roles] for _ in range(2)]
    masks = [[int(role == wanted) for role in roles] for wanted in ("new", "shrink", "ellipsis")]
    x = d.x(*d.ints(3, 5, 4))
    if "new" in roles:
        index = []
        for role, begin, end, step, *is_open in zip(
            roles, begins, ends, steps, *open_ends, strict=True
        ):
            part = slice(None if is_open[0] else begin, None if is_open[1] else end, step)
            index.append({"slice": part, "new": None, "shrink": begin, "ellipsis": ...}[role])
        d.expected = d.feed["x0"][tuple(index)]
    return ops.strided_slice(x, d.sizes(begins), d.sizes(ends), ints(steps), *open_ends, *masks)


@layer("Pad")
def pad(d, name):
    shape, mode = d.ints(3, 5, d.int(1, 4)), d.pick("constant", "edge", "reflect", "symmetric")
    amounts = [d.sizes(d.ints(-(mode == "constant"), 2, len(shape))) for _ in range(2)]
    return ops.pad(d.x(*shape), *amounts, mode, np.float32(7) if mode == "constant" else None)


# ---- Indexing ----


@layer("Gather")
def gather(d, name):
    shape = d.shape()
    axis = d.int(0, len(shape) - 1)
    batch = d.int(0, axis)
    indices = d.rng.integers(-shape[axis], shape[axis], shape[:batch] + d.shape(0, 2))
    places = (
        d.fed(np.int32(indices)) if d.flag() else ops.convert(d.fed(indices % shape[axis]), "u64")
    )
    return ops.gather(d.x(*shape), places, ints(axis), batch)


@layer("GatherElements", "ScatterElementsUpdate", "ScatterUpdate")
def by_element(d, name):
    shape = d.shape()
    x, axis = d.x(*shape), d.axis(len(shape))
    if name == "ScatterUpdate":
        at = axis % len(shape)
        indices = d.rng.permutation(shape[at]).reshape(d.pick([-1], [1, -1]))[..., :2]
        updates = d.x(*shape[:at], *indices.shape, *shape[at + 1 :])
        return ops.scatter_update(x, d.fed(indices), updates, ints(axis))
    indices = d.fed(np.argsort(d.reals(*shape), axis))
    if name == "GatherElements":
        return ops.gather_elements(x, indices, axis)
    how = d.pick("none", "sum", "prod", "min", "max")
    return ops.scatter_elements_update(x, indices, d.x(*shape), ints(axis), how)


@layer("GatherND", "ScatterNDUpdate")
def by_tuple(d, name):
    shape = d.shape(2)
    batch = d.int(0, len(shape) - 1) if name == "GatherND" else 0
    depth = d.int(1, len(shape) - batch)
    indices = np.int32(d.rng.integers(0, shape[batch:][:depth], (*shape[:batch], 1, depth)))
    x, places = d.x(*shape), d.fed(indices, [batch + 1])
    if name == "GatherND":
        return ops.gather_nd(x, places, batch)
    how = d.pick("none", "sum", "sub", "prod", "min", "max")
    return ops.scatter_nd_update(x, places, d.x(1, *shape[depth:]), how)


@layer("OneHot")
def one_hot(d, name):
    indices = d.rng.integers(-2, 5, d.shape(1, 3))
    on, off, axis = np.float32(2), np.float32(-1), d.axis(indices.ndim + 1)
    return opset1.one_hot(d.fed(indices), d.sizes(4), on, off, axis)


@layer("Eye")
def eye(d, name):
    rows, columns = d.ints(1, 5, 2)
    return d.x() * ops.eye(d.sizes(rows), d.sizes(columns), ints(d.int(-2, 2)), "f32")


@layer("TopK")
def top_k(d, name):
    shape = d.shape()
    axis, order = d.axis(len(shape)), (d.pick("max", "min"), d.pick("value", "index"))
    k = d.sizes(d.int(1, shape[axis]))
    return ops.topk(d.x(*shape), k, axis, *order, d.pick("i32", "i64"))


@layer("NonZero", "Unique")
def by_value(d, name):
    x = np.float32(d.rng.integers(0, 3, d.shape(1, 3)))
    if name == "NonZero":
        return ops.non_zero(d.fed(x), d.pick("i32", "i64"))
    axis = ints(0) if d.flag() else None
    return ops.unique(d.fed(x), axis, d.flag(), d.pick("i32", "i64"), d.pick("i32", "i64"))


@layer("NonMaxSuppression")
def suppression(d, name):
    batch, classes, count = d.int(1, 2), d.int(1, 3), d.int(1, 20)
    corners = d.rng.integers(1, 4, (batch, count, 2))
    boxes = np.concatenate([corners, corners + d.rng.integers(1, 4, corners.shape)], -1)
    inputs = [d.fed(np.float32(boxes), [2]), d.x(batch, classes, count), d.sizes(d.int(1, 9))]
    inputs += [np.float32(d.pick(0.25, 0.5, 0.7)), np.float32(d.pick(-9, 0, 1))]
    settings = {"box_encoding": d.pick("corner", "center"), "sort_result_descending": d.flag()}
    return node(name, *inputs, **settings, output_type=d.pick("i32", "i64"))


# ---- Images ----


def window(d, rank):
    """The attributes, and a kernel."""
    kernel = d.ints(1, 3, rank)
    attributes = {
        "strides": d.ints(1, 3, rank),
        "pads_begin": [d.int(0, k - 1) for k in kernel],
        "pads_end": [d.int(0, k - 1) for k in kernel],
        "auto_pad": d.pick("explicit", "explicit", "explicit", "valid", "same_upper", "same_lower"),
    }
    return attributes, kernel


@layer(*[f"{a}Convolution{b}" for a in ("", "Group") for b in ("", "BackpropData")])
def convolution(d, name):
    rank, groups, (inputs, outputs) = d.int(1, 3), d.int(2, 3), d.ints(1, 3, 2)
    attributes, kernel = window(d, rank)
    attributes["dilations"], extents = d.ints(1, 2, rank), d.ints(5, 8, rank)
    lead, backwards = [groups] * ("Group" in name), "Backprop" in name
    x = d.x(d.int(1, 2), inputs * (groups if lead else 1), *extents, fixed=[1])
    operands = [x, d.reals(*lead, *[outputs, inputs][:: -1 if backwards else 1], *kernel)]
    if backwards:
        attributes["output_padding"] = [d.int(0, s - 1) for s in attributes["strides"]]
        if d.flag() and "same" in attributes["auto_pad"]:
            operands.append(ints((np.array(extents) - 1) * attributes["strides"] + 1))
    return node(name, *operands, **attributes)


@layer("MaxPool", "AvgPool")
def pool(d, name):
    rank = d.pick(1, 1, 2, 2, 3)
    attributes, kernel = window(d, rank)
    attributes |= {"kernel": kernel, "rounding_type": d.pick("floor", "ceil", "ceil", "ceil_torch")}
    if attributes["rounding_type"] == "ceil" and "same" in attributes["auto_pad"]:
        attributes["strides"] = list(map(min, attributes["strides"], kernel))
    x = d.x(d.int(1, 2), d.int(1, 3), *d.ints(5, 9, rank))
    if name == "AvgPool":
        y = node(name, x, opset=14, **attributes, **{"exclude-pad": d.flag()})
        # For a window that holds no element, OpenVINO gives NaN and qrt gives 0.
        return ops.select(ops.is_nan(y), np.float32(0), y)
    return node(name, x, **attributes, dilations=[1] * rank).output(0)


@layer("AdaptiveAvgPool", "DepthToSpace", "SpaceToDepth")
def blocks(d, name):
    x = d.x(d.int(1, 3), 8, 6, 4, fixed=[1, 2, 3])
    if name == "AdaptiveAvgPool":
        return ops.adaptive_avg_pool(x, ints([d.pick(1, 2, 3), d.pick(1, 2, 4)]))
    return node(name, x, mode=d.pick("blocks_first", "depth_first"), block_size=2)


@layer("Interpolate")
def interpolate(d, name):
    mode = d.pick("nearest", "linear", "linear_onnx", "cubic", "bilinear_pillow", "bicubic_pillow")
    mappings = "half_pixel pytorch_half_pixel asymmetric tf_half_pixel_for_nn align_corners"
    settings = {
        "coordinate_transformation_mode": d.pick(*mappings.split()),
        "nearest_mode": d.pick("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
        "cube_coeff": d.pick(-0.75, -0.5),
        "axes": ints([2, 3]),
    }
    x = d.x(d.int(1, 2), d.int(1, 3), d.pick(4, 8), d.pick(4, 8))
    if d.flag():
        return ops.interpolate(x, d.sizes([d.pick(2, 5, 16), 6]), mode, "sizes", **settings)
    scales = d.sizes([d.pick(0.5, 1.5, 2), d.pick(0.75, 1, 4)], np.float32)
    return ops.interpolate(x, scales, mode, "scales", **settings)


@layer("GridSample")
def grid_sample(d, name):
    batch = d.int(1, 2)
    settings = {
        "mode": d.pick("bilinear", "bicubic", "nearest"),
        "padding_mode": d.pick("zeros", "border", "reflection"),
        "align_corners": d.flag(),
    }
    x, grid = d.x(batch, *d.ints(2, 5, 3)), d.x(batch, *d.ints(1, 4, 2), 2, fixed=[3])
    return node(name, x, grid, **settings)


@layer("ROIAlign")
def roi_align(d, name):
    corners = d.rng.uniform(0, 5, (3, 2))
    boxes = np.float32(np.concatenate([corners, corners + d.rng.uniform(0.2, 5, (3, 2))], 1))
    inputs = d.x(2, 3, 8, 9), d.fed(boxes, [1]), d.fed(np.int32(d.ints(0, 1, 3)))
    aligned = d.pick("asymmetric", "half_pixel_for_nn", "half_pixel")
    return ops.roi_align(*inputs, *d.ints(1, 3, 2), d.int(0, 2), d.pick(0.5, 1.0), "avg", aligned)


# ---- Signals and sequences ----


@layer("DFT", "IDFT", "RDFT", "IRDFT")
def fourier(d, name):
    shape = d.ints(2, 7, d.int(1, 3))
    x = d.x(*shape, *[2] * (name != "RDFT"), fixed=[len(shape)])
    axes = d.axes(len(shape))
    sizes = [d.pick(-1, d.int(2, 8)) for _ in axes] if d.flag() else []
    if "R" in name:
        numbers, lengths = d.feed["x0"], [shape[axis] for axis in axes]
        if name == "IRDFT":
            numbers, lengths[-1] = numbers[..., 0] + 1j * numbers[..., 1], 2 * lengths[-1] - 2
        lengths = [n if n > 0 else lengths[i] for i, n in enumerate(sizes or lengths)]
        y = (np.fft.rfftn if name == "RDFT" else np.fft.irfftn)(numbers, lengths, axes)
        d.expected = np.float32(np.stack([y.real, y.imag], -1) if name == "RDFT" else y)
    return node(name, x, ints(axes), *[ints(sizes)] * bool(sizes))


@layer("STFT")
def stft(d, name):
    size = d.int(4, 12)
    x, weights = d.x(*d.shape(0, 1), d.int(12, 40)), d.reals(d.int(2, size))
    return ops.stft(x, weights, ints(size), ints(d.int(1, 5)), d.flag())


@layer("RandomUniform")
def uniform(d, name):
    """The two runtimes draw other numbers, so this gives only their range."""
    dtype, low = d.pick(np.float32, np.int32), d.int(-5, 5)
    bounds = d.fed(dtype(low)), dtype(low + 3)
    drawn = ops.random_uniform(d.sizes([20, 30]), *bounds, kind(dtype), d.int(1, 9), d.int(0, 9))
    drawn = ops.floor(ops.convert(drawn, "f32"))
    return [ops.reduce_min(drawn, ints([0, 1])), ops.reduce_max(drawn, ints([0, 1]))]


@layer(*[f"{cell}{form}" for cell in ("RNN", "GRU", "LSTM") for form in ("Cell", "Sequence")])
def recurrent(d, name):
    batch, steps, width, size = d.ints(1, 4, 4)
    gates, states = {"R": (1, 1), "G": (3, 1), "L": (4, 2)}[name[0]]
    settings = {"hidden_size": size, "clip": d.pick(0.0, 0.0, 0.8)}
    if gates == 3:
        settings["linear_before_reset"] = d.flag()
    settings["activations"] = ["sigmoid", "tanh", "tanh"][gates == 1 :][: gates // 2 + 1]
    if d.int(0, 3) == 0:
        settings["activations"] = [d.pick("tanh", "sigmoid", "relu") for _ in range(gates // 2 + 1)]
    ways, lengths = [], []
    if "Sequence" in name:
        settings["direction"] = d.pick("forward", "reverse", "bidirectional")
        ways = [1 + (settings["direction"] == "bidirectional")]
        # OpenVINO ignores the lengths if a shape varies.
        uneven = not d.varies and d.flag()
        lengths = [
            d.fed(np.int32(d.ints(1, steps, batch))) if uneven else np.int32([steps] * batch)
        ]
    x = d.x(batch, *[steps] * len(ways), width, fixed=[1 + len(ways)])
    firsts = [d.x(batch, *ways, size, fixed=[1, 2]) for _ in range(states)]
    weights = [d.reals(*ways, gates * size, depth) for depth in (width, size)]
    bias = d.reals(*ways, (gates + settings.get("linear_before_reset", 0)) * size)
    return node(name, x, *firsts, *lengths, *weights, bias, **settings)


# ---- Bodies ----


def inner(outer, axis=None, extent=-1):
    """A body's Parameter for an outer value."""
    shape = openvino.PartialShape(list(outer.get_output_partial_shape(0)))
    if axis is not None:
        shape[axis] = openvino.Dimension(extent)
    return ops.parameter(shape, outer.get_element_type())


@layer("If")
def branch(d, name, x=None):
    x, is_nested = x or d.x(*d.shape()), x is not None
    total = ops.reduce_sum(x, ints(range(len(x.get_output_partial_shape(0)))))
    chosen = ops.if_op(ops.greater(total, d.reals()).output(0))
    a, b = inner(x), inner(x)
    first = [
        ops.result(ops.multiply(a, d.reals())),
        ops.result(ops.concat([a, a], 0) if d.varies else ops.abs(a)),
    ]
    second = [ops.result(ops.relu(b) if is_nested else branch(d, name, b)[0]), ops.result(b + b)]
    chosen.set_then_body(openvino.Model(first, [a]))
    chosen.set_else_body(openvino.Model(second, [b]))
    chosen.set_input(x.output(0), a, b)
    return [chosen.set_output(*pair) for pair in zip(first, second, strict=True)]


@layer("Loop")
def loop(d, name):
    shape, grows = d.shape(), d.varies and d.flag()
    x, step, limit = d.x(*shape), d.x(*shape), d.pick(2, 3, 9)
    number = ops.parameter(d.pick([], [1]), d.pick(np.int32, np.int64))
    state, addend = inner(x, 0 if grows else None), inner(step)
    scaled = addend * ops.convert(number, "f32")
    following = ops.concat([state, scaled], 0) if grows else ops.tanh(state) + scaled
    goes_on = (
        ops.less(ops.convert(number, "i32"), np.int32(limit)) if d.varies else ops.constant(True)
    )
    results = [
        ops.result(v) for v in (goes_on, following, ops.unsqueeze(scaled, ints(0)), ops.abs(scaled))
    ]
    y = ops.loop(d.sizes(d.pick(1, 4, -1 if d.varies else 2)), ops.constant(True))
    y.set_function(openvino.Model(results, [number, state, addend]))
    y.set_special_body_ports([0, 0])
    y.set_merged_input(state, x.output(0), results[1].output(0))
    y.set_invariant_input(addend, step.output(0))
    joined = y.get_concatenated_slices(results[2].output(0), 0, 1, 1, -1, 0)
    return [joined, *[y.get_iter_value(results[i].output(0), -1) for i in (1, 3)]]


@layer("TensorIterator")
def iterator(d, name):
    shape, part = d.shape(), d.pick(1, 1, 2)
    axis = d.int(0, len(shape) - 1)
    first = d.x(*shape[:axis], part, *shape[axis + 1 :], fixed=[axis])
    x = d.x(*shape[:axis], part * shape[axis], *shape[axis + 1 :])
    state, piece = inner(first), inner(x, axis, part)
    result = ops.result(ops.tanh(state) + piece)
    y = ops.tensor_iterator()
    y.set_body(openvino.Model([result], [state, piece]))
    ways = (0, part, part, -1), (-1, -part, part, 0)
    y.set_sliced_input(piece, x.output(0), *d.pick(*ways), axis)
    y.set_merged_input(state, first.output(0), result.output(0))
    last = y.get_iter_value(result.output(0), -1)
    return [last, y.get_concatenated_slices(result.output(0), *d.pick(*ways), axis)]
