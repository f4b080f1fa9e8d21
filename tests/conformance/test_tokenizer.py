"""WordPiece's token ids and types equal those of transformers' AutoTokenizer."""

import json
import sys
import unicodedata

import pytest

import published
from tokens import (
    AWKWARD,
    assert_same,
    compare,
    compare_with_places,
    copy_files,
    load,
    mixtures,
    tokenizer_folder,
    transformers,
    write_json,
)

UNCASED, CASED, VOCABULARY_ONLY = "bert-base-uncased", "bert-base-cased", "distilbert-sst2"


def glue_columns(path):
    lines = path.read_text(encoding="utf-8-sig").rstrip("\n").split("\n")[1:]
    return [list(column) for column in zip(*(line.split("\t") for line in lines), strict=True)]


@pytest.mark.parametrize(
    ("model", "split"),
    [(UNCASED, "train"), (UNCASED, "dev"), (CASED, "dev"), (VOCABULARY_ONLY, "dev")],
)
def test_glue_files_give_the_same_ids(model, split):
    sst2, mrpc = published.data(f"sst2/{split}.tsv"), published.data(f"mrpc/{split}.tsv")
    assert_same(tokenizer_folder(model), sst2, glue_columns(sst2)[0])
    assert_same(tokenizer_folder(model), mrpc, *glue_columns(mrpc)[3:])


@pytest.mark.parametrize("model", [UNCASED, CASED])
def test_squad_gives_the_same_ids(model):
    articles = json.loads(published.data("squad/dev-v1.1.json").read_text())["data"]
    paragraphs = [paragraph for article in articles for paragraph in article["paragraphs"]]
    contexts = [paragraph["context"] for paragraph in paragraphs]
    questions = [item["question"] for paragraph in paragraphs for item in paragraph["qas"]]
    compare(tokenizer_folder(model), contexts + questions)
    compare_with_places(tokenizer_folder(model), contexts[::20])
    compare(tokenizer_folder(model), [p["qas"][0]["question"] for p in paragraphs], contexts, 128)


@pytest.mark.parametrize("model", [UNCASED, CASED, VOCABULARY_ONLY, "minilm-onnx"])
def test_accents_scripts_emoji_and_long_words_give_the_same_ids(model):
    compare(tokenizer_folder(model), AWKWARD + mixtures("".join(AWKWARD[1:8]), 2000))
    compare_with_places(tokenizer_folder(model), AWKWARD)


@pytest.mark.parametrize(
    "settings", [{}, {"do_lower_case": False}, {"strip_accents": False}], ids=str
)
def test_every_assigned_character_is_treated_alike(settings, tmp_path):
    """The vocabulary has every assigned character, so that no difference hides in [UNK]."""
    # Planes 4 to 13 are empty, and 15 and 16 private.
    points = [*range(1, 0x40000), *range(0xE0000, 0xE1000), *range(0x40000, sys.maxunicode, 251)]
    characters = [chr(c) for c in points if not 0xD800 <= c <= 0xDFFF]
    known = [c for c in characters if unicodedata.category(c) not in ("Cn", "Co", "Cc")]
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *known, *("##" + c for c in known)]
    (tmp_path / "vocab.txt").write_text("\n".join(tokens), encoding="utf-8")
    settings = {"tokenizer_class": "BertTokenizer", "do_lower_case": True, **settings}
    write_json(tmp_path / "tokenizer_config.json", settings)
    words = [f"a{c}b" for c in characters]
    words += mixtures("a\u0301\u034f\u1b44\u302e\U0001d165\U0001d16d\U0001d160", 300)  # are sorted
    compare(tmp_path, [" ".join(words[i : i + 32]) for i in range(0, len(words), 32)])


