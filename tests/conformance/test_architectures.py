"""Small networks of many architectures, exported by PyTorch, against ONNX Runtime."""

import numpy as np
import pytest

from graphs import RANDOM, assert_outputs, reals, run_in_runtime
from support import qrt, run_tensors

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

LAYERS = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "intermediate_size": 64,
    "initializer_range": 0.2,
}
TEXT = {**LAYERS, "vocab_size": 100, "max_position_embeddings": 64}
PATCHES = {**LAYERS, "image_size": 32, "patch_size": 8}
STAGES = {"hidden_sizes": [8, 16, 16, 32], "depths": [1, 1, 1, 1]}
WINDOWS = {"embed_dim": 16, "depths": [2, 2], "num_heads": [2, 4], "window_size": 4}


def text(batch, tokens):
    mask = np.arange(tokens) < tokens - 2 * np.arange(batch)[:, None]
    return {"input_ids": RANDOM.integers(3, 99, mask.shape), "attention_mask": mask.astype(int)}


TEXTS = [text(2, 12), text(3, 20)]
IMAGES = [{"pixel_values": reals(batch, 3, 32, 32)} for batch in (2, 3)]
ANY_SIZE = [IMAGES[0], {"pixel_values": reals(3, 3, 64, 96)}]
PART_WINDOWS = [{"pixel_values": reals(*shape)} for shape in ((2, 3, 36, 44), (3, 3, 64, 52))]

# The configuration, inputs of two shapes, and the number of attention blocks.
CASES = {
    "albert": ({**TEXT, "embedding_size": 16}, TEXTS, 2),
    "mpnet": (TEXT, TEXTS, 2),
    "roformer": (TEXT, TEXTS, 2),
    "clip_text_model": (TEXT, TEXTS, 2),
    "mobilebert": ({**TEXT, "embedding_size": 16, "intra_bottleneck_size": 16}, TEXTS, 2),
    "beit": ({**PATCHES, "use_relative_position_bias": True}, IMAGES, 2),
    "dinov2": (PATCHES, ANY_SIZE, 2),
    "swin": ({**WINDOWS, "image_size": 32, "patch_size": 2}, PART_WINDOWS, 4),
    "segformer": ({**STAGES, "num_attention_heads": [1, 2, 2, 4]}, ANY_SIZE, 4),
    "convnextv2": (STAGES, ANY_SIZE, 0),
}


class FirstOutput(torch.nn.Module):
    def __init__(self, network):
        super().__init__()
        self.network = network

    def forward(self, *tensors):
        return self.network(*tensors)[0]


def export(network, feeds, path):
    first, second = (next(iter(feed.values())).shape for feed in feeds)
    varying = {axis: f"n{axis}" for axis in range(len(first)) if first[axis] != second[axis]}
    torch.onnx.export(
        FirstOutput(network).eval(),
        tuple(map(torch.from_numpy, feeds[0].values())),
        path,
        input_names=list(feeds[0]),
        dynamic_axes=dict.fromkeys(feeds[0], varying),
        opset_version=17,
        dynamo=False,
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", CASES)
def test_an_export_matches_fuses_and_quantizes(tmp_path, name):
    settings, feeds, blocks = CASES[name]
    torch.manual_seed(0)
    path, small, samples = (tmp_path / file for file in ("m.onnx", "int8.onnx", "in.npz"))
    config = transformers.AutoConfig.for_model(name, **settings)
    export(transformers.AutoModel.from_config(config), feeds, path)
    for feed in feeds:
        expected = run_in_runtime(path, feed)
        assert_outputs(run_tensors(path, feed), expected, 1e-4)
    assert qrt("inspect", path)["ops"].get("Attention", 0) == blocks

    np.savez(samples, **feeds[-1])
    assert qrt("quantize", path, "-o", small, "--data", samples)["quantized"]
    for outputs in (run_tensors(small, feeds[-1]), run_in_runtime(small, feeds[-1])):
        for key, array in expected.items():
            assert np.linalg.norm(outputs[key] - array) < 0.1 * np.linalg.norm(array)
