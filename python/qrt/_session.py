"""Running a model on arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from threading import get_ident, main_thread
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qrt import _native
from qrt._encoding import DTYPES, dense
from qrt._errors import InvalidError, UnsupportedError
from qrt._loaded import Loaded

_ONNX_NAMES = {"float32": "float", "float64": "double"}


@dataclass(frozen=True)
class TensorInfo:
    """An input or output. In `shape`, an extent that may vary is its name, or None."""

    name: str
    shape: list[int | str | None]
    dtype: np.dtype[Any]

    @property
    def type(self) -> str:
        """As ONNX Runtime spells it, such as "tensor(float)"."""
        return f"tensor({_ONNX_NAMES.get(self.dtype.name, self.dtype.name)})"


def _describe(handle: "_native._Session", side: "_native._Side") -> list[TensorInfo]:
    described = []
    for name, code, shape in _native.describe_session(handle, side):
        if code not in DTYPES and side == "optional":
            described.append(TensorInfo(name, shape, np.dtype("void")))  # no array can replace it
            continue
        if code not in DTYPES:
            raise UnsupportedError(f'NumPy has no type for "{name}", which is of ONNX type {code}')
        described.append(TensorInfo(name, shape, DTYPES[code]))
    return described


def _from_numbers(value: ArrayLike, wanted: TensorInfo) -> NDArray[Any]:
    """Python's numbers and lists have no width, so they take the model's if they fit it."""
    try:
        given = np.asarray(value)
    except ValueError as error:
        raise InvalidError(f'input "{wanted.name}" is not an array: {error}') from None
    if given.dtype.kind not in ("biuf" if wanted.dtype.kind == "f" else "biu") and given.size:
        raise InvalidError(f'input "{wanted.name}" holds {given.dtype} values, not {wanted.dtype}')
    array = given.astype(wanted.dtype)
    if wanted.dtype.kind != "f" and not np.array_equal(array, given):
        raise InvalidError(f'input "{wanted.name}" has a value that is not {wanted.dtype}')
    return array


def _as_input(value: ArrayLike, wanted: TensorInfo) -> NDArray[Any]:
    if type(value) in (list, tuple, int, float, bool):
        value = _from_numbers(value, wanted)
    array = dense(np.asarray(value))
    if array.dtype != wanted.dtype:
        raise InvalidError(
            f'input "{wanted.name}" is {array.dtype}, but the model needs {wanted.dtype}; '
            f'convert it with .astype("{wanted.dtype}")'
        )
    return array


def _refuse_names(kind: str, given: Sequence[str], known: list[TensorInfo]) -> NoReturn:
    names = [info.name for info in known]
    unknown = [name for name in given if name not in names]
    if unknown:
        problem = f'the model has no {kind} "{unknown[0]}"'
    else:
        problem = f'{kind} "{next(name for name in names if name not in given)}" is missing'
    raise InvalidError(f"{problem}; the model's {kind}s are {', '.join(names)}")


class _Open:
    def __init__(self, handle: "_native._Session") -> None:
        self.handle = handle
        self.idle_requests: list[object] = []
        self.inputs = _describe(handle, "inputs")
        self.optional = _describe(handle, "optional")
        self.outputs = _describe(handle, "outputs")
        self.input_names = {info.name for info in self.inputs}
        self.every_output = [(i, info.dtype.itemsize) for i, info in enumerate(self.outputs)]
        self.output_by_name = {self.outputs[entry[0]].name: entry for entry in self.every_output}


class Session(Loaded[_Open]):
    """A model, compiled for a device, that takes and gives arrays. Any thread may run it.

    `model` is an ONNX file, an OpenVINO .xml file or a folder in Hugging Face's layout. The options
    are the command line's, such as `threads=4` or `hint="throughput"`.
    """

    def _load(self, path: bytes, options: tuple[bytes, ...]) -> _Open:
        return _Open(_native.open_session(path, options))

    def get_inputs(self) -> list[TensorInfo]:
        """The model's inputs, in its own order."""
        return _describe(self._loaded().handle, "inputs")

    def get_overridable_initializers(self) -> list[TensorInfo]:
        """The inputs that have a default, with its shape. `get_inputs` leaves them out."""
        return _describe(self._loaded().handle, "optional")

    def get_outputs(self) -> list[TensorInfo]:
        """The model's outputs, in its own order."""
        return _describe(self._loaded().handle, "outputs")

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, ArrayLike]
    ) -> list[NDArray[Any]]:
        """Gives the named outputs, or all of them for None. Later runs do not change them.

        Arrays are read in place, without the GIL, and must not be written to meanwhile.
        """
        session = self._loaded()
        if isinstance(output_names, str) or not hasattr(input_feed, "keys"):
            raise TypeError("run takes a list of output names or None, and a dict of inputs")
        known = session.inputs
        if input_feed.keys() != session.input_names:
            known = session.inputs + session.optional
            if not session.input_names <= set(input_feed) <= {info.name for info in known}:
                _refuse_names("input", list(input_feed), known)
        arrays = [_as_input(input_feed[i.name], i) if i.name in input_feed else None for i in known]
        wanted = session.every_output
        if output_names:
            if not all(name in session.output_by_name for name in output_names):
                _refuse_names("output", output_names, session.outputs)
            wanted = [session.output_by_name[name] for name in output_names]
        is_main_thread = get_ident() == main_thread().ident
        results = _native.run(session.handle, session.idle_requests, arrays, wanted, is_main_thread)
        return [
            np.ndarray(shape, session.outputs[index].dtype, buffer)
            for (index, _), (shape, buffer) in zip(wanted, results, strict=True)
        ]
