"""Published models and data sets, for the tests that compare qrt with another library.

Such a test is valid on any model and any text. So where the published files are absent, it gets
seeded ones in the same formats, and the test's summary says so. A test that expects a published
score or a trained model's answer uses support.model_path and shared_path instead, and is skipped.
"""

import collections
import functools
import json
import random
import string
import tempfile
from pathlib import Path

import pytest

from support import MODELS, REPLACED, ROOT, SHARED

SENTENCES = (ROOT / "examples" / "sentences.txt").read_text(encoding="utf-8").splitlines()
FOREIGN = [
    "Ședința s-a încheiat târziu, după trei ore.",
    "Ångström's naïve café in São Paulo cost $42.50 — Straße 1871!",
    "東京 is larger than Kraków; Οδυσσέας и Йод.",
]
TEXTS = [*SENTENCES, *FOREIGN, string.printable.strip()]
TAGS = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]
TINY = {
    "hidden_size": 24,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "initializer_range": 0.3,
}
MINILM = {"hidden_size": 384, "intermediate_size": 1536, "num_attention_heads": 12}

_scratch = tempfile.TemporaryDirectory()


def model(name, *, weights=True):
    """The folder that scripts/download-model makes for `name`, or a seeded one."""
    return MODELS / name if (MODELS / name).exists() else _seeded_model(name, weights)


def data(relative):
    """A file under the shared folder's data/, or a seeded one."""
    path = SHARED / "data" / relative
    return path if path.exists() else _seeded_data(relative)


# ---- Tokenizers, learned from TEXTS, with the special tokens and files of the published ones ----


