"""CTranslate2's INT8 form of a checkpoint."""

from pathlib import Path

from ctranslate2.converters import TransformersConverter

from qrt_bench.models import Model


def quantize(model: Model, folder: Path) -> None:
    converter = TransformersConverter(str(model.checkpoint), copy_files=["tokenizer.json"])
    converter.convert(str(folder), quantization="int8", force=True)
