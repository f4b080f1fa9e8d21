"""Text models that transformers saved give its token ids, token types and answers."""

import collections
import inspect
import json
import re
import subprocess

import numpy as np
import pytest
import text_folders
import tokenizers
import torch
import transformers
from outcomes import NEWER, edit_json, run_or_refuse, seeds
from text_folders import CONFIG, CORPUS, FAMILIES, POSITIONS, new_tokenizer, save_model

import tokens
from support import QRT, qrt, run_tensors

TEXTS = [
    "Schäuble  wrote\tthe NAÏVE report in 東京 , didn't he ?",
    " Covid covid <e1> a<e2>b <image> <late> [MASK] <mask> </s>x <extra_id_1> ",
    "Varnholm's lighthouse\ncosts $5.00 ﬁne \U0001f600 ",
    "",
]
QUESTION = "Who wrote it?"
CONTEXTS = [*CORPUS[:3], "Lindqvist, Delangue and LINDQVIST: unpronounceable surnames."]


def write_rows(folder, **columns):
    path = folder / "rows.jsonl"
    rows = zip(*columns.values(), strict=True)
    path.write_text(
        "".join(json.dumps(dict(zip(columns, row, strict=True))) + "\n" for row in rows)
    )
    return path


def load_model(folder, head):
    return getattr(transformers, f"AutoModelFor{head}").from_pretrained(folder).eval()


def accepted(network, feed):
    """DistilBERT has no token types, and MPNet ignores them."""
    names = inspect.signature(network.forward).parameters
    return {name: tensor for name, tensor in feed.items() if name in names}


def refusal_of(*arguments):
    command = [QRT, "run", "-d", "CPU", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False).stderr


# ---- Each head's answers. These return False if qrt refused a key in `lacking`. ----


def check_classes(folder, lacking=()):
    data = write_rows(folder, text=TEXTS[:3], text_pair=CORPUS[:3])
    rows = run_or_refuse(folder, "--data", data, may_refuse=lacking)
    tokenizer, network = tokens.load_once(folder), load_model(folder, "SequenceClassification")
    unused = 0 if network.config.model_type in ("bert", "distilbert", "electra") else 2
    limit = min(tokenizer.model_max_length, POSITIONS - unused)
    for text, pair, row in zip(TEXTS, CORPUS, rows or [], strict=False):
        feed = tokenizer(text, pair, truncation=True, max_length=limit, return_tensors="pt")
        expected = network(**accepted(network, feed)).logits[0].softmax(0).detach()
        np.testing.assert_allclose(row["scores"], expected, atol=1e-4)
    return rows is not None


def check_entities(folder, lacking=()):
    data = write_rows(folder, text=CORPUS[:2])
    options = ("--max-length", 128, "--aggregation", "none")
    rows = run_or_refuse(folder, "--data", data, *options, may_refuse=lacking)
    tokenizer, network = tokens.load_once(folder), load_model(folder, "TokenClassification")
    for text, row in zip(CORPUS, rows or [], strict=False):
        feed = tokenizer(text, return_tensors="pt")
        scores, classes = network(**accepted(network, feed)).logits[0].softmax(1).detach().max(1)
        expected = [
            (text_folders.TAGS[int(label)], text[start:end].strip(), pytest.approx(score, abs=1e-4))
            for label, score, (start, end) in zip(
                classes, scores.tolist(), feed[0].offsets, strict=True
            )
            if label > 0 and text[start:end].strip()
        ]
        assert [(e["label"], e["text"], e["score"]) for e in row["entities"]] == expected
    return rows is not None


def check_tensors(folder, head, lacking=()):
    if lacking and any(f'"{key}"' in refusal_of(folder, "--text", "a") for key in lacking):
        return False
    feed = dict(tokens.load_once(folder)(CORPUS[0], return_tensors="pt"))
    feed.pop("token_type_ids", None)
    network = load_model(folder, head)
    if head == "Seq2SeqLM":
        feed["decoder_input_ids"] = feed["input_ids"][:, :9]
    elif network.config.model_type not in ("distilbert", "mpnet"):
        feed["token_type_ids"] = torch.zeros_like(feed["input_ids"])
    expected = network(**feed)
    for name, output in run_tensors(folder, {k: v.numpy() for k, v in feed.items()}).items():
        np.testing.assert_allclose(output, expected[name].detach(), atol=1e-3, rtol=1e-4)
    return True


