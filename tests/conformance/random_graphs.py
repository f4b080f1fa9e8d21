"""Makes small random ONNX graphs whose inputs have varying extents.

Each value carries a probe: the array that it holds when every varying extent is PROBE. A step picks
operands whose probes suit its op, so a graph is valid at least there. To add an op, write a
function with @step that calls it on `g`, as in `g.Relu(g.pick())`. A call that the probes rule out
undoes the step. Whether a graph is valid at other extents is for ONNX Runtime to say.
"""

import warnings
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx.reference.ops import op_loop

OPSET = 17
PROBE = 4
SYMBOLS = "abc"
MOST_ELEMENTS = 4096
TO_THE_END = 2**63 - 1
STEPS = []


class UnsuitableError(Exception):
    """The step does not suit the values that it picked."""


@dataclass
class Value:
    name: str
    probe: np.ndarray

    @property
    def shape(self):
        return self.probe.shape

    @property
    def rank(self):
        return self.probe.ndim


def step(weight):
    def register(function):
        STEPS.append((function, weight))
        return function

    return register


def need(condition):
    if not condition:
        raise UnsuitableError


def declare(values):
    """ONNX Runtime needs the shapes of a Loop's first two inputs."""
    return [
        helper.make_tensor_value_info(
            v.name,
            helper.np_dtype_to_tensor_dtype(v.probe.dtype),
            None if v.probe.dtype == np.float32 else v.shape,
        )
        for v in values
    ]


class Loop(op_loop.Loop):
    """ONNX's own joins the rows of an output instead of stacking them."""

    op_domain = ""

    def _run(self, trips, goes_on, *state, context=None, **_):
        rows = [[] for _ in self.body.output_names[1 + len(state) :]]
        for i in range(trips.item()):
            if not goes_on:
                break
            given = zip(self.body.input_names, [np.array(i), goes_on, *state], strict=True)
            goes_on, *results = self.body.run(None, context | dict(given))
            state = results[: len(state)]
            for stack, row in zip(rows, results[len(state) :], strict=True):
                stack.append(row)
        return *state, *[np.array(stack, np.float32) for stack in rows]


def evaluate(model, feed):
    """ONNX's reference answers, or None if it has none."""
    try:
        with warnings.catch_warnings(action="ignore"):
            opsets = None if isinstance(model, onnx.ModelProto) else {"": OPSET}
            return ReferenceEvaluator(model, opsets, new_ops=[Loop]).run(None, feed)
    except (ValueError, IndexError, TypeError, RuntimeError):
        return None


