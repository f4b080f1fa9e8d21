"""What a session and a model share: they are a path and options, loaded once in a process.

A process pool unpickles a new copy of the model for each task. So all copies of one model in a
process share one `_Shared`, which they find by the random key that the original drew. The last few
that copies loaded outlive those copies.
"""

import os
import threading
import weakref
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, Generic, NamedTuple, Self, TypeVar

from qrt._encoding import Option, PathLike, encode_options, encode_path
from qrt._errors import InvalidError
from qrt._stamp import Stamp, sample_content, take_stamp

State = TypeVar("State")

_MOST_KEPT = 4


class _Origin(NamedTuple):
    """The files from which the original was loaded."""

    machine: str
    stamp: Stamp
    content: int | None  # None if they had changed before they were sampled


class _Shared(Generic[State]):
    def __init__(self, stamp: Stamp, origin: _Origin | None, key: bytes | None = None) -> None:
        self.key = key or os.urandom(16)
        self.stamp = stamp
        self.origin = origin  # None until the original is pickled
        self.state: State | None = None
        self.description: Any = None  # for subclasses of Loaded
        self.lock = threading.RLock()
        _all_shared.add(self)


_all_shared: "weakref.WeakSet[_Shared[Any]]" = weakref.WeakSet()
_by_key: "weakref.WeakValueDictionary[bytes, _Shared[Any]]" = weakref.WeakValueDictionary()
_kept: dict[_Shared[Any], None] = {}  # the least recently used first


def _keep(shared: _Shared[Any]) -> None:
    _kept.pop(shared, None)
    _kept[shared] = None
    for oldest in list(_kept)[:-_MOST_KEPT]:
        _kept.pop(oldest, None)


class Loaded(ABC, Generic[State]):
    """Each call holds its own reference to the state, so closing never pulls it from under one."""

    _path: str
    _options: tuple[bytes, ...]
    _shared: _Shared[State] | None  # None once closed

    def __init__(self, model: PathLike, device: str = "AUTO", **options: Option) -> None:
        encode_path(model)
        # Paths are made absolute, since another process may start in another folder.
        tokenizer = options.get("tokenizer")
        if isinstance(tokenizer, str | os.PathLike):
            options["tokenizer"] = Path(tokenizer).absolute()
        self._path = os.fspath(Path(model).absolute()) if os.fspath(model) else ""
        self._options = encode_options({"device": device, **options})
        shared = self._shared = _Shared(self._take_stamp(), None)
        shared.state = self._load(encode_path(self._path), self._options)
        _by_key[shared.key] = shared

    @abstractmethod
    def _load(self, path: bytes, options: tuple[bytes, ...]) -> State: ...

    def _take_stamp(self) -> Stamp:
        tokenizer = dict(zip(self._options[::2], self._options[1::2], strict=True)).get(
            b"tokenizer"
        )
        return take_stamp([self._path, os.fsdecode(tokenizer)] if tokenizer else [self._path])

    def _require_open(self) -> _Shared[State]:
        shared = self._shared
        if shared is None:
            raise InvalidError(f"{self!r} has been closed")
        return shared

    def _require_files_of(self, origin: _Origin) -> None:
        """Times are compared only on one machine, since copying a file to another changes them."""
        now = self._take_stamp()
        times_differ = origin.machine == os.uname().nodename and now != origin.stamp
        if times_differ or sample_content(now) != origin.content:
            raise InvalidError(
                f"{self._path}: the files are not those from which the pickled model was loaded, "
                "so this copy could give other answers; open the model again, and pass that on"
            )

    def _loaded(self) -> State:
        shared = self._require_open()
        if shared.state is not None:
            return shared.state
        with shared.lock:
            if shared.state is None:
                state = self._load(encode_path(self._path), self._options)
                if shared.origin:
                    self._require_files_of(shared.origin)
                shared.state = state
                _keep(shared)
            return shared.state

    def close(self) -> None:
        """Frees the model as soon as the calls under way have ended, unless a copy still uses it.

        The calls' results stay valid.
        """
        shared, self._shared = self._shared, None
        if shared:
            _kept.pop(shared, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> tuple[Any, ...]:
        shared = self._require_open()
        if shared.origin is None:
            content = sample_content(shared.stamp)
            is_current = self._take_stamp() == shared.stamp
            shared.origin = _Origin(
                os.uname().nodename, shared.stamp, content if is_current else None
            )
        # A plain tuple, so that a stored pickle names no private class.
        return self._path, self._options, tuple(shared.origin), shared.key

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        # Loading waits for the first use: a failure while unpickling hangs a multiprocessing pool.
        self._path, self._options, *rest = state
        origin, key = (_Origin(*rest[0]), rest[1]) if rest else (None, None)
        stamp = origin.stamp if origin else self._take_stamp()
        fresh: _Shared[State] = _Shared(stamp, origin, key)
        self._shared = shared = _by_key.setdefault(fresh.key, fresh)
        if shared not in _kept:
            return
        if os.access(self._path, os.F_OK):
            _keep(shared)
        else:  # a deleted model is not kept for later copies
            _kept.pop(shared, None)
            self._shared = _by_key[fresh.key] = fresh

    def __repr__(self) -> str:
        return f"qrt.{type(self).__name__}({self._path!r})"


def _renew_locks() -> None:
    """A fork's child lacks any thread that was loading a model, and so held its lock."""
    for shared in _all_shared:
        shared.lock = threading.RLock()


os.register_at_fork(after_in_child=_renew_locks)
