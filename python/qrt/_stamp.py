"""Tells whether a model's files are still those from which it was loaded."""

import contextlib
import os
import re
import zlib
from pathlib import Path

# Only files that can be a part of a model count, so that results may be written beside it.
_SETTINGS = re.compile(
    r"(.*_)?config(_.*)?\.json|(tokenizer|special_tokens_map|added_tokens|modules|vocab)\.json"
    r"|(vocab|merges)\.txt|.*\.model"
)
_WEIGHTS = re.compile(
    r"model.*\.safetensors(\.index\.json)?|openvino_model\.(xml|bin)"
    r"|(model|(en|de)coder_\w+)\.onnx([._]data)?"
)
_SUBFOLDER = re.compile(r"onnx|openvino|\d+_\w+")
_SAMPLES, _SAMPLE_BYTES = 256, 4096

Stamp = tuple[tuple[str, int, int], ...]  # each file's path, size and time of modification


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError:
        return []


def _with_subfolders(folder: Path) -> list[Path]:
    entries = _entries(folder)
    return entries + [p for sub in entries if _SUBFOLDER.fullmatch(sub.name) for p in _entries(sub)]


def _settings_in(folder: Path) -> list[Path]:
    """An exporter's subfolder takes its settings from the folder above."""
    if folder.name in ("onnx", "openvino"):
        folder = folder.parent
    return [p for p in _with_subfolders(folder) if _SETTINGS.fullmatch(p.name)]


def _files_of(path: Path) -> list[Path]:
    if not path.is_dir():  # a bare file
        own = {path.name, f"{path.name}_data", f"{path.name}.data"}
        if path.suffix == ".xml":
            own.add(f"{path.stem}.bin")
        return [p for p in _entries(path.parent) if p.name in own] + _settings_in(path.parent)
    return [p for p in _with_subfolders(path) if _WEIGHTS.fullmatch(p.name)] + _settings_in(path)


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