class RandomGraph:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.nodes, self.constants = [], []
        self.inputs = {}  # each one's shape, with a symbol's name for a varying extent
        self.values = []  # the float tensors that steps may pick
        self.probes = {}  # by name
        self.ranks_vary = False
        self.depth = 0  # of the subgraph that is being built
        for _ in range(self.integer(1, 3)):
            self.values.append(self.add_input())
        self.add_steps(self.integer(2, 7))

    # ---- Chance ----

    def integer(self, low, high):
        return int(self.random.integers(low, high + 1))

    def choose(self, *options):
        return options[self.integer(0, len(options) - 1)]

    def reals(self, *shape):
        return np.asarray(self.random.uniform(-1, 1, shape), np.float32)

    def pick(self, suits=lambda _: True):
        """A float tensor, more likely a recent one."""
        options = [value for value in self.values if suits(value)]
        need(options)
        return self.choose(options[-1], self.choose(*options))

    def axis(self, value):
        need(value.rank > 0)
        return self.integer(-value.rank, value.rank - 1)

    # ---- Building ----

    def add_input(self):
        name = f"x{len(self.inputs)}"
        shape = [self.choose(*SYMBOLS, *SYMBOLS, 1, PROBE) for _ in range(self.integer(1, 4))]
        self.inputs[name] = shape
        return self.value(self.reals(*[PROBE if isinstance(d, str) else d for d in shape]), name)

    def value(self, probe, name=None):
        name = name or f"t{len(self.probes)}"
        self.probes[name] = np.asarray(probe)
        return Value(name, self.probes[name])

    def operand(self, given):
        if isinstance(given, Value):
            return given
        array = np.asarray(given)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        constant = self.value(array, f"c{len(self.probes)}")
        self.constants.append(numpy_helper.from_array(array, constant.name))
        return constant

    def __getattr__(self, op):
        def add(*inputs, results=1, **attributes):
            operands = [self.operand(given).name for given in inputs]
            names = [f"t{len(self.probes) + i}" for i in range(results)]
            node = helper.make_node(op, operands, names, names[0], **attributes)
            outputs = [onnx.ValueInfoProto(name=name) for name in names]
            probes = evaluate(helper.make_graph([node], op, [], outputs), self.probes)
            need(probes and all(0 < p.size <= MOST_ELEMENTS and p.ndim <= 5 for p in probes))
            self.nodes.append(node)
            made = [self.value(probe) for probe in probes]
            return made if results > 1 else made[0]

        return add

    def add_steps(self, count):
        """Returns the last one's value."""
        wanted = len(self.values) + count
        functions, weights = zip(*STEPS, strict=True)
        while len(self.values) < wanted:
            nodes, constants = len(self.nodes), len(self.constants)
            function = self.random.choice(functions, p=np.divide(weights, sum(weights)))
            try:
                self.values.append(function(self))
            except UnsuitableError:
                del self.nodes[nodes:], self.constants[constants:]
        return self.values[-1]

    def subgraph(self, build, *probes):
        """`build` takes an input for each probe, and returns the outputs."""
        need(self.depth < 2)
        outer = self.nodes, self.values, self.depth
        inputs = [self.value(probe) for probe in probes]
        floats = [v for v in inputs if v.probe.dtype == np.float32]
        self.nodes, self.values, self.depth = [], self.values + floats, self.depth + 1
        try:
            outputs = [self.Identity(result) for result in build(*inputs)]
            return helper.make_graph(self.nodes, "body", declare(inputs), declare(outputs))
        finally:
            self.nodes, self.values, self.depth = outer

    def extent(self, value=None):
        """An int64 [1] that holds the extent of some axis."""
        value = value or self.pick()
        return self.Gather(self.Shape(value), [self.axis(value)])

    # ---- The result ----

    def model(self):
        """Its outputs are the values that nothing reads."""
        read = {name for node in self.nodes if node.op_type != "Shape" for name in node.input}
        outputs = [v.name for v in self.values if v.name not in read and v.name not in self.inputs]
        outputs = outputs or [self.values[-1].name]
        kind = onnx.TensorProto.FLOAT
        graph = helper.make_graph(
            self.nodes,
            "random",
            [helper.make_tensor_value_info(n, kind, shape) for n, shape in self.inputs.items()],
            [helper.make_tensor_value_info(name, kind, None) for name in outputs],
            self.constants,
        )
        return helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=8
        )

    def feeds(self):
        """With extents that are equal, that are equal or 1, that are any, and that may be 0."""
        same = self.integer(2, 7)
        equal = [[PROBE], [PROBE], [same], [1]]  # the second meets what the first left behind
        for options in [*equal, [1, PROBE], [1, same], [1, 2, 3, 5], [0, 1, PROBE]]:
            extents = {symbol: self.choose(*options) for symbol in SYMBOLS}
            yield {
                name: self.reals(*[extents.get(d, d) for d in shape])
                for name, shape in self.inputs.items()
            }


# ---- Elementwise ----


@step(3)
def unary(g):
    return getattr(g, g.choose("Relu", "Neg", "Abs", "Tanh", "Sigmoid", "Identity"))(g.pick())


@step(10)
def binary(g):
    x = g.pick()
    return getattr(g, g.choose("Add", "Add", "Sub", "Mul", "Max"))(x, g.pick(lambda v: v is not x))


@step(2)
def with_constant(g):
    x = g.pick()
    shape = [g.choose(1, 1, d) for d in x.shape[g.integer(0, x.rank) :]]
    return getattr(g, g.choose("Add", "Mul"))(x, g.reals(*shape))


@step(2)
def where(g):
    return g.Where(g.Greater(g.pick(), 0.1), g.pick(), g.pick())


@step(1)
def softmax(g):
    x = g.pick()
    return g.Softmax(x, axis=g.axis(x))


# ---- Layout ----


@step(2)
def transpose(g):
    x = g.pick(lambda v: v.rank > 1)
    return g.Transpose(x, perm=g.random.permutation(x.rank).tolist())


@step(2)
def unsqueeze(g):
    x = g.pick()
    return g.Unsqueeze(x, [g.integer(0, x.rank)])


@step(1)
def squeeze(g):
    x = g.pick(lambda v: 1 in v.shape)
    return g.Squeeze(x, [x.shape.index(1)])


@step(2)
def reshape(g):
    x = g.pick(lambda v: v.rank > 0)
    computed = g.Concat(g.extent(), [-1], axis=0)
    return g.Reshape(x, g.choose([-1], [0, -1], [-1, 2], [0, 1, -1], computed, g.Shape(g.pick())))


@step(1)
def flatten(g):
    x = g.pick()
    return g.Flatten(x, axis=g.axis(x))


