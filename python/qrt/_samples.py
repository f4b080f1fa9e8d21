"""Converts samples from the forms that Python programs hold them in."""

import contextlib
import json
import logging
import math
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sized
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qrt import _native
from qrt._encoding import DTYPES, dense, encode_text, is_missing
from qrt._errors import Error, InvalidError

_TYPE_CODES = {dtype: code for code, dtype in DTYPES.items()}


def _has_rows(column: object) -> bool:
    return isinstance(column, Sized) and getattr(column, "ndim", 1) > 0


def iterate(data: Any) -> Iterator[Any]:
    """A dict of columns and a data frame give their rows, where iterating would give the names."""
    if isinstance(data, Mapping) or hasattr(data, "iterrows"):
        names = list(data)
        columns = [data[name] for name in names]
        if any(isinstance(column, str) or not _has_rows(column) for column in columns):
            raise TypeError("data is a single sample; put it in a list")
        if any(isinstance(column, Mapping) for column in columns):
            raise TypeError('the columns of data must be lists, as `to_dict("list")` gives')
        if len({len(column) for column in columns}) > 1:
            raise InvalidError(
                "the columns of data differ in length; if it is one sample, put it in a list"
            )
        return (dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True))
    samples: Iterable[Any] = data
    return iter(samples)


# ---- Rows of named text fields ----


def _as_json(value: object) -> Any:
    """Texts, numbers, and lists and mappings of those. None for the rest, such as an image."""
    # pandas reads Parquet's lists as arrays. Vectors of floats are features, and are left out.
    if isinstance(value, np.generic) or (
        isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind != "f"
    ):
        value = value.tolist()
    if isinstance(value, Mapping):
        fields = {name: _as_json(field) for name, field in value.items()}
        return {
            str(name): field
            for name, field in fields.items()
            if field is not None or is_missing(value[name])
        }
    if isinstance(value, list | tuple):
        return [_as_json(item) for item in value]
    is_number = isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))
    return value if is_number or isinstance(value, str) else None


def _has_text(value: Any) -> bool:
    if isinstance(value, Mapping):
        return any(_has_text(field) for field in value.values())
    if isinstance(value, list | tuple) or getattr(value, "ndim", 0) == 1:
        return len(value) > 0 and all(isinstance(item, str) for item in value)
    return isinstance(value, str)


def is_text_row(sample: object) -> bool:
    if not isinstance(sample, Mapping):
        return False
    # A row whose text is missing is told from a feed by having no arrays.
    return _has_text(sample) or (
        any(map(is_missing, sample.values())) and not any(map(_has_rows, sample.values()))
    )


def require_text_row(sample: Any, index: int) -> Any:
    if not is_text_row(sample):
        raise InvalidError(f"samples[{index}] is not a dict with text, as the first is")
    return sample


@contextlib.contextmanager
def rows_as_file(rows: Iterable[Mapping[Any, Any]]) -> Iterator[Path]:
    """Gives a temporary JSON Lines file, in which qrt finds text and labels as in any data file."""
    with tempfile.TemporaryDirectory(prefix="qrt-") as folder:
        path = Path(folder, "data.jsonl")
        with path.open("wb") as file:
            for index, row in enumerate(rows):
                line = json.dumps(_as_json(row), ensure_ascii=False)
                file.write(encode_text(line, f"samples[{index}]") + b"\n")

        def rename(record: logging.LogRecord) -> bool:
            record.msg = str(record.msg).replace(str(path), "data")
            return True

        logging.getLogger("qrt").addFilter(rename)
        try:
            yield path
        except Error as error:
            error.args = (str(error).replace(str(path), "data"),)
            raise
        finally:
            logging.getLogger("qrt").removeFilter(rename)


# ---- Texts, pairs and arrays ----


def _encode_array(name: str | None, value: Any, what: str) -> tuple[str | None, int, NDArray[Any]]:
    try:
        array = dense(np.asarray(value))
    except ValueError as error:
        raise InvalidError(f"{what} is not an array: {error}") from None
    if array.dtype not in _TYPE_CODES:
        raise InvalidError(f"{what} holds {array.dtype} values, not numbers")
    return name, _TYPE_CODES[array.dtype], array


def is_text_pair(sample: Any) -> bool:
    is_sequence = isinstance(sample, list | tuple) or (
        isinstance(sample, np.ndarray) and sample.ndim == 1
    )
    return (
        is_sequence
        and len(sample) == 2
        and any(isinstance(text, str) for text in sample)
        and all(isinstance(text, str) or is_missing(text) for text in sample)
    )


def encode(sample: Any, index: int) -> "_native._Sample":
    what = f"samples[{index}]"
    if isinstance(sample, str) or is_missing(sample):
        return (encode_text(sample, what),)
    if isinstance(sample, Mapping) and sample:
        for name in sample:
            if not isinstance(name, str):
                raise TypeError(
                    f"{what} has the key {name!r}, but its keys must be the names of the model's "
                    "inputs; for a data frame of one input's features, give `frame.to_numpy()`"
                )
        return [_encode_array(name, value, f'"{name}" of {what}') for name, value in sample.items()]
    if is_text_pair(sample):
        return tuple(encode_text(text, what) for text in sample)
    if isinstance(sample, list) or hasattr(sample, "__array__"):
        return [_encode_array(None, sample, what)]
    raise TypeError(
        f"{what} is {type(sample).__name__}; a sample is a string, a pair of strings, a dict of "
        "text fields, an array, or a dict of arrays named as the model's inputs; give images as "
        "a folder"
    )
