"""One module for each runtime, with an `Engine` class. A process imports only one of them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Feed = dict[str, NDArray[Any]]  # of int64 tokens or float32 pixels or sound
Output = NDArray[np.float32]

# Runs the model and gives its first output, which is valid until the stream's next run.
Stream = Callable[[Feed], Output]


@dataclass(frozen=True)
class Options:
    folder: Path
    threads: int  # over all streams
    streams: int = 1
    shape: tuple[int, ...] | None = None  # of every input, if the runtime is to rely on it
    # The same for inputs that differ in shape: by input, and by the names of the varying axes.
    input_shapes: dict[str, tuple[int, ...]] = field(default_factory=dict)
    named_extents: dict[str, int] = field(default_factory=dict)
    float32: bool = False  # forbids BF16
    avoid_saturation: bool = False  # of INT8 sums without VNNI, whatever that costs in time
    cache: Path | None = None  # an existing folder where the runtime may keep what it compiled
    beams: int = 1
    first_token_only: bool = False
    replicas: int = 1  # that share out each batch of sentences, and the threads

    @property
    def model(self) -> Path:
        """OpenVINO's form if the folder has it, or else ONNX."""
        converted = self.folder / "model.xml"
        return converted if converted.exists() else self.folder / "model.onnx"


class Engine(Protocol):
    def stream(self) -> Stream:
        """Each stream may be used by a thread of its own."""
        ...
