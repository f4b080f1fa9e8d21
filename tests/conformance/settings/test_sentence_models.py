"""Embedders and cross-encoders give sentence-transformers' answers, or are refused by name."""

import inspect
import json
import random
import re
import shutil

import numpy as np
import pytest
import sentence_transformers
import torch
import transformers
from outcomes import NEWER, edit_json, run_or_refuse, seeds
from sentence_folders import (
    MODEL,
    PAIRS,
    TEXTS,
    TRANSFORMER,
    WIDTH,
    answers,
    checkpoint,
    copy_classifier,
    encode,
    layer_norm,
    modules,
    move_transformer,
    pooler_transformer,
    predict,
    save_cross_encoder,
    save_embedder,
    transformer,
    write_rows,
)
from text_folders import save_model

from support import ROOT, qrt, run_tensors

nn = torch.nn
FAMILIES = ["cased", "uncased", "roberta"]
MODES = ["cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"]
OLD_NAMES = ["roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet"]
COPIES = ["saved", None, "saved.onnx", None]
PROMPT = {"prompts": {"query": "Query: ", "other": "x"}, "default_prompt_name": "query"}


def newer_only(test):
    return test if NEWER else None


@pytest.fixture
def folder(tmp_path):
    torch.manual_seed(1)
    return tmp_path / "model"


def assert_close(got, expected):
    assert got.shape == expected.shape
    np.testing.assert_allclose(got, expected, atol=3e-5, rtol=1e-4)


def check(folder, key, *, saves="saved", may_refuse=()):
    """Gives the reference's answers, or None if qrt refused. Also checks the copy that qrt writes
    under the name `saves`."""
    got = answers(folder, key, may_refuse=may_refuse)
    if got is None:
        return None
    expected = encode(folder) if key == "embedding" else predict(folder)
    assert_close(got, expected)
    if saves:
        qrt("optimize", folder, "-o", folder.parent / saves)
        assert_close(answers(folder.parent / saves, key), expected)
    return expected


def assert_refused(folder, name, key="embedding"):
    assert answers(folder, key, may_refuse=[name]) is None


# ---- Seeded folders ----


class Draw(random.Random):
    """Also notes the keys to which it gave a value that qrt lacks."""

    def __init__(self, seed):
        super().__init__(seed)
        torch.manual_seed(seed)
        self.lacked = []

    def chance(self, probability):
        return self.random() < probability

    def some(self, probability, **choices):
        return {key: self.choice(of) for key, of in choices.items() if self.chance(probability)}

    def activation(self, key):
        if self.chance(0.03):
            self.lacked.append(key)
            return nn.Softsign()
        kinds = [nn.Identity, nn.Tanh, nn.Sigmoid, nn.ReLU, nn.GELU, nn.SiLU]
        return self.choice(kinds)()

    def prompt(self):
        text = self.choice(["query: ", "Find this:", " THE ", "", "the story is long " * 3])
        named = {"prompts": {"own": text}, "default_prompt_name": "own"}
        return named if self.chance(0.5) else {}

    def processing(self, truncations):
        call = self.some(
            0.25,
            max_length=[9, 20, 60],
            truncation=[True, False, "longest_first", *truncations],
            add_special_tokens=[False, True],
            return_token_type_ids=[False],
            split_special_tokens=[True],
            padding=[True, "longest"],
        )
        if call.get("truncation") in truncations:
            call["max_length"] = 120  # the other text must fit
        return {"processing_kwargs": {self.choice(["text", "common"]): call}}

    def tokenizer_arguments(self, family):
        own = {"add_prefix_space": [True]}
        if family != "roberta":
            own = {key: [False, True] for key in ("do_lower_case", "strip_accents")}
            own["tokenize_chinese_chars"] = [False]
        chosen = self.some(
            0.35, model_max_length=[7, 30], truncation_side=["left"], padding_side=["left"], **own
        )
        return {self.choice(["tokenizer_args", "processor_kwargs"][: 1 + NEWER]): chosen}

    def pooling(self):
        """The module, and the width of its result."""
        modes = self.sample(MODES, self.choice([1, 1, 2, 3]) if NEWER else 1)
        chosen = modes if NEWER else modes[0]
        # A long prompt may leave nothing to pool, of which there is no maximum.
        includes = "max" in modes or self.chance(0.6)
        return modules.Pooling(WIDTH, chosen, include_prompt=includes), WIDTH * len(modes)

    def steps(self, width):
        """Modules for pooled vectors, and the width of their result."""
        steps = []
        for kind in self.choices(["dense", "dense", "norm", "unit", "drop"], k=self.randrange(4)):
            if kind == "dense":
                before, width = width, self.choice([width, 5, 11])
                more = self.some(0.5, use_residual=[True]) if NEWER else {}
                function = self.activation("activation_function")
                steps.append(modules.Dense(before, width, self.chance(0.7), function, **more))
            elif kind == "norm":
                steps.append(layer_norm(width))
            else:
                steps.append(modules.Normalize() if kind == "unit" else modules.Dropout())
        return steps, width


