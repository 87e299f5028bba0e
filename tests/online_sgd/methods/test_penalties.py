import numpy as np
import pytest
from scipy.optimize import lsq_linear
from sklearn.linear_model import ElasticNet, Ridge

from online_sgd import Model
from tests.online_sgd.methods.streams import FEATURES, path, plain, records, served, stream, with_ones

DECAYING = {"schedule": "inverse", "step": 4.0, "average": "polynomial"}


def learned(X, y, **settings):
    model = plain(**DECAYING, **settings)
    model.learn_many(records(X), y)
    return served(model)


def optimum(estimator, X, y):
    estimator.fit(X, y)
    return np.append(estimator.intercept_, estimator.coef_)


@pytest.mark.parametrize("present", [1.0, 0.3], ids=["dense", "sparse"])
def test_l2_reaches_the_ridge_optimum(present):
    X, y = stream(30_000, present)
    np.testing.assert_allclose(learned(X, y, l2=0.3), optimum(Ridge(0.3 * len(y)), X, y), atol=0.02)


@pytest.mark.parametrize("l2", [0.0, 0.2])
@pytest.mark.parametrize("present", [1.0, 0.3], ids=["dense", "sparse"])
def test_l1_reaches_the_lasso_optimum_with_its_exact_zeros(present, l2):
    (X, y), l1 = stream(30_000, present), 0.3 * present
    ours, theirs = learned(X, y, l1=l1, l2=l2), optimum(ElasticNet(l1 + l2, l1_ratio=l1 / (l1 + l2)), X, y)
    np.testing.assert_allclose(ours, theirs, atol=0.02)
    assert list(ours == 0) == list(theirs == 0)
    assert (ours == 0).sum() == 3


def test_l1_does_not_hold_back_an_adaptive_optimizer():
    # Scaled, the first values are 0. So is their gradient, which Adagrad's rate is divided by.
    X, y = stream(2000)
    model = Model("regression", optimizer="adagrad", l1=0.04)
    model.learn_many(X, y)
    assert list(np.flatnonzero(served(model) == 0)) == [6]
    assert model.summary()["recent"]["mse"] < 0.4


def test_a_box_reaches_the_constrained_optimum():
    X, y = stream(30_000)
    bounds = [-np.inf] + [0] * FEATURES, [np.inf] + [0.3] * FEATURES
    expected = lsq_linear(with_ones(X), y, bounds).x
    np.testing.assert_allclose(learned(X, y, lower=0, upper=0.3), expected, atol=0.03)


def test_what_is_served_stays_within_bounds_that_leave_out_zero():
    X, y = stream(present=0.5)
    X[:100, 0] = 0
    weights = path(plain(**DECAYING, lower=0.2, upper=0.3), X, y)[110:, 1:]
    assert weights.min() >= 0.2
    assert weights.max() <= 0.3


@pytest.mark.parametrize("present", [1.0, 0.3], ids=["dense", "sparse"])
def test_a_ball_projects_each_iterate(present):
    X, y = stream(present=present)
    w, expected = np.zeros(FEATURES + 1), []
    for x, label in zip(with_ones(X), y, strict=True):
        w = w - 0.02 * (x @ w - label) * x
        w[1:] /= max(1, np.linalg.norm(w[1:]) / 0.8)
        expected.append(w)
    np.testing.assert_allclose(path(plain(radius=0.8), X, y), expected, atol=1e-9)
