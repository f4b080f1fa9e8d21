"""Fine-tunes a pretrained encoder on MRPC, with a fixed seed."""

import random
import shutil
import sys
from pathlib import Path

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from qrt_bench import machine
from qrt_bench.accuracy.text import read_table

SEED = 0
EPOCHS = 1
BATCH = 16
BATCHES_SORTED_TOGETHER = 32
LEARNING_RATE = 4e-5
WARM_UP_SHARE = 0.1
MAX_LENGTH = 128
LABELS = ("not_equivalent", "equivalent")
TOKENIZER_FILES = ("tokenizer_config.json", "tokenizer.json", "vocab.txt")


def _batches(lengths: list[int], generator: random.Random) -> list[list[int]]:
    """One epoch of row numbers. A batch's rows have about one length, so it needs no padding."""
    order = generator.sample(range(len(lengths)), len(lengths))
    span = BATCH * BATCHES_SORTED_TOGETHER
    batches = []
    for start in range(0, len(order), span):
        rows = sorted(order[start : start + span], key=lengths.__getitem__)
        batches += [rows[first : first + BATCH] for first in range(0, len(rows), BATCH)]
    generator.shuffle(batches)
    return batches


def finetune(checkpoint: Path, folder: Path) -> None:
    torch.manual_seed(SEED)
    torch.set_flush_denormal(True)
    table = read_table("mrpc/train.tsv")
    tokenizer = AutoTokenizer.from_pretrained(checkpoint)
    pairs = [tokenizer(*row[-2:], truncation=True, max_length=MAX_LENGTH) for row in table]
    labels = torch.tensor([int(row[0]) for row in table])

    network = AutoModelForSequenceClassification.from_pretrained(
        checkpoint, id2label=dict(enumerate(LABELS))
    ).train()
    # A fifth to a third of the weights, of which a batch touches few.
    network.get_input_embeddings().requires_grad_(False)
    weights = [weight for weight in network.parameters() if weight.requires_grad]

    generator = random.Random(SEED)
    lengths = [len(pair["input_ids"]) for pair in pairs]
    steps = [rows for _ in range(EPOCHS) for rows in _batches(lengths, generator)]
    warm_up = WARM_UP_SHARE * len(steps)
    optimizer = torch.optim.AdamW(weights, lr=LEARNING_RATE, weight_decay=0.01, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda at: min((at + 1) / warm_up, (len(steps) - at) / (len(steps) - warm_up))
    )
    for step, rows in enumerate(steps, 1):
        batch = tokenizer.pad([pairs[row] for row in rows], return_tensors="pt")
        # Three times as fast. The weights and the optimizer's state stay in FP32.
        with torch.autocast("cpu", torch.bfloat16, enabled=machine.has("avx512_bf16")):
            loss = network(**batch, labels=labels[rows]).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(weights, 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        print(f"step {step} of {len(steps)}: loss {loss.item():.3f}", file=sys.stderr)

    partial = folder.with_name(f".{folder.name}.partial")
    network.save_pretrained(partial)
    for name in TOKENIZER_FILES:
        shutil.copy(checkpoint / name, partial)
    partial.rename(folder)