def edit_transformer(draw, folder, family):
    changes = draw.some(0.3, max_seq_length=[12, 25], do_lower_case=[True])
    changes |= draw.tokenizer_arguments(family) if draw.chance(0.5) else {}
    changes |= draw.some(0.15, model_args=[{"attn_implementation": "eager"}])
    changes |= draw.some(0.15, config_args=[{"hidden_dropout_prob": 0.3, "hidden_act": "gelu"}])
    if draw.chance(0.03):
        changes["config_args"] = {"hidden_act": "relu"}
        draw.lacked.append("hidden_act")
    edit_json(folder / TRANSFORMER, **changes)
    if draw.chance(0.25):
        (folder / TRANSFORMER).rename(folder / f"sentence_{draw.choice(OLD_NAMES)}_config.json")
    if draw.chance(0.2):
        move_transformer(folder, draw.choice(["0_Transformer", "0_BERT"]))


@pytest.mark.parametrize("seed", seeds(30))
def test_seeded_embedders(seed, folder, record_property):
    draw = Draw(seed)
    family = draw.choice(FAMILIES)
    arguments = draw.processing(["only_first"]) if NEWER and draw.chance(0.5) else {}
    if NEWER and draw.chance(0.2):
        steps, width = [pooler_transformer(family, **arguments)], WIDTH
    else:
        pooling, width = draw.pooling()
        steps = [transformer(family, **arguments), pooling]
        pooling.include_prompt |= "add_special_tokens" in str(arguments)
    cut = draw.some(0.3, truncate_dim=[3, 6, 100]) if NEWER else {}
    save_embedder(folder, steps + draw.steps(width)[0], **draw.prompt(), **cut)
    edit_transformer(draw, folder, family)
    expected = check(folder, "embedding", saves=COPIES[seed % 4], may_refuse=draw.lacked)
    record_property("refused", expected is None)


@pytest.mark.parametrize("seed", seeds(16))
def test_seeded_cross_encoders(seed, folder, record_property):
    draw = Draw(1000 + seed)
    family, labels = draw.choice(FAMILIES), draw.choice([1, 1, 1, 3])
    if draw.chance(0.2):  # as version 3 saved it
        function = type(draw.activation("sbert_ce_default_activation_function"))
        name = f"{function.__module__}.{function.__name__}"
        copy_classifier(folder, labels, family, sbert_ce_default_activation_function=name)
    else:
        arguments = draw.some(0.4, max_length=[11, 24]) | (draw.prompt() if NEWER else {})
        if draw.chance(0.6):
            arguments["activation_fn"] = draw.activation("activation_fn")
        if NEWER and draw.chance(0.25):
            steps, width = draw.steps(WIDTH)
            last = modules.Dense(width, labels, True, draw.activation("activation_function"))
            last.module_output_name = "scores"
            arguments["modules"] = [transformer(family), modules.Pooling(WIDTH), *steps, last]
        save_cross_encoder(folder, labels, family, **arguments)
        if NEWER:
            if draw.chance(0.5):
                edit_json(folder / TRANSFORMER, **draw.processing(["only_first", "only_second"]))
            edit_transformer(draw, folder, family)
    expected = check(folder, "scores", saves=COPIES[seed % 4], may_refuse=draw.lacked)
    record_property("refused", expected is None)


