import json
import random

import numpy as np
import pytest
from sklearn import metrics

from online_sgd import Model, limits
from online_sgd.errors import BadRecordError, SettingsError
from tests.fixtures.streams import adam, learn, sales


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"optimiser": "adam"}, "optimiser is not a setting: did you mean optimizer?"),
        ({"optimizer": "adam", "step": -1}, "step=-1: Input should be greater than 0"),
        ({"positive": "spam"}, "--positive needs --task binary"),
        ({"race": ["optimizer=adam step=-1"]}, "step='-1': Input should be greater than 0"),
    ],
)
def test_a_bad_setting_gets_one_line(settings, message):
    with pytest.raises(SettingsError) as error:
        Model("regression", **settings)
    assert str(error.value) == message


def test_an_untrained_model_answers():
    reply = {"prediction": 0, "probabilities": {"0": 0.5, "1": 0.5}, "examples": 0}
    assert json.loads(adam("binary").answer(b'{"x": {}}')) == reply
    assert json.loads(adam("binary").answer(b'[{"x": {"a": 1}}]')) == [reply]
    assert adam("multiclass").predict_one({"a": 1}) is None
    with pytest.raises(BadRecordError, match='item 1: "x" is 5'):
        adam().answer(b'[{"x": {}}, {"x": 5}]')


@pytest.mark.parametrize("x", [{"a": 1e100}, {"a": 1e100, "b": -1e100}], ids=["infinite", "NaN"])
def test_a_prediction_that_overflows_is_refused(x):
    model = adam(scale="none", degree=5)
    model.learn_many([{"a": 1, "b": 1}] * 10, [1] * 10)
    for predict in (model.predict_one, lambda x: model.predict_many([{}, x])):
        with pytest.raises(BadRecordError, match="overflows"):
            predict(x)
    assert model.predict_one({"a": 1, "b": 1}) > 0


def test_classes_are_added_up_to_the_limit():
    model = adam("multiclass")
    [reject] = learn(model, [{"x": {}, "y": k} for k in (*range(limits.CLASSES + 1), 0)])
    assert (reject.index, reject.reason, model.examples) == (
        limits.CLASSES,
        "too_many_classes",
        limits.CLASSES + 1,
    )
    assert list(model.predict_proba_one({})) == list(range(limits.CLASSES))


def test_weights_in_own_units_reproduce_predictions():
    rng, model, records = random.Random(0), adam(), list(sales(2000))
    for record in records:
        if rng.random() < 0.5:
            record["x"]["tip"] = rng.gauss(100, 10)
            record["y"] += record["x"]["tip"] / 10
    learn(model, records)
    weights = model.summary()["weights"]
    for x in (record["x"] for record in records[:20]):
        linear = (
            sum(weights[name] * x.get(name, 0) for name in ("a", "b", "tip")) + weights[f"shop={x['shop']}"]
        )
        assert model.predict_one(x) == pytest.approx(
            linear + weights["tip (present)"] * ("tip" in x) + weights["(intercept)"]
        )
    assert [weights[name] for name in ("a", "b", "tip")] == pytest.approx([2, -1, 0.1], rel=0.1)


def test_metrics_for_rare_positives_agree_with_scikit_learn():
    rng, model, scores = np.random.default_rng(0), adam("binary", threshold=0.05), []
    X = rng.normal(size=(110_000, 2))
    y = rng.random(len(X)) < 1 / (1 + np.exp(7.5 - 1.7 * X[:, 0]))
    for x, label in zip(X.tolist(), y.tolist(), strict=True):
        scores.append(model.predict_proba_one(x)[1])
        model.learn_one(x, label)
    assert model.summary()["metrics"]["log_loss"] == pytest.approx(metrics.log_loss(y, scores), rel=0.01)
    y, scores, recent = y[-100_000:], np.array(scores[-100_000:]), model.vitals().recent
    expected = {
        "roc_auc": metrics.roc_auc_score(y, scores),
        "average_precision": metrics.average_precision_score(y, scores),
        "precision": metrics.precision_score(y, scores > 0.05),
        "recall": metrics.recall_score(y, scores > 0.05),
        "mean_prediction": scores.mean(),
        "mean_label": y.mean(),
    }
    assert {name: recent[name] for name in expected} == pytest.approx(expected, rel=0.01)
    assert recent["roc_auc"] == pytest.approx(expected["roc_auc"], abs=0.001)
