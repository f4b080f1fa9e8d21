"""Evaluating, comparing and inspecting models."""

import itertools
import json
import numbers
import os
from collections.abc import Iterable, Mapping
from typing import Any

from qrt import _native, _samples
from qrt._encoding import Option, PathLike, Progress, encode_options, encode_path


def evaluate(
    model: PathLike | None,
    data: PathLike | Iterable[Any],
    *,
    progress: Progress | None = None,
    **options: Option,
) -> dict[str, Any]:
    """Does what `qrt eval MODEL --data DATA` does, and gives the report that --json prints.

    `data` is a data file or folder, or an iterable of dicts with text fields and a label.
    `predictions=PATH` writes the predictions there, and `score=PATH`, with None for the model,
    scores such a file. `progress` and the other options are as for `quantize`.
    """
    return _on_data("eval", [] if model is None else [model], data, options, progress)


def compare(
    model: PathLike,
    other: PathLike,
    data: PathLike | Iterable[Any],
    *,
    progress: Progress | None = None,
    **options: Option,
) -> dict[str, Any]:
    """Does what `qrt compare MODEL OTHER --data DATA` does, and gives the report of --json.

    `data` is as for `evaluate`, but needs no labels, and so may hold strings or pairs of strings.
    `html=PATH` also writes a page with charts.
    """
    return _on_data("compare", [model, other], data, options, progress)


def inspect(model: PathLike, **options: Option) -> dict[str, Any]:
    """Does what `qrt inspect MODEL` does, and gives the report that --json prints."""
    return _report("inspect", [model], options, None)


def _report(
    job: "_native._Job",
    models: list[PathLike],
    options: dict[str, Option],
    progress: Progress | None,
) -> dict[str, Any]:
    for key in ("html", "predictions", "score", "labels"):
        if not isinstance(options.get(key), str | os.PathLike | None):
            raise TypeError(f"{key} must be a path, not {type(options[key]).__name__}")
    paths = tuple(map(encode_path, models))
    report: dict[str, Any] = json.loads(
        _native.report(job, paths, encode_options(options), progress)
    )
    return report


def _as_row(sample: Any, index: int) -> Mapping[Any, Any]:
    if isinstance(sample, Mapping):
        return sample
    if isinstance(sample, str):
        return {"text": sample}
    if _samples.is_text_pair(sample):
        return {"sentence1": sample[0], "sentence2": sample[1]}
    raise TypeError(
        f"samples[{index}] is {type(sample).__name__}, not a dict of text fields, a string or a "
        "pair of strings; give arrays and images as a data file or folder"
    )


def _on_data(
    job: "_native._Job",
    models: list[PathLike],
    data: PathLike | Iterable[Any],
    options: dict[str, Option],
    progress: Progress | None,
) -> dict[str, Any]:
    if isinstance(data, str | os.PathLike):
        return _report(job, models, {"data": data, **options}, progress)
    samples, limit = _samples.iterate(data), options.get("limit")
    # A file of labels is checked against the count of all the samples.
    if isinstance(limit, numbers.Integral) and options.get("labels") is None:
        samples = itertools.islice(samples, max(int(limit), 1))
    with _samples.rows_as_file(map(_as_row, samples, itertools.count())) as file:
        return _report(job, models, {"data": file, **options}, progress)