# ---- Embedders ----


def saved_output(folder):
    """The output "sentence_embedding" of the graph that qrt saves."""
    path = folder.parent / "alone" / "model.onnx"
    path.parent.mkdir()
    qrt("optimize", folder, "-o", path)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    feed = tokenizer(
        TEXTS, padding=True, truncation=True, return_token_type_ids=True, return_tensors="np"
    )
    return run_tensors(path, feed)["sentence_embedding"]


@newer_only
def test_truncate_dim_cuts_the_normalized_embedding(folder):
    steps = [transformer(), modules.Pooling(WIDTH), modules.Normalize()]
    expected = check(save_embedder(folder, steps, truncate_dim=3), "embedding")
    assert expected.shape[1] == 3
    assert_close(saved_output(folder), expected)


@newer_only
@pytest.mark.parametrize(
    "processing",
    [
        {"text": {"max_length": 6}},
        {"text": {"max_length": 6}, "common": {"max_length": 9}},
        {"text": {"add_special_tokens": False}},
        {"text": {"truncation": False}},
        {"text": {"padding": "max_length", "max_length": 9}, "image": {"size": 3}},
    ],
)
def test_processing_kwargs_reach_the_tokenizer(processing, folder):
    steps = [transformer(processing_kwargs=processing), modules.Pooling(WIDTH)]
    check(save_embedder(folder, steps), "embedding")


@pytest.mark.parametrize(
    "arguments", [{"model_max_length": 6}, {"do_lower_case": True}, {"truncation_side": "left"}]
)
def test_tokenizer_args_reach_the_tokenizer(arguments, folder):
    edit_json(save_embedder(folder) / TRANSFORMER, max_seq_length=..., tokenizer_args=arguments)
    check(folder, "embedding")


@newer_only
def test_a_length_added_to_an_old_folder_wins(folder):
    edit_json(save_embedder(folder) / MODEL, __version__={"sentence_transformers": "2.0.0"})
    settings = {"max_seq_length": 30, "tokenizer_args": {"model_max_length": 6}}
    (folder / TRANSFORMER).write_text(json.dumps(settings))
    check(folder, "embedding", saves=None)


@newer_only
def test_a_transformer_may_give_its_pooler_output(folder):
    steps = [pooler_transformer(), modules.Dense(WIDTH, 5), modules.Normalize()]
    expected = check(save_embedder(folder, steps), "embedding")
    assert_close(saved_output(folder), expected)
    # The saved graph is enough without the modules' files.
    (folder.parent / "saved" / "modules.json").unlink()
    (folder.parent / "saved" / TRANSFORMER).unlink()
    assert_close(answers(folder.parent / "saved", "embedding"), expected)


@newer_only
def test_modules_may_work_on_each_token(folder):
    on_tokens = {"module_input_name": "token_embeddings"}
    steps = [transformer(), modules.Dense(WIDTH, 5, **on_tokens), modules.Normalize(**on_tokens)]
    expected = check(save_embedder(folder, [*steps, modules.Pooling(5)]), "embedding")
    assert_close(saved_output(folder), expected)


@pytest.mark.parametrize("name", OLD_NAMES)
def test_the_settings_file_may_have_an_older_name(name, folder):
    (save_embedder(folder) / TRANSFORMER).unlink()
    (folder / f"sentence_{name}_config.json").write_text('{"max_seq_length": 5}')
    check(folder, "embedding", saves="saved" if name == "roberta" else None)


