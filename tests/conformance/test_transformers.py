"""Checkpoints give the same outputs as in transformers."""

import json
import re
import subprocess

import numpy as np
import pytest

import published
from support import QRT, encode, read_sst2, run_tensors

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

VOCABULARY = 97
# Weights as small as the default leave attention uniform and every activation near zero.
COMMON = {"vocab_size": VOCABULARY, "max_position_embeddings": 32, "initializer_range": 0.2}
BERT = {
    "layer_norm_eps": 1e-2,  # large enough to show if it is not read
    "hidden_size": 48,
    "intermediate_size": 80,
    "num_attention_heads": 3,
    "num_hidden_layers": 2,
}
SIZES = {
    "bert": BERT,
    "roberta": {**BERT, "type_vocab_size": 1},
    "xlm-roberta": {**BERT, "type_vocab_size": 2},
    "camembert": {**BERT, "type_vocab_size": 1, "pad_token_id": 0},
    "mpnet": BERT,
    "electra": {**BERT, "embedding_size": 20},
    "distilbert": {"dim": 48, "hidden_dim": 80, "n_heads": 3, "n_layers": 2},
}
HEADS = {
    "encoder": ("AutoModel", {}),
    "classes": ("AutoModelForSequenceClassification", {"num_labels": 3}),
    "regression": ("AutoModelForSequenceClassification", {"num_labels": 1}),
    "multi-label": (
        "AutoModelForSequenceClassification",
        {"num_labels": 5, "problem_type": "multi_label_classification"},
    ),
    "tokens": ("AutoModelForTokenClassification", {"num_labels": 5}),
    "answers": ("AutoModelForQuestionAnswering", {}),
}
SEQ2SEQ = {"t5": "T5", "mt5": "MT5"}


def test_every_architecture_that_qrt_reads_is_compared_here(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "unheard-of"}))
    (tmp_path / "model.safetensors").touch()
    refusal = subprocess.run([QRT, "inspect", tmp_path], capture_output=True, text=True).stderr
    listed = re.search(r"bert(, [\w-]+)+", refusal)[0]
    assert set(listed.split(", ")) == {*SIZES, *SEQ2SEQ}


def tiny_network(family, loader="AutoModelForSequenceClassification", **settings):
    config = transformers.AutoConfig.for_model(family, **COMMON | SIZES[family] | settings)
    torch.manual_seed(0)
    network = getattr(transformers, loader).from_config(config).eval()
    for parameter in network.parameters():  # or every bias is 0 and every norm's scale is 1
        parameter.data += 0.1 * torch.randn_like(parameter)
    return network


def random_feed(family):
    """Four sequences: whole, padded on the right, padded on the left, and with holes."""
    generator = np.random.default_rng(0)
    mask = np.ones((4, 11), dtype=np.int64)
    mask[1, 6:] = mask[2, :4] = mask[3, 2::3] = 0
    feed = {"input_ids": generator.integers(VOCABULARY, size=mask.shape), "attention_mask": mask}
    feed["input_ids"][mask == 0] = 1  # RoBERTa's padding, which its positions skip
    if family in ("bert", "xlm-roberta", "electra"):
        feed["token_type_ids"] = generator.integers(2, size=mask.shape)
    return feed


def assert_same_outputs(folder, network, feed, tolerance=1e-4):
    with torch.no_grad():
        expected = network(**{name: torch.from_numpy(array) for name, array in feed.items()})
    outputs = run_tensors(folder, feed)
    assert list(outputs) == list(expected)
    for name, output in outputs.items():
        np.testing.assert_allclose(output, expected[name], atol=tolerance, rtol=0, err_msg=name)


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("family", SIZES)
def test_each_head_matches(family, head, tmp_path):
    loader, settings = HEADS[head]
    network = tiny_network(family, loader, **settings)
    network.save_pretrained(tmp_path)
    assert_same_outputs(tmp_path, network, random_feed(family))


@pytest.mark.parametrize(
    ("family", "loader"),
    [
        *((family, "MaskedLM") for family in SIZES),
        ("bert", "PreTraining"),
        ("electra", "PreTraining"),
    ],
)
def test_a_pretraining_head_is_left_out(family, loader, tmp_path):
    network = tiny_network(family, f"AutoModelFor{loader}")
    network.save_pretrained(tmp_path)
    assert_same_outputs(tmp_path, network.base_model, random_feed(family))


def test_mpnet_matches_past_its_last_bucket_of_distances(tmp_path):
    network = tiny_network("mpnet", "AutoModel", max_position_embeddings=160)
    network.save_pretrained(tmp_path)
    ids = np.random.default_rng(0).integers(2, VOCABULARY, size=(1, 150))
    assert_same_outputs(tmp_path, network, {"input_ids": ids, "attention_mask": np.ones_like(ids)})


