"""Has transformers save tiny text models with their tokenizers, with seeded settings."""

import functools
import io
import json
import random
import string

import sentencepiece
import tokenizers
import torch
import transformers
from outcomes import NEWER, edit_json

CORPUS = [
    "Wolfgang Schäuble met Clément Delangue in São Paulo, and didn't stay for long.",
    "The lighthouse of Varnholm was built by Åsa Lindqvist in 1871; it's still there.",
    "Who wrote the report? Ada Lovelace wrote it (mostly) in London, for $5.00 a page.",
    "A naïve café in Zürich serves 東京 coffee to the UN's visitors from Kraków!",
    "Nothing here is capitalized but the first word, which is how most sentences go.",
]
CONFIG = "tokenizer_config.json"

# ---- Vocabularies ----


def write_wordpiece(folder, lower=False, special=("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")):
    """Every other word is a token; the rest are spelled out."""
    text = " ".join(CORPUS)
    text = tokenizers.normalizers.BertNormalizer().normalize_str(text) if lower else text
    letters = sorted(set(text + string.ascii_lowercase) - {" "})
    words = [word for word in text.split() if word.isalpha()]
    pieces = [word[:2] for word in words] + ["##" + word[-3:] for word in words]
    tokens = [*special, *letters, *("##" + c for c in letters), *words[::2], *pieces]
    (folder / "vocab.txt").write_text("\n".join(dict.fromkeys(tokens)) + "\n", encoding="utf-8")


def write_byte_pairs(folder):
    learner = tokenizers.ByteLevelBPETokenizer()
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    learner.train_from_iterator(CORPUS, 330, show_progress=False, special_tokens=special)
    learner.save_model(str(folder))


@functools.cache
def sentencepiece_model(**special_ids):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(CORPUS),
        model_writer=model,
        vocab_size=110,
        hard_vocab_limit=False,
        character_coverage=1.0,
        num_threads=1,
        minloglevel=2,
        **special_ids,
    )
    return model.getvalue()


def write_vocabulary(folder, family, lower=False):
    if family in ("t5", "mt5"):
        model = sentencepiece_model(pad_id=0, eos_id=1, unk_id=2, bos_id=-1)
        (folder / "spiece.model").write_bytes(model)
    elif family in ("xlm-roberta", "camembert"):
        (folder / "sentencepiece.bpe.model").write_bytes(sentencepiece_model())
    elif family == "roberta":
        write_byte_pairs(folder)
    elif family == "mpnet":
        write_wordpiece(folder, lower, ("<s>", "<pad>", "</s>", "[UNK]", "<mask>"))
    else:
        write_wordpiece(folder, lower)


# ---- Tokenizers ----

FAMILIES = ["bert", "distilbert", "electra", "mpnet", "roberta", "xlm-roberta", "camembert"]
FAMILIES += ["t5", "mt5"]
FLAG = [True, False]
INPUTS = ["input_ids", "attention_mask"]

ANY_TOKENIZER = {
    "model_max_length": [24, 40],
    "truncation_side": ["left", "right"],
    "padding_side": ["left", "right", "right"],
    "clean_up_tokenization_spaces": FLAG,
    "split_special_tokens": FLAG,
    "model_input_names": [INPUTS, [*INPUTS, "token_type_ids"]],
    "a_users_own_note": ["kept"],
}
WORDPIECE = {"strip_accents": FLAG, "tokenize_chinese_chars": FLAG, "never_split": [["$5.00"]]}
T5 = {"add_prefix_space": FLAG, "legacy": FLAG}
BY_FAMILY = {
    "roberta": {"add_prefix_space": FLAG, "trim_offsets": FLAG},
    "xlm-roberta": {"add_prefix_space": FLAG},
    "camembert": {"add_prefix_space": FLAG},
    "t5": T5,
    "mt5": T5,
}
ADDED = ["Covid", "<e1>", "<e2>", "<image>", "<late>"]


def draw(generator, choices, share):
    return {
        key: generator.choice(values)
        for key, values in choices.items()
        if generator.random() < share
    }


def new_tokenizer(source, family, lower=False, **settings):
    """The family's tokenizer, from vocabulary files that this writes into `source`."""
    source.mkdir()
    write_vocabulary(source, family, lower)
    transformers.AutoConfig.for_model(family).save_pretrained(source)
    settings |= {"extra_ids": 4} if family in ("t5", "mt5") else {}
    settings |= {} if family in BY_FAMILY else {"do_lower_case": lower}
    return transformers.AutoTokenizer.from_pretrained(source, **settings)