def test_the_transformer_may_be_in_a_subfolder(folder):
    edit_json(save_embedder(folder, **PROMPT) / TRANSFORMER, max_seq_length=12)
    move_transformer(folder, "0_Transformer")
    check(folder, "embedding")


def export_encoder(path):
    """The bare graph of the Transformer, as an exporter leaves it: with no settings inside."""
    saved = path.parent / "export"
    path.parent.mkdir(exist_ok=True)
    qrt("optimize", checkpoint(), "-o", saved)
    (saved / "model.onnx").rename(path)
    shutil.rmtree(saved)
    return path


@pytest.mark.parametrize(
    "place", [".", "onnx", "0_Transformer", "0_Transformer/onnx", "../elsewhere"]
)
def test_a_bare_file_finds_a_transformer_in_a_subfolder(place, folder):
    save_embedder(folder, [transformer(), modules.Pooling(WIDTH, "cls")], **PROMPT)
    move_transformer(folder, "0_Transformer")
    expected, file = encode(folder), export_encoder(folder / place / "model.onnx")
    options = ["--tokenizer", folder] * (place == "../elsewhere")
    assert_close(answers(file, "embedding", *options), expected)
    if not options:
        qrt("optimize", file, "-o", folder.parent / "saved.onnx")
        assert_close(answers(folder.parent / "saved.onnx", "embedding"), expected)


@pytest.mark.parametrize("has_weights", [False, True])
def test_a_pooling_wins_over_the_head_that_the_config_names(has_weights, folder):
    save_embedder(folder, [transformer(), modules.Pooling(WIDTH, "max")])
    for name in ["config.json", *["model.safetensors"] * has_weights]:
        shutil.copy(checkpoint(labels=3) / name, folder)
    check(folder, "embedding")
    if has_weights:
        scores = answers(folder, "scores", "--task", "classification")
        assert_close(scores, logits(3).softmax(1).numpy())


def test_a_pooling_takes_only_the_encoder_of_t5(folder):
    save_embedder(folder)
    save_model(folder, "t5", "Seq2SeqLM", d_model=WIDTH)
    edit_json(folder / "tokenizer_config.json", model_input_names=["input_ids", "attention_mask"])
    check(folder, "embedding", saves=None)


@pytest.mark.parametrize("family", ["cased", "roberta"])
def test_text_is_prepared_as_by_the_version_that_saved_the_folder(family, folder):
    """The versions differ on white space, letter case, absent modes and a prompt's first token."""
    save_embedder(folder, family=family, **PROMPT)
    edit_json(folder / TRANSFORMER, do_lower_case=True)
    pooling = {"word_embedding_dimension": WIDTH, "include_prompt": False}
    (folder / "1_Pooling/config.json").write_text(
        json.dumps(pooling | {"pooling_mode_cls_token": True})
    )
    check(folder, "embedding", saves=None)


@pytest.mark.parametrize(
    ("file", "changes", "name"),
    [
        (MODEL, {"model_type": "SparseEncoder"}, "model_type"),
        (MODEL, {"novelty": 1}, "novelty"),
        (TRANSFORMER, {"novelty": 1}, "novelty"),
        (TRANSFORMER, {"tokenizer_name_or_path": "other"}, "tokenizer_name_or_path"),
        (TRANSFORMER, {"transformer_task": "fill-mask"}, "transformer_task"),
        (TRANSFORMER, {"model_args": {"num_hidden_layers": 0}}, "num_hidden_layers"),
        (TRANSFORMER, {"config_args": {"hidden_act": "relu"}}, "hidden_act"),
        (TRANSFORMER, {"tokenizer_args": {"cls_token": "[SEP]"}}, "cls_token"),
        (TRANSFORMER, {"processing_kwargs": {"text": {"text_pair": "a"}}}, "text_pair"),
        (
            TRANSFORMER,
            {"processing_kwargs": {"text": {"padding": "max_length", "padding_side": "left"}}},
            "padding",
        ),
        (
            TRANSFORMER,
            {"modality_config": {"text": {"method": "forward", "method_output_name": None}}},
            "modality_config",
        ),
        ("1_Pooling/config.json", {"novelty": True}, "novelty"),
    ],
)
def test_what_qrt_lacks_is_refused_until_it_is_ignored(file, changes, name, folder):
    expected = answers(save_embedder(folder), "embedding")
    edit_json(folder / file, **changes)
    assert_refused(folder, name)
    assert_close(answers(folder, "embedding", "--ignore-setting", name), expected)


