"""Models give the entities, embeddings and hidden states that their own libraries give."""

import json

import numpy as np
import onnxruntime
import pytest

import published
from support import qrt, run_rows, run_tensors

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

TEXTS = [
    "My name is Wolfgang Amadeus Przybylski and I live in São Paulo, not in Zürich.",
    "Hugging Face Inc. is based in DUMBO, New York City; Clément Delangue runs it 🤗.",
    "東京 is larger than Kraków, said the UN's António Guterres.",
    "nothing to see",
]


def rows_for(folder, tmp_path, *options):
    data = tmp_path / "texts.jsonl"
    data.write_text("".join(json.dumps({"text": text}) + "\n" for text in TEXTS))
    return run_rows(folder, data, *options)


@pytest.mark.parametrize("name", ["roberta-base-weights", "xlm-roberta-base-weights"])
def test_roberta_matches_on_tensors_and_on_text(name, tmp_path):
    folder = published.model(name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    feed = dict(tokenizer(TEXTS, padding=True, return_tensors="pt"))
    with torch.no_grad():
        expected = transformers.AutoModel.from_pretrained(folder)(**feed).last_hidden_state.numpy()
    arrays = {key: tensor.numpy() for key, tensor in feed.items()}
    np.testing.assert_allclose(
        run_tensors(folder, arrays)["last_hidden_state"], expected, atol=2e-4
    )
    for row, states, mask in zip(
        rows_for(folder, tmp_path), expected, arrays["attention_mask"], strict=True
    ):
        np.testing.assert_allclose(row["embedding"], states[mask == 1].mean(axis=0), atol=1e-4)


def assert_same_entities(folder, aggregation, tmp_path):
    pipeline = transformers.pipeline("ner", str(folder), aggregation_strategy=aggregation)
    rows = rows_for(folder, tmp_path, "--aggregation", aggregation)
    assert any(row["entities"] for row in rows)
    for text, row in zip(TEXTS, rows, strict=True):
        expected = [e for e in pipeline(text) if text[e["start"] : e["end"]].strip()]
        assert len(row["entities"]) == len(expected)
        for got, want in zip(row["entities"], expected, strict=True):
            assert got["label"] == want.get("entity_group", want.get("entity"))
            assert got["text"] == text[got["start"] : got["end"]]
            assert got["text"] == text[want["start"] : want["end"]].strip()
            assert got["score"] == pytest.approx(want["score"], abs=1e-4)


@pytest.mark.parametrize("aggregation", ["simple", "first", "average", "max", "none"])
def test_entities_match_the_pipeline(aggregation, tmp_path):
    assert_same_entities(published.model("bert-ner"), aggregation, tmp_path)


@pytest.mark.parametrize("aggregation", ["simple", "first"])
@pytest.mark.parametrize("name", ["roberta-base", "xlm-roberta-base"])
def test_entities_match_with_other_tokenizers(name, aggregation, tmp_path):
    source = published.model(name, weights=False)
    config = transformers.AutoConfig.from_pretrained(
        source,
        hidden_size=12,
        intermediate_size=16,
        num_hidden_layers=1,
        initializer_range=0.5,
        id2label=dict(enumerate(["O", "B-X", "I-X", "B-Y", "I-Y"])),
    )
    torch.manual_seed(0)
    transformers.AutoModelForTokenClassification.from_config(config).save_pretrained(tmp_path)
    for file in source.glob("tokenizer*.json"):
        (tmp_path / file.name).symlink_to(file)
    assert_same_entities(tmp_path, aggregation, tmp_path)


def assert_same_embeddings(folder, tmp_path, is_saved=True):
    library = pytest.importorskip("sentence_transformers")
    network = library.SentenceTransformer(str(folder), device="cpu")
    expected = network.encode(TEXTS)
    got = [row["embedding"] for row in rows_for(folder, tmp_path)]
    np.testing.assert_allclose(got, expected, atol=2e-5, rtol=1e-4)

    qrt("optimize", folder, "-o", tmp_path / "saved.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "saved.onnx")
    names = [output.name for output in session.get_outputs()]
    assert names == ["last_hidden_state", "pooler_output"] + ["sentence_embedding"] * is_saved
    if is_saved:
        prompt = network.prompts.get(network.default_prompt_name, "")
        tokens = network.tokenize([prompt + text for text in TEXTS])
        got = session.run(None, {name: tensor.numpy() for name, tensor in tokens.items()})[-1]
        np.testing.assert_allclose(got, expected, atol=2e-5, rtol=1e-4)


def test_minilm_matches_sentence_transformers(tmp_path):
    folder = published.model("minilm")  # a seeded stand-in has no modules
    assert_same_embeddings(folder, tmp_path, is_saved=(folder / "modules.json").exists())


@pytest.mark.parametrize("include_prompt", [True, False])
def test_every_module_matches_sentence_transformers(include_prompt, tmp_path):
    library = pytest.importorskip("sentence_transformers")
    modules = library.models
    encoder = modules.Transformer(str(published.model("minilm")), max_seq_length=16)
    modes = ["max_tokens", "mean_tokens", "mean_sqrt_len_tokens", "weightedmean_tokens"]
    # Versions of the library disagree on which token is the first once the prompt is left out.
    modes += ["lasttoken", "cls_token"] if include_prompt else ["lasttoken"]
    switches = {f"pooling_mode_{mode}": True for mode in modes}
    steps = [
        encoder,
        modules.Pooling(384, include_prompt=include_prompt, **switches),
        modules.Dense(384 * len(modes), 40),
        modules.Normalize(),
        modules.Dense(40, 7, bias=False, activation_function=torch.nn.GELU()),
    ]
    network = library.SentenceTransformer(
        modules=steps, prompts={"query": "a query: "}, default_prompt_name="query", device="cpu"
    )
    network.save(str(tmp_path / "model"), create_model_card=False)
    assert_same_embeddings(tmp_path / "model", tmp_path, is_saved=include_prompt)
