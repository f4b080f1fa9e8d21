"""The models that are measured."""

from dataclasses import dataclass
from pathlib import Path

from qrt_bench import places

IDS_AND_MASK = ("input_ids", "attention_mask")
IDS_MASK_AND_TYPES = (*IDS_AND_MASK, "token_type_ids")
PIXELS = ("pixel_values",)
WAVEFORM = ("input_values",)
SPECTROGRAM = ("input_features",)


@dataclass(frozen=True)
class Model:
    name: str
    download: str  # its name for scripts/download-model
    inputs: tuple[str, ...]
    is_classifier: bool  # otherwise a bare encoder, which outputs every row
    layers: int = 0  # of a transformer, which a convolutional network is not
    width: int = 0
    inner_width: int = 0
    heads: int = 12
    new_classes: int | None = None  # of a seeded head, for a checkpoint that has none
    attention: str = "eager"  # of transformers' implementations, one that ONNX Runtime can fuse
    answers_questions: bool = False  # it then outputs a start and an end score for each row

    @property
    def checkpoint(self) -> Path:
        return places.MODELS / self.download

    @property
    def takes_images(self) -> bool:
        return self.inputs == PIXELS

    @property
    def takes_speech(self) -> bool:
        return self.inputs in (WAVEFORM, SPECTROGRAM)

    @property
    def is_transformer(self) -> bool:
        return self.layers > 0

    def folder(self, form: str) -> Path:
        return places.MODELS / "bench" / self.name / form

    def needed_operations(self, tokens: int) -> int:
        """Multiplications and additions in the linear layers, for one sequence.

        Only what the output depends on counts: a classifier's last layer needs keys and values
        for every row, and the rest for the first row alone. Attention is left out too, so a
        share of a limit that comes from this count errs on the low side.
        """
        keys_and_values = 2 * self.width * self.width
        the_rest = 2 * self.width * self.width + 2 * self.width * self.inner_width
        rows = self.layers * tokens
        dead_rows = tokens - 1 if self.is_classifier else 0
        return 2 * (rows * keys_and_values + (rows - dead_rows) * the_rest)


def convolutional(name: str) -> Model:
    """An image classifier."""
    return Model(name, name, PIXELS, True)


# Two random logits may both be near zero, and then their relative error means nothing.
BERT = Model(
    "bert-classifier", "bert-base-uncased", IDS_MASK_AND_TYPES, True, 12, 768, 3072, new_classes=16
)
BERT_ENCODER = Model("bert-encoder", "bert-base-uncased", IDS_MASK_AND_TYPES, False, 12, 768, 3072)
DISTILBERT = Model(
    "distilbert", "distilbert-sst2", IDS_AND_MASK, True, 6, 768, 3072, attention="sdpa"
)
MINILM = Model("minilm", "minilm", IDS_MASK_AND_TYPES, False, 6, 384, 1536)
RESNET = convolutional("resnet-50")
VIT = Model("vit-base", "vit-base", PIXELS, True, 12, 768, 3072)
MOBILENET = convolutional("mobilenet-v2")
IMAGE_MODELS = {"ResNet-50": RESNET, "ViT-base": VIT, "MobileNetV2": MOBILENET}
T5_SMALL = Model("t5-small", "t5-small", IDS_AND_MASK, False, 6, 512, 2048, heads=8)
WAV2VEC2 = Model("wav2vec2-base-960h", "wav2vec2-base-960h", WAVEFORM, False, 12, 768, 3072)
WHISPER_ENCODER = Model(
    "whisper-tiny-encoder", "whisper-tiny", SPECTROGRAM, False, 4, 384, 1536, heads=6
)
