"""The samples of the text cases: GLUE, SQuAD, and a corpus to embed."""

import json
import random
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from tokenizers import BertWordPieceTokenizer, Encoding

from qrt_bench import inputs, places
from qrt_bench.accuracy.samples import Outcome, Samples, flattened, metric_by_qrt, top_classes
from qrt_bench.engines import Feed, Output
from qrt_bench.models import Model

CALIBRATION_SAMPLES = 300
PAIR_LENGTH = 128
SQUAD = places.DATA / "squad" / "dev-v1.1.json"
SQUAD_STEP = 20  # one question in so many is in the table
WINDOW, OVERLAP, ANSWER_TOKENS = 384, 128, 30


def read_table(name: str) -> list[list[str]]:
    lines = (places.DATA / name).read_text(encoding="utf-8-sig").split("\n")
    return [line.split("\t") for line in lines[1:] if line]


def _tokenizer(model: Model) -> BertWordPieceTokenizer:
    settings = json.loads((model.checkpoint / "tokenizer_config.json").read_text())
    vocabulary = str(model.checkpoint / "vocab.txt")
    return BertWordPieceTokenizer.from_file(vocabulary, lowercase=settings["do_lower_case"])


def _drawn(rows: list[Any]) -> list[Any]:
    return random.Random(0).sample(rows, CALIBRATION_SAMPLES)


def _feeds(model: Model, encodings: list[Encoding]) -> list[Feed]:
    return [inputs.feed(model, [encoding]) for encoding in encodings]


def _glue(
    model: Model, name: str, metric: str, text_of: Callable[[list[str]], Any], padded: bool
) -> Samples:
    """`padded` applies to the calibration samples."""
    tokenizer = _tokenizer(model)
    tokenizer.enable_truncation(PAIR_LENGTH)
    train, dev = (
        [text_of(row) for row in read_table(f"{name}/{part}.tsv")] for part in ("train", "dev")
    )
    evaluation = _feeds(model, tokenizer.encode_batch(dev))
    if padded:
        tokenizer.enable_padding(length=PAIR_LENGTH)

    def score(outputs: Sequence[Output]) -> Outcome:
        classes = top_classes(outputs)
        value = metric_by_qrt(metric, classes, places.DATA / name / "dev.tsv")
        return Outcome(value, classes, flattened(outputs))

    return Samples(_feeds(model, tokenizer.encode_batch(_drawn(train))), evaluation, score)


def sst2(model: Model) -> Samples:
    return _glue(model, "sst2", "accuracy", lambda row: row[0], padded=False)


def mrpc(model: Model, padded: bool = False) -> Samples:
    return _glue(model, "mrpc", "f1", lambda row: tuple(row[-2:]), padded)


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

    def score(outputs: Sequence[Output]) -> Outcome:
        remaining = (output[0] for output in outputs)
        spans = [max(_best_span(window, next(remaining)) for window in own) for own in windows]
        cuts = zip(scored, spans, strict=True)
        answers = [" ".join(row["context"][start:end].split()) for row, (_, start, end) in cuts]
        return Outcome(metric_by_qrt("f1", answers, scored), answers, flattened(outputs))

    evaluation = [window for own in windows for window in own]
    return Samples(_feeds(model, calibration), _feeds(model, evaluation), score)


def _embeddings(outputs: Sequence[Output]) -> Outcome:
    """MiniLM's own pooling: the mean over the tokens, normalized."""
    means = np.stack([output[0].mean(axis=0) for output in outputs])
    return Outcome(None, [], means / np.linalg.norm(means, axis=1, keepdims=True))


def news(model: Model) -> Samples:
    """A corpus of distinct sentences, and sentences from another source for calibration."""
    corpus = list(dict.fromkeys(places.NEWS.read_text(encoding="utf-8").splitlines()))
    others = _drawn([row[-2] for row in read_table("mrpc/train.tsv")])
    encode = _tokenizer(model).encode_batch
    return Samples(_feeds(model, encode(others)), _feeds(model, encode(corpus)), _embeddings)
