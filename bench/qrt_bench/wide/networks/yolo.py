"""YOLOv8n's architecture with random weights, bare and with non-maximum suppression."""

import math
from pathlib import Path

import torch
from torch import Tensor, nn
from torchvision.ops import box_convert, nms

from qrt_bench.wide.networks import samples
from qrt_bench.wide.networks.export import BATCH_AND_SIZE, Feeds, conv_block, settle, write

CLASSES = 80
BINS = 16  # of each side's distance from the anchor
STRIDES = (8, 16, 32)
LEAST_SCORE = 0.25
MOST_OVERLAP = 0.45
MOST_BOXES = 300
CLASS_OFFSET = 4096  # moves each class's boxes apart, so that one NMS serves all the classes
SHARE_DETECTED = 0.03  # of the anchors
DETECTIONS = {name: {0: "detections"} for name in ("boxes", "scores", "labels")}


def _conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Module:
    return conv_block(inputs, outputs, kernel, stride, nn.SiLU)


class CrossStage(nn.Module):
    """The C2f block."""

    def __init__(self, inputs: int, outputs: int, depth: int, residual: bool) -> None:
        super().__init__()
        half = outputs // 2
        self.residual = residual
        self.first = _conv(inputs, outputs, 1)
        pairs = (nn.Sequential(_conv(half, half), _conv(half, half)) for _ in range(depth))
        self.pairs = nn.ModuleList(pairs)
        self.last = _conv((2 + depth) * half, outputs, 1)

    def forward(self, x: Tensor) -> Tensor:
        both = self.first(x)
        parts = list(both.split(self.first[0].out_channels // 2, 1))
        for pair in self.pairs:
            parts.append(parts[-1] + pair(parts[-1]) if self.residual else pair(parts[-1]))
        return self.last(torch.cat(parts, 1))


class PoolingPyramid(nn.Module):
    """The SPPF block."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = _conv(width, width // 2, 1)
        self.last = _conv(2 * width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        parts = [self.first(x)]
        for _ in range(3):
            parts.append(nn.functional.max_pool2d(parts[-1], 5, 1, 2))
        return self.last(torch.cat(parts, 1))


def _stage(inputs: int, depth: int) -> nn.Module:
    width = 2 * inputs
    return nn.Sequential(_conv(inputs, width, stride=2), CrossStage(width, width, depth, True))


def _heads(width: int, outputs: int) -> nn.ModuleList:
    return nn.ModuleList(
        nn.Sequential(_conv(inputs, width), _conv(width, width), nn.Conv2d(width, outputs, 1))
        for inputs in (64, 128, 256)
    )


def _anchors(level: Tensor, stride: int) -> Tensor:
    """The x, y and stride of each cell: [3, cells]."""
    rows, columns = (torch.arange(extent, dtype=level.dtype) + 0.5 for extent in level.shape[2:])
    y, x = torch.meshgrid(rows, columns, indexing="ij")
    return torch.stack((x, y, torch.full_like(x, stride))).flatten(1)


class Yolo(nn.Module):
    """Gives [batch, 4 + classes, anchors]: a box's centre and size, then the classes' scores."""

    def __init__(self) -> None:
        super().__init__()
        self.to_8 = nn.Sequential(_conv(3, 16, stride=2), _stage(16, 1), _stage(32, 2))
        self.to_16 = _stage(64, 2)
        self.to_32 = nn.Sequential(_stage(128, 1), PoolingPyramid(256))
        self.up = nn.Upsample(scale_factor=2)
        self.down = nn.ModuleList(_conv(width, width, stride=2) for width in (64, 128))
        widths = ((384, 128), (192, 64), (192, 128), (384, 256))
        self.merge = nn.ModuleList(CrossStage(*pair, 1, False) for pair in widths)
        self.box_heads = _heads(64, 4 * BINS)
        self.class_heads = _heads(CLASSES, CLASSES)
        self.expectation = nn.Conv2d(BINS, 1, 1, bias=False)
        self.expectation.weight.copy_(torch.arange(BINS).view(1, BINS, 1, 1))

    def levels(self, images: Tensor) -> list[Tensor]:
        at_8 = self.to_8(images)
        at_16 = self.to_16(at_8)
        at_32 = self.to_32(at_16)
        at_16 = self.merge[0](torch.cat((self.up(at_32), at_16), 1))
        at_8 = self.merge[1](torch.cat((self.up(at_16), at_8), 1))
        at_16 = self.merge[2](torch.cat((self.down[0](at_8), at_16), 1))
        return [at_8, at_16, self.merge[3](torch.cat((self.down[1](at_16), at_32), 1))]

    def forward(self, images: Tensor) -> Tensor:
        levels, batch = self.levels(images), images.shape[0]
        heads = zip(levels, self.box_heads, self.class_heads, strict=True)
        maps = [torch.cat((box(level), classes(level)), 1) for level, box, classes in heads]
        cells = torch.cat([one.view(batch, 4 * BINS + CLASSES, -1) for one in maps], 2)
        bins, logits = cells.split((4 * BINS, CLASSES), 1)
        odds = bins.view(batch, 4, BINS, -1).transpose(1, 2).softmax(1)
        before, after = self.expectation(odds).view(batch, 4, -1).split(2, 1)
        centres, strides = torch.cat(list(map(_anchors, levels, STRIDES)), 1).split(2)
        first, last = centres - before, centres + after
        boxes = torch.cat(((first + last) / 2, last - first), 1) * strides
        return torch.cat((boxes, logits.sigmoid()), 1)


class WithSuppression(nn.Module):
    """The detections in one image."""

    def __init__(self, yolo: Yolo) -> None:
        super().__init__()
        self.yolo = yolo

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        anchors = self.yolo(images)[0].transpose(0, 1)
        scores, labels = anchors[:, 4:].max(1)
        likely = scores > LEAST_SCORE
        boxes = box_convert(anchors[:, :4][likely], "cxcywh", "xyxy")
        scores, labels = scores[likely], labels[likely]
        kept = nms(boxes + CLASS_OFFSET * labels[:, None].float(), scores, MOST_OVERLAP)
        kept = kept[:MOST_BOXES]
        return boxes[kept], scores[kept], labels[kept]


def _settled() -> tuple[Yolo, Feeds]:
    feeds = samples.feeds(samples.pictures(normalized=False), (1, 320, 320), (1, 640, 640))
    yolo, (images,) = Yolo(), feeds.calibration_batch()
    settle(yolo, images)
    for level, head in zip(yolo.levels(images), yolo.class_heads, strict=True):
        head[-1].bias -= head(level).mean((0, 2, 3))
        cut = head(level).amax(1).quantile(1 - SHARE_DETECTED)
        head[-1].bias += math.log(LEAST_SCORE / (1 - LEAST_SCORE)) - cut
    return yolo, feeds


def layers(_: Path, folder: Path) -> None:
    write(*_settled(), BATCH_AND_SIZE, {"predictions": {0: "batch", 2: "anchors"}}, folder)


def with_suppression(_: Path, folder: Path) -> None:
    yolo, feeds = _settled()
    write(WithSuppression(yolo), feeds, {2: "height", 3: "width"}, DETECTIONS, folder)
