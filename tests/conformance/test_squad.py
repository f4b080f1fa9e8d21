"""Question answering, against SQuAD's published scores and against transformers."""

import json
import subprocess

import pytest

import published
from support import QRT, model_path, qrt, shared_path


def paragraphs():
    articles = json.loads(published.data("squad/dev-v1.1.json").read_text())["data"]
    return [paragraph for article in articles for paragraph in article["paragraphs"]]


def test_the_scorer_gives_the_published_scores():
    report = qrt(
        "eval",
        *("--score", shared_path("data/squad/predictions-bert-ensemble.json")),
        *("--data", shared_path("data/squad/dev-v1.1.json")),
    )
    assert report["samples"] == 10570
    assert report["metrics"] == pytest.approx({"exact_match": 0.86206, "f1": 0.92196}, abs=5e-6)


def test_an_answer_is_found_past_the_first_window():
    filler = " ".join(paragraph["context"] for paragraph in paragraphs()[:6])
    context = f"{filler} The lighthouse of Varnholm was built by Åsa Lindqvist in 1871."
    report = qrt(
        *("run", model_path("distilbert-squad"), "--context", context),
        *("--question", "Who built the lighthouse of Varnholm?"),
    )
    assert len(filler.split()) > 384
    assert report["answer"] == "Åsa Lindqvist" == context[report["start"] : report["end"]]


def test_answers_and_scores_equal_those_of_transformers(tmp_path):
    pytest.importorskip("torch")
    transformers = pytest.importorskip("transformers")
    model = published.model("distilbert-squad")
    rows = [
        {"question": paragraph["qas"][0]["question"], "context": paragraph["context"]}
        for paragraph in paragraphs()[::300]
    ]
    data = tmp_path / "questions.jsonl"
    data.write_text("".join(json.dumps(row) + "\n" for row in rows))
    lines = subprocess.check_output([QRT, "run", model, "--data", data], text=True).splitlines()
    pipeline = transformers.pipeline("question-answering", model=str(model))
    for row, line in zip(rows, lines, strict=True):
        expected = pipeline(**row, max_answer_len=30)
        got = json.loads(line)
        assert (got["start"], got["end"]) == (expected["start"], expected["end"])
        assert got["score"] == pytest.approx(expected["score"], abs=1e-3)
