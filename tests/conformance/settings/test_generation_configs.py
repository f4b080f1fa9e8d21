"""Tiny T5 folders with varied generation settings give generate()'s token ids, or a refusal."""

import json
import random
import shutil
import subprocess

import numpy as np
import pytest
import tokenizers
import torch
import transformers
from outcomes import NEWER, edit_json, run_or_refuse, seeds

from support import QRT, run_tensors

WORDS = [consonant + vowel for consonant in "bdfgklmnp" for vowel in "aeiou"]
END, FIRST_WORD = 1, 3
VOCABULARY = FIRST_WORD + len(WORDS)
TEXTS = ["ba de fi go ku", "la me", " ".join(WORDS[::2])]
BOUND = 1024  # qrt's, where no limit is given
GENERATION = "generation_config.json"


@pytest.fixture(scope="module")
def tokenizer():
    special = ["<pad>", "</s>", "<unk>"]
    pieces = [(name, 0.0) for name in special] + [("▁" + word, -1.0) for word in WORDS]
    inner = tokenizers.Tokenizer(tokenizers.models.Unigram(pieces, unk_id=2))
    inner.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    inner.decoder = tokenizers.decoders.Metaspace()
    inner.post_processor = tokenizers.processors.TemplateProcessing(
        single="$A </s>", pair="$A </s> $B </s>", special_tokens=[("</s>", END)]
    )
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=inner, pad_token="<pad>", eos_token="</s>", unk_token="<unk>"
    )


def random_t5(seed):
    config = transformers.T5Config(
        vocab_size=VOCABULARY,
        d_model=16,
        d_kv=8,
        d_ff=24,
        num_layers=1,
        num_heads=2,
        decoder_start_token_id=0,
    )
    network = transformers.T5ForConditionalGeneration(config).eval()
    # The same in every version. With the default weights, a tied head only repeats its input.
    rng = np.random.default_rng(seed)
    for name, weight in sorted(network.named_parameters()):
        if weight.ndim == 2:
            scale = {"shared": 1.0, "wi": 1.0, "wo": 1.0}.get(name.split(".")[-2], 0.3)
            weight.data = torch.from_numpy(rng.normal(0, scale, weight.shape).astype(np.float32))
    return network


def save(network, tokenizer, folder):
    network.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    (folder / "texts.txt").write_text("\n".join(TEXTS) + "\n")
    return folder


@pytest.fixture(scope="module")
def saved(tokenizer, tmp_path_factory):
    return save(random_t5(0), tokenizer, tmp_path_factory.mktemp("t5"))


@pytest.fixture
def folder(saved, tmp_path):
    return shutil.copytree(saved, tmp_path / "model")


def generated(network, tokenizer, texts=TEXTS, **settings):
    """One text at a time, since generate() would count padding as part of the encoder's input."""
    inputs = [tokenizer(text, return_tensors="pt").input_ids for text in texts]
    return [network.generate(ids, **settings)[0, 1:].tolist() for ids in inputs]


def reference(folder, tokenizer, **settings):
    network = transformers.T5ForConditionalGeneration.from_pretrained(folder)
    return generated(network, tokenizer, **settings)


def answers(folder, *flags, may_refuse=()):
    data = ["--data", folder / "texts.txt", "--threads", 1]
    rows = run_or_refuse(folder, *data, *flags, may_refuse=may_refuse)
    return rows and [row["token_ids"] for row in rows]


def complaint(folder):
    command = [QRT, "run", folder, "-d", "CPU", "--text", TEXTS[0], "--max-new-tokens", "2"]
    finished = subprocess.run(command, capture_output=True, text=True, check=False)
    return finished.stderr if finished.returncode else None


# ---- Seeded folders ----

HARMLESS = {
    "temperature": 0.7,
    "top_k": 5,
    "top_p": 0.9,
    "do_sample": False,
    "use_cache": False,
    "num_beam_groups": 1,
    "num_return_sequences": 1,
    "guidance_scale": 1.0,
    "remove_invalid_values": False,
    "forced_decoder_ids": [[1, 7]],
}
LACKING = {"do_sample": True, "guidance_scale": 1.5, "stop_strings": ["ba"], "max_time": 5.0}
MAY_BAN_THE_END = {"forced_eos_token_id", "encoder_no_repeat_ngram_size", "bad_words_ids"}


