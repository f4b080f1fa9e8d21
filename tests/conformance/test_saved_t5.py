"""ONNX Runtime decodes with the folder that qrt writes for a T5, and gets qrt's logits."""

import json

import numpy as np
import pytest

from support import qrt, run_tensors

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")
safetensors = pytest.importorskip("safetensors.numpy")

VOCABULARY, WIDTH, HEADS, HEAD_WIDTH, INNER, LAYERS, BUCKETS = 60, 48, 2, 16, 80, 2, 8
FILES = ("encoder_model", "decoder_model", "decoder_with_past_model")


def weight_shapes(flan):
    attended = HEADS * HEAD_WIDTH
    attention = dict.fromkeys("qkv", (attended, WIDTH)) | {"o": (WIDTH, attended)}
    dense = dict.fromkeys(["wi_0", "wi_1"] if flan else ["wi"], (INNER, WIDTH))
    modules = {
        "SelfAttention": attention,
        "EncDecAttention": attention,
        "DenseReluDense": dense | {"wo": (WIDTH, INNER)},
    }
    shapes = dict.fromkeys(["shared", "lm_head"] if flan else ["shared"], (VOCABULARY, WIDTH))
    for stack in ("encoder", "decoder"):
        shapes[f"{stack}.final_layer_norm"] = (WIDTH,)
        shapes[f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias"] = (BUCKETS, HEADS)
        names = [name for name in modules if stack == "decoder" or name != "EncDecAttention"]
        for layer in range(LAYERS):
            for index, name in enumerate(names):
                part = f"{stack}.block.{layer}.layer.{index}"
                shapes[f"{part}.layer_norm"] = (WIDTH,)
                shapes |= {f"{part}.{name}.{key}": shape for key, shape in modules[name].items()}
    return shapes


def write_checkpoint(folder, flan):
    generator = np.random.default_rng(0)
    weights = {
        f"{name}.weight": np.float32(generator.uniform(-0.25, 0.25, shape) + (len(shape) == 1))
        for name, shape in weight_shapes(flan).items()
    }
    config = {
        "model_type": "t5",
        "vocab_size": VOCABULARY,
        "d_model": WIDTH,
        "d_kv": HEAD_WIDTH,
        "d_ff": INNER,
        "num_heads": HEADS,
        "num_layers": LAYERS,
        "relative_attention_num_buckets": BUCKETS,
        "relative_attention_max_distance": 16,
        "feed_forward_proj": "gated-gelu" if flan else "relu",
        "tie_word_embeddings": not flan,
        "decoder_start_token_id": 0,
        "eos_token_id": 1,
    }
    folder.mkdir()
    safetensors.save_file(weights, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config))
    return folder


def run(session, known):
    feed = {entry.name: known[entry.name] for entry in session.get_inputs()}
    names = [entry.name.replace("present", "past_key_values") for entry in session.get_outputs()]
    return dict(zip(names, session.run(None, feed), strict=True))


def logits_token_by_token(folder, approach, feed):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.add_session_config_entry("session.x64quantprecision", "1")  # exact without VNNI too
    if approach == "weights":  # at higher levels it rounds the activations as well
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    encoder, first, later = (
        onnxruntime.InferenceSession(folder / f"{name}.onnx", options) for name in FILES
    )
    known = {
        "encoder_hidden_states": run(encoder, feed)["last_hidden_state"],
        "encoder_attention_mask": feed["attention_mask"],
    }
    logits = []
    for tokens in feed["decoder_input_ids"].T:
        known |= run(later if logits else first, known | {"input_ids": tokens[:, None]})
        logits.append(known["logits"])
    return np.concatenate(logits, axis=1)


# Between INT8 products, qrt's attention has operands of fewer bits.
@pytest.mark.parametrize(("approach", "tolerance"), [("weights", 1e-4), ("dynamic", 0.05)])
@pytest.mark.parametrize("flan", [False, True])
def test_onnx_runtime_gives_the_same_logits(flan, approach, tolerance, tmp_path):
    saved = tmp_path / "int8"
    qrt("quantize", write_checkpoint(tmp_path / "t5", flan), "--approach", approach, "-o", saved)
    for name in FILES:
        onnx.checker.check_model(saved / f"{name}.onnx", full_check=True)

    generator = np.random.default_rng(1)
    feed = {
        "input_ids": generator.integers(VOCABULARY, size=(2, 19)),
        "attention_mask": np.int64(np.arange(19) < [[19], [11]]),
        "decoder_input_ids": generator.integers(VOCABULARY, size=(2, 21)),
    }
    expected = run_tensors(saved, feed)["logits"]
    error = logits_token_by_token(saved, approach, feed) - expected
    assert np.linalg.norm(error) < tolerance * np.linalg.norm(expected)
