"""Data files as pandas writes them: every row of the frame gets its own answer."""

import json
import signal
import subprocess
import time

import pytest

import small_models
from support import QRT, qrt, run_rows

pd = pytest.importorskip("pandas")

TEXTS = ["a gem", None, "the dull film", 'a "warm", funny\nstory', "café", None]
QUERIES, PASSAGES = ["a gem", "the film"], ["a long story", "warm café"]


def model_fixture(*arguments):
    @pytest.fixture(scope="module")
    def fixture(tmp_path_factory):
        return small_models.bert(tmp_path_factory.mktemp("models") / "bert", *arguments)

    return fixture


classifier = model_fixture("SequenceClassification", ("NEGATIVE", "POSITIVE"), (0, 9))
reranker = model_fixture("SequenceClassification", ("score",), (0,))
embedder = model_fixture("")
answerer = model_fixture("QuestionAnswering")
tagger = model_fixture("TokenClassification", ("O", "B-X"), (0, 9))


def finish(*arguments):
    return subprocess.run([QRT, *arguments], capture_output=True, text=True, check=False)


def refusal(*arguments):
    finished = finish(*arguments)
    assert (finished.returncode, finished.stdout) == (1, ""), finished.stderr
    return finished.stderr


def scores_of(rows):
    return [row["scores"] for row in rows]


@pytest.fixture(scope="module")
def expected(classifier):
    """Each text's scores when it is run alone, with a missing text as an empty one."""
    scores = scores_of(qrt("run", classifier, "-d", "CPU", "--text", t or "") for t in TEXTS)
    assert len(set(map(tuple, scores))) == len(set(TEXTS))
    return scores


WRITERS = {
    "d.csv": lambda frame, path: frame.to_csv(path, index=False),
    "indexed.csv": lambda frame, path: frame.to_csv(path),
    "d.tsv": lambda frame, path: frame.to_csv(path, index=False, sep="\t"),
    "d.txt": lambda frame, path: frame.to_csv(path, index=False, sep="\t"),
    "d.csv.bz2": lambda frame, path: frame.to_csv(path, index=False),
    "d.csv.xz": lambda frame, path: frame.to_csv(path, index=False),
    "xz-unnamed.csv": lambda frame, path: frame.to_csv(path, index=False, compression="xz"),
    "d.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "default.json": lambda frame, path: frame.to_json(path),
    "default.jsonl.gz": lambda frame, path: frame.to_json(path, indent=2),
    "index.json": lambda frame, path: frame.to_json(path, orient="index"),
    "split.json": lambda frame, path: frame.to_json(path, orient="split"),
    "table.json": lambda frame, path: frame.to_json(path, orient="table"),
    "series.json": lambda frame, path: frame["text"].to_json(path),
    "lists.json": lambda frame, path: path.write_text(json.dumps(frame.to_dict("list"))),
    "dumped.json": lambda frame, path: path.write_text(json.dumps(frame.to_dict("records"))),
}


@pytest.mark.parametrize("more", [{}, {"weight": [1, None, float("inf"), None, 2, None]}], ids=len)
@pytest.mark.parametrize("name", WRITERS)
def test_every_row_gets_its_answer(classifier, expected, tmp_path, name, more):
    WRITERS[name](pd.DataFrame({"text": TEXTS, **more}), tmp_path / name)
    assert scores_of(run_rows(classifier, tmp_path / name)) == expected


def test_columns_without_names_are_numbered(classifier, expected, tmp_path):
    frame = pd.DataFrame(zip(TEXTS, range(len(TEXTS)), strict=True))
    frame.to_csv(tmp_path / "d.csv", index=False)
    frame.to_json(tmp_path / "d.json", orient="values")
    for name in ("d.csv", "d.json"):
        assert scores_of(run_rows(classifier, tmp_path / name, "--text-column", "1")) == expected


def test_answers_carry_their_line(classifier, tmp_path):
    (tmp_path / "d.txt").write_text("a gem\n\n \ndull\n")
    assert [row["line"] for row in run_rows(classifier, tmp_path / "d.txt")] == [1, 4]
    pd.DataFrame({"text": TEXTS}).to_csv(tmp_path / "d.csv", index=False)
    assert [row["line"] for row in run_rows(classifier, tmp_path / "d.csv")] == [2, 3, 4, 5, 7, 8]


@pytest.mark.parametrize(
    ("name", "ids"),
    [
        ("d.csv", ["007", "1e3"]),
        ("d.jsonl", [2**64 - 1, 2**53 + 1]),
        ("default.json", [2**63 - 1, -5]),
        ("dumped.json", ["007", 10**30]),
    ],
)
def test_answers_carry_their_id(classifier, tmp_path, name, ids):
    WRITERS[name](pd.DataFrame({"id": ids, "text": QUERIES}), tmp_path / name)
    assert [row["id"] for row in run_rows(classifier, tmp_path / name)] == ids


