"""Python's paths, options, texts and arrays, in the forms that the C API takes."""

import math
import numbers
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from qrt._errors import InvalidError

PathLike: TypeAlias = str | os.PathLike[str]
Value: TypeAlias = str | float | os.PathLike[str]
Option: TypeAlias = Value | Sequence[Value] | Mapping[Any, Value] | None
Progress: TypeAlias = Callable[[str, int, int], object]

# By qrt_type. NumPy has no bfloat16.
DTYPES: dict[int, np.dtype[Any]] = {
    1: np.dtype(np.float32),
    2: np.dtype(np.uint8),
    3: np.dtype(np.int8),
    4: np.dtype(np.uint16),
    5: np.dtype(np.int16),
    6: np.dtype(np.int32),
    7: np.dtype(np.int64),
    9: np.dtype(np.bool_),
    10: np.dtype(np.float16),
    11: np.dtype(np.float64),
    12: np.dtype(np.uint32),
    13: np.dtype(np.uint64),
}

# The options that take several values in one word, rather than by being repeated.
_WITH_COMMAS = {"mean", "scale", "label_map"}


def _without_nul(encoded: bytes, what: str) -> bytes:
    if b"\0" in encoded:
        raise InvalidError(f"{what} contains a NUL character")
    return encoded


def encode_path(path: PathLike) -> bytes:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"expected the path of a file or folder, not {type(path).__name__}")
    return _without_nul(os.fsencode(path), "the path")


def is_missing(value: object) -> bool:
    """None, NaN, or pandas' NA or NaT."""
    if isinstance(value, float | np.floating):
        return math.isnan(value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def _utf8(text: object, what: str, errors: str) -> bytes:
    if not isinstance(text, str):
        raise TypeError(f"{what} is {type(text).__name__}, not str")
    try:
        return text.encode(errors=errors)
    except UnicodeEncodeError as error:
        raise InvalidError(f"{what} has half a surrogate pair at index {error.start}") from None


def encode_text(text: object, what: str) -> bytes:
    """A sample's text, with each NUL as the two bytes that qrt.h takes for it."""
    if is_missing(text):
        kind = "NaN" if isinstance(text, float | np.floating) else type(text).__name__
        raise TypeError(
            f"{what} is {kind}, not str; drop a missing text, or make it an empty one, as "
            '`fillna("")` does'
        )
    return _utf8(text, what, "strict").replace(b"\0", b"\xc0\x80")


def _encode_word(word: str, what: str) -> bytes:
    return _without_nul(_utf8(word, what, "surrogateescape"), what)


def _encode_value(key: str, value: object) -> bytes:
    if isinstance(value, bool | np.bool_):
        return b"true" if value else b"false"
    if isinstance(value, os.PathLike):
        return encode_path(value)
    if isinstance(value, numbers.Real):
        return str(value).encode()
    if isinstance(value, str):
        return _encode_word(value, f'option "{key}"')
    raise TypeError(f'option "{key}" cannot be {type(value).__name__}')


def encode_options(options: Mapping[str, Option]) -> tuple[bytes, ...]:
    """Keys and values in turn. A list gives several values, as does a dict: each `name=value`."""
    words: list[bytes] = []
    for key, option in options.items():
        if isinstance(option, Mapping):
            values = [
                b"=".join(_encode_value(key, part) for part in pair) for pair in option.items()
            ]
        elif isinstance(option, list | tuple):
            values = [_encode_value(key, value) for value in option]
        else:
            values = [] if option is None else [_encode_value(key, option)]
        if values and key in _WITH_COMMAS:
            values = [b",".join(values)]
        for value in values:
            words += (_encode_word(key, "an option's name"), value)
    return tuple(words)


def dense(array: NDArray[Any]) -> NDArray[Any]:
    """The array itself if C can read it as it lies, and else a copy that it can."""
    flags = array.flags
    if flags.c_contiguous and flags.aligned and array.dtype.isnative:
        return array
    return array.astype(array.dtype.newbyteorder("="), order="C")
