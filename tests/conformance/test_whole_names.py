"""Trained models find whole names, as in the pipelines, wherever tokens and windows end."""

import pytest

from support import model_path, qrt, run_rows

transformers = pytest.importorskip("transformers")


def test_an_answer_is_a_whole_word():
    model = model_path("distilbert-squad")
    row = {"question": "Who spoke?", "context": "Yesterday Schäuble spoke."}
    pipeline = transformers.pipeline("question-answering", model=str(model))
    options = ("--question", row["question"], "--context", row["context"])
    report = qrt("run", model, *options, "--max-answer-length", 1)
    assert report["answer"] == pipeline(**row, max_answer_len=1)["answer"] == "Schäuble"


@pytest.mark.parametrize("stride", ["2", "4"])
def test_an_entity_where_two_windows_overlap_is_whole(stride, tmp_path):
    """The name moves across the overlap, a token at a time."""
    model, name = model_path("bert-ner"), "Wolfgang Amadeus Mozart"
    texts = [f"{'and ' * count}we met {name} there in the morning." for count in range(6, 17)]
    (tmp_path / "texts.txt").write_text("\n".join(texts))
    pipeline = transformers.pipeline("ner", str(model), aggregation_strategy="simple")
    rows = run_rows(model, tmp_path / "texts.txt", "--max-length", "18", "--doc-stride", stride)
    for text, row in zip(texts, rows, strict=True):
        expected = [(e["entity_group"], e["start"], e["end"]) for e in pipeline(text)]
        assert [(e["label"], e["start"], e["end"]) for e in row["entities"]] == expected