def draw_search(rng):
    settings = {rng.choice(["max_length", "max_new_tokens"]): rng.choice([6, 11, 16, 40])}
    if rng.random() < 0.3:
        settings[rng.choice(["min_length", "min_new_tokens"])] = rng.randint(2, 5)
    if rng.random() < 0.2:
        settings["eos_token_id"] = [END, rng.randrange(FIRST_WORD, VOCABULARY)]
    if rng.random() < 0.5:
        settings["num_beams"] = rng.randint(2, 4)
        settings["length_penalty"] = rng.choice([0.5, 1.0, 2.0])
        settings["early_stopping"] = rng.choice([False, True, "never"])
    return settings


def draw_rules(rng, plain, with_beams):
    """Rules about the tokens that the model gives without any, so that they take effect."""
    words = [token for token in plain if token >= FIRST_WORD] + [FIRST_WORD, FIRST_WORD + 1]

    def phrase():
        start = rng.randrange(len(words))
        return words[start : start + rng.randint(1, 3)]

    forced = rng.choice([token for token in range(FIRST_WORD, VOCABULARY) if token not in words])
    rules = {
        "repetition_penalty": rng.choice([0.7, 1.2, 2.5]),
        "encoder_repetition_penalty": rng.choice([0.6, 1.8]),
        "no_repeat_ngram_size": rng.randint(2, 3),
        "encoder_no_repeat_ngram_size": rng.randint(1, 2),
        "forced_bos_token_id": forced,
        "forced_eos_token_id": rng.choice([END, forced]),
        "suppress_tokens": rng.sample(words, 2),
        "begin_suppress_tokens": [END, *words[:2]],
        "bad_words_ids": [phrase(), phrase(), [END]],
        "sequence_bias": [[phrase(), rng.uniform(-3, 3)], [[forced], rng.uniform(0, 4)]],
        "exponential_decay_length_penalty": [rng.randint(5, 7), rng.uniform(1.1, 1.6)],
        "renormalize_logits": True,
    }
    if with_beams and not NEWER:  # transformers 4 applies this one to the first beam alone
        del rules["encoder_repetition_penalty"]
    chosen = dict(rng.sample(sorted(rules.items()), rng.randint(1, 5)))
    if not NEWER and chosen.keys() & MAY_BAN_THE_END:  # transformers 4 then gives it a score of NaN
        chosen.pop("exponential_decay_length_penalty", None)
    return chosen


@pytest.mark.parametrize("seed", seeds(40))
def test_a_seeded_folder_generates_as_in_transformers(seed, tokenizer, tmp_path):
    rng = random.Random(seed)
    network = random_t5(seed)
    folder = save(network, tokenizer, tmp_path)
    settings = draw_search(rng)
    [plain] = generated(network, tokenizer, TEXTS[:1], max_new_tokens=5)
    settings |= draw_rules(rng, plain, "num_beams" in settings)
    settings |= rng.sample(sorted(HARMLESS.items()), 2)
    lacking = dict([rng.choice(sorted(LACKING.items()))] if seed % 13 == 12 else [])
    settings |= lacking
    if rng.random() < 0.2:  # as in models from before generation_config.json
        (folder / GENERATION).unlink()
        edit_json(folder / "config.json", **settings)
    else:
        edit_json(folder / GENERATION, **settings, _from_model_config=rng.choice([True, ...]))
    ids = answers(folder, may_refuse=lacking)
    if lacking:
        assert ids is None
    else:
        assert ids == reference(folder, tokenizer), settings


# ---- No limit ----

OLD_DEFAULTS = {"max_length": 20, "num_return_sequences": 1, "transformers_version": "4.26.0"}


@pytest.mark.parametrize("beams", [1, 3])
@pytest.mark.parametrize("old_default", [{}, OLD_DEFAULTS])
def test_with_no_limit_an_output_runs_to_its_end_token(folder, tokenizer, old_default, beams):
    late_end = {"min_new_tokens": 40, "exponential_decay_length_penalty": [40, 1.5]}
    edit_json(folder / GENERATION, num_beams=beams, **late_end, **old_default)
    expected = reference(folder, tokenizer, max_new_tokens=BOUND)
    assert all(len(ids) > 40 and ids[-1] == END for ids in expected)
    assert answers(folder) == expected


def test_a_max_length_of_20_is_a_limit_if_a_user_set_it(folder, tokenizer):
    edit_json(folder / GENERATION, max_length=20, min_length=20)
    assert answers(folder) == reference(folder, tokenizer)


