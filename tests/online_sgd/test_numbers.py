"""Numbers that break other learners, under the default and under each optimizer's default step."""

import math
import random
from typing import get_args

import numpy as np
import pytest

from online_sgd import Model, checkpoint
from online_sgd.errors import BadRecordError, DivergedError
from online_sgd.settings import Optimizer
from tests.fixtures.streams import adam, digest, learn, mse, sales

each_optimizer = pytest.mark.parametrize("optimizer", get_args(Optimizer))
both = pytest.mark.parametrize("optimizer", ["auto", "adam"])


def edit(records, field, change):
    return [
        {**r, "y": change(r["y"])} if field == "y" else {**r, "x": {**r["x"], field: change(r["x"][field])}}
        for r in records
    ]


@each_optimizer
def test_a_timestamp_beside_the_feature_that_matters(optimizer):
    rng, model = random.Random(0), Model("regression", optimizer=optimizer)
    flags = rng.choices((0, 1), k=3000)
    learn(
        model,
        [{"x": {"time": 1.7e9 + k, "on": on}, "y": 5 * on + rng.gauss(0, 0.5)} for k, on in enumerate(flags)],
    )
    recent = model.vitals().recent
    assert recent["loss"] < recent["baseline_loss"] / 5


@each_optimizer
@pytest.mark.parametrize("noise", [0, 0.1])
def test_a_feature_that_wakes_up(optimizer, noise):
    rng, model, predictions = random.Random(0), Model("regression", optimizer=optimizer), []
    for k in range(3600):
        x = {"on": int(k >= 600)}
        predictions.append(model.predict_one(x))
        model.learn_one(x, 10 + 2 * x["on"] + rng.gauss(0, noise))
    assert min(predictions[1:]) > 5 and max(predictions) < 17
    assert predictions[-1] == pytest.approx(12, abs=0.1)


@both
@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_features_that_are_only_ever_one(optimizer, task):
    model = Model(task, optimizer=optimizer)
    learn(model, [{"x": {"win": 1}, "y": 1}, {"x": {"hello": 1}, "y": 0}] * 500)
    assert model.predict_proba_one({"win": 1})[1] > 0.95 < model.predict_proba_one({"hello": 1})[0]


@each_optimizer
@pytest.mark.parametrize(
    ("field", "wild"), [("a", 1e9), ("a", 1e99), ("a", 1e200), ("a", 1e-170), ("y", 1e9)]
)
def test_one_wild_value_is_absorbed_or_skipped(optimizer, field, wild):
    records, clean = list(sales(3000)), Model("regression", optimizer=optimizer)
    learn(clean, records)
    for at in (0, 1, 2, 50, 2000):
        model = Model("regression", optimizer=optimizer)
        learn(model, [*records[:at], *edit([records[at]], field, lambda _: wild), *records[at:]])
        assert mse(model, sales(500, 1)) < 1.1 * mse(clean, sales(500, 1)), at


@both
@pytest.mark.parametrize("field", ["a", "y"])
@pytest.mark.parametrize(("factor", "offset"), [(1e6, 0), (1e-6, 0), (1, 1e9)])
def test_units_do_not_matter(optimizer, field, factor, offset):
    def relative_loss(records):
        model = Model("regression", optimizer=optimizer)
        learn(model, records[:2000])
        return mse(model, records[2000:]) / np.var([record["y"] for record in records[2000:]])

    records = list(sales(2500))
    changed = edit(records, field, lambda value: factor * value + offset)
    assert relative_loss(changed) == pytest.approx(relative_loss(records), rel=0.01)


@both
@pytest.mark.parametrize("field", ["a", "y"])
@pytest.mark.parametrize(("factor", "offset"), [(1000, 0), (0.001, 0), (1, 1000)])
def test_a_real_change_of_unit_or_level_is_followed(optimizer, field, factor, offset):
    model, changed = (
        Model("regression", optimizer=optimizer),
        edit(sales(20_500, 1), field, lambda v: factor * v + offset),
    )
    learn(model, [*sales(3000), *changed[:20_000]])
    assert mse(model, changed[20_000:]) < 0.35 * (factor**2 if field == "y" else 1)


def test_divergence_stops_learning_and_nothing_infinite_gets_out():
    model = Model("regression", optimizer="sgd", step=1e3)
    with pytest.raises(DivergedError, match="--step 1000"):
        learn(model, list(sales(1000)))
    with pytest.raises(DivergedError):
        model.predict_one({"a": 1})
    with pytest.raises(DivergedError):
        checkpoint.dumps(model, {})


def test_softmax_stays_finite_on_huge_scores_and_new_classes():
    model = adam("multiclass", step=1000)
    learn(model, [{"x": {"c": f"c{k % 3}"}, "y": k % (2 + k // 50)} for k in range(300)])
    assert sum(model.predict_proba_one({"c": "c1"}).values()) == pytest.approx(1)
    assert math.isfinite(model.summary()["metrics"]["log_loss"])


@each_optimizer
def test_a_gradient_that_stays_zero_leaves_no_denormal(optimizer):
    model = Model("regression", optimizer=optimizer, **{"memory": 0.9} if "adam" in optimizer else {})
    learn(model, [*sales(100), *[{"x": {"a": 0, "b": 0}, "y": 0}] * 20_000])
    for part in model.learner.parts().values():
        for path, owner, name in part.walk("saved"):
            values = np.abs(np.asarray(getattr(owner, name), float))
            assert not ((values > 0) & (values < np.finfo(float).tiny)).any(), path


@both
def test_a_weight_of_zero_or_a_bad_one_changes_nothing(optimizer):
    model = Model("regression", optimizer=optimizer)
    learn(model, list(sales(20)))
    before = model.summary()
    model.learn_one({"new": 1}, 5, weight=0)
    for weight in (-1, math.nan, 1e300):
        with pytest.raises(BadRecordError, match="weight"):
            model.learn_one({"new": 1}, 5, weight)
    assert model.summary() == before
    model.learn_one({"new": 1}, 5, weight=0.5)
    assert digest(model) != before["digest"]
