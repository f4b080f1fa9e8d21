"""The containers that seeds are made of."""

import struct
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]

Field = int | float | str | bytes


def folder(files: dict[str, str | bytes]) -> bytes:
    """Several files as one input; see tests/fuzz/harness.h."""
    return b"".join(
        f"\n#=#=# {name}\n".encode() + (content.encode() if isinstance(content, str) else content)
        for name, content in files.items()
    )


def varint(number: int) -> bytes:
    number %= 1 << 64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields: tuple[int, Field]) -> bytes:
    """A protocol buffer."""
    encoded = b""
    for number, value in fields:
        if isinstance(value, int):
            encoded += varint(number << 3) + varint(value)
        elif isinstance(value, float):
            encoded += varint(number << 3 | 5) + struct.pack("<f", value)
        else:
            content = value.encode() if isinstance(value, str) else value
            encoded += varint(number << 3 | 2) + varint(len(content)) + content
    return encoded
