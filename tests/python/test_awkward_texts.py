"""Missing texts, NULs and unnamed columns, as data frames hold them."""

import pytest

import published
import qrt
import small_models

pd = pytest.importorskip("pandas")

WITH_NUL = ["a\0b", "\0", "one \0 two\0\0 caf\u00e9\0", "x\0<s> \0y"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return small_models.bert(tmp_path_factory.mktemp("awkward") / "bert")


@pytest.mark.parametrize(
    "name", ["distilbert-sst2", "roberta-base", "t5-small", "xlm-roberta-base"]
)
def test_a_nul_is_tokenized_as_by_transformers(name, tmp_path):
    transformers = pytest.importorskip("transformers")
    files = published.model(name, weights=False)
    nodes, ids = [small_models.node("Neg", ["input_ids"], ["y"])], ("int64", ["batch", "sequence"])
    path = small_models.save_graph(tmp_path / "m.onnx", nodes, {"input_ids": ids}, {"y": ids})
    got = qrt.TextModel(path, "CPU", tokenizer=files).tokenize(WITH_NUL, WITH_NUL[::-1])
    expected = transformers.AutoTokenizer.from_pretrained(files)(WITH_NUL, WITH_NUL[::-1])
    assert [row["input_ids"] for row in got] == expected["input_ids"]


def test_places_count_a_nul_as_one_character(tmp_path):
    tagger = small_models.bert(tmp_path / "m", "TokenClassification", ("O", "B-X"), (0, 9))
    entities = qrt.TextModel(tagger, "CPU").classify("\0\0 café g\0em")["entities"]
    assert [(e["text"], e["start"], e["end"]) for e in entities] == [
        ("café", 3, 7),
        ("g\0em", 8, 12),
    ]


@pytest.mark.parametrize("dtype", [object, "str", "string"])
def test_a_missing_text_is_named(folder, tmp_path, dtype):
    texts = pd.Series(["a gem", None], dtype=dtype)
    with pytest.raises(TypeError, match=r"text 1 is N.*missing text.*fillna"):
        qrt.TextModel(folder, "CPU").classify(texts)
    with pytest.raises(TypeError, match=r"samples\[1\] is N.*missing text"):
        qrt.quantize(folder, tmp_path / "int8", texts)


def test_a_frames_missing_text_is_an_empty_one(folder, tmp_path):
    texts = [None, "a\0 gem", float("nan"), "dull"]
    out = tmp_path / "p.txt"
    qrt.evaluate(folder, pd.DataFrame({"text": texts, "label": "no"}), predictions=out)
    alone = qrt.TextModel(folder, "CPU").classify(["", "a gem", "", "dull"])
    assert out.read_text().split() == [result["label"] for result in alone]


def test_a_frames_integer_names_are_names(folder, tmp_path):
    frame = pd.DataFrame([[1, "a gem"], [0, "dull"]])
    report = qrt.evaluate(folder, frame, text_column=1, label_column=0)
    assert (report["columns"]["text"], report["columns"]["label"]) == ("1", "0")
    with pytest.raises(TypeError, match="names of the model's inputs"):
        qrt.quantize(folder, tmp_path / "int8", pd.DataFrame([[1.0, 2.0]]))


def test_a_reranker_does_not_take_a_pair_for_two_texts(folder, tmp_path):
    reranker = qrt.TextModel(small_models.bert(tmp_path / "m", labels=("s",), bias=(0,)), "CPU")
    with pytest.raises(TypeError, match=r"classify\(query, passage\)"):
        reranker.classify(("a gem", "the film"))
    assert len(reranker.classify(["a gem", "the film"])) == 2
    assert len(qrt.TextModel(folder, "CPU").classify(("a gem", "the film"))) == 2


def test_one_list_of_pairs_is_taken_as_two_lists_are(folder):
    model = qrt.TextModel(folder, "CPU")
    pairs = [("a gem", "the film"), ["dull", "a long story"]]
    for call in (model.predict, model.classify, model.tokenize):
        assert call(pairs) == call(iter(pairs)) == call(*map(list, zip(*pairs, strict=True)))
    with pytest.raises(TypeError, match="sample 1 is not"):
        model.predict([pairs[0], "ab"])
