"""Networks with an output for each pixel, all with random weights."""

from itertools import pairwise
from pathlib import Path

import timm
import torch
import transformers
from torch import Tensor, nn
from torch.nn.functional import interpolate, max_pool2d
from torchvision.models import mobilenet_v3_large
from torchvision.models.segmentation import deeplabv3_mobilenet_v3_large

from qrt_bench.wide.networks import samples
from qrt_bench.wide.networks.export import BATCH_AND_SIZE, Fields, conv_block, settle, write
from qrt_bench.wide.networks.samples import Shape


def _double_conv(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(conv_block(inputs, outputs), conv_block(outputs, outputs))


class UNet(nn.Module):
    WIDTHS = (32, 64, 128, 256, 512)

    def __init__(self) -> None:
        super().__init__()
        rising = list(pairwise(self.WIDTHS[::-1]))
        self.encoders = nn.ModuleList(_double_conv(*pair) for pair in pairwise((3, *self.WIDTHS)))
        self.ups = nn.ModuleList(nn.ConvTranspose2d(*pair, 2, 2) for pair in rising)
        self.decoders = nn.ModuleList(_double_conv(*pair) for pair in rising)
        self.head = nn.Conv2d(self.WIDTHS[0], 2, 1)

    def forward(self, x: Tensor) -> Tensor:
        skips = [self.encoders[0](x)]
        for encoder in self.encoders[1:]:
            skips.append(encoder(max_pool2d(skips[-1], 2)))
        x = skips.pop()
        for up, decoder in zip(self.ups, self.decoders, strict=True):
            x = decoder(torch.cat((up(x), skips.pop()), 1))
        return self.head(x)


class TextDetector(nn.Module):
    """DBNet as PP-OCR has it: MobileNetV3 at half width, a feature pyramid and a map of text."""

    STAGE_ENDS = (0, 4, 7, 13, 17)
    WIDTH = 96

    def __init__(self) -> None:
        super().__init__()
        layers, part = mobilenet_v3_large(width_mult=0.5).features, self.WIDTH // 4
        self.stages = nn.ModuleList(layers[first:end] for first, end in pairwise(self.STAGE_ENDS))
        self.laterals = nn.ModuleList(
            nn.Conv2d(stage[-1].out_channels, self.WIDTH, 1, bias=False) for stage in self.stages
        )
        self.smoothers = nn.ModuleList(
            nn.Conv2d(self.WIDTH, part, 3, padding=1, bias=False) for _ in self.stages
        )
        self.head = nn.Sequential(
            conv_block(self.WIDTH, part),
            *(nn.ConvTranspose2d(part, part, 2, 2), nn.BatchNorm2d(part), nn.ReLU()),
            *(nn.ConvTranspose2d(part, 1, 2, 2), nn.Sigmoid()),
        )

    def forward(self, x: Tensor) -> Tensor:
        levels = []
        for stage, lateral in zip(self.stages, self.laterals, strict=True):
            x = stage(x)
            levels.append(lateral(x))
        for index in reversed(range(len(levels) - 1)):
            levels[index] = levels[index] + interpolate(levels[index + 1], scale_factor=2)
        finest, *coarser = (smooth(y) for smooth, y in zip(self.smoothers, levels, strict=True))
        enlarged = [interpolate(y, scale_factor=2 << index) for index, y in enumerate(coarser)]
        return self.head(torch.cat((*enlarged[::-1], finest), 1))


class Upscaler(nn.Module):
    """Real-ESRGAN's compact network (SRVGGNet), as it is used for video."""

    SCALE = 4
    WIDTH = 64
    DEPTH = 17

    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential()
        for inputs, outputs in pairwise((3, *[self.WIDTH] * self.DEPTH)):
            conv = nn.Conv2d(inputs, outputs, 3, padding=1)
            nn.init.kaiming_normal_(conv.weight, a=0.25)
            self.body.extend((conv, nn.PReLU(outputs)))
        self.body.append(nn.Conv2d(self.WIDTH, 3 * self.SCALE**2, 3, padding=1))
        self.body.append(nn.PixelShuffle(self.SCALE))

    def forward(self, x: Tensor) -> Tensor:
        return self.body(x) + interpolate(x, scale_factor=self.SCALE)


class Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


def _stylizer() -> nn.Module:
    """Johnson, Alahi and Fei-Fei's network, with instance normalization and reflected borders."""

    def conv(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Module:
        return nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, padding_mode="reflect")

    def normalized(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Module:
        norm = nn.InstanceNorm2d(outputs, affine=True)
        nn.init.uniform_(norm.bias, 0.5, 1.5)
        return nn.Sequential(conv(inputs, outputs, kernel, stride), norm)

    relu, up = nn.ReLU(), nn.Upsample(scale_factor=2)
    return nn.Sequential(
        *(normalized(3, 32, 9), relu, normalized(32, 64, 3, 2), relu),
        *(normalized(64, 128, 3, 2), relu),
        *(Residual(normalized(128, 128, 3), relu, normalized(128, 128, 3)) for _ in range(5)),
        *(up, normalized(128, 64, 3), relu, up, normalized(64, 32, 3), relu, conv(32, 3, 9)),
    )


class PoseEstimator(nn.Module):
    """HRNet-W18, with a heat map for each joint from its finest branch."""

    JOINTS = 17

    def __init__(self) -> None:
        super().__init__()
        self.backbone = timm.create_model(
            "hrnet_w18_small_v2", features_only=True, feature_location="", out_indices=(1,)
        )
        self.head = nn.Conv2d(18, self.JOINTS, 1)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.backbone(x)[0])


def _write(network: nn.Module, small: Shape, large: Shape, folder: Path) -> None:
    feeds = samples.feeds(samples.pictures(), small, large)
    settle(network, *feeds.calibration_batch())
    write(network, feeds, BATCH_AND_SIZE, {"maps": {0: "batch", 2: "rows", 3: "columns"}}, folder)


def unet(_: Path, folder: Path) -> None:
    _write(UNet(), (1, 128, 128), (1, 256, 256), folder)


def text_detector(_: Path, folder: Path) -> None:
    _write(TextDetector(), (1, 320, 320), (1, 736, 960), folder)


def deeplab(_: Path, folder: Path) -> None:
    network = deeplabv3_mobilenet_v3_large(weights=None, weights_backbone=None)
    _write(Fields(network, "out"), (1, 256, 256), (1, 520, 520), folder)


def upscaler(_: Path, folder: Path) -> None:
    _write(Upscaler(), (1, 64, 64), (1, 180, 320), folder)


def stylizer(_: Path, folder: Path) -> None:
    _write(_stylizer(), (1, 128, 128), (1, 360, 480), folder)


def pose_estimator(_: Path, folder: Path) -> None:
    _write(PoseEstimator(), (1, 256, 192), (4, 384, 288), folder)


def depth_estimator(_: Path, folder: Path) -> None:
    """The default configuration has SegFormer's smallest encoder, MiT-B0."""
    network = transformers.GLPNForDepthEstimation(transformers.GLPNConfig())
    for module in network.modules():
        if isinstance(module, nn.Conv2d):
            module.reset_parameters()  # transformers' smaller weights would leave a flat map
    network.head.head[-1].weight *= 10
    feeds = samples.feeds(samples.pictures(), (1, 192, 256), (1, 480, 640))
    settle(network, *feeds.calibration_batch())
    outputs = {"predicted_depth": {0: "batch", 1: "rows", 2: "columns"}}
    write(Fields(network, *outputs), feeds, BATCH_AND_SIZE, outputs, folder)