@pytest.mark.parametrize("name", ["default.json", "index.json", "split.json", "series.json"])
def test_a_frames_index_is_the_id(classifier, tmp_path, name):
    def ids_of(frame):
        WRITERS[name](frame, tmp_path / name)
        return [row.get("id") for row in run_rows(classifier, tmp_path / name)]

    frame = pd.DataFrame({"id": ["007", "8"], "text": QUERIES})
    assert ids_of(frame.set_index("id")) == ["007", "8"]
    assert ids_of(frame[["text"]]) == [None, None]
    if name != "series.json":
        assert ids_of(frame.set_axis([5, 3])) == ["007", "8"]


def test_predictions_never_shift_silently(classifier, tmp_path):
    data, out = tmp_path / "d.csv", tmp_path / "p.txt"
    pd.DataFrame({"text": ["a", None, "gem"], "label": [1, None, 0]}).to_csv(data, index=False)
    assert qrt("eval", classifier, "--data", data)["samples"] == 2
    assert "d.csv:3" in refusal("eval", classifier, "--data", data, "--predictions", out)
    assert not out.exists()
    data.write_text("text,label\na,1\n\n,1\ngem,0\n")
    assert (
        "d.csv:3: a blank"
        in finish("eval", classifier, "--data", data, "--predictions", out).stderr
    )
    assert len(out.read_text().splitlines()) == len(pd.read_csv(data))


@pytest.mark.parametrize("second", ["text", "doc", "content"])
def test_a_reranker_scores_both_columns(reranker, tmp_path, second):
    path = tmp_path / "d.jsonl"
    WRITERS[path.name](pd.DataFrame({second: PASSAGES, "query": QUERIES, "label": [0, 1]}), path)
    alone = [
        qrt("run", reranker, "-d", "CPU", "--text", query, "--text-pair", passage)
        for query, passage in zip(QUERIES, PASSAGES, strict=True)
    ]
    assert scores_of(run_rows(reranker, path)) == scores_of(alone)
    assert f'"query" and "{second}" as a pair' in finish("run", reranker, "--data", path).stderr
    columns = {"text": "query", "text_pair": second, "label": "label", "id": None}
    assert qrt("eval", reranker, "--data", path)["columns"] == columns


@pytest.mark.parametrize(
    ("model", "names"),
    [
        ("reranker", ("search_term", "text")),
        ("reranker", ("question", "answer")),
        ("reranker", ("query", "hit")),
        ("classifier", ("query", "text")),
        ("classifier", ("claim", "text")),
        ("embedder", ("question", "context")),
        ("embedder", ("sentence1", "sentence2")),
        ("embedder", ("query", "text")),
    ],
)
def test_doubtful_columns_are_named(request, tmp_path, model, names):
    folder, path = request.getfixturevalue(model), tmp_path / "d.csv"
    pd.DataFrame(dict(zip(names, (QUERIES, PASSAGES), strict=True))).to_csv(path)
    message = refusal("run", folder, "--data", path)
    assert all(f'"{name}"' in message for name in names)
    assert len(run_rows(folder, path, "--text-column", names[1])) == len(PASSAGES)


def test_an_embedder_calibrates_on_each_text_of_a_pair(embedder, tmp_path):
    texts = small_models.sentences(40)
    pd.DataFrame({"sentence1": texts[:20], "sentence2": texts[20:]}).to_csv(tmp_path / "d.csv")
    report = qrt("quantize", embedder, "--data", tmp_path / "d.csv", "-o", tmp_path / "int8")
    assert report["columns"]["text_pair"] == "sentence2"
    report = qrt("compare", embedder, tmp_path / "int8", "--data", tmp_path / "d.csv")
    assert report["samples"] == len(texts)


def test_a_table_named_txt_is_read_as_the_csv_is(classifier, expected, tmp_path):
    frame = pd.DataFrame({"Feedback": TEXTS, "Rating": range(len(TEXTS))})
    for name in ("d.csv", "d.txt"):
        WRITERS[name](frame, tmp_path / name)
        assert '"Feedback", "Rating"' in refusal("run", classifier, "--data", tmp_path / name)
        rows = run_rows(classifier, tmp_path / name, "--text-column", "Feedback")
        assert scores_of(rows) == expected


