"""The plain ONNX export from which all three tools start."""

import shutil
from pathlib import Path

import numpy as np
import torch
from transformers import (
    AutoModel,
    AutoModelForCTC,
    AutoModelForImageClassification,
    AutoModelForQuestionAnswering,
    AutoModelForSequenceClassification,
)

from qrt_bench import photographs
from qrt_bench.engines import Feed
from qrt_bench.inputs import real_text
from qrt_bench.models import WAVEFORM, Model
from qrt_bench.speech import SAMPLE_RATE

OPSET = 17
TOKENIZER_FILES = ("tokenizer_config.json", "vocab.txt")


class FirstOutput(torch.nn.Module):
    def __init__(self, network: torch.nn.Module, names: tuple[str, ...]) -> None:
        super().__init__()
        self.network = network
        self.names = names

    def forward(self, *tensors: torch.Tensor) -> torch.Tensor:
        outputs = self.network(**dict(zip(self.names, tensors, strict=True)))
        output: torch.Tensor = outputs[0]
        if "end_logits" in outputs:
            output = torch.stack((output, outputs.end_logits), dim=-1)
        return output


def _write(
    model: Model, network: torch.nn.Module, example: Feed, axes: dict[int, str], folder: Path
) -> None:
    """`axes` are those of the inputs that may vary."""
    has_head = model.is_classifier or model.answers_questions or model.inputs == WAVEFORM
    output = "logits" if has_head else "last_hidden_state"
    output_axes = {0: "batch"} if model.is_classifier else axes
    if model.inputs == WAVEFORM:
        output_axes = {0: "batch", 1: "frames"}
    torch.onnx.export(
        FirstOutput(network, model.inputs).eval(),
        tuple(torch.from_numpy(example[name]) for name in model.inputs),
        folder / "model.onnx",
        input_names=list(model.inputs),
        output_names=[output],
        dynamic_axes={**dict.fromkeys(model.inputs, axes), output: output_axes},
        opset_version=OPSET,
        dynamo=False,
    )


def _export_for_images(model: Model, folder: Path) -> None:
    network = AutoModelForImageClassification.from_pretrained(
        model.checkpoint, attn_implementation=model.attention
    )
    example = {model.inputs[0]: np.zeros(photographs.SHAPE, np.float32)}
    _write(model, network, example, {0: "batch"}, folder)
    for settings in model.checkpoint.glob("*.json"):
        shutil.copy(settings, folder)


def _export_for_speech(model: Model, folder: Path) -> None:
    shape: tuple[int, ...]
    loader = AutoModelForCTC if model.inputs == WAVEFORM else AutoModel
    network = loader.from_pretrained(model.checkpoint, attn_implementation=model.attention)
    if model.inputs == WAVEFORM:
        shape, axes = (1, SAMPLE_RATE), {0: "batch", 1: "samples"}
    else:
        network = network.encoder
        frames = 2 * network.config.max_source_positions  # its second Conv has a stride of 2
        shape, axes = (1, network.config.num_mel_bins, frames), {0: "batch"}
    _write(model, network, {model.inputs[0]: np.zeros(shape, np.float32)}, axes, folder)


def _export_for_text(model: Model, folder: Path) -> None:
    torch.manual_seed(0)
    loader = AutoModelForSequenceClassification if model.is_classifier else AutoModel
    if model.answers_questions:
        loader = AutoModelForQuestionAnswering
    head = {"num_labels": model.new_classes} if model.new_classes else {}
    network = loader.from_pretrained(model.checkpoint, attn_implementation=model.attention, **head)
    example = real_text(model, tokens=16, sequences=2, batch=2)[0]
    _write(model, network, example, {0: "batch", 1: "sequence"}, folder)

    network.config.architectures = [type(network).__name__]
    network.config.save_pretrained(folder)
    for name in TOKENIZER_FILES:
        shutil.copy(model.checkpoint / name, folder)


def export(model: Model, folder: Path) -> None:
    if model.takes_images:
        _export_for_images(model, folder)
    elif model.takes_speech:
        _export_for_speech(model, folder)
    else:
        _export_for_text(model, folder)
