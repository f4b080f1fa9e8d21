"""The plain ONNX export from which all three tools start."""

import shutil
from pathlib import Path

import torch
from transformers import (
    AutoModel,
    AutoModelForQuestionAnswering,
    AutoModelForSequenceClassification,
)

from qrt_bench.inputs import real_text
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


def export(model: Model, folder: Path) -> None:
    torch.manual_seed(0)
    loader = AutoModelForSequenceClassification if model.is_classifier else AutoModel
    if model.answers_questions:
        loader = AutoModelForQuestionAnswering
    head = {"num_labels": model.new_classes} if model.new_classes else {}
    network = loader.from_pretrained(model.checkpoint, attn_implementation=model.attention, **head)
    example = real_text(model, tokens=16, sequences=2, batch=2)[0]

    output = "logits" if model.is_classifier or model.answers_questions else "last_hidden_state"
    by_token = {0: "batch", 1: "sequence"}
    axes = dict.fromkeys(model.inputs, by_token)
    axes[output] = {0: "batch"} if model.is_classifier else by_token
    torch.onnx.export(
        FirstOutput(network, model.inputs).eval(),
        tuple(torch.from_numpy(example[name]) for name in model.inputs),
        folder / "model.onnx",
        input_names=list(model.inputs),
        output_names=[output],
        dynamic_axes=axes,
        opset_version=OPSET,
        dynamo=False,
    )

    network.config.architectures = [type(network).__name__]
    network.config.save_pretrained(folder)
    for name in TOKENIZER_FILES:
        shutil.copy(model.checkpoint / name, folder)
