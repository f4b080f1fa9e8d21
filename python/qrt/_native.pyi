from collections.abc import Callable
from typing import Any, Literal, NewType, TypeAlias

from numpy.typing import NDArray

_Session = NewType("_Session", object)
_Model = NewType("_Model", object)
_Strings: TypeAlias = tuple[bytes, ...]
# A text or a pair; or each input's name, type and values.
_Sample: TypeAlias = _Strings | list[tuple[str | None, int, NDArray[Any]]]
_Call: TypeAlias = Literal["tokenize", "predict", "classify", "answer", "embed", "generate"]
_Job: TypeAlias = Literal["eval", "compare", "inspect"]
_Side: TypeAlias = Literal["inputs", "optional", "outputs"]
# The fields of a qrt_image: path, data, height, width and channels.
_Image: TypeAlias = tuple[bytes | None, bytes | NDArray[Any], int, int, int]

def connect(
    make_error: Callable[[int, str], Exception], log: Callable[[bool, str], None], /
) -> None: ...
def version() -> str: ...
def devices() -> str: ...

# Gives the report, and a message if the goal was missed.
def quantize(
    model: bytes,
    output: bytes,
    options: _Strings,
    next_sample: Callable[[], _Sample | None] | None,
    score: Callable[[bytes], float] | None,
    progress: Callable[[str, int, int], object] | None,
    /,
) -> tuple[str, str | None]: ...
def report(
    job: _Job,
    models: _Strings,
    options: _Strings,
    progress: Callable[[str, int, int], object] | None,
    /,
) -> str: ...
def open_session(path: bytes, options: _Strings, /) -> _Session: ...
def describe_session(
    session: _Session, side: _Side, /
) -> list[tuple[str, int, list[int | str | None]]]: ...

# Takes an aligned, C-contiguous array of the right type for each input, and perhaps one or None for
# each optional input. `wanted` has each output's index and element size. Gives shapes and buffers.
def run(
    session: _Session,
    idle_requests: list[object],
    arrays: list[NDArray[Any] | None],
    wanted: list[tuple[int, int]],
    is_main_thread: bool,
    /,
) -> list[tuple[list[int], Any]]: ...
def open_model(path: bytes, options: _Strings, /) -> _Model: ...
def describe_model(model: _Model, /) -> str: ...

# `pairs` is as long as `texts`. Gives JSON for each text, or the bytes of its embedding.
def call_model(
    model: _Model,
    call: _Call,
    texts: _Strings,
    pairs: _Strings | None,
    options: _Strings,
    piece: Callable[[str], None] | None,
    /,
) -> list[Any]: ...
def call_on_images(
    model: _Model, call: _Call, images: tuple[_Image, ...], options: _Strings, /
) -> list[Any]: ...