def test_electra_matches_with_embeddings_as_wide_as_its_layers(tmp_path):
    network = tiny_network("electra", "AutoModel", embedding_size=BERT["hidden_size"])
    network.save_pretrained(tmp_path)
    assert_same_outputs(tmp_path, network, random_feed("electra"))


@pytest.mark.parametrize("activation", ["gelu_new", "relu"])
def test_other_activations_match(activation, tmp_path):
    network = tiny_network("bert", hidden_act=activation)
    network.save_pretrained(tmp_path)
    assert_same_outputs(tmp_path, network, random_feed("bert"))


@pytest.mark.parametrize("precision", ["float16", "bfloat16"])
def test_half_precision_shards_match(precision, tmp_path):
    network = tiny_network("bert").to(getattr(torch, precision))
    network.save_pretrained(tmp_path, max_shard_size="20KB")
    assert (tmp_path / "model.safetensors.index.json").exists()
    assert_same_outputs(tmp_path, network.float(), random_feed("bert"))


def test_distilbert_logits_match_on_sentences_of_every_length():
    folder = published.model("distilbert-sst2")
    network = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    sentences = sorted(read_sst2(published.data("sst2/dev.tsv"))[0], key=len)
    assert_same_outputs(folder, network, encode(folder, sentences[::25]), tolerance=1e-3)


def tiny_t5(family="t5", head="ForConditionalGeneration", **settings):
    config = transformers.AutoConfig.for_model(
        family,
        layer_norm_epsilon=1e-2,
        vocab_size=VOCABULARY,
        d_model=48,
        d_kv=16,
        d_ff=80,
        num_heads=2,
        num_layers=2,
        num_decoder_layers=3,
        relative_attention_num_buckets=8,
        relative_attention_max_distance=9,
        decoder_start_token_id=0,
        **settings,
    )
    torch.manual_seed(0)
    network = getattr(transformers, SEQ2SEQ[family] + head)(config).eval()
    for parameter in network.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    return network


def assert_same_logits(folder, network):
    feed = random_feed("t5")
    feed["decoder_input_ids"] = np.random.default_rng(1).integers(VOCABULARY, size=(4, 13))
    with torch.no_grad():
        expected = network(**{name: torch.from_numpy(array) for name, array in feed.items()})
    np.testing.assert_allclose(run_tensors(folder, feed)["logits"], expected.logits, atol=2e-4)


@pytest.mark.parametrize("tied", [True, False])
@pytest.mark.parametrize("block", ["relu", "gelu", "gated-gelu", "gated-silu"])
@pytest.mark.parametrize("family", SEQ2SEQ)
def test_t5_matches(family, block, tied, tmp_path):
    """Flan-T5 and mT5 are published as gated-gelu and untied, and T5 as relu and tied."""
    network = tiny_t5(family, feed_forward_proj=block, tie_word_embeddings=tied)
    network.save_pretrained(tmp_path)
    assert_same_logits(tmp_path, network)


@pytest.mark.parametrize("family", SEQ2SEQ)
def test_the_gated_form_matches_from_an_older_config(family, tmp_path):
    """Such a config has only "feed_forward_proj", whose "gated-gelu" means GELU's tanh form."""
    network = tiny_t5(family, feed_forward_proj="gated-gelu", tie_word_embeddings=False)
    network.save_pretrained(tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    del config["dense_act_fn"], config["is_gated_act"]
    (tmp_path / "config.json").write_text(json.dumps(config))
    assert_same_logits(tmp_path, network)


def test_t5_in_half_precision_shards_matches(tmp_path):
    network = tiny_t5().to(torch.bfloat16)
    network.save_pretrained(tmp_path, max_shard_size="20KB")
    assert_same_logits(tmp_path, network.float())


@pytest.mark.parametrize("family", SEQ2SEQ)
def test_t5_encoder_matches(family, tmp_path):
    network = tiny_t5(family, "EncoderModel")
    network.save_pretrained(tmp_path)
    assert_same_outputs(tmp_path, network, random_feed("t5"))


def test_optimum_exports_match(tmp_path):
    exporter = pytest.importorskip("optimum.exporters.onnx")
    # Exporting leaves a network patched, so it gets a twin.
    network, twin = (tiny_t5(feed_forward_proj="gated-gelu") for _ in range(2))
    exporter.onnx_export_from_model(
        twin, tmp_path, task="text2text-generation-with-past", do_validation=False
    )
    assert_same_logits(tmp_path, network)
    (tmp_path / "decoder_model.onnx").unlink()
    assert_same_logits(tmp_path, network)
