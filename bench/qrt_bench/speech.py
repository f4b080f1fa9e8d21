"""Clips of LJ Speech as a model's input, and a model's output as words.

transformers and torch are imported where they are used: scoring a transcript needs neither.
"""

import csv
import re
from collections.abc import Sequence

from qrt_bench import places
from qrt_bench.engines import Feed, Output
from qrt_bench.models import WAVEFORM, Model

SAMPLE_RATE = 16_000
FOR_CALIBRATION = slice(8)
FOR_TESTS = slice(8, None)
MOST_NEW_TOKENS = 100  # twice the longest transcript, for a decoder that never ends


def _clips(part: slice) -> list[dict[str, str]]:
    with (places.SPEECH / "metadata.csv").open(encoding="utf-8", newline="") as table:
        return list(csv.DictReader(table))[part]


def waveforms(part: slice) -> list[Output]:
    """The clips, at SAMPLE_RATE."""
    import soundfile
    from scipy.signal import resample_poly

    paths = (places.SPEECH / clip["file_name"] for clip in _clips(part))
    recordings = (soundfile.read(path, dtype="float32") for path in paths)
    return [resample_poly(samples, SAMPLE_RATE, rate) for samples, rate in recordings]


def feeds(model: Model, part: slice) -> list[Feed]:
    """One for each clip, through the model's own feature extractor."""
    from transformers import AutoFeatureExtractor

    extractor = AutoFeatureExtractor.from_pretrained(model.checkpoint)
    found = []
    for waveform in waveforms(part):
        features = extractor(waveform, sampling_rate=SAMPLE_RATE, return_tensors="np")
        found.append({name: features[name] for name in model.inputs})
    return found


def _decode_with_whisper(model: Model, encoded: Sequence[Output]) -> list[list[int]]:
    """Greedily, with the FP32 decoder."""
    import torch
    from transformers import WhisperForConditionalGeneration
    from transformers.modeling_outputs import BaseModelOutput

    network = WhisperForConditionalGeneration.from_pretrained(model.checkpoint)
    states = BaseModelOutput(torch.cat([torch.from_numpy(output) for output in encoded]))
    tokens: list[list[int]] = network.generate(
        encoder_outputs=states, language="en", task="transcribe", max_new_tokens=MOST_NEW_TOKENS
    ).tolist()
    return tokens


def transcripts(model: Model, outputs: Sequence[Output]) -> list[str]:
    """`outputs` has the model's output for each clip, with a batch axis of 1."""
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(model.checkpoint)
    if model.inputs == WAVEFORM:
        texts = [tokenizer.decode(output[0].argmax(axis=-1)) for output in outputs]
    else:
        tokens = _decode_with_whisper(model, outputs)
        texts = tokenizer.batch_decode(tokens, skip_special_tokens=True)
    return [" ".join(_words(text)) for text in texts]


def _words(text: str) -> list[str]:
    return re.findall(r"[a-z0-9']+", text.lower())


def _edit_distance(said: list[str], heard: list[str]) -> int:
    previous = list(range(len(heard) + 1))
    for count, word in enumerate(said, 1):
        current = [count]
        for index, guess in enumerate(heard):
            substituted = previous[index] + (word != guess)
            current.append(min(substituted, previous[index + 1] + 1, current[index] + 1))
        previous = current
    return previous[-1]


def spoken_words(part: slice) -> list[list[str]]:
    return [_words(clip["transcription"]) for clip in _clips(part)]


def word_errors(heard: Sequence[str], part: slice) -> int:
    """The words that those transcripts of the clips substitute, drop or insert."""
    pairs = zip(spoken_words(part), heard, strict=True)
    return sum(_edit_distance(said, text.split()) for said, text in pairs)
