"""Text data in each format, and the project's own settings files."""

import bz2
import gzip
import json
import lzma
from collections.abc import Iterator
from typing import Any

from .files import ROOT, folder

TABLE = 'label\tsentence\tnote\n1\ta fine film\tyes\nNEGATIVE\t"dull, \u00e9"\tno\n\n0\tso-so\t\n'
SHEET = '\ufeffTitle;;\r\nLabel;Sentence1;Sentence2\r\n1;"a\r\nb ""c""";x\r\n;;\r\n0,0;b;y\r\n'
PIXELS = "".join(f"{label}," + ",".join(map(str, range(64))) + "\n" for label in (3, 7))
RECORDS: list[list[dict[str, Any]]] = [
    [{"text": "a\n\u00e9", "label": 1}, {"text": "b", "label": "x", "more": [{}, None, 0.5]}],
    [{"translation": {"en": "one", "de": "eins"}}, {"translation": {"de": "zwei", "en": "two"}}],
    [{"id": "1", "question": "Who?", "context": "Ann did.", "answers": {"text": ["Ann"]}}],
    [{"tokens": ["Ann", "ran"], "ner_tags": [1, 0]}, {"tokens": ["Bo"], "ner_tags": ["B-PER"]}],
]
FRAMES: list[Any] = [
    {"id": {"0": 10**20, "1": 2}, "text": {"0": "a\0", "1": None}, "label": {"0": 1, "1": 0}},
    {"text": ["a", float("nan")], "label": [1, 0], "name": ["yes", "no"], "x": [1e400, -1e400]},
    {"0": {"query": "a", "doc": "b"}, "1": {"query": "c", "doc": 4}},
    {"columns": ["text", 1], "index": [0], "data": [["a", 1]]},
    {"schema": {"fields": []}, "data": [{"text": "a", "label": 1}]},
    {"0": "a", "1": None},
    [["a", 1], ["b", 0]],
]
QUESTIONS = [
    {"id": "1", "question": "Who?", "answers": [{"text": "Ann", "answer_start": 0}]},
    {"id": "2", "question": "Why?", "answers": [], "is_impossible": True},
]
SQUAD = {"version": "v2.0", "data": [{"paragraphs": [{"context": "Ann did.", "qas": QUESTIONS}]}]}


def zstandard(content: bytes) -> bytes:
    """A frame with a single raw block, of under 256 bytes."""
    block = (len(content) << 3 | 1).to_bytes(3, "little")
    return b"\x28\xb5\x2f\xfd\x20" + bytes([len(content)]) + block + content


def seeds() -> Iterator[bytes]:
    yield from (TABLE.encode(), TABLE.encode("utf-16"), gzip.compress(TABLE.encode(), mtime=0))
    yield from (pack(TABLE.encode()) for pack in (bz2.compress, lzma.compress, zstandard))
    yield from (TABLE.encode("cp1252"), b"Feedback\tRating\nfine\t5\n\t\n", b'text\na\n""\nb\n')
    yield folder({"data.csv": "id,text,label,name\n007,a,0,yes\n,,,\n8,b,1,no\n,Total,1,\n"})
    for frame in FRAMES:
        yield folder({"data.json": json.dumps(frame)})
    yield folder({"data.tsv": TABLE})
    yield folder({"data.csv": TABLE.replace("\t", ",")})
    yield folder({"data.csv": SHEET})
    yield folder({"data.txt": "one line\n\nanother\n", "labels.txt": "eine\n\nnoch eine\n"})
    yield folder({"data.csv": PIXELS})
    yield folder({"data.csv": "label," + ",".join(f"p{i}" for i in range(64)) + "\n" + PIXELS})
    yield folder({"data.json": json.dumps(SQUAD)})
    for records in RECORDS:
        yield folder({"data.jsonl": "\n".join(map(json.dumps, records))})
        yield folder({"data.json": json.dumps(records, indent=1)})
    for path in [*sorted(ROOT.glob("conf/*.ini")), ROOT / "plugins/plugins.ini"]:
        yield folder({"settings.ini": path.read_bytes()})
