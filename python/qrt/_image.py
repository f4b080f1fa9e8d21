"""Running a model on images."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, Protocol, TypeAlias, overload

import numpy as np
from numpy.typing import NDArray

from qrt import _native
from qrt._encoding import Option, PathLike, dense, encode_options, encode_path
from qrt._errors import InvalidError, UnsupportedError
from qrt._model import Model, decode_items
from qrt._results import Classification

_MAX_PIXELS = 1 << 28  # the library's limit, checked here before any pixels are copied


class PillowImage(Protocol):
    def getbands(self) -> tuple[str, ...]: ...


Image: TypeAlias = PathLike | bytes | bytearray | memoryview | PillowImage | NDArray[np.uint8]


def _check_size(height: int, width: int, what: str) -> None:
    if height * width > _MAX_PIXELS:
        raise UnsupportedError(
            f"{what}: {width} by {height} is over the limit of {_MAX_PIXELS} pixels"
        )


def _pillow_pixels(image: Any, what: str) -> NDArray[np.uint8]:
    from PIL import ImageOps

    _check_size(image.height, image.width, what)
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I;16"):  # the high byte, as qrt reads a 16-bit PNG
        return np.asarray(np.asarray(image) >> 8, np.uint8)
    if image.mode in ("I", "F"):  # Pillow takes these to run from 0 to 255, and clips the rest
        low, high = np.min(image), np.max(image)
        if not 0 <= low <= high <= 255 or (image.mode == "F" and 0 < high <= 1):
            raise InvalidError(
                f"{what} has mode {image.mode} and values from {low} to {high}; scale them to run "
                "from 0 to 255"
            )
    if image.mode == "La":  # Pillow converts this mode only to LA
        image = image.convert("LA")
    return np.asarray(image if image.mode in ("L", "RGB", "RGBA") else image.convert("RGBA"))


def _encode_pixels(array: NDArray[Any], what: str) -> "_native._Image":
    if array.dtype != np.uint8:
        raise InvalidError(
            f"{what} holds {array.dtype} values, not uint8 pixels; to run a tensor that is already "
            "preprocessed, use qrt.Session"
        )
    if array.ndim != 2 and (array.ndim != 3 or array.shape[2] not in (1, 3, 4)):
        raise InvalidError(
            f"{what} has shape {list(array.shape)}, not [height, width] or "
            "[height, width, channels] with 1, 3 or 4 channels last"
        )
    height, width, channels = (*array.shape, 1)[:3]
    _check_size(height, width, what)
    return None, dense(array), height, width, channels


def _is_one_image(value: object) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim != 4
    is_file = isinstance(value, str | os.PathLike | bytes | bytearray | memoryview)
    return is_file or hasattr(value, "getbands")


def _encode_image(image: Any, index: int) -> "_native._Image":
    what = f"images[{index}]"
    if isinstance(image, str | os.PathLike):
        return encode_path(image), b"", 0, 0, 0
    if isinstance(image, bytes | bytearray | memoryview):
        return None, bytes(image), 0, 0, 0
    if isinstance(image, np.ndarray):
        return _encode_pixels(image, what)
    if hasattr(image, "getbands"):
        return _encode_pixels(_pillow_pixels(image, what), what)
    raise TypeError(
        f"{what} is {type(image).__name__}; an image is a path, the bytes of a PNG, a JPEG or "
        "a WebP, a Pillow image or a uint8 NumPy array"
    )


class ImageModel(Model):
    """A model with its image preprocessing, compiled for a device. Any thread may call it.

    An image is a path, the bytes of a PNG, a JPEG or a WebP, a Pillow image, or a uint8 array of
    shape [height, width] or [height, width, channels] in the order red, green, blue, alpha. Each
    call takes one image and gives one result, or takes many, batches them, and gives a list in
    their order. The options are the command line's, such as `resize=256`.
    """

    _takes = "images"

    def _call(self, call: "_native._Call", images: Any, options: dict[str, Option]) -> Any:
        if call != "predict" and self._describe()["call"] != call:
            task = self.task or "no known task"
            raise InvalidError(f"{self._path} is for {task}, so it cannot {call}")
        is_single = _is_one_image(images)
        # Iterating over a dict, a data frame or an open file would give names or lines.
        if not is_single and (
            not isinstance(images, Iterable)
            or isinstance(images, Mapping)
            or any(hasattr(images, name) for name in ("columns", "read"))
        ):
            raise TypeError(f"expected an image or a list of them, not {type(images).__name__}")
        given = enumerate([images] if is_single else images)
        encoded = tuple(_encode_image(image, index) for index, image in given)
        items = _native.call_on_images(self._loaded(), call, encoded, encode_options(options))
        results = decode_items(call, items)
        return results[0] if is_single else results

    # To a type checker a path or an array is also an iterable, hence the overlaps.

    @overload
    def predict(self, images: Image, **options: Option) -> dict[str, Any]: ...  # type: ignore[overload-overlap]
    @overload
    def predict(self, images: Iterable[Image], **options: Option) -> list[dict[str, Any]]: ...
    def predict(self, images: Image | Iterable[Image], **options: Option) -> Any:
        """The answer of a model of any task, as the JSON object that `qrt run` prints."""
        return self._call("predict", images, options)

    @overload
    def classify(self, images: Image, **options: Option) -> Classification: ...  # type: ignore[overload-overlap]
    @overload
    def classify(self, images: Iterable[Image], **options: Option) -> list[Classification]: ...
    def classify(self, images: Image | Iterable[Image], **options: Option) -> Any:
        """The label and the scores of an image."""
        return self._call("classify", images, options)

    def embed(self, images: Image | Iterable[Image], **options: Option) -> NDArray[np.float32]:
        """A vector for one image, or a matrix with a row for each."""
        embeddings: NDArray[np.float32] = self._call("embed", images, options)
        return embeddings
