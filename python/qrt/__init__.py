"""Quantize a trained model to INT8, and run it on arrays, text or images.

>>> qrt.quantize("distilbert-sst2", "int8", data=["A warm, funny film.", "Dull."])
>>> qrt.TextModel("int8").classify("A gem.")["label"]
'POSITIVE'
"""

from qrt import _errors, _native
from qrt._devices import devices
from qrt._errors import (
    DeviceError,
    Error,
    FileError,
    GoalMissedError,
    InvalidError,
    NotFoundError,
    OutOfMemoryError,
    UnsupportedError,
)
from qrt._image import ImageModel
from qrt._quantize import quantize
from qrt._reports import compare, evaluate, inspect
from qrt._results import Answer, Classification, Device, Entity, Generation, Tokens
from qrt._session import Session, TensorInfo
from qrt._text import TextModel

__all__ = [
    "Answer",
    "Classification",
    "Device",
    "DeviceError",
    "Entity",
    "Error",
    "FileError",
    "Generation",
    "GoalMissedError",
    "ImageModel",
    "InvalidError",
    "NotFoundError",
    "OutOfMemoryError",
    "Session",
    "TensorInfo",
    "TextModel",
    "Tokens",
    "UnsupportedError",
    "__version__",
    "compare",
    "devices",
    "evaluate",
    "inspect",
    "quantize",
]

__version__: str = _native.version()

_native.connect(_errors.from_status, _errors.log)

# Tracebacks and pickles then name these as users do, and outlast a move between private modules.
for _name in __all__:
    if callable(globals()[_name]):
        globals()[_name].__module__ = __name__
