"""What TextModel and ImageModel share: a qrt_model, its description, and its results."""

import json
from typing import Any

import numpy as np

from qrt import _native
from qrt._errors import InvalidError
from qrt._loaded import Loaded

_CLASS_FOR = {"text": "TextModel", "images": "ImageModel"}


class Model(Loaded["_native._Model"]):
    _takes: str  # a key of _CLASS_FOR

    def _load(self, path: bytes, options: tuple[bytes, ...]) -> "_native._Model":
        model = _native.open_model(path, options)
        description = self._require_open().description = json.loads(_native.describe_model(model))
        takes = description["takes"]
        if takes != self._takes:
            raise InvalidError(
                f"{self._path} takes {takes}, not {self._takes}; use qrt.{_CLASS_FOR[takes]}"
            )
        return model

    def _describe(self) -> Any:
        self._loaded()
        return self._require_open().description

    @property
    def task(self) -> str | None:
        """What the model is for, as the option `task` spells it; None if qrt cannot tell."""
        task: str | None = self._describe()["task"]
        return task

    @property
    def labels(self) -> list[str]:
        """The classes, in the order of the scores. Empty for a model that does not classify."""
        return list(self._describe()["labels"])


def decode_items(call: "_native._Call", items: list[Any]) -> Any:
    """Turns a native call's items into a matrix of embeddings, or else a list of dicts."""
    if call != "embed":
        return [json.loads(item) for item in items]
    values = np.frombuffer(bytearray().join(items), np.float32)
    return values.reshape(len(items), -1 if items else 0)
