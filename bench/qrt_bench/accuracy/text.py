"""The models and the data. Every tool calibrates on, and is run on, the same tensors."""

import json
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from tokenizers import BertWordPieceTokenizer, Encoding

from qrt_bench import models, places
from qrt_bench.engines import Output
from qrt_bench.models import Model

CALIBRATION_SAMPLES = 300
PAIR_LENGTH = 128
SQUAD = places.DATA / "squad" / "dev-v1.1.json"
SQUAD_STEP = 20  # one question in so many is in the table
WINDOW, OVERLAP, ANSWER_TOKENS = 384, 128, 30

BERT_MRPC = replace(models.BERT, name="bert-mrpc", download="bert-mrpc", new_classes=None)
DISTILBERT_MRPC = replace(models.DISTILBERT, name="distilbert-mrpc", download="distilbert-mrpc")
DISTILBERT_SQUAD = replace(
    models.DISTILBERT,
    name="distilbert-squad",
    download="distilbert-squad",
    is_classifier=False,
    answers_questions=True,
)
FINE_TUNED_FROM = {BERT_MRPC: "bert-base-uncased", DISTILBERT_MRPC: "distilbert-base-uncased"}


@dataclass(frozen=True)
class Samples:
    calibration: list[Encoding]
    evaluation: list[Encoding]
    # From the outputs for `evaluation`, each sample's prediction as `qrt eval --score` takes it.
    predict: Callable[[Sequence[Output]], list[str]]
    data: str  # the file that they are scored against
    suffix: str


def read_table(name: str) -> list[list[str]]:
    lines = (places.DATA / name).read_text(encoding="utf-8-sig").split("\n")
    return [line.split("\t") for line in lines[1:] if line]


def _tokenizer(model: Model) -> BertWordPieceTokenizer:
    settings = json.loads((model.checkpoint / "tokenizer_config.json").read_text())
    vocabulary = str(model.checkpoint / "vocab.txt")
    return BertWordPieceTokenizer.from_file(vocabulary, lowercase=settings["do_lower_case"])


def _drawn(rows: list[Any]) -> list[Any]:
    return random.Random(0).sample(rows, CALIBRATION_SAMPLES)


def _classes(outputs: Sequence[Output]) -> list[str]:
    return [str(output.argmax()) for output in outputs]


def _glue(model: Model, name: str, text_of: Callable[[list[str]], Any]) -> Samples:
    tokenizer = _tokenizer(model)
    tokenizer.enable_truncation(PAIR_LENGTH)
    train, dev = (
        [text_of(row) for row in read_table(f"{name}/{part}.tsv")] for part in ("train", "dev")
    )
    labelled = (places.DATA / name / "dev.tsv").read_text(encoding="utf-8")
    encode = tokenizer.encode_batch
    return Samples(encode(_drawn(train)), encode(dev), _classes, labelled, ".tsv")


def sst2(model: Model) -> Samples:
    return _glue(model, "sst2", lambda row: row[0])


def mrpc(model: Model) -> Samples:
    return _glue(model, "mrpc", lambda row: tuple(row[-2:]))


def mrpc_padded(model: Model) -> Samples:
    samples = mrpc(model)
    for encoding in samples.calibration:
        encoding.pad(PAIR_LENGTH)
    return samples


def _best_span(window: Encoding, scores: Output) -> tuple[float, int, int]:
    """Its score, and where it starts and ends in the context."""
    tokens = np.flatnonzero([part == 1 for part in window.sequence_ids])
    sums = scores[tokens, 0][:, None] + scores[tokens, 1][None, :]
    allowed = np.tril(np.triu(np.ones_like(sums, dtype=bool)), ANSWER_TOKENS - 1)
    first, last = divmod(int(np.where(allowed, sums, -np.inf).argmax()), len(tokens))
    offsets = window.offsets
    return float(sums[first, last]), offsets[tokens[first]][0], offsets[tokens[last]][1]


def squad(model: Model) -> Samples:
    """The training set is not at hand, so calibration takes dev questions that are not scored."""
    rows = [
        {"question": q["question"], "context": paragraph["context"], "answers": {"text": texts}}
        for article in json.loads(SQUAD.read_text(encoding="utf-8"))["data"]
        for paragraph in article["paragraphs"]
        for q in paragraph["qas"]
        for texts in [[answer["text"] for answer in q["answers"]]]
    ]
    scored = rows[::SQUAD_STEP]
    others = _drawn([row for index, row in enumerate(rows) if index % SQUAD_STEP])
    tokenizer = _tokenizer(model)
    tokenizer.enable_truncation(WINDOW, OVERLAP, "only_second")
    firsts, calibration = (
        tokenizer.encode_batch([(row["question"], row["context"]) for row in part])
        for part in (scored, others)
    )
    windows = [[first, *first.overflowing] for first in firsts]

    def predict(outputs: Sequence[Output]) -> list[str]:
        remaining = iter(outputs)
        spans = [max(_best_span(window, next(remaining)) for window in own) for own in windows]
        cuts = zip(scored, spans, strict=True)
        return [" ".join(row["context"][start:end].split()) for row, (_, start, end) in cuts]

    labelled = "".join(json.dumps(row) + "\n" for row in scored)
    return Samples(calibration, [w for own in windows for w in own], predict, labelled, ".jsonl")


@dataclass(frozen=True)
class Case:
    title: str
    model: Model
    load: Callable[[Model], Samples]
    metric: str
    least_agreement: float | None = None
    compares_times: bool = False  # the static methods' times have goals


CASES = {
    "sst2": Case("SST-2, DistilBERT", models.DISTILBERT, sst2, "accuracy", 0.99),
    "mrpc-distilbert": Case("MRPC, DistilBERT", DISTILBERT_MRPC, mrpc, "f1", 0.98),
    "mrpc-bert": Case("MRPC, BERT-base", BERT_MRPC, mrpc_padded, "f1", 0.98, compares_times=True),
    "squad": Case("SQuAD (1 in 20), DistilBERT", DISTILBERT_SQUAD, squad, "f1"),
}
