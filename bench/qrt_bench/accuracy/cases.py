"""The cases: a model, its samples, and the methods that are compared on them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from qrt_bench import models, photographs, speech
from qrt_bench.accuracy import text
from qrt_bench.accuracy.samples import Outcome, Samples, flattened, top_classes
from qrt_bench.engines import Output
from qrt_bench.models import Model, convolutional

BERT_MRPC = replace(models.BERT, name="bert-mrpc", download="bert-mrpc", new_classes=None)
DISTILBERT_MRPC = replace(models.DISTILBERT, name="distilbert-mrpc", download="distilbert-mrpc")
DISTILBERT_SQUAD = replace(
    models.DISTILBERT,
    name="distilbert-squad",
    download="distilbert-squad",
    is_classifier=False,
    answers_questions=True,
)
FINE_TUNED_FROM = {BERT_MRPC: "bert-base-uncased", DISTILBERT_MRPC: "distilbert-base-uncased"}

PEERS = ("nncf", "onnxruntime-static", "onnxruntime-dynamic")
TEXT_METHODS = ("qrt", "qrt-static", "qrt-dynamic", *PEERS)


@dataclass(frozen=True)
class Case:
    title: str
    model: Model
    load: Callable[[Model], Samples]
    methods: tuple[str, ...]  # keys of METHODS, besides FP32
    metric: str = ""  # its name, where the table's header does not give it


def _photographs(model: Model) -> Samples:
    def score(outputs: Sequence[Output]) -> Outcome:
        classes = top_classes(outputs)
        right = np.equal(classes, photographs.labels(photographs.FOR_TESTS))
        return Outcome(float(right.mean()), classes, flattened(outputs))

    calibration = photographs.feeds(model, photographs.FOR_CALIBRATION)
    return Samples(calibration, photographs.feeds(model, photographs.FOR_TESTS), score)


def _clips(model: Model) -> Samples:
    def score(outputs: Sequence[Output]) -> Outcome:
        heard = speech.transcripts(model, outputs)
        return Outcome(speech.word_errors(heard, speech.FOR_TESTS), heard, flattened(outputs))

    calibration = speech.feeds(model, speech.FOR_CALIBRATION)
    return Samples(calibration, speech.feeds(model, speech.FOR_TESTS), score)


def _image_case(title: str, model: Model, *more_methods: str) -> Case:
    return Case(title, model, _photographs, ("qrt", "nncf", *more_methods))


TEXT = {
    "sst2": Case("SST-2, DistilBERT", models.DISTILBERT, text.sst2, TEXT_METHODS, "accuracy"),
    "mrpc-distilbert": Case("MRPC, DistilBERT", DISTILBERT_MRPC, text.mrpc, TEXT_METHODS, "F1"),
    "mrpc-bert": Case(
        "MRPC, BERT-base", BERT_MRPC, partial(text.mrpc, padded=True), TEXT_METHODS, "F1"
    ),
    "squad": Case("SQuAD (1 in 20), DistilBERT", DISTILBERT_SQUAD, text.squad, TEXT_METHODS, "F1"),
}
EMBEDDINGS = {"minilm": Case("MiniLM-L6", models.MINILM, text.news, ("qrt", *PEERS))}
IMAGES = {
    case.model.name: case
    for case in (
        _image_case("MobileNetV3-Small", convolutional("mobilenet-v3-small")),
        _image_case("MobileNetV3-Large", convolutional("mobilenet-v3-large")),
        _image_case("EfficientNet-B0", convolutional("efficientnet-b0")),
        _image_case("ResNet-18", convolutional("resnet-18")),
        _image_case("ResNet-50 (timm)", convolutional("resnet-50-a1")),
        _image_case("DenseNet-121", convolutional("densenet-121")),
        # Most of its work is in linear layers, like a transformer's.
        _image_case("ConvNeXt-T", convolutional("convnext-tiny"), "nncf-smooth"),
        *(_image_case(*named, "onnxruntime-static") for named in models.IMAGE_MODELS.items()),
    )
}
SPEECH = {
    "wav2vec2": Case("wav2vec2-base", models.WAV2VEC2, _clips, ("qrt",)),
    "whisper": Case("Whisper-tiny's encoder", models.WHISPER_ENCODER, _clips, ("qrt",)),
}
CASES = TEXT | EMBEDDINGS | IMAGES | SPEECH