@step(2)
def concat(g):
    x = g.pick()
    axis = g.axis(x)
    rest = np.delete(x.shape, axis).tolist()
    other = g.pick(lambda v: v.rank == x.rank and np.delete(v.shape, axis).tolist() == rest)
    return g.Concat(x, other, axis=axis)


@step(1)
def split(g):
    x = g.pick()
    axis = g.axis(x)
    return g.choose(
        *g.Split(
            x, g.Concat([1], g.Sub(g.Gather(g.Shape(x), [axis]), [1]), axis=0), axis=axis, results=2
        )
    )


@step(3)
def expand(g):
    return g.Expand(g.pick(), g.Shape(g.pick()))


@step(1)
def tile(g):
    x = g.pick(lambda v: v.rank > 0)
    return g.Tile(x, [g.integer(1, 2) for _ in x.shape])


@step(1)
def pad(g):
    x = g.pick(lambda v: v.rank > 0)
    return g.Pad(x, [g.choose(0, 0, 1, 2) for _ in range(2 * x.rank)])


# ---- Slicing and gathering ----


@step(5)
def slice_by_constants(g):
    x = g.pick()
    start, end = g.choose(0, 0, 1, -1, -2, -9), g.choose(1, 2, 4, -1, -9, TO_THE_END, TO_THE_END)
    return g.Slice(x, [start], [end], [g.axis(x)], [g.choose(1, 1, 1, 2, -1)])


@step(3)
def slice_by_extents(g):
    x = g.pick()
    bound = g.Sub(g.Mul(g.extent(), [g.choose(1, 1, -1)]), [g.choose(0, 0, 1, 3, -6)])
    return g.Slice(x, *g.choose(([0], bound), (bound, [TO_THE_END])), [g.axis(x)])


@step(1)
def position_table(g):
    x = g.pick(lambda v: v.rank > 0)
    length = g.Gather(g.Shape(g.choose(x, g.pick())), [-1])
    return g.Add(x, g.Slice(g.reals(g.integer(4, 6)), [0], length))


@step(2)
def gather(g):
    x = g.pick()
    return g.Gather(x, g.choose(0, -1, [0], [-1, 0], [[1, -2]]), axis=g.axis(x))


@step(1)
def look_up(g):
    ids = g.Where(g.Greater(g.pick(), 0.1), g.integer(0, 4), g.integer(-5, -1))
    return g.Gather(g.reals(5, PROBE), ids)


# ---- Reductions and products ----


@step(3)
def reduce(g):
    x = g.pick()
    axes, keepdims = [g.axis(x)], g.integer(0, 1)
    op = g.choose("ReduceSum", "ReduceMean", "ReduceMax")
    if op == "ReduceSum":
        return g.ReduceSum(x, axes, keepdims=keepdims)
    return getattr(g, op)(x, axes=axes, keepdims=keepdims)


@step(3)
def matmul(g):
    return g.MatMul(g.pick(lambda v: v.rank > 0), g.pick(lambda v: v.rank > 0))


@step(2)
def linear(g):
    x = g.pick(lambda v: v.rank > 0)
    return g.Add(g.MatMul(x, g.reals(x.shape[-1], PROBE)), g.reals(PROBE))


@step(1)
def gemm(g):
    x, y = g.pick(lambda v: v.rank == 2), g.pick(lambda v: v.rank == 2)
    addend = g.pick(lambda v: v.rank <= 2)
    need(np.broadcast(np.empty((1, 1)), addend.probe).shape in {(1, 1), (x.shape[0], y.shape[1])})
    return g.Gemm(x, y, addend)


