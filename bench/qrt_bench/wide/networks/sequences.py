"""Networks for text, sound, video and time series, all with random weights."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
import transformers
from torch import Tensor, nn
from torchvision.models.video import r2plus1d_18

from qrt_bench.engines import Feed
from qrt_bench.speech import SAMPLE_RATE
from qrt_bench.wide.networks import samples
from qrt_bench.wide.networks.export import BATCH, Fields, conv_block, settle, write

STEPS = {0: "batch", 1: "steps"}
MELS = 80


class Labeller(nn.Module):
    """A two-layer BiLSTM that scores labels at each step."""

    WIDTH = 256

    def __init__(self, inputs: int, labels: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(inputs, self.WIDTH, 2, batch_first=True, bidirectional=True)
        self.head = nn.Linear(2 * self.WIDTH, labels, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.lstm(x)[0])


def tagger(_: Path, folder: Path) -> None:
    words, width, tags = 20_000, 128, 17
    network = nn.Sequential(nn.Embedding(words, width), Labeller(width, tags))
    generator = np.random.default_rng(0)

    def draw(*shape: int) -> Feed:
        return {"tokens": generator.integers(words, size=shape)}

    write(network, samples.feeds(draw, (1, 32), (16, 128), (4, 64)), STEPS, {"tags": STEPS}, folder)


class TextReader(nn.Module):
    """CRNN, which reads a line of text 32 pixels high."""

    WIDTHS = (1, 64, 128, 256, 256, 512, 512)
    POOLS = ((2, 2), (2, 2), None, (2, 1), None, (2, 1))
    SYMBOLS = 97

    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential()
        for widths, pool in zip(pairwise(self.WIDTHS), self.POOLS, strict=True):
            self.features.append(conv_block(*widths))
            if pool:
                self.features.append(nn.MaxPool2d(pool))
        width = self.WIDTHS[-1]
        self.features.extend((nn.Conv2d(width, width, 2), nn.BatchNorm2d(width), nn.ReLU()))
        self.labeller = Labeller(width, self.SYMBOLS)

    def forward(self, x: Tensor) -> Tensor:
        return self.labeller(self.features(x).squeeze(2).transpose(1, 2))


def text_reader(_: Path, folder: Path) -> None:
    pictures = samples.pictures()

    def draw(batch: int, width: int) -> Feed:
        return {"lines": pictures(batch, 32, width)["images"].mean(axis=1, keepdims=True)}

    network, feeds = TextReader(), samples.feeds(draw, (1, 100), (8, 320), (2, 320))
    settle(network, *feeds.calibration_batch())
    write(network, feeds, {0: "batch", 3: "width"}, {"symbols": STEPS}, folder)


class TimeDelay(nn.Sequential):
    def __init__(self, inputs: int, outputs: int, kernel: int = 1, dilation: int = 1) -> None:
        padding = dilation * (kernel // 2)
        conv = nn.Conv1d(inputs, outputs, kernel, padding=padding, dilation=dilation)
        super().__init__(conv, nn.ReLU(), nn.BatchNorm1d(outputs))


class Res2Block(nn.Module):
    """With squeeze-and-excitation."""

    PARTS = 8

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.part = width // self.PARTS
        self.first, self.last = TimeDelay(width, width), TimeDelay(width, width)
        self.chain = nn.ModuleList(
            TimeDelay(self.part, self.part, 3, dilation) for _ in range(self.PARTS - 1)
        )
        self.gate = nn.Sequential(
            nn.Conv1d(width, 128, 1), nn.ReLU(), nn.Conv1d(128, width, 1), nn.Sigmoid()
        )

    def forward(self, x: Tensor) -> Tensor:
        parts = list(self.first(x).split(self.part, 1))
        for index, layer in enumerate(self.chain, 1):
            parts[index] = layer(parts[index] + parts[index - 1] if index > 1 else parts[index])
        y = self.last(torch.cat(parts, 1))
        return x + y * self.gate(y.mean(2, keepdim=True))


class SpeakerEncoder(nn.Module):
    """ECAPA-TDNN."""

    WIDTH = 512
    EMBEDDING = 192

    def __init__(self) -> None:
        super().__init__()
        joined = 3 * self.WIDTH
        self.stem = TimeDelay(MELS, self.WIDTH, 5)
        self.blocks = nn.ModuleList(Res2Block(self.WIDTH, dilation) for dilation in (2, 3, 4))
        self.join = TimeDelay(joined, joined)
        self.attention = nn.Sequential(
            nn.Conv1d(joined, 128, 1), nn.Tanh(), nn.Conv1d(128, joined, 1), nn.Softmax(2)
        )
        self.head = nn.Sequential(nn.BatchNorm1d(2 * joined), nn.Linear(2 * joined, self.EMBEDDING))

    def forward(self, features: Tensor) -> Tensor:
        stages = [self.stem(features.transpose(1, 2))]
        for block in self.blocks:
            stages.append(block(stages[-1]))
        x = self.join(torch.cat(stages[1:], 1))
        weights = self.attention(x)
        mean = (weights * x).sum(2)
        variance = (weights * x * x).sum(2) - mean * mean
        return self.head(torch.cat((mean, variance.clamp(min=1e-4).sqrt()), 1))


def _lift(conv: nn.Module, _: object, output: Tensor) -> Tensor:
    """A forward hook that makes each channel mostly positive, so that no ReLU is always off."""
    shift = output.std((0, 2)) - output.mean((0, 2))
    conv.bias += shift
    return output + shift[:, None]


def speaker_encoder(_: Path, folder: Path) -> None:
    sound, extractor = samples.sound(), transformers.WhisperFeatureExtractor(MELS)

    def draw(seconds: int) -> Feed:
        clip = sound(seconds * SAMPLE_RATE)
        (mels,) = extractor(clip, sampling_rate=SAMPLE_RATE, padding="longest").input_features
        return {"features": np.array([mels.T - mels.mean(axis=1)], np.float32, order="C")}

    network, feeds = SpeakerEncoder(), samples.feeds(draw, (2,), (20,), count=32)
    layers = [module for module in network.modules() if isinstance(module, TimeDelay)]
    hooks = [layer[0].register_forward_hook(_lift) for layer in layers]
    settle(network, *feeds.calibration_batch())
    for hook in hooks:
        hook.remove()
    write(network, feeds, STEPS, {"embedding": BATCH}, folder)


def video_classifier(_: Path, folder: Path) -> None:
    side, pictures = 112, samples.pictures()

    def draw(frames: int) -> Feed:
        """The camera pans over a photograph."""
        scene = pictures(1, side, side + frames)["images"]
        return {"clips": np.stack([scene[..., at : at + side] for at in range(frames)], axis=2)}

    network, feeds = r2plus1d_18(), samples.feeds(draw, (4,), (16,))
    settle(network, *feeds.calibration_batch())
    write(network, feeds, {0: "batch", 2: "frames"}, {"logits": BATCH}, folder)


class Patches(nn.Module):
    """Replaces transformers' own, whose `unfold` of a negative axis is exported wrongly."""

    def __init__(self, length: int, stride: int) -> None:
        super().__init__()
        self.length, self.stride = length, stride

    def forward(self, x: Tensor) -> Tensor:
        return x.unfold(1, self.length, self.stride).transpose(1, 2)


def forecaster(_: Path, folder: Path) -> None:
    history, series = 512, 7
    config = transformers.PatchTSTConfig(
        num_input_channels=series,
        context_length=history,
        prediction_length=96,
        patch_length=16,
        patch_stride=8,
        num_attention_heads=16,
        ffn_dim=256,
        pooling_type=None,
    )
    predictor = transformers.PatchTSTForPrediction(config)
    predictor.model.patchifier = Patches(config.patch_length, config.patch_stride)
    network = Fields(predictor, "prediction_outputs")
    steps = samples.numbers("steps")

    def draw(batch: int) -> Feed:
        return {"past_values": steps(batch, history, series)["steps"].cumsum(axis=1)}

    feeds = samples.feeds(draw, (1,), (32,), (4,))
    settle(network, *feeds.calibration_batch())
    write(network, feeds, BATCH, {"forecast": BATCH}, folder)
