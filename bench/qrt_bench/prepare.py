"""Keeps each form of each model in a folder, and makes it again when its maker has changed."""

import functools
import hashlib
import importlib
import importlib.metadata
import multiprocessing
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from qrt_bench import places

STAMP = "made-by"


class Stored(Protocol):
    """A model that has a folder for each of its forms."""

    def folder(self, form: str) -> Path: ...


@dataclass(frozen=True)
class Recipe:
    module: str  # under the package
    function: str
    tool: str  # "qrt" or a Python distribution
    source: str | None  # the form that it starts from
    package: str = "qrt_bench.convert"


RECIPES = {
    "stock": Recipe("stock", "export", "torch", None),
    "qrt-int8": Recipe("for_qrt", "quantize", "qrt", "stock"),
    "onnxruntime-fp32": Recipe("for_onnxruntime", "optimize", "onnxruntime", "stock"),
    "onnxruntime-dynamic": Recipe(
        "for_onnxruntime", "quantize_dynamic", "onnxruntime", "onnxruntime-fp32"
    ),
    "onnxruntime-static": Recipe("for_onnxruntime", "quantize_static", "onnxruntime", "stock"),
    "openvino-int8": Recipe("for_openvino", "quantize", "nncf", "stock"),
    "nncf-onnx": Recipe("for_openvino", "quantize_onnx", "nncf", "stock"),
    "qrt-dynamic": Recipe("for_qrt", "quantize_checkpoint", "qrt", None),
    "ctranslate2-int8": Recipe("for_ctranslate2", "quantize", "ctranslate2", None),
}


def version(tool: str) -> str:
    if tool == "qrt":
        return hashlib.sha256(places.QRT_PROGRAM.read_bytes()).hexdigest()
    return importlib.metadata.version(tool)


def stamp_of(form: str, recipes: Mapping[str, Recipe]) -> str:
    """The versions of all the tools that the form passes through."""
    recipe = recipes[form]
    earlier = stamp_of(recipe.source, recipes) if recipe.source else ""
    return f"{earlier}{recipe.tool} {version(recipe.tool)}\n"


def _logged(work: Callable[[], None], log: Path) -> None:
    with log.open("w") as stream:
        os.dup2(stream.fileno(), sys.stdout.fileno())
        os.dup2(stream.fileno(), sys.stderr.fileno())
    work()


def is_current(folder: Path, stamp: str) -> bool:
    return (folder / STAMP).exists() and (folder / STAMP).read_text() == stamp


def make(folder: Path, stamp: str, work: Callable[[], None]) -> None:
    """Has `work` fill the emptied folder, in a process of its own that takes its threads and
    gigabytes with it."""
    log = folder.with_suffix(".log")
    print(f"making {folder}", file=sys.stderr)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    process = multiprocessing.get_context("spawn").Process(target=_logged, args=(work, log))
    process.start()
    process.join()
    if process.exitcode != 0:
        raise RuntimeError(f"could not make {folder}: see {log}")
    (folder / STAMP).write_text(stamp)  # last, since it marks the folder as whole


def _convert(recipe: Recipe, model: Stored, folder: Path) -> None:
    module = importlib.import_module(f"{recipe.package}.{recipe.module}")
    getattr(module, recipe.function)(model, folder)


def download(name: str) -> None:
    subprocess.run([places.ROOT / "scripts" / "download-model", name], check=True)


def prepared(model: Stored, form: str, recipes: Mapping[str, Recipe] = RECIPES) -> Path:
    """The folder that holds that form of the model, which must have been downloaded."""
    folder, stamp = model.folder(form), stamp_of(form, recipes)
    if not is_current(folder, stamp):
        if source := recipes[form].source:
            prepared(model, source, recipes)
        make(folder, stamp, functools.partial(_convert, recipes[form], model, folder))
    return folder
