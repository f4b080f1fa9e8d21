"""Small seeded files under the names that the manual's commands use."""

import gzip
import json
import shutil
import struct

import numpy as np
import pytest

import small_models
from support import BUILD, qrt

Image = pytest.importorskip("PIL.Image")

TEXTS = small_models.sentences(12)
SIZE = {"width": 8, "positions": 128}


def write(path, lines):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def copy(folder, original, *names):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        (shutil.copytree if original.is_dir() else shutil.copy)(original, folder / name)


def text_data(folder):
    def table(separator, labels):
        rows = [f"{text}{separator}{labels[i % 2]}" for i, text in enumerate(TEXTS)]
        return [f"sentence{separator}label", *rows]

    for name in "train.tsv", "dev.tsv", "sst2/train.tsv", "sst2/dev.tsv":
        write(folder / name, table("\t", "01"))
    write(folder / "reviews.csv", table(",", ["bad", "good"]))
    write(folder / "cola/dev.tsv", [f"source\t1\t\t{text}" for text in TEXTS])
    for name in "sentences.txt", "news.en", "news.ro", "newsdev2016.en", "newsdev2016.ro":
        write(folder / name, TEXTS)
    tagged = json.dumps({"tokens": ["a", "warm", "film"], "ner_tags": ["O", "B-PER", "O"]})
    question = {"id": "1", "question": "the film", "answers": [{"text": "gem"}]}
    squad = json.dumps({"data": [{"paragraphs": [{"context": "a gem", "qas": [question]}]}]})
    for names, line in ("train.jsonl test.jsonl", tagged), ("train-v1.1.json dev-v1.1.json", squad):
        for name in names.split():
            write(folder / name, [line])
    write(folder / "job.ini", ["model = bert", "[quantize]", "output = int8"])
    ones = np.ones((2, 4), np.int64)
    np.savez(folder / "pairs.npz", input_ids=ones, attention_mask=ones, token_type_ids=ones)


def text_models(folder):
    """The bias makes every text positive, so that tuning meets its goal."""
    labels = ("NEGATIVE", "POSITIVE")
    bert = small_models.bert(folder / "bert", labels=labels, bias=(0, 9), ids=18000, **SIZE)
    copy(folder, bert, "distilbert-sst2", "models/distilbert-sst2", "bert-mrpc", "paraphrase")
    copy(folder, bert, "bert-base-uncased", "model")
    for source, quantized in [
        (bert, "int8"),
        (
            small_models.bert(folder / "models/distilbert-squad", "QuestionAnswering", **SIZE),
            "squad-int8",
        ),
        (
            small_models.bert(
                folder / "models/bert-ner", "TokenClassification", ("O", "B-PER"), **SIZE
            ),
            "ner-int8",
        ),
        (small_models.bert(folder / "models/minilm", "", **SIZE), "minilm-int8"),
        (small_models.t5(folder / "t5-small"), "t5-int8"),
    ]:
        qrt("quantize", source, "-o", folder / quantized)


def images(folder):
    pixels = np.random.default_rng(0).integers(0, 256, (4, 28, 28, 3), np.uint8)
    (folder / "photos").mkdir()
    for index, picture in enumerate(pixels):
        Image.fromarray(picture).save(folder / "photos" / f"{index}.png")
    Image.fromarray(pixels[0]).save(folder / "cat.jpg")
    for name, array in ("images-idx3", pixels[..., 0]), ("labels-idx1", np.uint8([7, 2, 1, 0])):
        header = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape)
        (folder / f"t10k-{name}-ubyte.gz").write_bytes(gzip.compress(header + array.tobytes()))
    np.savez(folder / "in.npz", x=small_models.normal(0, 1, 3, 16, 16))
    (folder / "feeds").mkdir()
    for index in range(8):
        np.savez(folder / f"feeds/{index}.npz", x=small_models.normal(index, 1, 3, 16, 16))

    small_models.convolutional(folder / "lenet.onnx", 1, 28)
    network = small_models.convolutional(folder / "resnet50.onnx", 3, 16)
    copy(folder, network, "model.onnx", "new.onnx", "resnet-50/model.onnx")
    write(folder / "resnet-50/config.json", ["{}"])
    qrt("quantize", folder / "resnet-50", "--data", folder / "photos", "-o", folder / "resnet-int8")


def sequences(folder):
    small_models.recurrent(folder / "tagger.onnx")
    (folder / "samples").mkdir()
    for index in range(8):
        np.savez(folder / f"samples/{index}.npz", x=small_models.normal(index, 5, 1, 8))


def make(folder):
    sequences(folder)
    text_data(folder)
    text_models(folder)
    images(folder)
    copy(folder, next(BUILD.glob("tests/released.*/*.so")), "libmy_device.so")
    return folder
