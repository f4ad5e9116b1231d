"""Pipelines that skl2onnx exports match ONNX Runtime, from their own file and from a .weft one."""

import numpy as np
import onnxruntime
import pytest
from skl2onnx import to_onnx
from sklearn import ensemble, impute, linear_model, preprocessing, svm, tree
from sklearn.pipeline import make_pipeline

from command import WeftError

generator = np.random.default_rng(0)
X = generator.standard_normal((160, 5), np.float32)
REALS = X[:, 0] * X[:, 1] + X[:, 2]
TARGETS = {
    "real": REALS,
    "pair": np.stack([REALS, X[:, 3]], 1),
    "two": 3 + 4 * (REALS > 0),
    "three": np.digitize(REALS, [-0.5, 0.5]),
}
FEW = {"n_estimators": 8, "random_state": 0}

PIPELINES = [
    ("pair", preprocessing.StandardScaler(), linear_model.Ridge()),
    ("real", impute.SimpleImputer(), preprocessing.Normalizer(), svm.SVR()),
    ("real", preprocessing.RobustScaler(), svm.SVR(kernel="poly")),
    ("three", preprocessing.MinMaxScaler(), linear_model.LogisticRegression()),
    ("two", preprocessing.Binarizer(), linear_model.LogisticRegression()),
    ("two", svm.LinearSVC()),
    ("pair", tree.DecisionTreeRegressor(random_state=0)),
    ("real", ensemble.GradientBoostingRegressor(**FEW)),
    ("two", ensemble.RandomForestClassifier(n_estimators=7, random_state=0)),
    ("three", ensemble.ExtraTreesClassifier(max_depth=6, **FEW)),
    ("two", ensemble.GradientBoostingClassifier(**FEW)),
    ("three", ensemble.GradientBoostingClassifier(**FEW)),
]


def export(folder, steps, targets, **options):
    pipeline = (make_pipeline(*steps) if steps[1:] else steps[0]).fit(X, targets)
    path = folder / "pipeline.onnx"
    path.write_bytes(to_onnx(pipeline, X[:1], options=options or None).SerializeToString())
    return path


@pytest.mark.parametrize("case", PIPELINES, ids=lambda case: f"{type(case[-1]).__name__}-{case[0]}")
def test_a_pipeline_matches(weft_at, tmp_path, case):
    kind, *steps = case
    options = {"zipmap": False} if hasattr(steps[-1], "predict_proba") else {}
    path = export(tmp_path, steps, TARGETS[kind], **options)
    inputs = {"X": generator.standard_normal((37, 5), np.float32)}
    expected = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"]).run(None, inputs)
    weft = weft_at("model")
    weft.convert(path, {}, tmp_path / "pipeline.weft")
    for model in [path, tmp_path / "pipeline.weft"]:
        for got, want in zip(weft.outputs(model, inputs, len(expected)), expected, strict=True):
            np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5, strict=True)


def test_maps_and_strings_are_refused_with_what_to_do(weft_at, tmp_path):
    weft = weft_at("model")
    with pytest.raises(WeftError, match="zipmap"):
        weft.run(export(tmp_path, [linear_model.LogisticRegression()], TARGETS["two"]), {"X": X})
    words = np.array(["low", "middle", "high"])[TARGETS["three"]]
    with pytest.raises(WeftError, match="train it on integer labels"):
        weft.run(export(tmp_path, [linear_model.LogisticRegression()], words, zipmap=False), {"X": X})
