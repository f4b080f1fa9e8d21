"""A tokenizer of each kind, as tokenizer.json and as the older files."""

import base64
import json
import struct
from collections.abc import Iterator
from typing import Any

from .files import folder, message

TEXT = "Ab  cab's, b\u00e9e\u0301 <mask> [X]\u4e2d\U0001f600 12\tc \u200b<extra_id_0> a .\n"
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "a", "b", "##b", "ca", ",", "\u4e2d", "##ee"]
PIECES = ["<pad>", "</s>", "<unk>", "\u2581", "\u2581a", "b", "ab", "c", "'s", ".", "\u00e9"]
MERGES = ["a b", "\u0120 c", "\u0120c ab"]


def added(number: int, content: str, **flags: bool) -> dict[str, Any]:
    plain = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized", "special"], False)
    return {"id": number, "content": content} | plain | flags


ADDED = [added(20, "<mask>", lstrip=True, special=True), added(21, "[X]", normalized=True)]


def character_map() -> bytes:
    """A double-array trie that turns a tab into a space, and A into two letters."""
    units = [0] * 68
    for letter, offset in (("\t", 0), ("A", 2)):
        units[ord(letter)] = 1 << 10 | 1 << 8 | ord(letter)
        units[ord(letter) ^ 1] = 1 << 31 | offset
    return struct.pack(f"<{len(units) + 1}I", 4 * len(units), *units) + " \0a\u00e9\0".encode()


def byte_tokens() -> dict[str, int]:
    visible = [*range(33, 127), *range(161, 173), *range(174, 256)]
    letters = [chr(code) for code in [*visible, *range(256, 512 - len(visible))]]
    return {token: i for i, token in enumerate(letters + [m.replace(" ", "") for m in MERGES])}


def word_piece() -> dict[str, Any]:
    first, second = ({"Sequence": {"id": name, "type_id": i}} for i, name in enumerate("AB"))
    mark = {"SpecialToken": {"id": "[SEP]", "type_id": 0}}
    return {
        "truncation": {"direction": "Left"},
        "normalizer": {"type": "BertNormalizer", "lowercase": True, "strip_accents": None},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {
            "type": "TemplateProcessing",
            "single": [first, mark],
            "pair": [first, mark, second],
            "special_tokens": {"[SEP]": {"ids": [3]}},
        },
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": {word: i for i, word in enumerate(WORDS)},
        },
    }


def unigram() -> dict[str, Any]:
    steps = [
        {"type": "Precompiled", "precompiled_charsmap": base64.b64encode(character_map()).decode()},
        {"type": "Strip", "strip_left": False, "strip_right": True},
        {"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": "\u2581"},
    ]
    marking = {"type": "Metaspace", "replacement": "\u2581", "prepend_scheme": "first"}
    scored = [[piece, -1.25 * i] for i, piece in enumerate(PIECES)]
    splitting = [{"type": "WhitespaceSplit"}, marking]
    return {
        "normalizer": {"type": "Sequence", "normalizers": steps},
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": splitting},
        "decoder": marking,
        "model": {"type": "Unigram", "unk_id": 2, "vocab": scored},
    }


def byte_pairs() -> dict[str, Any]:
    ends = {"cls": ["<s>", 0], "sep": ["</s>", 2]}
    merges = [*MERGES[1:], MERGES[0].split()]
    return {
        "pre_tokenizer": {"type": "ByteLevel", "use_regex": True},
        "post_processor": {"type": "RobertaProcessing", "trim_offsets": True} | ends,
        "model": {"type": "BPE", "vocab": byte_tokens(), "merges": merges},
    }


def sentence_piece() -> bytes:
    kinds = {0: 3, 1: 3, 2: 2, 9: 4}
    pieces = (message((1, p), (2, -0.5 * i), (3, kinds.get(i, 1))) for i, p in enumerate(PIECES))
    trainer, normalizer = message((3, 1), (40, 2)), message((2, character_map()))
    return message(*((1, piece) for piece in pieces), (2, trainer), (3, normalizer))


def seed(name: str, files: dict[str, Any], **settings: Any) -> bytes:
    settings |= {"tokenizer_class": f"{name}Tokenizer", "clean_up_tokenization_spaces": True}
    files = files | {"tokenizer_config.json": settings, "text.txt": TEXT}
    return folder(
        {
            name: json.dumps(content, ensure_ascii=False) if name.endswith(".json") else content
            for name, content in files.items()
        }
    )


def seeds() -> Iterator[bytes]:
    for name, content in (("Bert", word_piece()), ("T5", unigram()), ("Roberta", byte_pairs())):
        yield seed(name, {"tokenizer.json": content | {"added_tokens": ADDED}}, extra_ids=1)
    by_id = {"21": added(21, "cab", single_word=True, rstrip=True, normalized=True)}
    older = {"special_tokens_map.json": {"mask_token": ADDED[0]}, "added_tokens.json": {"[X]": 11}}
    yield seed("Bert", {"vocab.txt": "\n".join(WORDS)} | older, do_lower_case=False)
    yield seed("T5", {"spiece.model": sentence_piece()}, extra_ids=2, legacy=False)
    yield seed(
        "XLMRoberta", {"sentencepiece.bpe.model": sentence_piece()}, added_tokens_decoder=by_id
    )
    merges = "\n".join(["#version: 0.2", *MERGES])
    yield seed(
        "Roberta", {"vocab.json": byte_tokens(), "merges.txt": merges}, add_prefix_space=True
    )
