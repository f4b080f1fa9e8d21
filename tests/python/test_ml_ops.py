"""The numeric ops of ai.onnx.ml against ONNX Runtime."""

import numpy as np
import pytest

import qrt
from graphs import RANDOM, helper, onnx, reals, run_in_runtime
from one_node import ML, Fed, assert_agrees, rewritten, run_in_qrt, save_node

ROWS = np.vstack([reals(4, 3), np.zeros((1, 3), np.float32), -np.abs(reals(1, 3))])
GAPS = np.where(ROWS > 0.2, np.float32("nan"), ROWS)
CODES = RANDOM.integers(-1, 4, (6, 3))
LINEAR = {"coefficients": reals(9).tolist(), "intercepts": reals(3).tolist()}
CLASSES = {**LINEAR, "classlabels_ints": [7, -2, 5], "results": 2}
ONE_SCORE = {"coefficients": [1.0, -2.0, 0.5], "intercepts": [0.1]}


@pytest.mark.parametrize(
    ("op", "operands", "settings"),
    [
        ("Scaler", [ROWS], {"offset": [1.0, 2.0, 3.0], "scale": [0.5, 2.0, -1.0]}),
        ("Scaler", [CODES], {"offset": [1.5], "scale": [0.5]}),
        *[("Normalizer", [ROWS], {"norm": norm}) for norm in ("MAX", "L1", "L2")],
        ("Normalizer", [CODES[0]], {"norm": "L1"}),
        (
            "Imputer",
            [GAPS],
            {"imputed_value_floats": [1.0, 2.0, 3.0], "replaced_value_float": np.nan},
        ),
        ("Imputer", [CODES], {"imputed_value_int64s": [9], "replaced_value_int64": -1}),
        ("Binarizer", [ROWS], {"threshold": 0.25}),
        ("ArrayFeatureExtractor", [ROWS, np.int64([2, 0])], {}),
        ("ArrayFeatureExtractor", [CODES[0], np.int64([[2], [0]])], {}),
        ("FeatureVectorizer", [ROWS, ROWS, ROWS], {"inputdimensions": [3, 2, 4]}),
        ("OneHotEncoder", [CODES], {"cats_int64s": [3, 0, 1]}),
        ("OneHotEncoder", [np.float32(CODES)], {"cats_int64s": [3, 0, 1, 2, -1], "zeros": 0}),
        ("LabelEncoder", [CODES], {"keys_int64s": [2, 0], "values_floats": [0.5, 4.0]}),
        ("LabelEncoder", [GAPS], {"keys_floats": [0.0, np.nan], "values_int64s": [5, 6]}),
        ("LinearRegressor", [ROWS], {**LINEAR, "targets": 3}),
        ("LinearRegressor", [ROWS[0]], ONE_SCORE),
        ("LinearClassifier", [CODES], CLASSES),
        ("LinearClassifier", [ROWS], {**CLASSES, "post_transform": "SOFTMAX", "multi_class": 1}),
        ("LinearClassifier", [ROWS], {**CLASSES, "post_transform": "LOGISTIC"}),
        ("LinearClassifier", [ROWS], {**ONE_SCORE, "classlabels_ints": [4, 9], "results": 2}),
    ],
)
def test_answers(tmp_path, op, operands, settings):
    fed = [Fed(x, [0] if x.ndim > 1 and x.shape[1] > 1 else []) for x in operands]
    assert_agrees(*save_node(tmp_path, op, fed, domain=ML, **settings))


def test_an_unknown_category_fails_if_the_encoder_says_so(tmp_path):
    node = save_node(tmp_path, "OneHotEncoder", [Fed([1, 5])], domain=ML, cats_int64s=[1], zeros=0)
    with pytest.raises(qrt.InvalidError, match="unknown category"):
        run_in_qrt(*node)


@pytest.mark.parametrize(
    ("op", "settings", "named"),
    [
        ("TreeEnsembleRegressor", {}, "TreeEnsembleRegressor"),
        ("LinearClassifier", {**LINEAR, "classlabels_strings": list("abc")}, "classlabels_strings"),
        ("LinearClassifier", {**CLASSES, "post_transform": "PROBIT"}, "PROBIT"),
        ("LabelEncoder", {"keys_floats": [1.0], "values_strings": ["a"]}, "values_strings"),
    ],
)
def test_trees_and_strings_are_refused_by_name(tmp_path, op, settings, named):
    with pytest.raises(qrt.UnsupportedError, match=named):
        run_in_qrt(*save_node(tmp_path, op, [Fed(ROWS)], domain=ML, **settings))


@pytest.mark.parametrize(("labels", "noted"), [([0, 1, 2], None), ([7, -2, 5], "7,-2,5")])
def test_zip_map_gives_a_column_for_each_class(tmp_path, caplog, labels, noted):
    path, feed = save_node(tmp_path, "ZipMap", [Fed(ROWS)], domain=ML, classlabels_int64s=labels)
    model = onnx.load(path)
    scores = helper.make_map_type_proto(7, helper.make_tensor_type_proto(1, None))
    model.graph.output[0].type.CopyFrom(helper.make_sequence_type_proto(scores))
    onnx.save(model, path)
    expected = [[row[label] for label in labels] for row in run_in_runtime(path, feed)["y0"]]
    assert run_in_qrt(path, feed)["y0"].tolist() == expected
    assert ("7,-2,5" in caplog.text) == bool(noted)
    metadata = {entry.key: entry.value for entry in onnx.load(rewritten(path)).metadata_props}
    assert metadata.get("class_labels") == noted