def test_other_first_modules_are_refused_by_name(folder):
    tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint())
    save_embedder(folder, [modules.StaticEmbedding(tokenizer, embedding_dim=4)])
    assert_refused(folder, "StaticEmbedding")
    shutil.rmtree(folder)
    save_embedder(folder, [modules.Router.for_query_document([transformer()], [transformer()])])
    assert_refused(folder, "Router")


def test_every_key_of_the_library_is_in_a_list():
    source = "".join(file.read_text() for file in (ROOT / "core/formats/sentence").glob("*.c"))
    kinds = "Transformer", "Pooling", "Dense", "LayerNorm", "Normalize", "Dropout"
    keys = {key for kind in kinds for key in inspect.signature(getattr(modules, kind)).parameters}
    for kind in sentence_transformers.SentenceTransformer, sentence_transformers.CrossEncoder:
        for parent in kind.__mro__[:2]:
            pattern = r"model_config(?:\.get\(|\[)\"(\w+)\""
            keys |= set(re.findall(pattern, inspect.getsource(inspect.getmodule(parent))))
    assert {"prompts", "max_seq_length", "include_prompt"} < keys
    unsaved = {"model_name_or_path", "init_weight", "init_bias", "args", "kwargs"}
    refused = {"tokenizer_name_or_path"}
    assert {key for key in keys - unsaved - refused if f'"{key}"' not in source} == set()


# ---- Cross-encoders ----


@pytest.mark.parametrize(
    ("labels", "function"), [(1, None), (1, nn.Tanh()), (3, None), (3, nn.Sigmoid())]
)
def test_a_cross_encoder_applies_its_activation(labels, function, folder):
    check(save_cross_encoder(folder, labels, activation_fn=function), "scores")


@pytest.mark.parametrize(
    "config",
    [
        {"sbert_ce_default_activation_function": "torch.nn.modules.activation.Sigmoid"},
        {"sentence_transformers": {"version": "4.1.0"}},
        {
            "sentence_transformers": {"activation_fn": "torch.nn.Tanh"},
            "sbert_ce_default_activation_function": "torch.nn.Identity",
        },
    ],
)
def test_older_versions_keep_the_activation_in_the_config(config, folder):
    check(copy_classifier(folder, **config), "scores", saves=None)


@newer_only
def test_a_cross_encoder_puts_its_prompt_before_the_first_text(folder):
    check(save_cross_encoder(folder, activation_fn=nn.Identity(), **PROMPT), "scores")


@newer_only
@pytest.mark.parametrize("strategy", ["only_first", "only_second"])
def test_a_cross_encoder_may_truncate_one_text(strategy, folder):
    edit_json(
        save_cross_encoder(folder, activation_fn=nn.Identity()) / TRANSFORMER,
        processing_kwargs={"text": {"truncation": strategy, "max_length": 16}},
    )
    pair = ["the story is long and the film is dull", "the film is a gem and long"]
    expected = sentence_transformers.CrossEncoder(str(folder), device="cpu").predict([pair])
    (row,) = run_or_refuse(folder, "--text", pair[0], "--text-pair", pair[1])
    assert_close(np.array(row["scores"]), expected)


