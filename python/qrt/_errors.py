"""Failures as exceptions, each also of the built-in kind that fits, and messages as logging."""

import logging
from typing import Any


class Error(Exception):
    """Any failure of qrt."""


class InvalidError(Error, ValueError):
    """A damaged file, or a wrong option or input."""


class UnsupportedError(Error, NotImplementedError):
    """Valid, but not something that qrt implements."""


class FileError(Error, OSError):
    """A file could not be read or written."""


class NotFoundError(FileError, FileNotFoundError):
    """No such file or device."""


class OutOfMemoryError(Error, MemoryError):
    """The host or the device has too little memory."""


class DeviceError(Error, RuntimeError):
    """The device or its driver failed."""


class GoalMissedError(Error):
    """The best model is not accurate enough. `report` describes it, and says if it was `saved`."""

    report: dict[str, Any]


_BY_STATUS = {
    1: InvalidError,
    2: UnsupportedError,
    3: NotFoundError,
    4: OutOfMemoryError,
    5: FileError,
    6: DeviceError,
}


def from_status(status: int, message: str) -> Error:
    return _BY_STATUS.get(status, Error)(message)


def log(is_warning: bool, message: str) -> None:
    logging.getLogger("qrt").log(logging.WARNING if is_warning else logging.INFO, message)
