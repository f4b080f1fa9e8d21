"""Small graphs, written as nested calls in onnx.txt and openvino.txt.

A name with a capital is an op. `x(...)` is an input of that shape, where a text is a free extent,
and `w(...)` is a weight; `t=` gives the type. Numbers and lists of them are constants.
"""

import math
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

LETTERS = {"f32": "f", "f16": "e", "f64": "d", "u8": "B", "i8": "b", "i32": "i", "i64": "q"}
LETTERS["boolean"] = "?"


@dataclass(eq=False)
class Node:
    op: str  # "Parameter" for an input and "Const" for a constant
    inputs: list["Node | None"] = field(default_factory=list)
    attributes: dict[str, Any] = field(default_factory=dict)
    outputs: int = 1
    type: str = "f32"
    shape: tuple[int | str, ...] = ()
    data: bytes = b""
    name: str = ""


def parameter(*shape: int | str, t: str = "f32", name: str = "") -> Node:
    return Node("Parameter", type=t, shape=shape, name=name)


def weight(*shape: int, t: str = "f32", of: list[Any] | None = None) -> Node:
    numbers = of or [(i % 5 + 1) / 4 if t[0] == "f" else i % 3 for i in range(math.prod(shape))]
    data = struct.pack(f"<{len(numbers)}{LETTERS[t]}", *numbers)
    return Node("Const", type=t, shape=shape, data=data)


def as_node(given: Any) -> Node | None:
    if given is None or isinstance(given, Node):
        return given
    numbers, shape = (given, [len(given)]) if isinstance(given, list) else ([given], [])
    return weight(*shape, t="f32" if float in map(type, numbers) else "i64", of=numbers)


class Names(dict[str, Any]):
    def __missing__(self, op: str) -> Callable[..., Node]:
        return lambda *inputs, outputs=1, **attributes: Node(
            op, [as_node(given) for given in inputs], attributes, outputs
        )


def in_order(*results: Node | None) -> list[Node]:
    """Every node that the results need, each after its inputs."""
    nodes: list[Node] = []

    def visit(node: Node | None) -> None:
        if node and node not in nodes:
            for given in node.inputs:
                visit(given)
            nodes.append(node)

    for result in results:
        visit(result)
    return nodes


def read_graphs(name: str) -> Iterator[tuple[int, Node]]:
    """An entry is an opset, then statements of which the last is the result. It goes on over
    indented lines."""
    text = Path(__file__).with_name(name).read_text().replace("\n ", " ")
    for entry in text.splitlines():
        if entry[:1].isdigit():
            opset, _, code = entry.partition(" ")
            steps, _, result = code.rpartition(";")
            names = Names(x=parameter, w=weight)
            exec(steps, {}, names)
            yield int(opset), eval(result, {}, names)
