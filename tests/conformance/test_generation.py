"""Generated tokens equal those of transformers.

QRT_GENERATION_SENTENCES sets how many sentences of newsdev2016 the real models translate.
transformers' outputs for them are kept in QRT_REFERENCE_DIR, by default under the build folder.
"""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

import published
from support import BUILD, QRT

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

SENTENCES = int(os.environ.get("QRT_GENERATION_SENTENCES", "3"))
REFERENCES = Path(os.environ.get("QRT_REFERENCE_DIR", BUILD / "references"))
PREFIX = "translate English to Romanian: "
NEW_TOKENS = 128
BATCH = 16
TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json", "spiece.model")


def sources(count):
    return published.data("wmt16/newsdev2016.en").read_text(encoding="utf-8").split("\n")[:count]


def generate(network, tokenizer, texts, **settings):
    """Each text's new tokens, up to and with the first that ends it."""
    ends = network.generation_config.eos_token_id
    ends = set(ends) if isinstance(ends, list) else {ends}
    order = sorted(range(len(texts)), key=lambda i: len(tokenizer(texts[i]).input_ids))
    outputs = [None] * len(texts)
    for start in range(0, len(order), BATCH):
        chosen = order[start : start + BATCH]
        inputs = tokenizer([texts[i] for i in chosen], padding=True, return_tensors="pt")
        rows = network.generate(**inputs, **settings)[:, 1:].tolist()
        for index, row in zip(chosen, rows, strict=True):
            last = next((at for at, token in enumerate(row) if token in ends), len(row))
            outputs[index] = row[: last + 1]
    return outputs


def reference(folder, tokenizer, texts, beams):
    weights = f"{folder.name}-{(folder / 'model.safetensors').stat().st_size}"
    path = REFERENCES / f"{weights}-{beams}-beams-{transformers.__version__}.json"
    known = json.loads(path.read_text()) if path.exists() else {}
    missing = [text for text in texts if text not in known]
    if missing:
        network = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder)
        outputs = generate(network, tokenizer, missing, num_beams=beams, max_new_tokens=NEW_TOKENS)
        known.update(zip(missing, outputs, strict=True))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(known))
    return [known[text] for text in texts]


def run_qrt(folder, count, *flags):
    data = published.data("wmt16/newsdev2016.en")
    command = [QRT, "run", folder, "-d", "CPU", "--data", data, "--limit", str(count), *flags]
    finished = subprocess.run(command, capture_output=True, text=True, check=False)
    assert finished.returncode == 0, finished.stderr
    return [json.loads(line) for line in finished.stdout.rstrip("\n").split("\n")]


@pytest.mark.parametrize("beams", [1, 4])
@pytest.mark.parametrize("name", ["t5-small", "flan-t5-small"])
def test_translations_are_those_of_transformers(name, beams):
    folder = published.model(name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    expected = reference(folder, tokenizer, [PREFIX + text for text in sources(SENTENCES)], beams)
    flags = ["--prefix", PREFIX, f"--num-beams={beams}", f"--max-new-tokens={NEW_TOKENS}"]
    rows = run_qrt(folder, SENTENCES, *flags)
    same = [row for row, ids in zip(rows, expected, strict=True) if row["token_ids"] == ids]
    print(f"\n{name}, {beams} beam(s): {len(same)} of {len(rows)} equal")
    assert len(same) >= 0.99 * len(rows)
    for row in same:
        assert row["text"] == tokenizer.decode(row["token_ids"], skip_special_tokens=True)


@pytest.fixture(scope="module")
def tiny_folder(tmp_path_factory):
    """A random T5 with real words, which keeps to a few tokens, so that it repeats and ends."""
    folder = tmp_path_factory.mktemp("tiny")
    real = published.model("t5-small", weights=False)
    for name in TOKENIZER_FILES:
        if (real / name).exists():
            shutil.copy(real / name, folder)
    config = transformers.T5Config(
        vocab_size=transformers.AutoConfig.from_pretrained(real).vocab_size,
        d_model=16,
        d_kv=8,
        d_ff=24,
        num_layers=1,
        num_heads=2,
        tie_word_embeddings=False,
        decoder_start_token_id=0,
    )
    torch.manual_seed(0)
    network = transformers.T5ForConditionalGeneration(config)
    network.lm_head.weight.data[12:] *= 0.01
    network.lm_head.weight.data[:12] *= 2
    network.save_pretrained(folder)
    return folder


@pytest.mark.parametrize(
    ("in_config", "in_generation_config"),
    [
        ({}, {}),
        ({}, {"max_length": 9, "min_length": 6, "no_repeat_ngram_size": 2}),
        ({}, {"num_beams": 3, "length_penalty": 2.0, "early_stopping": "never"}),
        ({}, {"num_beams": 4, "eos_token_id": [1, 5], "early_stopping": True}),
        ({}, {"num_beams": 2, "max_new_tokens": 7, "min_new_tokens": 4, "min_length": 7}),
        ({"num_beams": 3, "max_length": 6}, None),
        ({"num_beams": 3, "max_length": 6}, {"_from_model_config": True, "max_length": 4}),
        ({"num_beams": 3, "max_length": 6}, {"max_length": 4}),
    ],
)
def test_settings_come_from_the_files_as_in_transformers(
    tiny_folder, tmp_path, in_config, in_generation_config
):
    folder = shutil.copytree(tiny_folder, tmp_path / "model")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | in_config))
    (folder / "generation_config.json").unlink()
    if in_generation_config is not None:
        tokens = {"decoder_start_token_id": 0, "eos_token_id": 1, "pad_token_id": 0}
        (folder / "generation_config.json").write_text(json.dumps(tokens | in_generation_config))
    network = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    has_limit = {"max_length", "max_new_tokens"} & {*in_config, *(in_generation_config or {})}
    expected = generate(network, tokenizer, sources(8))
    flags = [] if has_limit else ["--max-new-tokens=20"]
    assert [row["token_ids"] for row in run_qrt(folder, 8, *flags)] == expected
