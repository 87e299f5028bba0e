import json

import numpy as np
import pytest
from river import datasets, linear_model, preprocessing

from online_sgd import Model
from online_sgd.errors import DivergedError


def linear(count, seed=0, features=10):
    random = np.random.default_rng(seed)
    X = random.normal(size=(count, features))
    return X, X @ random.normal(size=features), random


def names(model):
    return [member["name"] for member in model.summary()["members"]]


@pytest.mark.parametrize(
    ("task", "dataset", "peer"),
    [
        ("binary", datasets.Phishing, linear_model.LogisticRegression),
        ("multiclass", datasets.ImageSegments, linear_model.SoftmaxRegression),
        ("regression", datasets.ChickWeights, linear_model.LinearRegression),
    ],
)
def test_the_default_beats_rivers_default_and_reports_what_it_served(task, dataset, peer):
    def loss(model, x, y):
        if task == "regression":
            return (model.predict_one(x) - y) ** 2
        return -np.log(max(model.predict_proba_one(x).get(y, 0), 1e-6))

    ours, theirs, losses = Model(task), preprocessing.StandardScaler() | peer(), []
    for x, y in dataset():
        losses.append((loss(ours, x, y), loss(theirs, x, y)))
        ours.learn_one(x, y)
        theirs.learn_one(x, y)
    our_loss, their_loss = np.mean(losses, axis=0)
    assert our_loss < 0.75 * their_loss
    assert next(iter(ours.summary()["metrics"].values())) == pytest.approx(our_loss, rel=0.02)


def test_the_default_is_as_sharp_as_least_squares_on_a_quiet_linear_stream():
    X, y, random = linear(30_000)
    model = Model("regression")
    model.learn_many(X, y + 0.1 * random.normal(size=len(y)))
    assert model.summary()["recent"]["mse"] < 1.15 * 0.1**2


@pytest.mark.parametrize("task", ["regression", "binary"])
def test_a_flip_is_followed_and_reported_once(task):
    X, scores, random = linear(44_000)
    scores[40_000:] *= -1
    y = scores + random.normal(size=len(X)) if task == "regression" else random.logistic(size=len(X)) < scores
    model = Model(task)
    model.learn_many(X[:40_000], y[:40_000])
    before = model.vitals()
    model.learn_many(X[40_000:41_000], y[40_000:41_000])
    recovering = model.vitals()
    model.learn_many(X[41_000:], y[41_000:])
    assert (model.vitals().loss_total - recovering.loss_total) / 3000 < 1.15 * before.loss_total / 40_000
    assert (before.drifts, model.vitals().drifts) == (0, 1)
    assert 40_000 < model.summary()["drifts"][0] < 41_500
    assert any("drift" in line for line in model.warnings())


def test_intervals_cover_nine_labels_in_ten_under_heavy_tails():
    X, y, random = linear(6000, features=3)
    model, hits = Model("regression"), []
    for x, label in zip(X.tolist(), y + random.standard_t(3, size=len(y)), strict=True):
        low, high = json.loads(model.answer(json.dumps({"x": x}).encode())).get("interval", (0, 0))
        hits.append(low <= label <= high)
        model.learn_one(x, label)
    assert 0.88 < np.mean(hits) < 0.92


def test_weighted_examples_calibrate_to_the_weighted_rate():
    X, _, random = linear(30_000, features=3)
    y = random.random(len(X)) < 0.5
    model = Model("binary")
    model.learn_many(X, y, np.where(y, 1, 9))
    assert model.predict_proba_many(X)[:, 1].mean() == pytest.approx(0.1, abs=0.02)


SGD = "optimizer=sgd schedule=constant step="


def test_a_race_gives_the_weight_to_the_best_setting_and_outlives_one_that_diverges():
    X, y, random = linear(5000)
    y += random.normal(size=len(y))
    race = Model("regression", race=[f"{SGD}1e-6", f"{SGD}0.01", f"{SGD}0.5"])
    alone = Model("regression", optimizer="sgd", schedule="constant", step=0.01)
    for model in (race, alone):
        model.learn_many(X, y)
    members = race.summary()["members"]
    assert [member["weight"] > 0.9 for member in members] == [False, True, False]
    assert members[1]["loss"] == pytest.approx(alone.summary()["recent"]["mse"], rel=0.2)
    assert race.summary()["recent"]["mse"] < 1.05 * alone.summary()["recent"]["mse"]
    with pytest.raises(DivergedError):
        Model("regression", race=[f"{SGD}5", f"{SGD}0.5"]).learn_many(X, y)


@pytest.mark.parametrize(
    ("runner", "cause"),
    [
        ("step=0.1", "--optimizer"),
        ("optimizer=sgd task=binary", "cannot vary"),
        ("l2=1", "names no optimizer"),
    ],
)
def test_a_runner_that_makes_no_sense_is_refused(runner, cause):
    with pytest.raises(ValueError, match=cause):
        Model("regression", race=["optimizer=adam", runner])


def test_members_are_shed_as_names_or_classes_outgrow_them_and_resume_stays_exact(tmp_path):
    X = [{"n": float(i % 7), "user": f"u{i}"} for i in range(30_000)]
    y = [i % 7 if i < 20_000 else i % 70 for i in range(len(X))]
    unbroken, model, counts = Model("multiclass", memory_mb=256), Model("multiclass", memory_mb=256), []
    unbroken.learn_many(X, y)
    for part in (slice(100), slice(100, 20_000), slice(20_000, None)):
        model.learn_many(X[part], y[part])
        model.save(tmp_path / "model")
        model = Model.load(tmp_path / "model")
        counts.append(len(names(model)))
    assert counts[0] > counts[1] > counts[2] and not any("newton" in name for name in names(model))
    assert (tmp_path / "model").stat().st_size < 256 << 20
    assert model.summary()["digest"] == unbroken.summary()["digest"]


def test_naming_an_optimizer_runs_just_that_one():
    assert names(Model("binary", optimizer="adam")) == ["adam"]