def is_whole(tokenizer, context, answer):
    """The pipeline leaves a word cut where a window ends inside it, and qrt does not."""
    encoded = tokenizer(context, add_special_tokens=False)
    words = [encoded.word_to_chars(word) for word in set(encoded.word_ids())]
    inner = [range(w.start + 1 + context[w.start].isspace(), w.end) for w in words]
    return not any(answer[edge] in places for places in inner for edge in ("start", "end"))


def best_sum_of_scores(window):
    """What transformers' SQuAD scripts choose a window by."""
    places = [i for i, text in enumerate(window["encoding"].sequence_ids) if text == 1]
    starts, ends = window["start"][0].tolist(), window["end"][0].tolist()
    return max(starts[i] + ends[j] for i in places for j in places if i <= j < i + 30)


def check_answers(folder, lacking=(), length=128, stride=64, aligned=True, may_decline=False):
    data = write_rows(folder, question=[QUESTION] * len(CONTEXTS), context=CONTEXTS)
    options = ["--max-length", length, "--doc-stride", stride]
    options += ["--align-to-words=false"] * (not aligned) + ["--allow-no-answer"] * may_decline
    tokenizer = tokens.load_once(folder)
    lacking = [*lacking, *["padding_side"] * (tokenizer.padding_side == "left")]
    rows = run_or_refuse(folder, "--data", data, *options, may_refuse=lacking)
    network = load_model(folder, "QuestionAnswering")
    tokenizer.model_input_names = list(
        accepted(network, dict.fromkeys(tokenizer.model_input_names))
    )
    pipeline = transformers.pipeline("question-answering", network, tokenizer=tokenizer)
    for context, row in zip(CONTEXTS, rows or [], strict=False):
        example = pipeline.create_sample(QUESTION, context)
        inputs = pipeline.preprocess(example, max_seq_len=length, doc_stride=stride)
        window = max(map(pipeline.forward, inputs), key=best_sum_of_scores)
        expected = pipeline.postprocess([window], 1, may_decline, 30, aligned)
        assert row["score"] == pytest.approx(expected["score"], rel=1e-3)
        assert row["answer"] == context[row["start"] : row["end"]]
        if length == 128 or not aligned or is_whole(tokenizer, context, expected):
            assert row["answer"] == expected["answer"].strip()
        else:
            assert expected["answer"].strip() in row["answer"]
            assert is_whole(tokenizer, context, row)
    return rows is not None


@pytest.mark.parametrize("seed", seeds(45))
def test_a_saved_folder_gives_the_same_tokens_and_answers(seed, tmp_path, record_property):
    head, lacking = text_folders.save_varied_folder(tmp_path, seed)
    tokens.compare(tmp_path, TEXTS + CORPUS)
    tokens.compare(tmp_path, TEXTS[:3], CORPUS[:3], max_length=21)
    if head == "SequenceClassification":
        answered = check_classes(tmp_path, lacking)
    elif head == "TokenClassification":
        answered = check_entities(tmp_path, lacking)
    elif head == "QuestionAnswering" and not NEWER:  # version 5 has no such pipeline
        answered = check_answers(tmp_path, lacking)
    else:
        answered = check_tensors(tmp_path, head, lacking)
    record_property("outcome", "right" if answered else "refused")


# ---- Tokenizers ----


def saved_bert(folder, head="SequenceClassification", family="bert", lower=False):
    new_tokenizer(folder / "source", family, lower).save_pretrained(folder)
    save_model(folder, family, head)


def test_the_generic_class_gives_token_types_only_before_version_5(tmp_path):
    """Version 5 saves this class as TokenizersBackend."""
    backend = new_tokenizer(tmp_path / "source", "bert").backend_tokenizer
    generic = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, pad_token="[PAD]")
    generic.save_pretrained(tmp_path)
    save_model(tmp_path, "bert", "SequenceClassification")
    assert ("token_type_ids" in tokens.load_once(tmp_path)("a", "b")) != NEWER
    assert check_classes(tmp_path)