@pytest.mark.parametrize("side", ["right", "left"])
@pytest.mark.parametrize("max_length", [4, 9, 10])
def test_truncation_takes_from_the_longer_text_first(side, max_length, tmp_path):
    copy_files(UNCASED, tmp_path, "tokenizer.json")
    write_json(tmp_path / "tokenizer_config.json", {"truncation_side": side})
    texts = [" ".join("abcdefghijkl"[:count]) for count in range(13)]
    compare(tmp_path, texts, max_length=max_length)
    compare(tmp_path, [t for t in texts for _ in texts], texts * len(texts), max_length)


@pytest.mark.parametrize("main_file", ["tokenizer.json", "vocab.txt"])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"do_lower_case": False},
        {"do_lower_case": False, "strip_accents": True},
        {"do_lower_case": True, "strip_accents": False},
        {"tokenize_chinese_chars": False},
        {"do_basic_tokenize": False},
        {"split_special_tokens": True},
        {"tokenizer_class": "DistilBertTokenizer"},
        {"tokenizer_class": "MPNetTokenizer"},
        {"cls_token": "[unused1]", "additional_special_tokens": ["a_b"]},
    ],
    ids=str,
)
def test_settings_override_the_main_file_as_in_transformers(main_file, settings, tmp_path):
    copy_files(CASED, tmp_path, main_file)
    write_json(tmp_path / "tokenizer_config.json", {"do_lower_case": True, **settings})
    compare(tmp_path, AWKWARD, AWKWARD[::-1])


def test_the_generic_class_leaves_tokenizer_json_as_it_is(tmp_path):
    copy_files(CASED, tmp_path, "tokenizer.json")
    settings = {"tokenizer_class": "PreTrainedTokenizerFast", "do_lower_case": True}
    write_json(tmp_path / "tokenizer_config.json", settings)
    compare(tmp_path, AWKWARD, AWKWARD[::-1])


@pytest.mark.parametrize("kind", ["BertProcessing", "RobertaProcessing", None])
def test_other_post_processors_give_the_same_ids(kind, tmp_path):
    copy_files(UNCASED, tmp_path)
    content = json.loads((tokenizer_folder(UNCASED) / "tokenizer.json").read_text(encoding="utf-8"))
    processor = {"type": kind, "cls": ["[CLS]", 101], "sep": ["[SEP]", 102]}
    if kind == "RobertaProcessing":
        processor.update(trim_offsets=True, add_prefix_space=False)
    write_json(tmp_path / "tokenizer.json", {**content, "post_processor": kind and processor})
    compare(tmp_path, AWKWARD, AWKWARD[::-1], 24)


@pytest.mark.parametrize("model", [UNCASED, CASED])
@pytest.mark.parametrize("layout", ["tokenizer.json", "added_tokens_decoder", "added_tokens.json"])
def test_added_tokens_are_found_alike(model, layout, tmp_path):
    token = transformers.AddedToken
    tokenizer = load(tokenizer_folder(model))
    tokenizer.add_tokens(["Covid", "covid-19", "ing", "New York", "\u6771\u4eac", "\u00e9t\u00e9"])
    tokenizer.add_tokens([token("Raw", normalized=False), token("one", single_word=True)])
    tokenizer.add_tokens([token("<l>", lstrip=True), token("<r>", rstrip=True), " sp"])
    tokenizer.add_special_tokens({"additional_special_tokens": ["<E1>", "[unused5]"]})
    tokenizer.save_pretrained(tmp_path)
    copy_files(model, tmp_path)
    if layout != "tokenizer.json":
        (tmp_path / "tokenizer.json").unlink()
    if layout == "added_tokens.json":
        settings = json.loads((tmp_path / "tokenizer_config.json").read_text(encoding="utf-8"))
        del settings["added_tokens_decoder"], settings["additional_special_tokens"]
        write_json(tmp_path / "tokenizer_config.json", settings)
    parts = [str(added) for added in tokenizer.added_tokens_decoder.values()]
    parts += ["COVID", "raw", "<e1>", "ETE", " ", " ", "\t", "\x0b", "_", "-19", "x", "\u00e9", "."]
    compare(tmp_path, mixtures(parts, 3000))
