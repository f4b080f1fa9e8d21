"""A tiny RoBERTa equals the BERT that is made of its weights, and its INT8 file is standard."""

import json

import numpy as np
import pytest

from support import qrt, run_tensors

onnxruntime = pytest.importorskip("onnxruntime")

VOCABULARY, POSITIONS, WIDTH, LAYERS, PAD = 50, 20, 32, 2, 1
LINEARS = ["attention.self.query", "attention.self.key", "attention.self.value"]
LINEARS += ["attention.output.dense", "intermediate.dense", "output.dense"]


def random_weights():
    shapes = {
        "embeddings.word_embeddings.weight": (VOCABULARY, WIDTH),
        "embeddings.position_embeddings.weight": (POSITIONS, WIDTH),
        "embeddings.token_type_embeddings.weight": (1, WIDTH),
    }
    linears, norms = ["classifier.dense"], ["embeddings.LayerNorm"]
    for layer in (f"encoder.layer.{i}" for i in range(LAYERS)):
        linears += [f"{layer}.{name}" for name in LINEARS]
        norms += [f"{layer}.attention.output.LayerNorm", f"{layer}.output.LayerNorm"]
    shapes |= {f"{name}.weight": (WIDTH, WIDTH) for name in linears}
    shapes |= {f"{name}.bias": (WIDTH,) for name in linears + norms}
    shapes |= {"classifier.out_proj.weight": (2, WIDTH), "classifier.out_proj.bias": (2,)}
    generator = np.random.default_rng(0)
    weights = {name: generator.normal(0, 0.15, shape) for name, shape in shapes.items()}
    return weights | {f"{name}.weight": np.ones(WIDTH) for name in norms}


def save(folder, family, weights):
    folder.mkdir()
    header, data = {}, b""
    for name, array in weights.items():
        start, data = len(data), data + array.astype("<f4").tobytes()
        header[name] = {"dtype": "F32", "shape": array.shape, "data_offsets": [start, len(data)]}
    text = json.dumps(header).encode()
    (folder / "model.safetensors").write_bytes(len(text).to_bytes(8, "little") + text + data)
    config = {
        "model_type": family.lower(),
        "architectures": [f"{family}ForSequenceClassification"],
        "vocab_size": VOCABULARY,
        "max_position_embeddings": len(weights["embeddings.position_embeddings.weight"]),
        "type_vocab_size": 1,
        "hidden_size": WIDTH,
        "intermediate_size": WIDTH,
        "num_attention_heads": 2,
        "num_hidden_layers": LAYERS,
    }
    (folder / "config.json").write_text(json.dumps(config))
    return folder


@pytest.fixture
def feed():
    mask = (np.arange(POSITIONS - PAD - 1) < np.array([[18], [3], [9], [12]])).astype(np.int64)
    ids = np.random.default_rng(1).integers(PAD + 1, VOCABULARY, mask.shape)
    return {"input_ids": np.where(mask, ids, PAD), "attention_mask": mask}


@pytest.fixture
def roberta(tmp_path):
    return save(tmp_path / "roberta", "Roberta", random_weights())


def test_positions_count_the_tokens_that_are_not_padding(roberta, feed, tmp_path):
    weights = {
        name.replace("classifier.dense", "pooler.dense").replace(".out_proj", ""): array
        for name, array in random_weights().items()
    }
    table = "embeddings.position_embeddings.weight"
    bert = save(tmp_path / "bert", "Bert", weights | {table: weights[table][PAD + 1 :]})
    expected = run_tensors(bert, feed | {"token_type_ids": 0 * feed["input_ids"]})["logits"]
    for array in feed.values():  # padding after the first token moves no other's position
        array[1, 1:] = np.roll(array[1, 1:], 5)
    np.testing.assert_allclose(run_tensors(roberta, feed)["logits"], expected, atol=1e-5)


def test_int8_runs_in_onnx_runtime_and_is_fused_and_packed_again(roberta, feed, tmp_path):
    data, saved = tmp_path / "data.npz", tmp_path / "int8.onnx"
    np.savez(data, **feed)
    qrt("quantize", roberta, "--data", data, "--approach", "static", "-o", saved)
    (expected,) = onnxruntime.InferenceSession(saved).run(["logits"], feed)
    np.testing.assert_allclose(run_tensors(saved, feed)["logits"], expected, atol=0.02)
    np.testing.assert_allclose(run_tensors(roberta, feed)["logits"], expected, atol=0.05)
    for model in (roberta, saved):
        profile = qrt("run", model, "-d", "CPU", "-i", data, "--profile")["profile"]
        ops = [row["op"] for row in profile]
        assert (ops.count("Pack"), ops.count("Embedding"), ops.count("Attention")) == (1, 1, LAYERS)
        assert "MatMul" not in ops