@pytest.mark.parametrize("generic", [False, True], ids=["own_class", "generic"])
@pytest.mark.parametrize("family", ["bert", "roberta", "xlm-roberta"])
def test_the_normalizer_may_start_with_lowercase(family, generic, tmp_path):
    """sentence-transformers 6 saves `do_lower_case` so. Lower case changes the size of İ and Ⱥ."""
    tokenizer = new_tokenizer(tmp_path / "source", family)
    # The versions decode an added token differently if the normalizer changes it.
    tokenizer.add_tokens(["covid" if family == "xlm-roberta" else "Covid"])
    backend, normalizers = tokenizer.backend_tokenizer, tokenizers.normalizers
    rest = backend.normalizer or []
    rest = list(rest) if isinstance(rest, list | normalizers.Sequence) else [rest]
    backend.normalizer = normalizers.Sequence([normalizers.Lowercase(), *rest])
    if generic:
        tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=backend)
    tokenizer.save_pretrained(tmp_path)
    edit_json(tmp_path / CONFIG, strip_accents=True)
    save_model(tmp_path, family, "TokenClassification")
    tokens.compare_with_places(tmp_path, [*TEXTS, *CORPUS, "İstanbul Ⱥ ΟΔΟΣ \u212a COVID met"])
    assert check_entities(tmp_path)


@pytest.mark.parametrize("normalizer", [None, tokenizers.normalizers.Lowercase()])
def test_wordpiece_may_lack_the_normalizer_of_bert(normalizer, tmp_path):
    backend = new_tokenizer(tmp_path / "source", "bert").backend_tokenizer
    backend.normalizer = normalizer
    transformers.PreTrainedTokenizerFast(tokenizer_object=backend).save_pretrained(tmp_path)
    tokens.compare_with_places(tmp_path, TEXTS + CORPUS)


@pytest.mark.parametrize("lower", [False, True], ids=["cased", "uncased"])
@pytest.mark.parametrize("kept", ["vocab.txt", "tokenizer.json"])
def test_without_settings_the_vocabulary_shows_the_case(kept, lower, tmp_path):
    """transformers lowers the text unless it is told, so it answers before its settings go."""
    saved_bert(tmp_path, lower=lower)
    feed = tokens.load(tmp_path)(CORPUS, padding=True, return_tensors="pt")
    expected = load_model(tmp_path, "SequenceClassification")(**feed).logits.softmax(1).detach()
    (tmp_path / "source" / "vocab.txt").rename(tmp_path / "vocab.txt")
    for name in {"vocab.txt", "tokenizer.json", CONFIG, "special_tokens_map.json"} - {kept}:
        (tmp_path / name).unlink(missing_ok=True)
    rows = run_or_refuse(tmp_path, "--data", write_rows(tmp_path, text=CORPUS))
    np.testing.assert_allclose([row["scores"] for row in rows], expected, atol=1e-4)


def test_an_uncased_vocabulary_that_is_full_of_accents_keeps_them(tmp_path):
    words = [f"{start}{c}" for start in "bcdfghjk" for c in "äöüéñ"]
    (tmp_path / "vocab.txt").write_text("\n".join(["[UNK]", "[CLS]", "[SEP]", "ba", *words]))
    told = transformers.BertTokenizerFast.from_pretrained(tmp_path, strip_accents=False)
    rows = tokens.print_tokens(tmp_path, write_rows(tmp_path, text=["BÄ ba kñ"]))
    assert rows[0]["ids"] == told("BÄ ba kñ")["input_ids"]


@pytest.mark.parametrize("model", ["bert-base-cased", "roberta-base", "t5-small"])
def test_a_published_tokenizer_beside_a_newly_saved_model_follows_that_version(model, tmp_path):
    tokens.copy_files(model, tmp_path, "tokenizer.json", CONFIG)
    transformers.AutoConfig.from_pretrained(tmp_path).save_pretrained(tmp_path)
    tokens.compare(tmp_path, TEXTS + CORPUS)


