"""A checkpoint of one layer for each architecture."""

import json
import math
import struct
from collections.abc import Iterator
from typing import Any

from .files import folder

Shapes = dict[str, list[int]]
WIDTHS = {"F32": 4, "F16": 2, "BF16": 2, "F64": 8}
SIZES = {"vocab_size": 5, "max_position_embeddings": 6, "id2label": dict(enumerate("abcd"))}
BERT = SIZES | {"hidden_size": 4, "intermediate_size": 4, "num_attention_heads": 2}
BERT |= {"num_hidden_layers": 1, "type_vocab_size": 2, "hidden_act": "gelu", "pad_token_id": 1}
BERT |= {"layer_norm_eps": 1e-5, "embedding_size": 4}
DISTILBERT = SIZES | {"dim": 4, "hidden_dim": 4, "n_heads": 2, "n_layers": 1}
T5 = {"vocab_size": 5, "d_model": 4, "d_kv": 2, "d_ff": 4, "num_heads": 2, "num_layers": 1}
T5 |= {"relative_attention_num_buckets": 4, "relative_attention_max_distance": 8}


def modules(prefix: str, linears: str, norms: str) -> Shapes:
    weights = {f"{prefix}{name}.weight": [4, 4] for name in linears.split()}
    weights |= {f"{prefix}{name}.weight": [4] for name in norms.split()}
    return weights | {name.replace(".weight", ".bias"): [4] for name in weights}


def encoder(kind: str) -> Shapes:
    tables = {"word": 5, "position": 6, "token_type": 2}
    shapes = {f"embeddings.{name}_embeddings.weight": [rows, 4] for name, rows in tables.items()}
    shapes |= modules("", "pooler.dense", "embeddings.LayerNorm")
    if kind == "distilbert":
        linears = " ".join(f"attention.{name}_lin" for name in ("q", "k", "v", "out"))
        norms = "sa_layer_norm output_layer_norm"
        return shapes | modules("transformer.layer.0.", f"{linears} ffn.lin1 ffn.lin2", norms)
    if kind == "mpnet":
        shapes["encoder.relative_attention_bias.weight"] = [32, 2]
        attention = "attn.q attn.k attn.v attn.o", "LayerNorm"
    else:
        attention = "self.query self.key self.value output.dense", "output.LayerNorm"
    shapes |= modules("encoder.layer.0.attention.", *attention)
    return shapes | modules(
        "encoder.layer.0.", "intermediate.dense output.dense", "output.LayerNorm"
    )


def t5(inner: str) -> Shapes:
    shapes = {"shared.weight": [5, 4]}
    for stack, attentions in (("encoder", ["Self"]), ("decoder", ["Self", "EncDec"])):
        parts = [(f"{kind}Attention", "q k v o") for kind in attentions]
        for number, (part, names) in enumerate([*parts, ("DenseReluDense", f"{inner} wo")]):
            linears = " ".join(f"{part}.{name}" for name in names.split())
            shapes |= modules(f"{stack}.block.0.layer.{number}.", linears, "layer_norm")
        shapes[f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"] = [4, 2]
        shapes[f"{stack}.final_layer_norm.weight"] = [4]
    return {name: shape for name, shape in shapes.items() if name.endswith("weight")}


def safetensors(shapes: Shapes, dtype: str = "F32") -> bytes:
    """All the tensors share their bytes, to keep the file small."""
    sizes = {name: math.prod(shape) * WIDTHS[dtype] for name, shape in shapes.items()}
    entries = {
        name: {"dtype": dtype, "shape": shape, "data_offsets": [0, sizes[name]]}
        for name, shape in shapes.items()
    }
    header = json.dumps(entries, separators=(",", ":")).encode()
    data = bytes(56 + i % 7 for i in range(max(sizes.values())))
    return struct.pack("<Q", len(header)) + header + data


def config(name: str, head: str, sizes: dict[str, Any]) -> dict[str, str | bytes]:
    named = {"model_type": name.lower(), "architectures": [name + head]}
    return {"config.json": json.dumps(named | sizes)}


def sentence_files() -> dict[str, str | bytes]:
    """sentence-transformers' files, with every module."""
    kinds = ["Transformer", "Pooling", "Dense", "LayerNorm", "Normalize"]
    paths = ["", "1", "2", "3", "4"]
    settings = {
        "modules.json": [
            {"type": f"sentence_transformers.models.{kind}", "path": path}
            for kind, path in zip(kinds, paths, strict=True)
        ],
        "config_sentence_transformers.json": {
            "__version__": {"sentence_transformers": "5.1.2"},
            "truncate_dim": 3,
        },
        "sentence_bert_config.json": {"config_args": {"hidden_act": "gelu"}},
        "1/config.json": {"pooling_mode": ["cls", "mean"]},
        "2/config.json": {"out_features": 4, "use_residual": True},
        "3/config.json": {"dimension": 4},
    }
    dense = {"linear.weight": [4, 8], "linear.bias": [4], "residual.weight": [4, 8]}
    files: dict[str, str | bytes] = {name: json.dumps(value) for name, value in settings.items()}
    files["2/model.safetensors"] = safetensors(dense)
    files["3/model.safetensors"] = safetensors(modules("", "", "norm"))
    return files


def seeds() -> Iterator[bytes]:
    bare = config("Bert", "Model", BERT) | {"model.safetensors": safetensors(encoder("bert"))}
    yield folder(bare | sentence_files())

    two_layers = modules("", "classifier.dense classifier.out_proj", "")
    for name, head, weights, dtype in (
        ("Bert", "ForSequenceClassification", modules("", "classifier", ""), "F32"),
        ("Bert", "ForTokenClassification", modules("", "classifier", ""), "F64"),
        (
            "Bert",
            "ForQuestionAnswering",
            {"qa_outputs.weight": [2, 4], "qa_outputs.bias": [2]},
            "F32",
        ),
        (
            "DistilBert",
            "ForSequenceClassification",
            modules("", "pre_classifier classifier", ""),
            "F16",
        ),
        ("Roberta", "ForSequenceClassification", two_layers, "F32"),
        ("Electra", "ForSequenceClassification", two_layers, "F32"),
        ("MPNet", "Model", {}, "F32"),
    ):
        content = safetensors(encoder(name.lower()) | weights, dtype)
        sizes = DISTILBERT if name == "DistilBert" else BERT
        yield folder(config(name, head, sizes) | {"model.safetensors": content})

    generating = "ForConditionalGeneration"
    for head, dtype in ((generating, "F32"), ("EncoderModel", "BF16")):
        yield folder(config("T5", head, T5) | {"model.safetensors": safetensors(t5("wi"), dtype)})
    shards = {"a.safetensors": t5("wi_0 wi_1"), "b.safetensors": {"lm_head.weight": [5, 4]}}
    index = {"weight_map": {name: file for file, shapes in shards.items() for name in shapes}}
    yield folder(
        config("MT5", generating, T5 | {"tie_word_embeddings": True})
        | {"model.safetensors.index.json": json.dumps(index)}
        | {file: safetensors(shapes) for file, shapes in shards.items()}
    )
