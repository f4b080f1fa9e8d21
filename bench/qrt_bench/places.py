"""Where things are. `bench/run` sets these variables, from the user's or to their defaults."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["QRT_BUILD_DIR"])
MODELS = Path(os.environ["QRT_MODELS_DIR"])
SHARED = Path(os.environ["QRT_SHARED_DIR"])

QRT_PROGRAM = BUILD / "bin" / "qrt"
QRT_LIBRARY = BUILD / "lib" / "libqrt.so"
LIMITS_PROGRAM = BUILD / "bench" / "limits"
MEASUREMENTS = ROOT / "docs" / "measurements.md"
SENTENCES = ROOT / "examples" / "sentences.txt"
DATA = SHARED / "data"
MRPC = DATA / "mrpc" / "dev.tsv"
PHOTOGRAPHS = DATA / "photos"
SPEECH = DATA / "speech"
NEWS = DATA / "wmt16" / "newsdev2016.en"
