"""Keeps each form of each model in a folder, and makes it again when its maker has changed."""

import hashlib
import importlib
import importlib.metadata
import multiprocessing
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from qrt_bench import places
from qrt_bench.models import Model

STAMP = "made-by"


@dataclass(frozen=True)
class Recipe:
    module: str  # under convert/
    function: str
    tool: str  # "qrt" or a Python distribution
    source: str | None  # the form that it starts from


RECIPES = {
    "stock": Recipe("stock", "export", "torch", None),
    "qrt-int8": Recipe("for_qrt", "quantize", "qrt", "stock"),
    "onnxruntime-fp32": Recipe("for_onnxruntime", "optimize", "onnxruntime", "stock"),
    "onnxruntime-dynamic": Recipe(
        "for_onnxruntime", "quantize_dynamic", "onnxruntime", "onnxruntime-fp32"
    ),
    "onnxruntime-static": Recipe("for_onnxruntime", "quantize_static", "onnxruntime", "stock"),
    "openvino-int8": Recipe("for_openvino", "quantize", "nncf", "stock"),
}


def _version(tool: str) -> str:
    if tool == "qrt":
        return hashlib.sha256(places.QRT_PROGRAM.read_bytes()).hexdigest()
    return importlib.metadata.version(tool)


def _stamp(form: str) -> str:
    recipe = RECIPES[form]
    earlier = _stamp(recipe.source) if recipe.source else ""
    return f"{earlier}{recipe.tool} {_version(recipe.tool)}\n"


def _convert(recipe: Recipe, model: Model, folder: Path, log: Path) -> None:
    with log.open("w") as stream:
        os.dup2(stream.fileno(), sys.stdout.fileno())
        os.dup2(stream.fileno(), sys.stderr.fileno())
    module = importlib.import_module(f"qrt_bench.convert.{recipe.module}")
    getattr(module, recipe.function)(model, folder)


def _make(model: Model, form: str) -> None:
    folder = model.folder(form)
    log = folder.with_suffix(".log")
    print(f"making {folder}", file=sys.stderr)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    # The converters' threads and gigabytes end with a process of their own.
    process = multiprocessing.get_context("spawn").Process(
        target=_convert, args=(RECIPES[form], model, folder, log)
    )
    process.start()
    process.join()
    if process.exitcode != 0:
        raise RuntimeError(f"could not make {folder}: see {log}")
    (folder / STAMP).write_text(_stamp(form))  # last, since it marks the folder as whole


def download(model: Model) -> None:
    subprocess.run([places.ROOT / "scripts" / "download-model", model.download], check=True)


def prepared(model: Model, form: str) -> Path:
    """The folder that holds that form of the model, which must have been downloaded."""
    folder = model.folder(form)
    stamp = folder / STAMP
    if not stamp.exists() or stamp.read_text() != _stamp(form):
        if source := RECIPES[form].source:
            prepared(model, source)
        _make(model, form)
    return folder
