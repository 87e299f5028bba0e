from typing import get_args

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp

from online_sgd import combinations
from online_sgd.methods.losses import build_loss
from online_sgd.settings import Loss, Settings

# Of the residual s - y in regression, and of the margin in classification.
EQUATIONS = {
    "squared": lambda r: r**2 / 2,
    "absolute": lambda r: abs(r) / 2,
    "huber": lambda r: r**2 / 2 if abs(r) < 0.7 else 0.7 * (abs(r) - 0.35),
    "quantile": lambda r: max(-0.8 * r, 0.2 * r),
    "one-sided": lambda r: np.log(1 + np.exp(-r)),
    "logistic": lambda m: np.log(1 + np.exp(-m)),
    "hinge": lambda m: max(0, 1 - m),
    "exponential": lambda m: np.exp(-m),
    "savage": lambda m: 1 / (1 + np.exp(m)) ** 2,
    "tangent": lambda m: (2 * np.arctan(m) - 1) ** 2,
}
SCALAR = [name for name in get_args(Loss) if name != "softmax"]
SCORES, H = np.linspace(-4, 4, 401) + 0.003, 1e-6


def build(name):
    task = next(task for task, names in combinations.LOSSES.items() if name in names)
    own = {"huber": {"huber_delta": 0.7}, "quantile": {"quantile": 0.8}}.get(name, {})
    return task, build_loss(Settings(task=task, loss=name, **own))


def derivative(function, s, y):
    return (function(s + H, y) - function(s - H, y)) / (2 * H)


@pytest.mark.parametrize("y", [0.0, 1.0])
@pytest.mark.parametrize("name", SCALAR)
def test_value_slope_and_curvature(name, y):
    task, loss = build(name)
    for s in SCORES:
        assert loss.value(s, y) == pytest.approx(
            EQUATIONS[name](s - y if task == "regression" else s * (2 * y - 1))
        )
        assert loss.slope(s, y) == pytest.approx(derivative(loss.value, s, y), abs=1e-6)
        curvature = derivative(loss.slope, s, y)
        if name in combinations.SMOOTH:
            assert abs(curvature) <= loss.bound + 1e-6
        if name == "huber":
            assert curvature - 1e-6 <= loss.curvature(s, y) <= 1
        elif name in combinations.CURVED:
            assert loss.curvature(s, y) == pytest.approx(curvature, abs=1e-6)
    assert np.isfinite([f(s, y) for f in (loss.value, loss.slope) for s in (-1e9, 1e9)]).all()


@pytest.mark.parametrize("name", ["logistic", "exponential", "savage", "tangent"])
def test_the_best_score_links_to_the_true_probability(name):
    _, loss = build(name)
    for p in (0.2, 0.5, 0.9):
        best = minimize_scalar(
            lambda s, p=p: p * loss.value(s, 1.0) + (1 - p) * loss.value(s, 0.0), bounds=(-3, 3)
        )
        assert loss.link(best.x) == pytest.approx(p, abs=1e-4)


@pytest.mark.parametrize("level", [0, -1000, 1000])
def test_softmax(level):
    _, loss = build("softmax")
    scores, targets, slopes = np.array([0.3, -1.0, 2.0]) + level, np.array([1.0, 0, 0]), np.zeros(3)
    assert loss.total(scores, targets) == pytest.approx(logsumexp(scores) - scores[1])
    loss.gradient(scores, targets, slopes)
    differences = [loss.total(scores + h, targets) - loss.total(scores - h, targets) for h in H * np.eye(3)]
    np.testing.assert_allclose(slopes, np.array(differences) / (2 * H), atol=1e-6)
