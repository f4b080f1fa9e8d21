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


def recurrent(path):
    nodes = [node("LSTM", ["x", "w", "r"], ["y"], hidden_size=4)]
    weights = {"w": normal(1, 1, 16, 8) / 4, "r": normal(2, 1, 16, 4) / 4}
    inputs, outputs = {"x": ("float32", ["t", 1, 8])}, {"y": ("float32", ["t", 1, 1, 4])}
    return save_graph(path, nodes, inputs, outputs, weights)


def convolutional(path, channels, size):
    """Gives ten scores for an image."""
    return save_graph(
        path,
        [
            node("Conv", ["x", "w1"], ["a"], name="first", strides=[2, 2]),
            node("Relu", ["a"], ["b"]),
            node("Conv", ["b", "w2"], ["c"], name="second", pads=[1] * 4),
            node("Add", ["b", "c"], ["d"]),
            node("MaxPool", ["d"], ["e"], kernel_shape=[2, 2]),
            node("ReduceMean", ["e"], ["f"], axes=[2, 3], keepdims=0),
            node("MatMul", ["f", "w3"], ["logits"], name="last"),
        ],
        {"x": ("float32", ["batch", channels, size, size])},
        {"logits": ("float32", ["batch", 10])},
        {
            "w1": normal(1, 8, channels, 3, 3),
            "w2": normal(2, 8, 8, 3, 3) / 8,
            "w3": normal(3, 8, 10),
        },
    )


def save_checkpoint(folder, weights, config):
    folder.mkdir(parents=True)
    safetensors.save_file(weights, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config))


def bert(
    folder,
    head="SequenceClassification",
    labels=("no", "yes"),
    bias=(0, 0),
    *,
    width=WIDTH,
    positions=32,
    ids=None,
):
    """One layer, in Hugging Face's layout. With `ids`, it has so many, used or not."""
    layer = "bert.encoder.layer.0."
    tables = {"word": ids or len(VOCABULARY), "position": positions, "token_type": 2}
    weights = {
        f"bert.embeddings.{name}_embeddings.weight": normal(rows, rows, width)
        for name, rows in tables.items()
    }
    linears = [layer + f"attention.self.{name}" for name in ("query", "key", "value")]
    linears += [layer + f"{name}.dense" for name in ("attention.output", "intermediate", "output")]
    for seed, name in enumerate([*linears, "bert.pooler.dense"]):
        weights[f"{name}.weight"] = normal(seed, width, width) / 8
        weights[f"{name}.bias"] = np.zeros(width, np.float32)
    for name in ("bert.embeddings", layer + "attention.output", layer + "output"):
        weights[f"{name}.LayerNorm.weight"] = np.ones(width, np.float32)
        weights[f"{name}.LayerNorm.bias"] = np.zeros(width, np.float32)
    last = "qa_outputs" if head == "QuestionAnswering" else "classifier"
    weights[f"{last}.weight"] = normal(99, len(labels), width) / 8
    weights[f"{last}.bias"] = np.array(bias, np.float32)
    config = {
        "model_type": "bert",
        "architectures": [f"BertFor{head}" if head else "BertModel"],
        "vocab_size": tables["word"],
        "hidden_size": width,
        "intermediate_size": width,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "max_position_embeddings": positions,
        "id2label": dict(enumerate(labels)),
    }
    save_checkpoint(folder, weights, config)
    (folder / "tokenizer_config.json").write_text('{"do_lower_case": false}')
    (folder / "vocab.txt").write_text("\n".join(VOCABULARY) + "\n", encoding="utf-8")
    return folder


def t5(folder, width=32):
    """One layer on each side, with a tied head."""
    tokenizers = pytest.importorskip("tokenizers")
    pieces = ["<pad>", "</s>", "<unk>", "▁", *[f"▁{word}" for word in WORDS]]
    weights = {"shared.weight": normal(0, len(pieces), width)}
    for stack, attentions in ("encoder", ["Self"]), ("decoder", ["Self", "EncDec"]):
        first = f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"
        weights[first] = normal(1, 32, 2)
        weights[f"{stack}.final_layer_norm.weight"] = np.ones(width, np.float32)
        parts = [[f"{kind}Attention.{name}" for name in "qkvo"] for kind in attentions]
        for index, part in enumerate([*parts, ["DenseReluDense.wi", "DenseReluDense.wo"]]):
            layer = f"{stack}.block.0.layer.{index}."
            weights[f"{layer}layer_norm.weight"] = np.ones(width, np.float32)
            for name in part:
                weights[f"{layer}{name}.weight"] = normal(len(weights), width, width) / 8
    sizes = {"d_model": width, "d_ff": width, "d_kv": width // 2, "num_heads": 2, "num_layers": 1}
    tokens = {"vocab_size": len(pieces), "decoder_start_token_id": 0, "eos_token_id": 1}
    save_checkpoint(folder, weights, {"model_type": "t5", **sizes, **tokens})
    tokenizer = tokenizers.Tokenizer(tokenizers.models.Unigram([(p, -1) for p in pieces], 2))
    tokenizer.add_special_tokens(pieces[:3])
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    tokenizer.decoder = tokenizers.decoders.Metaspace()
    tokenizer.post_processor = tokenizers.processors.TemplateProcessing(
        "$A </s>", "$A </s> $B </s>", [("</s>", 1)]
    )
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def sentences(count, seed=0):
    rng = np.random.default_rng(seed)
    return [" ".join(rng.choice(WORDS, rng.integers(1, 12))) for _ in range(count)]
