"""Seeded models that load in milliseconds."""

import json

import numpy as np
import pytest

onnx = pytest.importorskip("onnx")
safetensors = pytest.importorskip("safetensors.numpy")
node = onnx.helper.make_node

WIDTH, CLASSES = 64, 16
WORDS = ["a", "warm", "funny", "dull", "film", "gem", "the", "café", "long", "story"]
VOCABULARY = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]


def normal(seed, *shape):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def save_graph(path, nodes, inputs, outputs, constants=None):
    """`inputs` and `outputs` map names to (dtype, shape)."""

    def declare(values):
        return [
            onnx.helper.make_tensor_value_info(
                name, onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape
            )
            for name, (dtype, shape) in values.items()
        ]

    tensors = [onnx.numpy_helper.from_array(v, name) for name, v in (constants or {}).items()]
    graph = onnx.helper.make_graph(nodes, "test", declare(inputs), declare(outputs), tensors)
    opsets = [onnx.helper.make_opsetid("", 17)]
    onnx.save(onnx.helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
    return path


def arithmetic(path):
    """sum = x + n, and total = the sum of x."""
    return save_graph(
        path,
        [
            node("Cast", ["n"], ["real"], to=onnx.TensorProto.FLOAT),
            node("Add", ["x", "real"], ["sum"]),
            node("ReduceSum", ["x"], ["total"], keepdims=0),
        ],
        {"x": ("float32", ["batch", 4]), "n": ("int64", [4])},
        {"sum": ("float32", ["batch", 4]), "total": ("float32", [])},
    )


def perceptron(path):
    return save_graph(
        path,
        [
            node("MatMul", ["x", "w1"], ["a"], name="first"),
            node("Relu", ["a"], ["b"]),
            node("MatMul", ["b", "w2"], ["y"], name="second"),
        ],
        {"x": ("float32", ["batch", WIDTH])},
        {"y": ("float32", ["batch", CLASSES])},
        {"w1": normal(1, WIDTH, WIDTH), "w2": normal(2, WIDTH, CLASSES)},
    )


def chain(path, layers, width):
    """Gives its input back if that is not negative, after many products."""
    nodes = []
    for i in range(layers):
        nodes += [node("MatMul", [f"v{i}", "w"], [f"p{i}"]), node("Relu", [f"p{i}"], [f"v{i + 1}"])]
    shape = ("float32", ["rows", width])
    weights = {"w": np.eye(width, dtype=np.float32)}
    return save_graph(path, nodes, {"v0": shape}, {f"v{layers}": shape}, weights)


def bert(folder, head="SequenceClassification", labels=("no", "yes"), bias=(0, 0)):
    """One layer, in Hugging Face's layout."""
    positions, layer = 32, "bert.encoder.layer.0."
    tables = {"word": len(VOCABULARY), "position": positions, "token_type": 2}
    weights = {
        f"bert.embeddings.{name}_embeddings.weight": normal(rows, rows, WIDTH)
        for name, rows in tables.items()
    }
    linears = [layer + f"attention.self.{name}" for name in ("query", "key", "value")]
    linears += [layer + f"{name}.dense" for name in ("attention.output", "intermediate", "output")]
    for seed, name in enumerate([*linears, "bert.pooler.dense"]):
        weights[f"{name}.weight"] = normal(seed, WIDTH, WIDTH) / 8
        weights[f"{name}.bias"] = np.zeros(WIDTH, np.float32)
    for name in ("bert.embeddings", layer + "attention.output", layer + "output"):
        weights[f"{name}.LayerNorm.weight"] = np.ones(WIDTH, np.float32)
        weights[f"{name}.LayerNorm.bias"] = np.zeros(WIDTH, np.float32)
    weights["classifier.weight"] = normal(99, len(labels), WIDTH) / 8
    weights["classifier.bias"] = np.array(bias, np.float32)
    config = {
        "model_type": "bert",
        "architectures": [f"BertFor{head}"],
        "vocab_size": len(VOCABULARY),
        "hidden_size": WIDTH,
        "intermediate_size": WIDTH,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "max_position_embeddings": positions,
        "id2label": dict(enumerate(labels)),
    }
    folder.mkdir()
    safetensors.save_file(weights, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "tokenizer_config.json").write_text('{"do_lower_case": false}')
    (folder / "vocab.txt").write_text("\n".join(VOCABULARY) + "\n", encoding="utf-8")
    return folder


def sentences(count, seed=0):
    rng = np.random.default_rng(seed)
    return [" ".join(rng.choice(WORDS, rng.integers(1, 12))) for _ in range(count)]
