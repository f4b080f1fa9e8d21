"""The examples of docs/python.md work as written on real models.

scripts/check-wheel runs Ray, and tests/conformance runs the image example.
"""

import re

import support


def test_the_examples_run_in_order(tmp_path, monkeypatch, capsys):
    for name in ("distilbert-sst2", "t5-small"):
        (tmp_path / name).symlink_to(support.model_path(name))
    monkeypatch.chdir(tmp_path)
    page = (support.ROOT / "docs" / "python.md").read_text(encoding="utf-8")
    names = {}
    for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        if "ray." not in block and "ImageModel" not in block:
            exec(block, names)
    printed = capsys.readouterr().out
    assert printed.startswith("POSITIVE\n")
    assert printed.endswith("Das Haus ist wunderbar.")
    assert names["logits"].argmax() == 1
    assert names["report"]["tuning"]["met"]
    assert names["scores"]["accuracy"] == 1