@newer_only
def test_a_bare_export_gets_the_modules_of_its_cross_encoder(folder):
    last = modules.Dense(WIDTH, 1, activation_function=None, module_output_name="scores")
    save_cross_encoder(folder, modules=[transformer(), modules.Pooling(WIDTH), last])
    expected, file = predict(folder), export_encoder(folder / "onnx" / "model.onnx")
    assert_close(answers(file, "scores"), expected)
    file = export_encoder(folder.parent / "elsewhere" / "model.onnx")
    assert answers(file, "scores", "--tokenizer", folder, may_refuse=["include_prompt"]) is None


def logits(labels):
    source = checkpoint(labels=labels)
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    feed = tokenizer(PAIRS, padding=True, truncation=True, return_tensors="pt")
    with torch.no_grad():
        return transformers.AutoModelForSequenceClassification.from_pretrained(source)(**feed)[0]


def test_a_named_task_keeps_its_own_function(folder):
    save_cross_encoder(folder)
    assert_close(answers(folder, "scores", "--task", "regression"), logits(1).numpy())
    three = save_cross_encoder(folder.parent / "three", 3)
    assert_close(answers(three, "scores", "--task", "classification"), logits(3).softmax(1).numpy())


@pytest.mark.parametrize("problem", [None, "regression", "single_label_classification"])
def test_one_score_of_a_plain_model_is_raw_unless_it_classifies(problem, folder):
    classifies = problem == "single_label_classification"
    expected = logits(1).sigmoid() if classifies else logits(1)
    assert_close(answers(copy_classifier(folder, problem_type=problem), "scores"), expected.numpy())


@pytest.mark.parametrize("kind", ["classifier", *["pooling"] * NEWER])
def test_a_cross_encoder_can_be_quantized_and_compared(kind, folder):
    arguments = {}
    if kind == "pooling":
        last = modules.Dense(WIDTH, 1, activation_function=None, module_output_name="scores")
        arguments["modules"] = [transformer(), modules.Pooling(WIDTH), layer_norm(WIDTH), last]
    expected = predict(save_cross_encoder(folder, **arguments))
    data, result = labelled(folder, [0.5] * len(PAIRS)), folder.parent / "int8"
    qrt("quantize", folder, "-d", "CPU", "--data", data, "-o", result)
    np.testing.assert_allclose(answers(result, "scores"), expected, atol=0.03)
    assert "order" in json.dumps(qrt("compare", folder, result, "-d", "CPU", "--data", data))


def labelled(folder, labels):
    rows = [
        {"text": text, "text_pair": pair, "label": label}
        for (text, pair), label in zip(PAIRS, labels, strict=True)
    ]
    return write_rows(folder.parent / "labelled.jsonl", rows)


def test_eval_scores_the_activated_number(folder):
    labels = [0.1, 0.9, 0.4, 0.6, 0.3]
    expected = predict(save_cross_encoder(folder))[:, 0]
    report = qrt("eval", folder, "-d", "CPU", "--data", labelled(folder, labels))
    assert report["metrics"]["mse"] == pytest.approx(np.mean((expected - labels) ** 2), rel=1e-3)


def test_labels_apply_by_their_probability_whatever_is_reported(folder):
    save_cross_encoder(folder, 6, activation_fn=nn.Softmax())
    edit_json(folder / "config.json", problem_type="multi_label_classification")
    raw = logits(6).numpy()
    assert ((check(folder, "scores", saves=None) > 0.5) != (raw > 0)).any()
    data = labelled(folder, (raw > 0).astype(int).tolist())
    assert qrt("eval", folder, "-d", "CPU", "--data", data)["metrics"]["accuracy"] == 1
    for row, scores in zip(run_or_refuse(folder, "--data", data), raw, strict=True):
        assert row["labels"] == [f"LABEL_{index}" for index in np.flatnonzero(scores > 0)]
