"""The plain ONNX export from which all three tools start."""

import shutil
from pathlib import Path

import torch
from transformers import (
    AutoModel,
    AutoModelForImageClassification,
    AutoModelForQuestionAnswering,
    AutoModelForSequenceClassification,
)

from qrt_bench.engines import Feed
from qrt_bench.inputs import peer_calibration, real_text
from qrt_bench.models import Model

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
    output = "logits" if model.is_classifier or model.answers_questions else "last_hidden_state"
    output_axes = {0: "batch"} if model.is_classifier else axes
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
    _write(model, network, peer_calibration(model)[0], {0: "batch"}, folder)
    for settings in model.checkpoint.glob("*.json"):
        shutil.copy(settings, folder)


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
    (_export_for_images if model.takes_images else _export_for_text)(model, folder)
