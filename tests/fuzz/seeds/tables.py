"""Text data in each format, and the project's own settings files."""

import gzip
import json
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
QUESTIONS = [
    {"id": "1", "question": "Who?", "answers": [{"text": "Ann", "answer_start": 0}]},
    {"id": "2", "question": "Why?", "answers": [], "is_impossible": True},
]
SQUAD = {"version": "v2.0", "data": [{"paragraphs": [{"context": "Ann did.", "qas": QUESTIONS}]}]}


def seeds() -> Iterator[bytes]:
    yield from (TABLE.encode(), TABLE.encode("utf-16"), gzip.compress(TABLE.encode(), mtime=0))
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
