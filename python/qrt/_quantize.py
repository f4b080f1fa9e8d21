"""Quantizing a model."""

import itertools
import json
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, SupportsFloat

from qrt import _native, _samples
from qrt._encoding import Option, PathLike, Progress, encode_options, encode_path
from qrt._errors import GoalMissedError, InvalidError

_DEFAULT_SAMPLES = 300


def quantize(
    model: PathLike,
    output: PathLike,
    data: PathLike | Iterable[Any] | None = None,
    *,
    samples: int | None = None,
    score: Callable[[Path], SupportsFloat] | None = None,
    progress: Progress | None = None,
    **options: Option,
) -> dict[str, Any]:
    """Does what `qrt quantize MODEL -o OUTPUT` does, and gives the report that --json prints.

    `data` is a data file or folder, or an iterable of which the first `samples` (300) are taken. A
    sample is a string, a pair of strings, a dict of text fields, an array, or a dict with an array
    or a number for each input.

    Some samples are held back to check the result on. A model that is over the default budget of
    error is repaired. If that fails, GoalMissedError is raised and nothing is saved, unless
    `allow_over_budget` is true.

    `score` makes it tune until the loss is within `max_drop`. It gets the path of a model, first
    the original and then each trial, and gives a number that is higher for a better one. If no
    trial is good enough, the best is saved and GoalMissedError is raised.

    `progress` gets a stage's name, the work done, and its total or 0. The other options are the
    command's flags, such as `approach="static"` or `max_drop="1%"`.
    """

    def run(file: PathLike | None, source: Iterator["_native._Sample"] | None) -> dict[str, Any]:
        text, missed = _native.quantize(
            encode_path(model),
            encode_path(output),
            encode_options({"data": file, "samples": samples, **options}),
            None if source is None else lambda: next(source, None),
            None if score is None else lambda path: _checked(score(Path(os.fsdecode(path)))),
            progress,
        )
        report: dict[str, Any] = json.loads(text)
        if missed is not None:
            error = GoalMissedError(missed)
            error.report = report
            raise error
        return report

    if data is None or isinstance(data, str | os.PathLike):
        return run(data, None)
    rest = _samples.iterate(data)
    first = list(itertools.islice(rest, 1))
    if not first:
        raise InvalidError("data has no samples")
    given = itertools.chain(first, rest)
    if not _samples.is_text_row(first[0]):
        return run(None, map(_samples.encode, given, itertools.count()))
    taken = itertools.islice(given, max(samples or _DEFAULT_SAMPLES, 1))
    with _samples.rows_as_file(map(_samples.require_text_row, taken, itertools.count())) as file:
        return run(file, None)


def _checked(score: SupportsFloat) -> float:
    if not isinstance(score, SupportsFloat):
        raise TypeError(f"the scoring function gave {type(score).__name__}, not a number")
    return float(score)