def _wordpiece(folder, transformers, lower):
    text = " ".join(TEXTS).lower() if lower else " ".join(TEXTS)
    letters = sorted(set(text) - set(string.whitespace))
    words = [word for word, _ in collections.Counter(text.split()).most_common(600)]
    endings = [word[-size:] for word in words for size in (2, 3)]
    tokens = ["[PAD]", *(f"[unused{i}]" for i in range(99)), "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    tokens += [*letters, *words, *("##" + part for part in letters + endings)]
    (folder / "vocab.txt").write_text("\n".join(dict.fromkeys(tokens)) + "\n", encoding="utf-8")
    return transformers.BertTokenizerFast(
        str(folder / "vocab.txt"), do_lower_case=lower, model_max_length=512
    )


def _sentencepiece(path, **special_ids):
    with path.open("wb") as file:
        pytest.importorskip("sentencepiece").SentencePieceTrainer.train(
            sentence_iterator=iter(TEXTS),
            model_writer=file,
            vocab_size=600,
            character_coverage=1.0,
            num_threads=1,
            minloglevel=2,
            **special_ids,
        )
    return str(path)


def _t5_pieces(folder, transformers):
    _sentencepiece(folder / "spiece.model", pad_id=0, eos_id=1, unk_id=2, bos_id=-1)
    return transformers.T5TokenizerFast.from_pretrained(folder, model_max_length=512)


def _xlm_pieces(folder, transformers):
    path = _sentencepiece(folder / "sentencepiece.bpe.model")
    mask = transformers.AddedToken("<mask>", lstrip=True, normalized=False, special=True)
    return transformers.XLMRobertaTokenizerFast(path, mask_token=mask, model_max_length=512)


def _byte_pairs(folder, transformers):
    learner = pytest.importorskip("tokenizers").ByteLevelBPETokenizer()
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    learner.train_from_iterator(TEXTS, 900, show_progress=False, special_tokens=special)
    return transformers.RobertaTokenizerFast(*learner.save_model(str(folder)), model_max_length=512)


_uncased = functools.partial(_wordpiece, lower=True)
_cased = functools.partial(_wordpiece, lower=False)

# ---- Models ----

T5 = {"d_model": 32, "d_kv": 16, "d_ff": 48, "num_layers": 2, "num_heads": 2}
T5 |= {"decoder_start_token_id": 0, "tie_word_embeddings": False}
ROBERTA = {**TINY, "max_position_embeddings": 514, "type_vocab_size": 1}
DISTILBERT = {**TINY, "hidden_dim": 32}

# For each name: its tokenizer, its class in transformers, and its configuration.
SEEDED = {
    "bert-base-uncased": (_uncased, "BertModel", {"vocab_size": 30522}),  # at its full size
    "bert-base-cased": (_cased, "BertModel", TINY),
    "bert-ner": (_cased, "BertForTokenClassification", {**TINY, "id2label": dict(enumerate(TAGS))}),
    "distilbert-sst2": (_uncased, "DistilBertForSequenceClassification", DISTILBERT),
    "distilbert-squad": (_cased, "DistilBertForQuestionAnswering", DISTILBERT),
    "minilm": (_uncased, "BertModel", {**MINILM, "num_hidden_layers": 2}),
    "minilm-onnx": (_uncased, "BertModel", TINY),
    "t5-small": (_t5_pieces, "T5ForConditionalGeneration", T5),
    "flan-t5-small": (
        _t5_pieces,
        "T5ForConditionalGeneration",
        {**T5, "feed_forward_proj": "gated-gelu"},
    ),
    "roberta-base": (_byte_pairs, "RobertaModel", ROBERTA),
    "xlm-roberta-base": (_xlm_pieces, "XLMRobertaModel", ROBERTA),
}


@functools.cache
def _seeded_model(name, weights):
    REPLACED.append(MODELS / name)
    transformers = pytest.importorskip("transformers")
    make_tokenizer, class_name, settings = SEEDED[name.removesuffix("-weights")]
    folder = Path(tempfile.mkdtemp(dir=_scratch.name), name)
    folder.mkdir()
    tokenizer = make_tokenizer(folder, transformers)
    tokenizer.save_pretrained(folder)
    if name == "distilbert-sst2":
        (folder / "tokenizer.json").unlink()
    # Like the published files, these leave the tokenizer's class to config.json.
    saved = json.loads((folder / "tokenizer_config.json").read_text(encoding="utf-8"))
    kept = {key: saved[key] for key in ("do_lower_case", "model_max_length") if key in saved}
    (folder / "tokenizer_config.json").write_text(json.dumps(kept))
    family = class_name.removesuffix("Model").partition("For")[0]
    config = getattr(transformers, f"{family}Config")(**{"vocab_size": len(tokenizer)} | settings)
    config.save_pretrained(folder)
    if weights:
        pytest.importorskip("torch").manual_seed(0)
        getattr(transformers, class_name)(config).save_pretrained(folder)
    return folder


# ---- Data sets ----


def _squad(generator):
    """Each context fits one window, since transformers ranks windows by another score."""

    def paragraph(index):
        context = " ".join(generator.choices(TEXTS[:-1], k=generator.randrange(8, 13)))
        answers = [{"text": context.split()[0]}]
        question = {"id": str(index), "question": generator.choice(SENTENCES), "answers": answers}
        return {"context": context, "qas": [question]}

    return [json.dumps({"data": [{"paragraphs": list(map(paragraph, range(600)))}]})]


@functools.cache
def _seeded_data(relative):
    REPLACED.append(SHARED / "data" / relative)
    generator = random.Random(relative)
    texts = [" ".join(generator.choices(SENTENCES + FOREIGN, k=2)) for _ in range(1000)]
    sst2 = [f"{text}\t{i % 2}" for i, text in enumerate(texts)]
    mrpc = [f"{i % 2}\t{i}\t{i}\t{text}\t{texts[i - 1]}" for i, text in enumerate(texts)]
    lines = {
        "sst2": ["sentence\tlabel", *sst2],
        "mrpc": ["Quality\t#1 ID\t#2 ID\t#1 String\t#2 String", *mrpc],
        "squad": _squad(generator),
        "wmt16": texts,
    }[relative.partition("/")[0]]
    path = Path(_scratch.name, relative)
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path
