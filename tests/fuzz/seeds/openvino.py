"""The graphs of openvino.txt as IR."""

from collections.abc import Iterator
from typing import Any

from .files import folder
from .graphs import Node, in_order, read_graphs


def spelled(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ",".join("?" if isinstance(part, str) else str(part) for part in value)
    return str(value).lower()


def layer(number: int, node: Node, opset: int, data: dict[str, Any]) -> str:
    attributes = " ".join(f'{name}="{spelled(value)}"' for name, value in data.items())
    inputs = "".join(f'<port id="{slot}"/>' for slot in range(len(node.inputs)))
    outputs = "".join(
        f'<port id="{9 + slot}" names="v{number}_{slot}"/>' for slot in range(node.outputs)
    )
    return (
        f'<layer id="{number}" name="l{number}" type="{node.op}" version="opset{opset}">'
        f"<data {attributes}/><input>{inputs}</input><output>{outputs}</output></layer>\n"
    )


def network(opset: int, result: Node) -> bytes:
    nodes = in_order(Node("Result", [result], outputs=0))
    layers, edges, weights = "", "", b""
    for number, node in enumerate(nodes):
        data = dict(node.attributes)
        if node.op in ("Parameter", "Const"):
            data = {"element_type": node.type, "shape": node.shape}
        if node.op == "Const":
            data |= {"offset": len(weights), "size": len(node.data)}
            weights += node.data + bytes(-len(node.data) % 8)
        layers += layer(number, node, opset, data)
        for slot, given in enumerate(filter(None, node.inputs)):
            edges += (
                f'<edge from-layer="{nodes.index(given)}" from-port="9" '
                f'to-layer="{number}" to-port="{slot}"/>\n'
            )
    xml = f'<net version="11"><layers>\n{layers}</layers><edges>\n{edges}</edges></net>'
    return folder({"model.xml": xml, "model.bin": weights})


def seeds() -> Iterator[bytes]:
    for opset, result in read_graphs("openvino.txt"):
        yield network(opset, result)
