"""Checkpoints of timm and transformers."""

import json
from pathlib import Path

import numpy as np
import timm
import transformers
from torch import nn

from qrt_bench.engines import Feed
from qrt_bench.speech import SAMPLE_RATE
from qrt_bench.wide.networks import samples
from qrt_bench.wide.networks.export import BATCH, BATCH_AND_SIZE, Fields, write

SIDE = 224
CLASSIFIER_FEEDS = 32  # a classifier's last layers see only one row for each picture


def _write_classifier(network: nn.Module, folder: Path) -> None:
    sizes = (1, SIDE, SIDE), (8, SIDE, SIDE)
    feeds = samples.feeds(samples.pictures(), *sizes, count=CLASSIFIER_FEEDS)
    write(network, feeds, BATCH_AND_SIZE, {"logits": BATCH}, folder)


def timm_classifier(checkpoint: Path, folder: Path) -> None:
    architecture = json.loads((checkpoint / "config.json").read_bytes())["architecture"]
    weights = checkpoint / "model.safetensors"
    _write_classifier(timm.create_model(architecture, checkpoint_path=weights), folder)


def swin(checkpoint: Path, folder: Path) -> None:
    network = transformers.SwinForImageClassification.from_pretrained(checkpoint)
    _write_classifier(Fields(network, "logits"), folder)


def dinov2(checkpoint: Path, folder: Path) -> None:
    network = Fields(transformers.Dinov2Model.from_pretrained(checkpoint), "last_hidden_state")
    feeds = samples.feeds(samples.pictures(), (1, SIDE, SIDE), (1, 2 * SIDE, 2 * SIDE))
    write(network, feeds, BATCH_AND_SIZE, {"last_hidden_state": {0: "batch", 1: "tokens"}}, folder)


def detr(checkpoint: Path, folder: Path) -> None:
    network = transformers.DetrForObjectDetection.from_pretrained(
        checkpoint, use_pretrained_backbone=False
    )
    outputs = {"logits": BATCH, "pred_boxes": BATCH}
    feeds = samples.feeds(samples.pictures(), (1, 320, 416), (1, 640, 800))
    write(Fields(network, *outputs), feeds, BATCH_AND_SIZE, outputs, folder)


def wav2vec2(checkpoint: Path, folder: Path) -> None:
    network = Fields(transformers.Wav2Vec2ForCTC.from_pretrained(checkpoint), "logits")
    sound = samples.sound()

    def draw(seconds: int) -> Feed:
        return {"input_values": sound(seconds * SAMPLE_RATE)[None]}

    feeds = samples.feeds(draw, (1,), (4,), (2,))
    write(network, feeds, {0: "batch", 1: "samples"}, {"logits": {0: "batch", 1: "frames"}}, folder)


def whisper_encoder(checkpoint: Path, folder: Path) -> None:
    encoder = transformers.WhisperModel.from_pretrained(checkpoint).encoder
    extractor = transformers.WhisperFeatureExtractor.from_pretrained(checkpoint)
    sound = samples.sound()

    def draw(batch: int) -> Feed:
        clips = [0.1 * sound(10 * SAMPLE_RATE) for _ in range(batch)]
        features = extractor(clips, sampling_rate=SAMPLE_RATE).input_features
        return {"input_features": np.array(features, np.float32, order="C")}

    outputs = {"last_hidden_state": BATCH}
    write(Fields(encoder, *outputs), samples.feeds(draw, (1,), (2,)), BATCH, outputs, folder)
