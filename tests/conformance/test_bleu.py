"""`qrt eval --score` gives sacreBLEU's default score."""

import json
import random

import pytest

import published
from support import qrt

sacrebleu = pytest.importorskip("sacrebleu")

PARTS = [
    *"aA19..,,--'\"&<>/_`\u0219\u201e\u4e2d",
    *(" ", " ", " ", "\t", "\u00a0", "\u2009", "\u200b", "\x1c", "\x85", "\u2028", "\u0663"),
    *("&quot;", "&amp;", "&lt;", "&gt;", "lt;", "<skipped>", "the"),
]


def assert_same_score(folder, translations, references):
    rows = [json.dumps({"translation": {"en": "", "ro": text}}) for text in references]
    data, predictions = folder / "data.jsonl", folder / "predictions"
    data.write_text("\n".join(rows))
    predictions.write_text("".join(line + "\n" for line in translations), encoding="utf-8")
    report = qrt("eval", "--score", predictions, "--data", data, "--target-lang", "ro")
    expected = sacrebleu.corpus_bleu(translations, [references]).score
    assert report["metrics"]["bleu"] == pytest.approx(expected, abs=1e-4)


def test_parallel_files_of_news_score_the_same(tmp_path):
    source, target = (published.data(f"wmt16/newsdev2016.{end}") for end in ("en", "ro"))
    english, romanian = (
        path.read_text(encoding="utf-8").rstrip("\n").split("\n") for path in (source, target)
    )
    report = qrt("eval", "--score", source, "--data", source, "--labels", target)
    expected = sacrebleu.corpus_bleu(english, [romanian]).score
    assert report["metrics"]["bleu"] == pytest.approx(expected, abs=1e-4)

    generator = random.Random(0)
    shorter = [" ".join(w for w in line.split() if generator.random() > 0.2) for line in romanian]
    assert_same_score(tmp_path, shorter, romanian)


@pytest.mark.parametrize("count", [1, 2, 3, 5, 10, 30, 2000])
def test_awkward_text_scores_the_same(count, tmp_path):
    """Few sentences need smoothing, and many try the splitting of words."""
    generator = random.Random(count)
    texts = [generator.choices([*PARTS, "\n"], k=generator.randrange(25)) for _ in range(count)]
    translations = [
        "".join(p if p != "\n" and generator.random() > 0.2 else generator.choice(PARTS) for p in t)
        for t in texts
    ]
    assert_same_score(tmp_path, translations, ["".join(text) for text in texts])
