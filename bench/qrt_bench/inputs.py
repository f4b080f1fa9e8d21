"""The tensors that every contestant is given."""

from collections.abc import Sequence

import numpy as np
from tokenizers import BertWordPieceTokenizer, Encoding

from qrt_bench import photographs, places
from qrt_bench.engines import Feed
from qrt_bench.models import Model

MRPC_PAIRS = 34  # one in twelve of the 408
MRPC_LENGTH = 128
PEER_SAMPLES = 16


def _tokenizer(model: Model, max_length: int) -> BertWordPieceTokenizer:
    tokenizer = BertWordPieceTokenizer.from_file(str(model.checkpoint / "vocab.txt"))
    tokenizer.enable_truncation(max_length)
    return tokenizer


def feed(model: Model, batch: Sequence[Encoding]) -> Feed:
    columns = {
        "input_ids": [encoding.ids for encoding in batch],
        "attention_mask": [encoding.attention_mask for encoding in batch],
        "token_type_ids": [encoding.type_ids for encoding in batch],
    }
    return {name: np.array(columns[name], dtype=np.int64) for name in model.inputs}


def real_text(model: Model, tokens: int, sequences: int = 4, batch: int = 1) -> list[Feed]:
    """Different passages of exactly `tokens` tokens, none of them padding, in batches."""
    lines = places.SENTENCES.read_text(encoding="utf-8").splitlines()
    starts = [index * len(lines) // sequences for index in range(sequences)]
    passages = [" ".join(lines[start:] + lines[:start]) for start in starts]
    encodings = _tokenizer(model, tokens).encode_batch(passages)
    return [feed(model, encodings[first : first + batch]) for first in range(0, sequences, batch)]


def mrpc_pairs(model: Model, padded: bool) -> list[Feed]:
    """Pairs of MRPC's dev set, taken at even steps by length, so that they stand for all of it."""
    rows = places.MRPC.read_text(encoding="utf-8-sig").splitlines()[1:]
    pairs = [tuple(row.split("\t")[-2:]) for row in rows]
    by_length = sorted(_tokenizer(model, MRPC_LENGTH).encode_batch(pairs), key=len)
    step = len(by_length) // MRPC_PAIRS
    chosen = by_length[step // 2 :: step]
    np.random.default_rng(0).shuffle(chosen)
    if padded:
        for encoding in chosen:
            encoding.pad(MRPC_LENGTH)
    return [feed(model, [encoding]) for encoding in chosen]


def peer_calibration(model: Model) -> list[Feed]:
    """Few samples: they decide the peers' scales, on which their speed does not depend."""
    if model.takes_images:
        return photographs.feeds(model, photographs.FOR_CALIBRATION, PEER_SAMPLES)
    return real_text(model, tokens=64, sequences=PEER_SAMPLES)
