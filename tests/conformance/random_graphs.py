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


class RandomGraph:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.nodes, self.constants = [], []
        self.inputs = {}  # each one's shape, with a symbol's name for a varying extent
        self.values = []  # the float tensors that steps may pick
        for _ in range(self.integer(1, 3)):
            self.values.append(self.add_input())
        wanted = len(self.values) + self.integer(2, 7)
        functions, weights = zip(*STEPS, strict=True)
        while len(self.values) < wanted:
            self.try_step(self.random.choice(functions, p=np.divide(weights, sum(weights))))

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
        return Value(name, self.reals(*[PROBE if isinstance(d, str) else d for d in shape]))

    def operand(self, given):
        if isinstance(given, Value):
            return given
        array = np.asarray(given)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return Value(self.constants[-1].name, array)

    def __getattr__(self, op):
        def add(*inputs, results=1, **attributes):
            operands = [self.operand(given) for given in inputs]
            names = [f"t{len(self.nodes)}_{i}" for i in range(results)]
            node = helper.make_node(op, [v.name for v in operands], names, names[0], **attributes)
            try:
                with warnings.catch_warnings(action="ignore"):
                    evaluator = ReferenceEvaluator(node, opsets={"": OPSET})
                    probes = evaluator.run(None, {v.name: v.probe for v in operands})
            except (ValueError, IndexError, TypeError, RuntimeError) as error:
                raise UnsuitableError from error
            need(all(0 < probe.size <= MOST_ELEMENTS and probe.ndim <= 5 for probe in probes))
            self.nodes.append(node)
            made = [Value(*pair) for pair in zip(names, probes, strict=True)]
            return made if results > 1 else made[0]

        return add

    def try_step(self, function):
        nodes, constants = len(self.nodes), len(self.constants)
        try:
            self.values.append(function(self))
        except UnsuitableError:
            del self.nodes[nodes:], self.constants[constants:]

    def extent(self, value=None):
        """An int64 [1] that holds the extent of some axis."""
        value = value or self.pick()
        return self.Gather(self.Shape(value), [self.axis(value)])

    # ---- The result ----

    def model(self):
        """Its outputs are the values that nothing reads."""
        read = {name for node in self.nodes if node.op_type != "Shape" for name in node.input}
        outputs = [v.name for v in self.values if v.name not in read and v.name not in self.inputs]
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
        for options in [[PROBE], [same], [1], [1, PROBE], [1, same], [1, 2, 3, 5], [0, 1, PROBE]]:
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