# ---- Each rule ----


def rule_values(plain):
    first, second, third = plain[0][:3]
    return {
        "repetition_penalty": 1.8,
        "encoder_repetition_penalty": 3.0,
        "encoder_no_repeat_ngram_size": 1,
        "forced_bos_token_id": 9,
        "forced_eos_token_id": END,
        "suppress_tokens": [second],
        "begin_suppress_tokens": [first],
        "bad_words_ids": [[second, third]],
        "sequence_bias": [[[9], 4.0], [[9, 10], 9.0]],
        "exponential_decay_length_penalty": [2, 1.7],
    }


@pytest.mark.parametrize(
    ("key", "beams"),
    [
        (key, beams)
        for key in rule_values([[0, 0, 0]])
        for beams in (1, 3)
        if NEWER or (key, beams) != ("encoder_repetition_penalty", 3)
    ],
)
def test_a_rule_in_the_file_is_applied(folder, tokenizer, key, beams):
    edit_json(folder / GENERATION, num_beams=beams, max_new_tokens=10)
    plain = answers(folder)
    edit_json(folder / GENERATION, **{key: rule_values(plain)[key]})
    expected = reference(folder, tokenizer)
    assert expected != plain
    assert answers(folder) == expected


def test_renormalizing_after_bans_changes_the_ranking_of_beams(folder, tokenizer):
    edit_json(folder / GENERATION, num_beams=3, max_new_tokens=10, no_repeat_ngram_size=1)
    plain = answers(folder)
    edit_json(folder / GENERATION, renormalize_logits=True)
    expected = reference(folder, tokenizer)
    assert expected != plain
    assert answers(folder) == expected


def test_the_option_overrides_the_files_repetition_penalty(folder, tokenizer):
    edit_json(folder / GENERATION, repetition_penalty=0.5, max_new_tokens=10)
    expected = reference(folder, tokenizer, repetition_penalty=2.0)
    assert answers(folder, "--repetition-penalty", 2) == expected


@pytest.mark.parametrize("derived", [True, False])
def test_the_file_that_decides_is_the_one_that_transformers_takes(folder, tokenizer, derived):
    edit_json(folder / "config.json", max_length=5, min_length=5)
    edit_json(folder / GENERATION, max_length=8, min_length=8, _from_model_config=derived)
    assert answers(folder) == reference(folder, tokenizer)


# ---- Refusals ----


@pytest.mark.parametrize(
    ("key", "value", "beams", "moot_with"),
    [
        ("do_sample", True, 1, None),
        ("num_return_sequences", 2, 2, None),
        ("force_words_ids", [[5]], 2, None),
        ("stop_strings", ["ba"], 1, None),
        ("num_beam_groups", 2, 2, 1),
        ("penalty_alpha", 0.6, 1, 2),
        ("a_future_setting", 3, 1, None),
    ],
)
def test_what_qrt_lacks_is_refused_unless_turned_off(
    folder, tokenizer, key, value, beams, moot_with
):
    edit_json(folder / GENERATION, num_beams=beams, max_new_tokens=5)
    without = reference(folder, tokenizer)
    other_search = moot_with and reference(folder, tokenizer, num_beams=moot_with)
    edit_json(folder / GENERATION, **{key: value})
    assert answers(folder, may_refuse=[key]) is None
    assert answers(folder, "--ignore-setting", key) == without
    if moot_with:
        assert answers(folder, "--num-beams", moot_with) == other_search


def test_a_refused_model_still_runs_on_tensors(folder):
    edit_json(folder / GENERATION, do_sample=True)
    ids = np.array([[5, 6, END]])
    feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "decoder_input_ids": ids}
    assert run_tensors(folder, feed)["logits"].shape == (1, 3, VOCABULARY)


def test_every_key_of_transformers_is_known(folder):
    """A key is checked against the lists whatever its value, unless that is null."""
    original = json.loads((folder / GENERATION).read_text())
    keys = set(vars(transformers.GenerationConfig())) - set(original)
    assert len(keys) > 50
    for key in sorted(keys):
        (folder / GENERATION).write_text(json.dumps(original | {key: False}))
        assert "does not know" not in (complaint(folder) or ""), key
    edit_json(folder / GENERATION, no_such_key=False)
    assert "does not know" in complaint(folder)
