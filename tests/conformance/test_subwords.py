"""SentencePiece and byte-level BPE give transformers' ids, places and text, from either file."""

import json
import sys
import unicodedata

import pytest

import published
from tokens import (
    AWKWARD,
    compare,
    compare_with_places,
    copy_files,
    load,
    mixtures,
    tokenizer_folder,
    transformers,
    write_json,
)

pytest.importorskip("sentencepiece")

JSON, SPIECE, CONFIG = "tokenizer.json", "spiece.model", "tokenizer_config.json"
T5 = [(model, file) for model in ("t5-small", "flan-t5-small") for file in (JSON, SPIECE)]
OTHERS = [
    ("xlm-roberta-base", JSON),
    ("xlm-roberta-base", "sentencepiece.bpe.model"),
    ("roberta-base", JSON),
    ("roberta-base", "vocab.json", "merges.txt"),
]

PARTS = [
    *("</s>", "<s>", "<pad>", "<unk>", "<mask>", "<extra_id_0>", "<extra_id_99>", "<extra_id_100>"),
    *(" ", " ", "  ", "\t", "\n", "\u00a0", "\u2581", "\x01", "\u200b", "\u4e2d", "\U0001f600"),
    *("a", "The", "n't", "'", "'s", "'ll", "'ve", ".", ",", "?", "42", "\ufb01", "e\u0301"),
]

# Covers of these that differ only in order score the same, but for rounding.
RUNS = [start + c * count for start in ("", "1") for c in "-_.0a" for count in range(1, 30)]


@pytest.fixture(scope="module", params=T5 + OTHERS, ids="-".join)
def folder(request, tmp_path_factory):
    model, *files = request.param
    path = tmp_path_factory.mktemp(model)
    copy_files(model, path, CONFIG, *files)
    return path


@pytest.mark.parametrize("language", ["en", "ro"])
def test_the_news_gives_the_same_ids_and_text(folder, language):
    path = published.data(f"wmt16/newsdev2016.{language}")
    lines = path.read_text(encoding="utf-8").rstrip("\n").split("\n")
    compare(folder, lines if "t5" in folder.name else lines[:300])
    compare_with_places(folder, lines[:100])


def test_awkward_text_gives_the_same_ids_and_text(folder):
    compare(folder, AWKWARD + RUNS + mixtures(PARTS, 1000) + mixtures("".join(AWKWARD[1:8]), 500))
    compare(folder, AWKWARD, AWKWARD[::-1], 24)


def test_special_tokens_and_spaces_have_the_same_places(folder):
    compare_with_places(folder, ["a  b <mask> c</s>\u0219i  \u4e2d\u4e2d\ufb01n ", " x\ty"])


@pytest.mark.parametrize("model", ["t5-small", "roberta-base"])
def test_every_assigned_character_is_treated_alike(model):
    characters = map(chr, range(1, sys.maxunicode + 1))
    known = [c for c in characters if unicodedata.category(c) not in ("Cn", "Co", "Cs")]
    words = [f"a{c}'s" for c in known if not unicodedata.name(c, "").startswith("CJK UNI")]
    words += [f"a{c}'s 1{c}'s" for c in "\u1c89\U000105c0\U00010d40\U0002ebf0"]  # from Unicode 16
    compare(
        tokenizer_folder(model), [" ".join(words[i : i + 32]) for i in range(0, len(words), 32)]
    )


@pytest.mark.parametrize(
    "settings", [{"legacy": False}, {"add_prefix_space": False}, {"extra_ids": 3}], ids=str
)
def test_t5s_settings_and_added_tokens_apply_and_are_saved_alike(settings, tmp_path):
    copy_files("t5-small", tmp_path, SPIECE)
    write_json(tmp_path / CONFIG, settings)
    texts = mixtures([*PARTS, "{", "Covid"], 500)
    compare(tmp_path, texts)

    tokenizer = load(tmp_path)
    tokenizer.add_tokens(["{", transformers.AddedToken("Covid", normalized=False)])
    tokenizer.save_pretrained(tmp_path / "saved")
    compare(tmp_path / "saved", texts)


def test_roberta_may_prefix_a_space_and_list_merges_as_pairs(tmp_path):
    copy_files("roberta-base", tmp_path)
    content = json.loads((tokenizer_folder("roberta-base") / JSON).read_text(encoding="utf-8"))
    merges = content["model"]["merges"]
    content["model"]["merges"] = [m.split(" ") if isinstance(m, str) else m for m in merges]
    write_json(tmp_path / JSON, content)
    write_json(tmp_path / CONFIG, {"add_prefix_space": True})
    compare(tmp_path, mixtures(PARTS, 500))
