"""The sentences that are translated, and the form in which every translator answers."""

import functools
from collections.abc import Sequence

import numpy as np
from tokenizers import Tokenizer

from qrt_bench import places
from qrt_bench.engines import Feed, Output
from qrt_bench.models import Model

PREFIX = "translate English to Romanian: "
COUNT = 16
MAX_NEW_TOKENS = 128
PADDING = 0  # T5's, which no translation holds


@functools.cache
def texts() -> list[str]:
    return [PREFIX + line for line in places.NEWS.read_text(encoding="utf-8").splitlines()]


def feeds(model: Model, batch: int, every: int = 1) -> list[Feed]:
    """Sentences at even steps by length, shortest first. `lines` says which of texts() they are."""
    tokenizer = Tokenizer.from_file(str(model.checkpoint / "tokenizer.json"))
    lengths = [len(encoding) for encoding in tokenizer.encode_batch(texts())]
    step = len(lengths) // COUNT
    chosen = np.argsort(lengths, kind="stable")[step // 2 :: step][:COUNT:every]
    tokenizer.enable_padding(pad_id=PADDING)
    batches = []
    for lines in np.split(chosen, range(batch, len(chosen), batch)):
        encodings = tokenizer.encode_batch([texts()[line] for line in lines])
        ids = np.array([encoding.ids for encoding in encodings])
        masks = np.array([encoding.attention_mask for encoding in encodings])
        batches.append({"input_ids": ids, "attention_mask": masks, "lines": lines})
    return batches


def answer(translations: Sequence[Sequence[int]]) -> Output:
    """A padded row of ids for each translation, its end token included."""
    rows = np.full((len(translations), MAX_NEW_TOKENS), PADDING, dtype=np.float32)
    for row, ids in zip(rows, translations, strict=True):
        row[: len(ids)] = ids
    return rows
