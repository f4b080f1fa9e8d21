"""Writes a network and its inputs, and gives random networks usable activations."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import nn

from qrt_bench.engines import Feed

OPSET = 17
BRANCH_SCALE = 0.2
Axes = Mapping[int, str]
BATCH: Axes = {0: "batch"}
BATCH_AND_SIZE: Axes = {0: "batch", 2: "height", 3: "width"}


@dataclass(frozen=True)
class Feeds:
    small: Feed
    large: Feed
    calibration: list[Feed]

    def save(self, folder: Path) -> None:
        (folder / "calibration").mkdir()
        named = {f"calibration/{index:02}": feed for index, feed in enumerate(self.calibration)}
        for name, feed in {"small": self.small, "large": self.large, **named}.items():
            np.savez(folder / f"{name}.npz", allow_pickle=False, **feed)

    def calibration_batch(self) -> tuple[torch.Tensor, ...]:
        """All the calibration feeds as one batch. They must have one shape."""
        columns = ([feed[name] for feed in self.calibration] for name in self.small)
        return tuple(torch.from_numpy(np.concatenate(column)) for column in columns)


class Fields(nn.Module):
    """The named fields of what a transformers model returns."""

    def __init__(self, network: nn.Module, *names: str) -> None:
        super().__init__()
        self.network = network
        self.names = names

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        outputs = self.network(*inputs)
        return tuple(outputs[name] for name in self.names)


def write(
    network: nn.Module, feeds: Feeds, axes: Axes, outputs: Mapping[str, Axes], folder: Path
) -> None:
    """`axes` may vary in every input, and `outputs` gives each output's varying axes."""
    torch.onnx.export(
        network.eval(),
        tuple(map(torch.from_numpy, feeds.small.values())),
        folder / "model.onnx",
        input_names=list(feeds.small),
        output_names=list(outputs),
        dynamic_axes={**dict.fromkeys(feeds.small, axes), **outputs},
        opset_version=OPSET,
        dynamo=False,
    )
    feeds.save(folder)


def _batch_norms(network: nn.Module) -> list[nn.Module]:
    kinds = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d)
    return [module for module in network.modules() if isinstance(module, kinds)]


def _has_shortcut(block: nn.Module) -> bool:
    """Knows the blocks of MobileNets, and of ResNets that keep their input's shape."""
    is_resnet_block = hasattr(block, "downsample") and block.downsample is None
    return is_resnet_block or getattr(block, "use_res_connect", False)


def settle(network: nn.Module, *batch: torch.Tensor) -> None:
    """Gives a random network's BatchNorms the statistics of `batch`.

    As initialized, each layer would amplify rounding errors by a fifth, and a quantizer would
    answer by keeping layers in float. Positive biases and weak residual branches prevent that.
    """
    network.eval()
    for norm in _batch_norms(network):
        nn.init.uniform_(norm.weight, 0.8, 1.2)
        nn.init.uniform_(norm.bias, 1.0, 2.0)
        norm.momentum = 1.0
        norm.train()
    for block in filter(_has_shortcut, network.modules()):
        for last in _batch_norms(block)[-1:]:
            last.weight *= BRANCH_SCALE
            last.bias *= BRANCH_SCALE
    network(*batch)
    network.eval()


def conv_block(
    inputs: int,
    outputs: int,
    kernel: int = 3,
    stride: int = 1,
    activation: type[nn.Module] = nn.ReLU,
) -> nn.Sequential:
    """Conv, BatchNorm and an activation."""
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), activation())
