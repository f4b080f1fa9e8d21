"""Run by scripts/check-wheel: the Ray example on two workers gives what one process does.

usage: sharded.py MODEL SENTENCES
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import qrt

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "ray_data.py"
ROWS = 640

model, sentences = sys.argv[1], Path(sys.argv[2]).read_text(encoding="utf-8").splitlines()
texts = [f"{row}. {sentences[row % len(sentences)][:30]}" for row in range(ROWS)]
alone = dict(zip(texts, qrt.TextModel(model, "CPU").classify(texts), strict=True))

with tempfile.TemporaryDirectory() as folder:
    lines, results = Path(folder, "lines.txt"), Path(folder, "results")
    lines.write_text("\n".join(texts), encoding="utf-8")
    subprocess.run([sys.executable, EXAMPLE, model, lines, results, "--workers", "2"], check=True)
    rows = [json.loads(line) for file in results.iterdir() for line in file.open(encoding="utf-8")]

assert sorted(row["text"] for row in rows) == sorted(texts)
assert len({row["worker"] for row in rows}) == 2
for row in rows:
    expected = alone[row["text"]]
    # Ray writes ten decimal places.
    assert row["label"] == expected["label"], (row, expected)
    assert abs(row["score"] - expected["score"]) < 1e-9, (row, expected)
print(f"Ray's {len(rows)} rows, from two workers, are those of one process")
