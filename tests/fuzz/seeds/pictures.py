"""Tiny images with an orientation, and settings to preprocess them with."""

import json
import struct
import zlib
from collections.abc import Iterator

from .files import folder

EXIF = b"MM\0*" + struct.pack(">IHHHIHHI", 8, 1, 274, 3, 1, 6, 0, 0)
XMP = b'<a tiff:Orientation="3"/>'


def png(*metadata: tuple[bytes, bytes]) -> bytes:
    header = struct.pack(">IIBBBBB", 5, 3, 8, 2, 0, 0, 0)
    pixels = zlib.compress((b"\0" + bytes(range(15))) * 3)
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        for kind, data in [(b"IHDR", header), *metadata, (b"IDAT", pixels), (b"IEND", b"")]
    )


def jpeg(metadata: bytes) -> bytes:
    """One grey block. Each Huffman table has a single code, for zero."""
    table = b"\1" + bytes(16)
    segments = [
        (0xE1, metadata),
        (0xDB, b"\0" + b"\1" * 64),
        (0xC0, struct.pack(">BHHBBBB", 8, 5, 7, 1, 1, 0x11, 0)),
        (0xC4, b"\0" + table + b"\x10" + table),
        (0xDA, bytes([1, 1, 0, 0, 63, 0])),
    ]
    body = b"".join(struct.pack(">BBH", 255, kind, len(data) + 2) + data for kind, data in segments)
    return b"\xff\xd8" + body + b"\x3f\xff\xd9"


def webp() -> bytes:
    """Lossless, 3 by 2. Each of its five prefix codes has a single symbol."""
    pixels = struct.pack("<BI", 0x2F, 2 | 1 << 14) + (0x11111 << 3).to_bytes(3, "little")
    header = b"\x08\0\0\0" + b"\2\0\0" + b"\1\0\0"
    chunks = [(b"VP8X", header), (b"VP8L", pixels), (b"EXIF", EXIF)]
    body = b"WEBP" + b"".join(kind + struct.pack("<I", len(data)) + data for kind, data in chunks)
    return b"RIFF" + struct.pack("<I", len(body)) + body


def seeds() -> Iterator[bytes]:
    yield jpeg(b"Exif\0\0" + EXIF)
    yield jpeg(b"http://ns.adobe.com/xap/1.0/\0" + XMP)
    yield png((b"eXIf", EXIF))
    yield png((b"tEXt", b"Raw profile type exif\0\nexif\n26\n" + EXIF.hex().encode()))
    yield webp()
    for name in ("ConvNext", "EfficientNet", "Levit", "MobileViT", "PoolFormer"):
        processor = {"image_processor_type": f"{name}ImageProcessorFast", "size": 6, "crop_size": 8}
        yield folder({"image": png(), "preprocessor_config.json": json.dumps(processor)})
    nested = {"image_processor": {"size": {"shortest_edge": 4, "longest_edge": 5}, "resample": 1}}
    yield folder({"image": png(), "processor_config.json": json.dumps(nested)})
    timm = {"pretrained_cfg": {"input_size": [3, 4, 6], "crop_mode": "border", "crop_pct": 1.1}}
    yield folder({"image": png(), "config.json": json.dumps(timm)})
