import numpy as np
import pytest
from river import datasets

from online_sgd import Model


def kalman(rows, labels, size, prior, drift, block, logistic):
    """The filter's equations, with the covariance outside the block zeroed after each step."""
    mean, covariance, served = np.zeros(size), prior * np.eye(size), []
    kept = np.eye(size, dtype=bool)
    kept[:block, :block] = True
    for x, y in zip(rows, labels, strict=True):
        gain, spread = covariance @ x, x @ covariance @ x
        prediction, curvature = mean @ x, 1.0
        if logistic:
            prediction = 1 / (1 + np.exp(-prediction / np.sqrt(1 + np.pi * spread / 8)))
            curvature = max(prediction * (1 - prediction), abs(prediction - y) / 16)
        served.append(prediction)
        mean -= gain * (prediction - y) / (1 + curvature * spread)
        covariance = (covariance - np.outer(gain, gain) * curvature / (1 + curvature * spread)) * kept
        covariance += drift * np.diag(x != 0)
    return served


@pytest.mark.parametrize("task", ["regression", "binary"])
def test_newton_follows_the_kalman_filter_inside_its_block_and_beyond(task):
    random = np.random.default_rng(0)
    X, names = random.normal(size=(400, 3)), np.concatenate([np.arange(60), random.integers(0, 60, 340)])
    y = X @ [1, -2, 0.5] + np.sin(names) + random.normal(size=400)
    y = y if task == "regression" else (y > 0).astype(int)
    model = Model(task, optimizer="newton", scale="none", prior=0.7, drift=1e-3)
    for numbers, name, label in zip(X, names, y, strict=True):
        model.learn_one({"v": numbers, "c": f"c{name}"}, label)
    rows = np.hstack([np.ones((400, 1)), X, np.eye(60)[names]])
    expected = np.array(kalman(rows, y, 64, 0.7, 1e-3, 32, task == "binary"))
    losses = (expected - y) ** 2 if task == "regression" else -np.log(np.where(y, expected, 1 - expected))
    assert next(iter(model.summary()["metrics"].values())) == pytest.approx(losses.mean(), rel=1e-9)


def test_newton_without_drift_is_ridge_regression():
    random = np.random.default_rng(1)
    X = random.normal(size=(200, 5)) @ random.normal(size=(5, 5))
    y = X @ random.normal(size=5) + 3 + random.normal(size=200)
    model = Model("regression", optimizer="newton", scale="none", prior=0.1, drift=0)
    model.learn_many(X, y)
    design = np.hstack([X, np.ones((200, 1))])
    ridge = np.linalg.solve(design.T @ design + np.eye(6) / 0.1, design.T @ y)
    assert model.predict_many(X) == pytest.approx(design @ ridge, abs=1e-8)


def test_tilings_learn_a_curved_boundary():
    model = Model("binary", optimizer="newton", tiles=36, prior=0.1)
    model.learn_many(*zip(*datasets.Bananas(), strict=True))
    assert model.summary()["metrics"]["accuracy"] > 0.88


def test_tilings_learn_an_id_that_comes_as_a_number():
    random = np.random.default_rng(2)
    effects, ids = random.normal(size=100), random.integers(0, 100, 5000)
    model = Model("regression")
    model.learn_many([{"store": int(store)} for store in ids], effects[ids])
    assert model.summary()["recent"]["mse"] < 0.1 * effects.var()