@pytest.mark.parametrize("output", ["saved", "saved.onnx"])
@pytest.mark.parametrize("has_config", [False, True])
def test_a_tokenizer_from_another_folder_stays_the_same_when_saved(has_config, output, tmp_path):
    """Older tokenizers name no class. BERT's gives token types, and DistilBERT's gives none."""
    other, model = tmp_path / "other", tmp_path / "model"
    tokenizer = new_tokenizer(other, "distilbert" if has_config else "roberta")
    if not has_config:
        (other / "config.json").unlink()
    else:
        (other / CONFIG).write_text('{"do_lower_case": false}')
    save_model(model, "bert", "SequenceClassification")
    feed = tokenizer(CORPUS[0], CORPUS[1][:20], return_tensors="pt")
    feed = {name: feed[name] for name in ("input_ids", "attention_mask")}
    expected = load_model(model, "SequenceClassification")(**feed).logits[0].softmax(0).detach()
    pair = ("--text", CORPUS[0], "--text-pair", CORPUS[1][:20])
    (row,) = run_or_refuse(model, "--tokenizer", other, *pair)
    np.testing.assert_allclose(row["scores"], expected, atol=1e-4)
    saved, data = tmp_path / output, write_rows(tmp_path, text=CORPUS)
    qrt("quantize", model, "--tokenizer", other, "-d", "CPU", "--data", data, "-o", saved)
    (row,) = run_or_refuse(saved, "--tokenizer", other, *pair)
    assert run_or_refuse(saved, *pair)[0]["scores"] == row["scores"]


# ---- Keys ----


def keys_of_config(family):
    config = transformers.AutoConfig.for_model(family)
    module = inspect.getmodule(transformers.MODEL_MAPPING[type(config)])
    read = re.findall(r'\bconfig(?:\.|, ")(\w+)', inspect.getsource(module))
    return {*config.to_dict(), *config.attribute_map, *read}


def keys_of_tokenizer(folder, family):
    tokenizer = new_tokenizer(folder / family, family)
    tokenizer.save_pretrained(folder / family)
    keys = set(json.loads((folder / family / CONFIG).read_text()))
    for base in type(tokenizer).__mro__[:-1]:
        if "__init__" in vars(base):
            keys |= set(inspect.signature(base.__init__).parameters)
            keys |= set(re.findall(r'kwargs\.\w+\(\s*"(\w+)"', inspect.getsource(base.__init__)))
    # Arguments that hold Python objects are never saved.
    objects = {"__slow_tokenizer", "tokenizer", "tokenizer_object", "_spm_precompiled_charsmap"}
    return keys - objects - {"self", "args", "kwargs", "_json_padding", "_json_truncation"}


def unknown_keys(folder, name, keys):
    """Those that qrt does not know, even if it refuses this value for them."""
    original, unknown = (folder / name).read_text(), []
    for key in sorted(keys - set(json.loads(original))):
        is_token = key.endswith("_token") and not key.startswith("add_")
        edit_json(folder / name, **{key: "[MASK]" if is_token else False})
        unknown += [key] * ("does not know" in refusal_of(folder, "--text", "a"))
        (folder / name).write_text(original)
    return unknown


@pytest.mark.parametrize("name", ["config.json", CONFIG])
def test_every_key_that_transformers_saves_or_reads_is_listed(name, tmp_path):
    saved_bert(tmp_path)
    edit_json(tmp_path / "config.json", transformers_version="99.0.0")
    assert run_or_refuse(tmp_path, "--text", "a")
    keys = {"unheard_of"}
    for family in FAMILIES:
        keys |= keys_of_tokenizer(tmp_path, family) if name == CONFIG else keys_of_config(family)
    assert unknown_keys(tmp_path, name, keys) == ["unheard_of"]


