"""Tiny embedders and cross-encoders, as sentence-transformers saves them, and its answers."""

import functools
import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import sentence_transformers
import tokenizers
import torch
import transformers
from outcomes import NEWER, edit_json, run_or_refuse

if NEWER:
    from sentence_transformers.sentence_transformer import modules
else:
    from sentence_transformers import models as modules

WIDTH = 8
MODEL = "config_sentence_transformers.json"
TRANSFORMER = "sentence_bert_config.json"

TEXTS = [
    "A warm, funny film.",
    "  The Café in İstanbul is DULL\u2003\n",
    "ΟΔΟΣ ΣΟΦΟΣ. 東京",
    "Title [SEP] The </s> abstract",
    "the story is long and the film is a gem, " * 3 + "but THE END is dull",
]
PAIRS = list(zip(TEXTS, [*TEXTS[:0:-1], " Is it Warm? "], strict=True))

_scratch = tempfile.TemporaryDirectory()


def _write_vocabulary(folder, family):
    corpus = [*TEXTS, "query: Find this"]
    corpus += [text.lower() for text in corpus] + ["cafe istanbul \u03c3"]
    if family == "roberta":
        learner = tokenizers.ByteLevelBPETokenizer()
        special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
        learner.train_from_iterator(corpus, 320, special_tokens=special, show_progress=False)
        learner.save_model(str(folder))
        return
    letters = sorted(set("".join(corpus)) - set(" \n\u2003"))
    words = sorted({word for text in corpus for word in text.split() if word.isalpha()})
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *words]
    tokens = dict.fromkeys(tokens + ["##" + letter for letter in letters])
    (folder / "vocab.txt").write_text("\n".join(tokens) + "\n", encoding="utf-8")
    (folder / "tokenizer_config.json").write_text(json.dumps({"do_lower_case": family != "cased"}))


@functools.cache
def checkpoint(family="cased", labels=0):
    """A transformers folder: an encoder, or a classifier if it has labels. Do not edit it."""
    folder = Path(tempfile.mkdtemp(dir=_scratch.name))
    _write_vocabulary(folder, family)
    config = transformers.AutoConfig.for_model(
        "roberta" if family == "roberta" else "bert",
        vocab_size=320,
        hidden_size=WIDTH,
        intermediate_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        max_position_embeddings=258,
        initializer_range=0.4,
        num_labels=labels or 2,
    )
    kind = transformers.AutoModelForSequenceClassification if labels else transformers.AutoModel
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        kind.from_config(config).save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(folder, model_max_length=40).save_pretrained(folder)
    return folder


def transformer(family="cased", **arguments):
    return modules.Transformer(str(checkpoint(family)), **arguments)


def pooler_transformer(family="cased", **arguments):
    chosen = {"text": {"method": "forward", "method_output_name": "pooler_output"}}
    return transformer(
        family, modality_config=chosen, module_output_name="sentence_embedding", **arguments
    )


def layer_norm(width):
    module = modules.LayerNorm(width)
    for parameter in module.parameters():
        torch.nn.init.normal_(parameter)
    return module


def save_embedder(folder, steps=None, family="cased", **arguments):
    steps = steps or [transformer(family), modules.Pooling(WIDTH)]
    network = sentence_transformers.SentenceTransformer(modules=steps, device="cpu", **arguments)
    network.save(str(folder), create_model_card=False)
    return folder


def save_cross_encoder(folder, labels=1, family="cased", **arguments):
    source = None if "modules" in arguments else str(checkpoint(family, labels))
    network = sentence_transformers.CrossEncoder(source, device="cpu", **arguments)
    network._create_model_card = lambda *_: None  # it is slow, and version 5 cannot turn it off
    network.save(str(folder))
    return folder


def copy_classifier(folder, labels=1, family="cased", **config):
    shutil.copytree(checkpoint(family, labels), folder)
    edit_json(folder / "config.json", **config)
    return folder


def move_transformer(folder, subfolder):
    """Gives the folder the layout of versions before 2."""
    (folder / subfolder).mkdir()
    for file in list(folder.iterdir()):
        if file.is_file() and file.name not in ("modules.json", MODEL):
            file.rename(folder / subfolder / file.name)
    entries = json.loads((folder / "modules.json").read_text())
    entries[0]["path"] = subfolder
    (folder / "modules.json").write_text(json.dumps(entries))
    (folder / "config.json").write_text('{"__version__": "1.2.0"}')


def encode(folder):
    network = sentence_transformers.SentenceTransformer(str(folder), device="cpu")
    return network.encode(TEXTS, batch_size=1)


def predict(folder):
    network = sentence_transformers.CrossEncoder(str(folder), device="cpu")
    return network.predict(PAIRS, batch_size=1).reshape(len(PAIRS), -1)


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def answers(folder, key, *options, may_refuse=()):
    """qrt's "embedding" of each text or "scores" of each pair, or None if it refused."""
    texts = [{"text": text} for text in TEXTS]
    pairs = [{"text": text, "text_pair": pair} for text, pair in PAIRS]
    data = write_rows(folder.parent / "rows.jsonl", texts if key == "embedding" else pairs)
    rows = run_or_refuse(folder, "--data", data, *options, may_refuse=may_refuse)
    return rows and np.array([row[key] for row in rows])