@step(2)
def convolution(g):
    x = g.pick(lambda v: v.rank in (3, 4) and v.probe.size <= 256)
    size, axes = g.choose(1, 3), x.rank - 2
    weight = g.reals(PROBE, x.shape[1], *[size] * axes)
    pads, strides = [size // 2] * 2 * axes, [g.choose(1, 1, 2)] * axes
    return g.Conv(x, weight, g.reals(PROBE), pads=pads, strides=strides)


# ---- Shape arithmetic ----


@step(1)
def scale_by_extent(g):
    count = getattr(g, g.choose("Add", "Sub", "Mul", "Min", "Max"))(g.extent(), g.extent())
    return g.Mul(g.pick(), g.Cast(count, to=onnx.TensorProto.FLOAT))


@step(1)
def count_up(g):
    positions = g.Range(0, g.Squeeze(g.extent(), [0]), g.choose(1, 1, 2))
    return g.Cast(positions, to=onnx.TensorProto.FLOAT)


@step(1)
def fill(g):
    half = numpy_helper.from_array(np.array([0.5], np.float32))
    return g.ConstantOfShape(g.Shape(g.pick()), value=half)


# ---- Shapes that depend on data ----


def count(g):
    """An int64 [1] from 0 to 3."""
    flags = g.Cast(g.Greater(g.pick(), 0.1), to=onnx.TensorProto.INT64)
    return g.Mod(g.Reshape(g.ReduceSum(flags, keepdims=0), [1]), [4])


@step(3)
def select(g):
    x = g.pick(lambda v: v.rank > 0)
    places = g.NonZero(g.Greater(x, g.choose(0.1, -0.4)))
    if g.integer(0, 1):
        return g.GatherND(x, g.Transpose(places))
    return g.Gather(x, g.Gather(places, 0))


@step(2)
def compress(g):
    x, mask = g.pick(lambda v: v.rank > 0), g.Greater(g.pick(lambda v: v.rank == 1), -0.4)
    return g.Compress(x, mask, axis=g.axis(x))


@step(1)
def top_k(g):
    x = g.pick()
    axis = g.axis(x)
    k = g.Min(g.Add(count(g), [1]), g.Gather(g.Shape(x), [axis]))
    return g.TopK(x, k, axis=axis, results=2)[0]


@step(2)
def slice_by_data(g):
    x, bound = g.pick(), g.Sub(count(g), [g.integer(0, 2)])
    bounds = g.choose(([0], bound), (bound, [TO_THE_END]), (bound, g.Add(bound, [2])))
    return g.Slice(x, *bounds, [g.axis(x)], [g.choose(1, 1, 2, -1)])


@step(1)
def range_by_data(g):
    positions = g.Range(g.integer(-1, 0), g.Squeeze(count(g), [0]), 1)
    return g.Cast(positions, to=onnx.TensorProto.FLOAT)


@step(2)
def shape_by_data(g):
    x, n = g.pick(), g.Add(count(g), [g.integer(-1, 1)])
    if g.integer(0, 1):
        return g.Reshape(x, g.Concat(*g.choose((n, [-1]), ([-1], n), (n, g.extent())), axis=0))
    need(n.probe > 0)
    return g.Expand(x, g.Concat(g.Abs(n), g.Shape(x), axis=0))


@step(1)
def squeeze_all(g):
    g.ranks_vary = True
    return g.Squeeze(g.pick())


# ---- Control flow ----


def condition(g):
    compare = getattr(g, g.choose("Equal", "Less", "Greater"))
    return compare(g.extent() if g.integer(0, 1) else count(g), [g.choose(1, 1, 2, PROBE)])


def trips(g):
    number = g.Min(g.extent(), [3]) if g.integer(0, 1) else count(g)
    return g.choose(g.Squeeze(number, [0]), g.integer(1, 3))


def next_state(g, state):
    g.add_steps(g.integer(0, 2))
    other = g.pick(lambda v: v.rank <= state.rank)
    if g.integer(0, 1):
        return g.Add(g.Tanh(state), other)
    if g.integer(0, 1):
        return g.pick(lambda v: v.rank == state.rank)
    return g.Concat(state, other, axis=g.choose(0, g.axis(state)))


@step(4)
def branch(g):
    rank, is_fixed = g.pick().rank, g.integer(0, 2)
    g.ranks_vary |= not is_fixed

    def results():
        g.add_steps(g.integer(0, 2))
        return [g.pick(lambda v: v.rank == rank or not is_fixed) for _ in range(2)]

    sides = {name: g.subgraph(results) for name in ("then_branch", "else_branch")}
    return g.choose(*g.If(condition(g), results=2, **sides))


@step(4)
def loop(g):
    def body(i, goes_on, first, second):
        g.values.append(g.Add(g.pick(), g.Cast(i, to=onnx.TensorProto.FLOAT)))
        goes_on = goes_on if g.integer(0, 2) else g.Squeeze(condition(g), [0])
        return goes_on, next_state(g, first), next_state(g, second), g.pick()

    states = g.pick(), g.pick()
    graph = g.subgraph(body, np.int64(0), True, *[v.probe for v in states])
    most = trips(g)
    *finals, rows = g.Loop(most, True, *states, body=graph, results=3)
    # ONNX leaves the shape of no rows open.
    return g.choose(*finals, rows if isinstance(most, int) else g.Reshape(rows, [-1]))


@step(2)
def scan(g):
    def body(state, _):
        return g.Add(state, g.ReduceMax(g.add_steps(g.integer(0, 2)), keepdims=0)), g.pick()

    state, x = g.pick(), g.pick(lambda v: v.rank > 0)
    graph = g.subgraph(body, state.probe, x.probe[0])
    return g.choose(*g.Scan(state, x, body=graph, num_scan_inputs=1, results=2))
