"""Runs qrt and its peers side by side. `bench/run` is the way in."""

import os

# Set before any of these libraries is imported, here and in every worker process.
os.environ.update(
    NNCF_CI="1",
    OPENVINO_TELEMETRY_OPTOUT="1",
    ORT_DISABLE_TELEMETRY="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    TOKENIZERS_PARALLELISM="false",
)
