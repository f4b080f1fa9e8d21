"""qrt.TextModel."""

import logging
import pickle
import threading

import numpy as np
import pytest

import published
import qrt
import small_models
import support

PREFIX = "translate English to German: "


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return small_models.bert(tmp_path_factory.mktemp("text") / "bert")


@pytest.fixture(scope="module")
def model(folder):
    return qrt.TextModel(folder, "CPU")


def test_describes_itself(model):
    assert (model.labels, model.max_length) == (["no", "yes"], 32)
    assert "classification" in model.task


def test_a_model_that_can_only_tokenize_has_no_task(folder, tmp_path):
    nodes, ids = [small_models.node("Neg", ["input_ids"], ["y"])], ("int64", ["batch", "sequence"])
    path = small_models.save_graph(tmp_path / "m.onnx", nodes, {"input_ids": ids}, {"y": ids})
    assert qrt.TextModel(path, "CPU", tokenizer=folder).task is None


def test_an_option_with_half_a_surrogate_pair_is_invalid(model):
    with pytest.raises(qrt.InvalidError, match='"prefix" has half a surrogate pair'):
        model.classify("a gem", prefix="\ud800")


def test_tokenizes_a_pair(model):
    assert model.tokenize("a gem", "café") == {
        "input_ids": [2, 5, 10, 3, 12, 3],
        "attention_mask": [1] * 6,
        "token_type_ids": [0, 0, 0, 0, 1, 1],
        "input_truncated": False,
    }


def test_scores_are_the_softmax_of_a_session_on_its_tokens(folder, model):
    session = qrt.Session(folder, "CPU")
    texts = small_models.sentences(20)
    for text, result in zip(texts, model.classify(iter(texts), "the film"), strict=True):
        tokens = model.tokenize(text, "the film")
        (logits,) = session.run(None, {i.name: [tokens[i.name]] for i in session.get_inputs()})[0]
        np.testing.assert_allclose(result["scores"], np.exp(logits) / np.exp(logits).sum(), 1e-5)
        assert result["label"] == model.labels[logits.argmax()]


def test_one_text_gives_one_result_and_many_a_list(model):
    one = model.classify("a gem")
    assert model.classify(np.array(["a gem"])) == [one]
    assert model.classify([]) == []
    assert model.classify("a", ["gem", "film"]) == model.classify(["a", "a"], ["gem", "film"])
    assert pickle.loads(pickle.dumps(model)).classify("a gem") == one


@pytest.mark.parametrize("head", ["SequenceClassification", "TokenClassification"])
def test_predict_gives_what_the_command_prints_for_any_task(tmp_path, head):
    path = small_models.bert(tmp_path / "m", head, ("O", "B-X"), (0, 1))
    printed = support.qrt("run", path, "-d", "CPU", "--text", "a gem")
    model = qrt.TextModel(path, "CPU")
    assert model.predict("a gem") == printed
    assert model.predict(["a gem"]) == [printed]


def test_entities_index_the_string(tmp_path):
    every_word = small_models.bert(tmp_path / "ner", "TokenClassification", ("O", "B-X"), (0, 99))
    text = "café  gem"
    entities = qrt.TextModel(every_word, "CPU").classify(text)["entities"]
    assert [(e["label"], text[e["start"] : e["end"]]) for e in entities] == [
        ("X", "café"),
        ("X", "gem"),
    ]


def test_truncation_is_reported_and_logged(folder, caplog):
    with caplog.at_level(logging.WARNING, "qrt"):
        result = qrt.TextModel(folder, "CPU", max_length=4).classify("a long long story")
    assert result["input_truncated"]
    assert any("truncated" in record.message for record in caplog.records)


@pytest.mark.parametrize(
    ("arguments", "kind", "message"),
    [
        ((["a", None],), TypeError, "text 1 is NoneType"),
        (({"text": "a"},), TypeError, "not dict"),
        ((["a", "\ud800"],), qrt.InvalidError, "text 1 has half a surrogate pair"),
        ((["a", "a"], ["a"]), qrt.InvalidError, "2 texts, but 1 pairs"),
    ],
)
def test_wrong_texts_are_explained(model, arguments, kind, message):
    with pytest.raises(kind, match=message):
        model.classify(*arguments)


def test_a_call_for_another_task_is_refused(model):
    with pytest.raises(qrt.InvalidError, match="classif"):
        model.generate("a gem")
    with pytest.raises(qrt.InvalidError, match="classif"):
        list(model.stream("a gem"))


def test_answers_index_the_context():
    model = qrt.TextModel(support.model_path("distilbert-squad"), "CPU")
    context = "Zoë opened her café in Lisbon in 2011."
    answers = model.answer(["Where is the café?", "When did it open?"], context)
    assert [a["answer"] for a in answers] == ["Lisbon", "2011"]
    assert [context[a["start"] : a["end"]] for a in answers] == ["Lisbon", "2011"]


def test_embeddings_are_the_commands():
    folder = published.model("minilm")
    model = qrt.TextModel(folder, "CPU")
    rows = model.embed(["A warm, funny film.", "Dull."])
    assert (rows.shape, rows.dtype) == ((2, 384), np.float32)
    printed = support.qrt("run", folder, "-d", "CPU", "--text", "Dull.")["embedding"]
    np.testing.assert_allclose(rows[1], printed, atol=1e-6)
    np.testing.assert_array_equal(model.embed("Dull."), rows[1], strict=True)


def test_generates_whole_and_in_pieces():
    t5 = qrt.TextModel(support.model_path("t5-small"), "CPU", prefix=PREFIX, num_beams=1)
    whole = t5.generate("The house is wonderful.")
    assert (whole["text"], whole["output_truncated"]) == ("Das Haus ist wunderbar.", False)
    pieces = list(t5.stream("The house is wonderful."))
    assert len(pieces) > 1
    assert "".join(pieces) == whole["text"]
    assert t5.generate(["The house is wonderful."], max_new_tokens=2)[0]["output_truncated"]


def test_dropping_a_stream_stops_its_work(monkeypatch):
    t5 = qrt.TextModel(published.model("t5-small"), "CPU", prefix=PREFIX, num_beams=1)
    outcomes = []
    call_model = qrt._native.call_model

    def observed(*arguments):
        try:
            outcomes.append(call_model(*arguments))
        except Exception as error:
            outcomes.append(error)

    monkeypatch.setattr(qrt._native, "call_model", observed)
    next(t5.stream("The house is wonderful.", min_new_tokens=500, max_new_tokens=500))
    for thread in threading.enumerate():
        if thread.name == "qrt.stream":
            thread.join()
    assert isinstance(outcomes[0], Exception)
