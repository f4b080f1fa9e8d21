"""qrt, through the C API of libqrt.so."""

import ctypes
from ctypes import POINTER, byref, c_char_p, c_int, c_int64, c_size_t, c_void_p
from types import SimpleNamespace

import numpy as np

from qrt_bench import places
from qrt_bench.engines import Feed, Options, Output, Stream

TYPES = {np.dtype(np.float32): 1, np.dtype(np.int64): 7}
ERROR_BYTES = 1024


class Tensor(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("type", c_int),
        ("rank", c_size_t),
        ("shape", POINTER(c_int64)),
        ("data", c_void_p),
    )


library = ctypes.CDLL(str(places.QRT_LIBRARY))
library.qrt_request_set_input.argtypes = (
    *(c_void_p, c_char_p, c_int),  # request, name, type
    *(c_size_t, c_void_p, c_void_p, c_char_p),  # rank, shape, data, error
)
library.qrt_request_output.argtypes = (c_void_p, c_size_t)
library.qrt_request_output.restype = POINTER(Tensor)


def check(status: int, error: ctypes.Array[ctypes.c_char]) -> None:
    if status != 0:
        raise RuntimeError(error.value.decode(errors="replace"))


def view(tensor: Tensor, kind: str = "<f4") -> Output:
    """np.ctypeslib would keep a type for each shape, and that memory would be put down to qrt."""
    shape = tuple(tensor.shape[: tensor.rank])
    interface = {"version": 3, "typestr": kind, "shape": shape, "data": (tensor.data, True)}
    return np.asarray(SimpleNamespace(__array_interface__=interface))


def option_list(settings: dict[str, object]) -> ctypes.Array[c_char_p]:
    words = [str(word).encode() for pair in settings.items() for word in pair]
    return (c_char_p * (len(words) + 1))(*words, None)


class Engine:
    """The session and its requests last as long as the process."""

    def __init__(self, options: Options) -> None:
        settings = {
            "device": "CPU",
            "threads": options.threads,
            "streams": options.streams,
            "hint": "latency" if options.streams == 1 else "throughput",
        }
        pairs = option_list(settings)
        path = bytes(options.model)
        error = ctypes.create_string_buffer(ERROR_BYTES)
        self._session = c_void_p()
        check(library.qrt_session_open(path, pairs, byref(self._session), error), error)

    def stream(self) -> Stream:
        error = ctypes.create_string_buffer(ERROR_BYTES)
        request = c_void_p()
        check(library.qrt_request_create(self._session, byref(request), error), error)

        def run(feed: Feed) -> Output:
            for name, array in feed.items():
                raw, kind = array.ctypes, TYPES[array.dtype]
                status = library.qrt_request_set_input(
                    request, name.encode(), kind, array.ndim, raw.shape, raw.data, error
                )
                check(status, error)
            check(library.qrt_request_run(request, error), error)
            return view(library.qrt_request_output(request, 0).contents)

        return run
