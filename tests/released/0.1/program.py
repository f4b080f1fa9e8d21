"""Makes each documented call of the package on the models in stored/, the current folder."""

import pickle
import sys

import numpy as np

import qrt

TEXTS = ["a warm funny film", "the long dull story"]

assert "CPU" in [device["name"] for device in qrt.devices()]

session = pickle.loads(pickle.dumps(qrt.Session("classifier", device="CPU", threads=1)))
first = session.get_inputs()[0]
assert (first.name, first.type, first.dtype) == ("input_ids", "tensor(int64)", np.int64)
assert session.get_outputs()[0].shape[1] == 2
(logits,) = session.run(output_names=["logits"], input_feed=dict(np.load("classifier.in.npz")))
np.testing.assert_allclose(logits, np.load("classifier.out.npz")["logits"], atol=0.03)

model = qrt.TextModel("classifier", max_length=16)
assert (model.task, model.labels, model.max_length) == ("classification", ["no", "yes"], 16)
assert model.tokenize(texts=TEXTS[0])["input_ids"] == [2, 5, 6, 7, 9, 3]
assert {"label", "score", "scores"} <= set(model.classify(texts=TEXTS, pairs=TEXTS)[1])
found = qrt.TextModel("answerer").answer(questions=TEXTS[0], contexts=TEXTS[1])
assert found["answer"] == TEXTS[1][found["start"] : found["end"]]
assert qrt.TextModel("embedder").embed(TEXTS).shape == (2, 32)
translator = qrt.TextModel("translator", max_new_tokens=4)
assert "".join(translator.stream(TEXTS[0])) == translator.generate(TEXTS[0])["text"]

stages = []
report = qrt.quantize(
    model="float",
    output=sys.argv[1],
    data=TEXTS,
    samples=2,
    score=lambda _: 1,
    progress=lambda stage, _done, _total: stages.append(stage),
    approach="static",
)
assert report["quantized"] > 0
assert report["trials"] > 0
assert stages

for kind, built_in in [
    (qrt.InvalidError, ValueError),
    (qrt.UnsupportedError, NotImplementedError),
    (qrt.FileError, OSError),
    (qrt.NotFoundError, FileNotFoundError),
    (qrt.OutOfMemoryError, MemoryError),
    (qrt.DeviceError, RuntimeError),
    (qrt.GoalMissedError, Exception),
]:
    assert issubclass(kind, qrt.Error)
    assert issubclass(kind, built_in)
