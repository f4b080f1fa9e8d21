"""The wide benchmark's models."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from qrt_bench import places
from qrt_bench.engines import Feed, Output
from qrt_bench.settings import PEER_INT8_TOLERANCE
from qrt_bench.wide import errors

SIZES = ("small", "large")
# From their few feeds, the peers make classifiers with errors near 1. A better calibration would
# run as fast, so those count. Unrelated logits have an error of 1.4.
PEER_CLASSIFIER_TOLERANCE = 1.3


def _read_feed(path: Path) -> Feed:
    with np.load(path) as arrays:
        return dict(arrays)


@dataclass(frozen=True)
class WideModel:
    name: str
    title: str
    exporter: str  # a module under networks/, a dot and a function
    download: str = ""  # its name for scripts/download-model; without one, the weights are random
    error: Callable[[Output, Output], float] = errors.of_values
    has_attention: bool = False  # the peers' modes for transformers are then tried too
    peer_tolerance: float = PEER_INT8_TOLERANCE

    def folder(self, form: str) -> Path:
        return places.MODELS / "bench" / "wide" / self.name / form

    @property
    def source(self) -> Path:
        return self.folder("stock") / "model.onnx"

    def feed_file(self, size: str) -> Path:
        return self.folder("stock") / f"{size}.npz"

    def feed(self, size: str) -> Feed:
        return _read_feed(self.feed_file(size))

    @property
    def calibration_folder(self) -> Path:
        return self.folder("stock") / "calibration"

    def peer_calibration(self) -> list[Feed]:
        """Few feeds: they decide the peers' scales, on which their speed does not depend."""
        return [_read_feed(path) for path in sorted(self.calibration_folder.iterdir())[:4]]


def _classifier(name: str, title: str, download: str) -> WideModel:
    exporter = "pretrained.timm_classifier"
    return WideModel(name, title, exporter, download, peer_tolerance=PEER_CLASSIFIER_TOLERANCE)


def _transformer(name: str, title: str, exporter: str, download: str = "") -> WideModel:
    return WideModel(name, title, exporter, download, has_attention=True)


# qrt's kernels were tuned on these.
MAIN = (
    WideModel("bilstm", "BiLSTM tagger", "sequences.tagger"),
    WideModel("mlp", "MLP", "tabular.perceptron"),
    _classifier("resnet-18", "ResNet-18", "resnet-18"),
    _classifier("mobilenet-v3", "MobileNetV3-L", "mobilenet-v3-large"),
    _classifier("efficientnet", "EfficientNet-B0", "efficientnet-b0"),
    _classifier("convnext", "ConvNeXt-T", "convnext-tiny"),
    WideModel(
        "swin",
        "Swin-T",
        "pretrained.swin",
        "swin-tiny",
        has_attention=True,
        peer_tolerance=PEER_CLASSIFIER_TOLERANCE,
    ),
    _transformer("dinov2", "DINOv2-small", "pretrained.dinov2", "dinov2-small"),
    WideModel("unet", "U-Net", "dense.unet"),
    WideModel("dbnet", "DBNet text detector", "dense.text_detector"),
    WideModel("yolo-layers", "YOLOv8n's layers", "yolo.layers"),
    WideModel("yolo-nms", "YOLOv8n with NMS", "yolo.with_suppression", error=errors.of_boxes),
    WideModel("ssdlite-heads", "SSDlite's heads", "ssdlite.heads"),
    WideModel("ssdlite", "SSDlite, whole", "ssdlite.whole", error=errors.of_boxes),
    _transformer("detr", "DETR", "pretrained.detr", "detr-resnet-50"),
    _transformer(
        "whisper-encoder", "Whisper-tiny's encoder", "pretrained.whisper_encoder", "whisper-tiny"
    ),
    _transformer("wav2vec2", "wav2vec2-base", "pretrained.wav2vec2", "wav2vec2-base-960h"),
    WideModel("piper", "Piper", "voices.piper", "piper-ljspeech", errors.of_speech),
    WideModel("kokoro", "Kokoro", "voices.kokoro", "kokoro", errors.of_speech, has_attention=True),
)

# These were chosen before qrt had run any of them, to show how it does on a model that is new to
# it. None may be replaced because qrt is slow on it or refuses it.
FURTHER = (
    WideModel("deeplab", "DeepLabV3 segmentation", "dense.deeplab"),
    WideModel("upscaler", "Real-ESRGAN compact upscaler", "dense.upscaler"),
    WideModel("pose", "HRNet-W18 pose", "dense.pose_estimator"),
    _transformer("depth", "GLPN depth", "dense.depth_estimator"),
    WideModel("stylizer", "Style transfer", "dense.stylizer"),
    WideModel("crnn", "CRNN text reader", "sequences.text_reader"),
    WideModel("video", "R(2+1)D-18 video", "sequences.video_classifier"),
    WideModel("speaker", "ECAPA-TDNN speaker", "sequences.speaker_encoder"),
    _transformer("forecaster", "PatchTST forecaster", "sequences.forecaster"),
    WideModel("recommender", "DLRM recommender", "tabular.recommender"),
)

GROUPS = {"main": MAIN, "further": FURTHER}
MODELS = {model.name: model for group in GROUPS.values() for model in group}