def save_varied_tokenizer(generator, folder, family):
    choices = ANY_TOKENIZER | BY_FAMILY.get(family, WORDPIECE)
    settings = draw(generator, choices, 0.3)
    settings |= draw(generator, {"extra_special_tokens": [{"image_token": "<image>"}]}, 0.2)
    tokenizer = new_tokenizer(folder / "source", family, generator.random() < 0.5, **settings)
    if generator.random() < 0.4:
        flags = draw(generator, dict.fromkeys(["lstrip", "rstrip", "normalized"], FLAG), 0.5)
        tokenizer.add_tokens(["Covid", transformers.AddedToken("<e1>", **flags)])
        key = "extra_special_tokens" if NEWER else "additional_special_tokens"
        tokenizer.add_special_tokens({key: ["<e2>"]}, False)
    if generator.random() < 0.3:
        tokenizer("A call leaves its settings behind.", truncation=True, max_length=5, padding=True)
    is_generic = generator.random() < 0.3
    if is_generic:
        special = {k: v for k, v in tokenizer.special_tokens_map.items() if isinstance(v, str)}
        tokenizer = transformers.PreTrainedTokenizerFast(
            tokenizer_object=tokenizer.backend_tokenizer, **special
        )
    tokenizer.save_pretrained(folder)

    # Users also edit the saved files, which may then disagree with each other.
    edits = draw(generator, choices, 0.15)
    if family not in ("t5", "mt5"):
        key = "extra_special_tokens" if NEWER else "additional_special_tokens"
        edits |= draw(generator, {key: [["<late>"]], "late_token": ["<late>"]}, 0.15)
    edit_json(folder / CONFIG, **edits)
    if generator.random() < 0.3:
        alter_parts(generator, folder / "tokenizer.json", tokenizer.cls_token_id)
    elif generator.random() < 0.2 and not is_generic and family != "camembert":
        (folder / "tokenizer.json").unlink()
        for file in (folder / "source").iterdir():
            file.rename(folder / file.name)


def alter_parts(generator, path, cls):
    """The classes of transformers 5 ignore these changes, and those of 4 obey most."""
    content = json.loads(path.read_text(encoding="utf-8"))
    if content["model"]["type"] == "WordPiece":
        content["normalizer"] |= draw(generator, {"handle_chinese_chars": FLAG}, 0.5)
        content["model"] |= draw(generator, {"max_input_chars_per_word": [7]}, 0.5)
    elif content["model"]["type"] == "BPE":
        content["pre_tokenizer"]["add_prefix_space"] = generator.choice(FLAG)
    else:
        for part in ("pre_tokenizer", "decoder"):
            scheme = generator.choice(["always", "first", "never"])
            content[part] = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme}
    if cls is not None and generator.random() < 0.5:
        ends = {"cls": ["cls", cls], "sep": ["sep", 7]}
        content["post_processor"] = {"type": "BertProcessing", **ends}
    path.write_text(json.dumps(content))


# ---- Models ----

POSITIONS = 130
ENCODER = {"hidden_size": 16, "num_attention_heads": 2, "num_hidden_layers": 1}
ACTIVATIONS = ["gelu", "gelu_new", "gelu_fast", "gelu_pytorch_tanh", "relu", "silu", "tanh", "mish"]
TAGS = dict(enumerate(["O", "B-X", "I-X", "B-Y", "I-Y"]))

ANY_MODEL = {"a_users_own_note": ["kept"], "use_cache": FLAG, "output_hidden_states": FLAG}
BERT_MODEL = {
    "hidden_act": ACTIVATIONS,
    "layer_norm_eps": [1e-2],
    "classifier_dropout": [0.3],
    "chunk_size_feed_forward": [1],
    "type_vocab_size": [3],
    "num_hidden_layers": [2],
}
T5_MODEL = {
    "feed_forward_proj": ["relu", "gated-gelu", "gated-silu"],
    "tie_word_embeddings": FLAG,
    "layer_norm_epsilon": [1e-2],
    "num_decoder_layers": [2],
    "relative_attention_num_buckets": [8],
    "relative_attention_max_distance": [20],
}
MODEL_BY_FAMILY = {
    "distilbert": {"activation": ACTIVATIONS, "sinusoidal_pos_embds": FLAG},
    "electra": BERT_MODEL | {"embedding_size": [8, 16]},
    "mpnet": {"hidden_act": ACTIVATIONS, "relative_attention_num_buckets": [32, 32, 40]},
    "t5": T5_MODEL,
    "mt5": T5_MODEL,
}


def save_model(folder, family, head, seed=0, **settings):
    if family in ("t5", "mt5"):
        sizes = {"d_model": 16, "d_kv": 4, "d_ff": 24, "num_layers": 1, "num_heads": 2}
        sizes |= {"decoder_start_token_id": 0}
    else:
        sizes = ENCODER | {"max_position_embeddings": POSITIONS}
        sizes |= {"hidden_dim" if family == "distilbert" else "intermediate_size": 24}
    if head.endswith("Classification"):
        sizes |= {"id2label": TAGS}
    config = transformers.AutoConfig.for_model(family, vocab_size=400, **sizes | settings)
    torch.manual_seed(seed)
    network = getattr(transformers, f"AutoModelFor{head}").from_config(config)
    for parameter in network.parameters():  # or attention is uniform, and every bias is 0
        parameter.data += 0.3 * torch.randn_like(parameter)
    network.save_pretrained(folder)


def save_varied_folder(folder, seed):
    """Returns the model's head, and the keys that qrt may refuse."""
    generator = random.Random(seed)
    family = FAMILIES[seed % len(FAMILIES)]
    save_varied_tokenizer(generator, folder, family)
    heads = ["SequenceClassification", "TokenClassification", "QuestionAnswering"]
    head = "Seq2SeqLM" if family in ("t5", "mt5") else generator.choice(heads)
    settings = draw(generator, ANY_MODEL | MODEL_BY_FAMILY.get(family, BERT_MODEL), 0.4)
    save_model(folder, family, head, seed, **settings)
    lacking = [key for key, value in settings.items() if value in ("mish", 40)]
    return head, lacking
