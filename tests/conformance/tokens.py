"""Compares qrt's tokenizers with transformers' AutoTokenizer."""

import functools
import json
import random
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

import published
from support import BUILD

transformers = pytest.importorskip("transformers")

PRINT_TOKENS = BUILD / "bin" / "print_tokens"

AWKWARD = [
    "",
    " \t\r\n",
    "Caf\u00e9 cafe\u0301 NA\u00cfVE \u00c5ngstr\u00f6m Stra\u00dfe \u0130stanbul \ufb01ne",
    "\u039f\u0394\u03a5\u03a3\u03a3\u0395\u03a5\u03a3 \u0419\u043e\u0434 Vi\u1ec7t",
    "\u6771\u4eac\u306b\u884c\u304d\u307e\u3059\u3002\u30ac\u30ae a\u4e2db\uf900 \ud55c\uad6d",
    "\u0645\u064e\u0631\u062d\u0628\u0627 \u0928\u092e\u0938\u094d\u0924\u0947 \u0e19\u0e49\u0e33",
    "ok\U0001f600ok \U0001f468\u200d\U0001f469\u200d\U0001f467 \u2764\ufe0f \U0001f1eb\U0001f1f7",
    "a\x01b\x7fc\x85d\x0be\u00adf\u200bg\ufffdh\ufeffi\u00a0j\u2028k\u3000l\ue000m",
    "a" * 100 + " " + "a" * 101 + " " + "\u00e9" * 100 + " " + "\u00f8" * 101 + " " + "z" * 50_000,
    "[CLS] a[MASK]b [mask] [SEP][SEP] [ UNK ] [PAD [unused1] ##ing",
    "don't $5.00 a_b ^~`| \u201cquoted\u201d \u2014 \u00bfqu\u00e9? \u00bd \u20ac",
]


load = transformers.AutoTokenizer.from_pretrained
load_once = functools.cache(load)
tokenizer_folder = functools.partial(published.model, weights=False)


def print_tokens(folder, data, max_length=0):
    command = [PRINT_TOKENS, folder, data, str(max_length)]
    finished = subprocess.run(command, capture_output=True, text=True, check=False)
    assert finished.returncode == 0, finished.stderr
    return [json.loads(line) for line in finished.stdout.splitlines()]


def assert_same(folder, data, texts, pairs=None, max_length=0):
    """`data` is a file with these texts. Returns what qrt made of them."""
    tokenizer = load_once(folder)
    limit = {"truncation": True, "max_length": max_length} if max_length else {}
    expected = tokenizer(texts, pairs, return_attention_mask=False, verbose=False, **limit)
    types = expected.get("token_type_ids", [None] * len(texts))
    got = print_tokens(folder, data, max_length)
    for text, row, *wanted in zip(texts, got, expected["input_ids"], types, strict=True):
        assert [row["ids"], row.get("types")] == wanted, ascii(text[:300])
        if "decoded" in row:
            assert row["decoded"] == tokenizer.decode(row["ids"], skip_special_tokens=True)
    return got


def compare(folder, texts, pairs=None, max_length=0):
    rows = [{"text": text} for text in texts]
    for row, pair in zip(rows, pairs or [], strict=False):
        row["text_pair"] = pair
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch, "data.jsonl")
        data.write_text("\n".join(map(json.dumps, rows)))
        return assert_same(folder, data, texts, pairs, max_length)


def compare_with_places(folder, texts):
    """transformers counts characters, and qrt bytes."""
    options = {"add_special_tokens": False, "return_offsets_mapping": True, "verbose": False}
    expected = load_once(folder)(texts, **options)["offset_mapping"]
    for text, row, places in zip(texts, compare(folder, texts), expected, strict=True):
        wanted = [[len(text[:end].encode()) for end in place] for place in places]
        assert row["places"] == wanted, ascii(text[:300])


def write_json(path, content):
    path.write_text(json.dumps(content))


def copy_files(model, folder, *names):
    for name in ("config.json", *names):
        shutil.copyfile(tokenizer_folder(model) / name, folder / name)


def mixtures(parts, count):
    """Seeded texts in which the parts meet in every way."""
    generator = random.Random(0)
    return ["".join(generator.choices(parts, k=generator.randrange(9))) for _ in range(count)]
