"""The graphs of onnx.txt as ONNX files, and the parts of the format that it cannot spell."""

from collections.abc import Iterator
from typing import Any

from .files import Field, folder, message
from .graphs import Node, in_order, parameter, read_graphs, weight

TYPES = {"f32": 1, "u8": 2, "i8": 3, "i32": 6, "i64": 7, "boolean": 9, "f16": 10, "f64": 11}
Fields = list[tuple[int, Field]]


def tensor(name: str, node: Node, *content: tuple[int, Field]) -> bytes:
    extents = ((1, extent) for extent in node.shape)
    return message(*extents, (2, TYPES[node.type]), (8, name), *(content or [(9, node.data)]))


def declaration(name: str, node: Node) -> bytes:
    shape = message(*((1, message((2 if isinstance(d, str) else 1, d))) for d in node.shape))
    return message((1, name), (2, message((1, message((1, TYPES[node.type]), (2, shape))))))


def attribute(name: str, value: Any) -> bytes:
    content: Fields
    if isinstance(value, Node) and value.op == "Const":
        kind, content = 4, [(5, tensor("", value))]
    elif isinstance(value, Node):
        kind, content = 5, [(6, graph(value, prefix=name[0]))]
    elif isinstance(value, list):
        kind = 6 if isinstance(value[0], float) else 7
        content = [(kind + 1, number) for number in value]
    else:
        kind = [float, int, str].index(type(value)) + 1
        content = [(kind + 1, value)]
    return message((1, name), *content, (20, kind))


def call(node: Node, inputs: list[str], outputs: list[str]) -> bytes:
    """An op whose name begins with ms_ is one of ONNX Runtime's."""
    domain: Fields = [(7, "com.microsoft")] if node.op.startswith("ms_") else []
    return message(
        *((1, name) for name in inputs),
        *((2, name) for name in outputs),
        (4, node.op.removeprefix("ms_")),
        *((5, attribute(name, value)) for name, value in node.attributes.items()),
        *domain,
    )


def graph(result: Node, prefix: str = "v") -> bytes:
    """`Output(node, slot=i)` stands for a later output of a node, and `Outer(name=)` for a named
    value of an enclosing graph. `Body(inputs..., outputs..., takes=)` lists both in order."""
    names: dict[Node | None, str] = {None: ""}
    fields: Fields = []
    results: list[Node | None] = [result]
    for number, node in enumerate(in_order(result)):
        name = names[node] = node.name or f"{prefix}{number}"
        if node.op == "Parameter":
            fields.append((11, declaration(name, node)))
        elif node.op == "Const":
            fields.append((5, tensor(name, node)))
        elif node.op == "Outer":
            names[node] = node.attributes["name"]
        elif node.op == "Body":
            results = node.inputs[node.attributes["takes"] :]
        elif node.op == "Output":
            names[node] = f"{names[node.inputs[0]]}_{node.attributes['slot']}"
        else:
            outputs = [name] + [f"{name}_{slot}" for slot in range(1, node.outputs)]
            fields.append((1, call(node, [names[given] for given in node.inputs], outputs)))
    return message(*fields, *((12, message((1, names[given]))) for given in results))


def model(opset: int, content: bytes, *more: tuple[int, Field]) -> bytes:
    return message((1, 8), (7, content), (8, message((2, opset))), *more)


def with_weight(op: str, *content: tuple[int, Field], domain: str = "", t: str = "f32") -> bytes:
    node = call(Node(op, attributes={"alpha": 0.5} if domain else {}), ["x", "w"], ["y"])
    return message(
        (1, node + message((7, domain))),
        (5, tensor("w", weight(2, t=t), *content)),
        (11, declaration("x", parameter("n", 2, t=t))),
        (12, message((1, "y"))),
    )


def with_function() -> bytes:
    reference = message((1, "alpha"), (20, 1), (21, "alpha"))
    body = [
        call(Node("Add"), ["a", "b"], ["c"]),
        call(Node("LeakyRelu"), ["c"], ["d"]) + message((5, reference)),
    ]
    function = message(
        (1, "F"), (4, "a"), (4, "b"), (5, "d"), *((7, node) for node in body), (10, "local")
    )
    return model(17, with_weight("F", domain="local"), (25, function))


def with_external_data() -> bytes:
    place = {"location": "model.data", "offset": "4", "length": "8"}
    entries = ((13, message((1, key), (2, text))) for key, text in place.items())
    content = model(17, with_weight("Mul", *entries, (14, 1)))
    return folder({"model.onnx": content, "model.data": weight(3).data})


def seeds() -> Iterator[bytes]:
    for opset, result in read_graphs("onnx.txt"):
        if result.op == "Folder":
            parts = result.attributes.items()
            yield folder({f"{name}.onnx": model(opset, graph(part)) for name, part in parts})
        else:
            yield model(opset, graph(result))
    yield with_function()
    yield with_external_data()
    version = message((1, "qrt.format_version"), (2, "1"))
    yield model(17, with_weight("Add", (4, 1.0), (4, 2.0)), (14, version))
    yield model(17, with_weight("Add", (5, 1), (5, -2), t="i32"))
    yield model(17, with_weight("Add", (7, b"\x01\x02"), t="i64"))
