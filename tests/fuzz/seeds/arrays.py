"""NumPy's arrays, loose and in archives."""

import io
import math
import struct
import zipfile
from collections.abc import Iterator

from .files import folder


def npy(kind: str, shape: tuple[int, ...], by_column: bool = False, version: int = 1) -> bytes:
    header = repr({"descr": kind, "fortran_order": by_column, "shape": shape}).encode()
    length = struct.pack("<H" if version == 1 else "<I", len(header))
    data = bytes(i % 3 for i in range(math.prod(shape) * int(kind[2:])))
    return b"\x93NUMPY" + bytes([version, 0]) + length + header + data


def archive(files: dict[str, bytes], method: int) -> bytes:
    """With the long headers that NumPy writes."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", method) as packed:
        for name, data in files.items():
            with packed.open(name, "w", force_zip64=True) as entry:
                entry.write(data)
    return content.getvalue()


def seeds() -> Iterator[bytes]:
    for files in (
        {"input_ids.npy": npy("<i8", (2, 3)), "labels.npy": npy("<i4", (2,))},
        {"x.npy": npy(">f4", (3, 1, 2), by_column=True), "label.npy": npy("<f2", (3, 1))},
        {"mask.npy": npy("|b1", (1, 4), version=2), "y.npy": npy("|u1", (1, 0), version=3)},
        {"scalar.npy": npy("<f8", ())},
    ):
        yield folder({**files})
        yield archive(files, zipfile.ZIP_STORED)
        yield archive(files, zipfile.ZIP_DEFLATED)
