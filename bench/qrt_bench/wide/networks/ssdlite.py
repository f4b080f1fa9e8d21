"""torchvision's SSDlite with random weights: whole, and only as far as its heads."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torchvision.models.detection import ssdlite320_mobilenet_v3_large

from qrt_bench.wide.networks import samples
from qrt_bench.wide.networks.export import BATCH, settle, write
from qrt_bench.wide.networks.yolo import DETECTIONS

SIDE = 320
CLASSES = 91  # the first is the background
CANDIDATES = 250  # boxes above the threshold, in an average picture


class Heads(nn.Module):
    def __init__(self, detector: nn.Module) -> None:
        super().__init__()
        self.backbone, self.head = detector.backbone, detector.head

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        outputs = self.head(list(self.backbone(images).values()))
        return outputs["cls_logits"], outputs["bbox_regression"]


class OneImage(nn.Module):
    """One of torchvision's detectors, with its own resizing and suppression."""

    def __init__(self, detector: nn.Module) -> None:
        super().__init__()
        self.detector = detector

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        (found,) = self.detector([images[0]])
        return tuple(found[name] for name in DETECTIONS)


def _settled() -> nn.Module:
    detector = ssdlite320_mobilenet_v3_large(weights=None, weights_backbone=None)
    heads = Heads(detector)
    pictures = samples.pictures(normalized=False)(16, SIDE, SIDE)["images"]
    images = 2 * torch.from_numpy(pictures) - 1
    settle(heads, images)

    last_convs = [block[-1] for block in detector.head.classification_head.module_list]
    for block, level in zip(
        detector.head.classification_head.module_list, heads.backbone(images).values(), strict=True
    ):
        block[-1].bias -= block(level).mean((0, 2, 3))
    # The background's logit is raised until it leaves only so many scores above the threshold.
    logits = heads(images)[0]
    margins = (logits[..., 1:] - logits[..., :1]).flatten()
    least_margin = margins.topk(CANDIDATES * len(images)).values[-1]
    for conv in last_convs:
        conv.bias[::CLASSES] += least_margin - torch.tensor(detector.score_thresh).logit()
    return detector


def heads(_: Path, folder: Path) -> None:
    pictures = samples.pictures(normalized=False)
    feeds = samples.feeds(
        lambda batch: {"images": 2 * pictures(batch, SIDE, SIDE)["images"] - 1}, (1,), (8,)
    )
    write(Heads(_settled()), feeds, BATCH, {"logits": BATCH, "offsets": BATCH}, folder)


def whole(_: Path, folder: Path) -> None:
    feeds = samples.feeds(samples.pictures(normalized=False), (1, 240, 320), (1, 720, 1280))
    write(OneImage(_settled()), feeds, {2: "height", 3: "width"}, DETECTIONS, folder)
