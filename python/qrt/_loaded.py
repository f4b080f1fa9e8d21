"""What a session and a model share: they are a path and options, loaded once in a process."""

import os
import threading
import weakref
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

from qrt._encoding import Option, PathLike, encode_options, encode_path
from qrt._errors import InvalidError

State = TypeVar("State")

_instances: "weakref.WeakSet[Loaded[Any]]" = weakref.WeakSet()


class Loaded(ABC, Generic[State]):
    """Each call holds its own reference to the state, so closing never pulls it from under one."""

    _path: str
    _options: tuple[bytes, ...]
    _state: State | None
    _closed: bool
    _lock: "threading.RLock"

    def __init__(self, model: PathLike, device: str = "AUTO", **options: Option) -> None:
        encode_path(model)
        # Paths are made absolute, since another process may start in another folder.
        tokenizer = options.get("tokenizer")
        if isinstance(tokenizer, str | os.PathLike):
            options["tokenizer"] = Path(tokenizer).absolute()
        path = os.fspath(Path(model).absolute()) if os.fspath(model) else ""
        self.__setstate__((path, encode_options({"device": device, **options})))
        self._loaded()

    @abstractmethod
    def _load(self, path: bytes, options: tuple[bytes, ...]) -> State: ...

    def _loaded(self) -> State:
        state = self._state
        if state is not None:
            return state
        with self._lock:
            self._require_open()
            if self._state is None:
                self._state = self._load(encode_path(self._path), self._options)
            return self._state

    def _require_open(self) -> None:
        if self._closed:
            raise InvalidError(f"{self!r} has been closed")

    def close(self) -> None:
        """Frees the model as soon as the calls under way have ended. Their results stay valid."""
        with self._lock:
            self._closed = True
            self._state = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> tuple[str, tuple[bytes, ...]]:
        self._require_open()
        return self._path, self._options

    def __setstate__(self, state: tuple[str, tuple[bytes, ...]]) -> None:
        # Loading waits for the first use: a failure while unpickling hangs a multiprocessing pool.
        self._path, self._options = state
        self._closed = False
        self._state = None
        self._lock = threading.RLock()
        _instances.add(self)

    def __repr__(self) -> str:
        return f"qrt.{type(self).__name__}({self._path!r})"


def _renew_locks() -> None:
    """A fork's child lacks any thread that was loading a model, and so held its lock."""
    for instance in _instances:
        instance._lock = threading.RLock()


os.register_at_fork(after_in_child=_renew_locks)