@pytest.mark.parametrize("name", ["d.csv", "d.jsonl"])
@pytest.mark.parametrize(
    ("column", "names"), [("label_text", ["positive", "negative"]), ("mood", ["pos", "neg"])]
)
def test_label_numbers_must_agree_with_their_names(classifier, tmp_path, name, column, names):
    """The model always says POSITIVE, which is right for 15 of the 20 rows."""
    path, labels = tmp_path / name, [0, 0, 0, 1] * 5
    frame = pd.DataFrame({"text": "a", "label": labels, column: [names[i] for i in labels]})
    frame.loc[0, column] = "postive"
    WRITERS[name](frame, path)
    mapping = refusal("eval", classifier, "--data", path).split("--label-map ")[1].strip()
    assert mapping == "0=POSITIVE,1=NEGATIVE"
    report = qrt("eval", classifier, "--data", path, "--label-map", mapping)
    assert report["metrics"]["accuracy"] == 0.75
    WRITERS[name](frame.assign(label=1 - frame["label"]), path)
    assert qrt("eval", classifier, "--data", path)["metrics"]["accuracy"] == 0.75


@pytest.mark.parametrize("name", ["d.csv", "d.jsonl"])
def test_a_score_does_not_win_over_the_models_label_names(classifier, tmp_path, name):
    path, names = tmp_path / name, ["positive", "negative", "negative", "positive"]
    WRITERS[name](pd.DataFrame({"text": "a", "score": [0, 1, 1, 1], "sentiment": names}), path)
    message = refusal("eval", classifier, "--data", path)
    assert all(word in message for word in ('"score"', '"sentiment"', "--label-column"))
    assert qrt("eval", classifier, "--data", path, "--label-column", "score")["samples"] == 4
    WRITERS[name](pd.DataFrame({"text": "a", "score": [1, 0, 0, 1], "sentiment": names}), path)
    assert qrt("eval", classifier, "--data", path)["metrics"]["accuracy"] == 0.5


def test_another_models_predictions_are_not_names(classifier, tmp_path):
    guesses = {"guess": ["POSITIVE", "NEGATIVE", "NEGATIVE"] * 8, "constant": "POSITIVE"}
    pd.DataFrame({"text": "a", "label": [0, 1] * 12, **guesses}).to_csv(tmp_path / "d.csv")
    assert qrt("eval", classifier, "--data", tmp_path / "d.csv")["metrics"]["accuracy"] == 0.5


def test_numbered_tags_need_their_names(tagger, tmp_path):
    path = tmp_path / "d.jsonl"
    WRITERS[path.name](pd.DataFrame({"tokens": [["a", "gem"]], "ner_tags": [[1, 1]]}), path)
    assert "--label-map 0=O,1=B-X" in refusal("eval", tagger, "--data", path)
    assert qrt("eval", tagger, "--data", path, "--label-map", "0=O,1=B-X")["metrics"]["f1"] == 1


def test_a_label_map_is_refused_where_there_are_no_classes(answerer, tmp_path):
    path, lines = tmp_path / "d.csv", tmp_path / "lines.txt"
    pd.DataFrame({"question": QUERIES, "context": PASSAGES, "answer": "a"}).to_csv(path)
    lines.write_text("a gem\n")
    for arguments in (
        [answerer, "--data", path],
        ["--score", lines, "--data", lines, "--labels", lines],
    ):
        assert "--label-map" in refusal("eval", *arguments, "--label-map", "a=b")


@pytest.mark.parametrize("encoding", ["cp1252", "latin-1", "mac_roman"])
def test_another_encoding_is_read_once_it_is_named(classifier, expected, tmp_path, encoding):
    path = tmp_path / "d.csv"
    pd.DataFrame({"text": TEXTS}).to_csv(path, encoding=encoding)
    assert "--encoding windows-1252" in refusal("run", classifier, "--data", path)
    assert scores_of(run_rows(classifier, path, "--encoding", encoding)) == expected


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=str)
@pytest.mark.parametrize("command", ["eval", "compare"])
def test_a_signal_does_not_wait_for_the_batch(tmp_path, command, number):
    """The one batch needs minutes on the reference kernels, so the wait is not a measurement."""
    model = small_models.bert(tmp_path / "m", width=1024, positions=512)
    data, out = tmp_path / "d.csv", tmp_path / "out"
    pd.DataFrame({"text": ["a " * 500] * 128, "label": 0}).to_csv(data)
    out.mkdir()
    own = ["--predictions", out / "p"] if command == "eval" else [model, "--html", out / "p"]
    words = [QRT, command, model, *own, "--data", data, "-d", "REFERENCE", "--batch", "128"]
    with subprocess.Popen(
        words,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as child:
        try:
            while child.poll() is None and not any(out.iterdir()):
                time.sleep(0.01)
            time.sleep(0.5)
            child.send_signal(number)
            assert child.wait(10) == -number
        finally:
            child.kill()
    assert not any(out.iterdir())
