"""Tells whether a model's files are still those from which it was loaded."""

import contextlib
import os
import re
import zlib
from pathlib import Path

# Only files that can be a part of a model count, so that results may be written beside it.
# tests/python/test_pools.py holds these patterns to the names that the library's source has.
_SETTINGS = re.compile(
    r"(.*_)?config(_.*)?\.json|(tokenizer|special_tokens_map|added_tokens|modules|vocab|qrt)\.json"
    r"|(vocab|merges)\.txt|.*\.model"
)
_WEIGHTS = re.compile(
    r"model.*\.safetensors(\.index\.json)?|openvino_model\.(xml|bin)"
    r"|(model|(en|de)coder_\w+)\.onnx([._]data)?"
)
_SUBFOLDER = re.compile(r"onnx|openvino|\d+_\w+")
_SAMPLES, _SAMPLE_BYTES = 256, 4096

Stamp = tuple[tuple[str, int, int], ...]  # each file's path, size and time of modification


def _entries(folder: Path, names: re.Pattern[str]) -> list[Path]:
    """Only a match becomes a Path, since a model may lie among very many files of data."""
    try:
        found = filter(names.fullmatch, os.listdir(folder))  # noqa: PTH208
    except OSError:
        return []
    return [folder / name for name in sorted(found)]


def _with_subfolders(folder: Path, names: re.Pattern[str]) -> list[Path]:
    return [p for place in [folder, *_entries(folder, _SUBFOLDER)] for p in _entries(place, names)]


def _settings_in(folder: Path) -> list[Path]:
    """An exporter's subfolder takes its settings from the folder above."""
    above = folder.name in ("onnx", "openvino")
    return _with_subfolders(folder.parent if above else folder, _SETTINGS)


def _files_of(path: Path) -> list[Path]:
    """Some of them may not exist."""
    if path.is_dir():
        return _with_subfolders(path, _WEIGHTS) + _settings_in(path)
    is_openvino = path.suffix == ".xml"
    weights = [f"{path.stem}.bin"] if is_openvino else [f"{path.name}_data", f"{path.name}.data"]
    return [path, *(path.parent / name for name in weights), *_settings_in(path.parent)]


def take_stamp(paths: list[str]) -> Stamp:
    """The sizes and times of the files of these models or tokenizers. It reads none of them."""
    stamps = []
    for file in (file for path in paths for file in _files_of(Path(path))):
        with contextlib.suppress(OSError):
            status = file.stat()
            stamps.append((os.fspath(file), status.st_size, status.st_mtime_ns))
    return tuple(stamps)


def sample_content(stamp: Stamp) -> int:
    """A checksum of each file's size and of up to a megabyte from all over it, for any machine."""
    checksum = 0
    for path, size, _ in stamp:
        checksum = zlib.crc32(str(size).encode(), checksum)
        with contextlib.suppress(OSError), Path(path).open("rb", buffering=0) as file:
            for end in range(size, 0, -max(size // _SAMPLES, _SAMPLE_BYTES)):
                sample = os.pread(file.fileno(), _SAMPLE_BYTES, max(end - _SAMPLE_BYTES, 0))
                checksum = zlib.crc32(sample, checksum)
    return checksum