@pytest.mark.parametrize("name", ["config.json", CONFIG])
def test_an_unknown_key_is_refused_only_from_a_later_version(name, tmp_path):
    saved_bert(tmp_path)
    edit_json(tmp_path / name, unheard_of=1)
    expected = run_or_refuse(tmp_path, "--text", "a")
    edit_json(tmp_path / "config.json", transformers_version="5.100.0.dev0")
    assert f'{name}: "unheard_of"' in refusal_of(tmp_path, "--text", "a")
    assert run_or_refuse(tmp_path, "--text", "a", "--ignore-setting", "unheard_of") == expected


@pytest.mark.parametrize(
    ("name", "key", "value"),
    [
        ("config.json", "is_causal", True),
        ("config.json", "per_layer_config", {"0": {"hidden_act": "relu"}}),
        ("config.json", "transformers_weights", "other.safetensors"),
        (CONFIG, "auto_map", {"AutoTokenizer": ["mine.Tokenizer", None]}),
        (CONFIG, "fast_tokenizer_files", ["tokenizer.4.0.0.json"]),
        (CONFIG, "fix_mistral_regex", True),
        ("tokenizer.json", "unheard_of", 1),
    ],
)
def test_a_setting_that_qrt_lacks_is_refused_by_name(name, key, value, tmp_path):
    saved_bert(tmp_path)
    edit_json(tmp_path / name, **{key: value})
    assert run_or_refuse(tmp_path, "--text", "a", may_refuse=[key]) is None


def test_t5_takes_other_models_names_for_its_sizes(tmp_path):
    new_tokenizer(tmp_path / "source", "t5").save_pretrained(tmp_path)
    save_model(tmp_path, "t5", "Seq2SeqLM", num_layers=2)
    edit_json(tmp_path / "config.json", num_hidden_layers=1)
    assert check_tensors(tmp_path, "Seq2SeqLM")


# ---- Answers and entities ----

if not NEWER:

    @pytest.mark.parametrize("family", ["bert", "roberta", "xlm-roberta"])
    def test_answers_are_aligned_to_words_as_in_the_pipeline(family, tmp_path):
        saved_bert(tmp_path, "QuestionAnswering", family)
        assert check_answers(tmp_path, may_decline=True)
        assert check_answers(tmp_path, length=36, stride=8)
        assert check_answers(tmp_path, length=36, stride=8, aligned=False)


def test_a_sentence_without_spaces_is_not_one_word(tmp_path):
    """The pipeline would answer with the whole context."""
    saved_bert(tmp_path, "QuestionAnswering", "xlm-roberta")
    options = ("--question", QUESTION, "--context", "東京" * 20, "--max-answer-length", 3)
    assert len(run_or_refuse(tmp_path, *options)[0]["answer"]) <= 6


@pytest.mark.parametrize("aggregation", ["simple", "first"])
def test_each_entity_comes_whole_from_one_window(aggregation, tmp_path):
    """A random model's windows disagree about nearly everything. Half its labels are made O."""
    saved_bert(tmp_path, "TokenClassification")
    network = load_model(tmp_path, "TokenClassification")
    logits = network(**tokens.load(tmp_path)(CORPUS[0], return_tensors="pt")).logits[0]
    network.classifier.bias.data[0] += (logits[:, 1:].amax(1) - logits[:, 0]).median().item()
    network.save_pretrained(tmp_path)
    texts = [" ".join(CORPUS[start:] + CORPUS[:start]) for start in range(len(CORPUS))]
    options = ("--max-length", 42, "--doc-stride", 20, "--aggregation", aggregation)
    rows = run_or_refuse(tmp_path, "--data", write_rows(tmp_path, text=texts), *options)
    pipeline = transformers.pipeline("ner", str(tmp_path), aggregation_strategy=aggregation)
    pipeline.tokenizer.model_max_length = 42
    pipeline.aggregate_overlapping_entities = list  # keeps the entities of every window
    for text, row in zip(texts, rows, strict=True):
        found = collections.defaultdict(list)
        for e in pipeline(text, stride=20):
            found[e["entity_group"], e["start"], e["end"]].append(
                pytest.approx(e["score"], abs=1e-4)
            )
        assert len(row["entities"]) > 10
        for e in row["entities"]:
            assert e["score"] in found[e["label"], e["start"], e["end"]]
