"""IDX images and their labels."""

import gzip
import math
import struct
from collections.abc import Iterator

from .files import folder


def idx(*shape: int) -> bytes:
    header = struct.pack(f">HBB{len(shape)}I", 0, 8, len(shape), *shape)
    return header + bytes(range(math.prod(shape)))


def seeds() -> Iterator[bytes]:
    yield folder({"images": idx(3, 2, 2), "labels": idx(3)})
    yield folder({"images": idx(2, 1, 2, 3), "labels": "cat\r\ndog\r\n"})
    yield folder({"images": idx(1, 4), "labels": gzip.compress(idx(1), mtime=0)})
    yield gzip.compress(idx(2, 3, 3), mtime=0)
