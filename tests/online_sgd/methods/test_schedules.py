import numpy as np
import pytest

from tests.online_sgd.methods.streams import path, plain, records, stream, with_ones

K = np.arange(1, 301)


def steps(model, X, y):
    seen = []
    for x, label in zip(records(X), y, strict=True):
        model.learn_one(x, label)
        seen.append(model.learner.members[0].step_size())
    return np.array(seen)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"schedule": "inverse", "step": 0.5, "step_offset": 7}, 0.5 / (K + 7)),
        ({"schedule": "inverse", "step": 2, "step_floor": 0.01}, np.maximum(2 / (K + 100), 0.01)),
        ({"schedule": "sqrt", "step": 0.1}, 0.1 / np.sqrt(K)),
        ({"schedule": "sqrt", "step": 0.1, "step_floor": 0.01}, np.maximum(0.1 / np.sqrt(K), 0.01)),
    ],
)
def test_decays_as_its_formula_says(settings, expected):
    np.testing.assert_allclose(steps(plain(**settings), *stream()), expected, rtol=1e-12)


def test_the_default_decays_to_a_floor():
    X, y = stream(3000)
    seen = steps(plain(schedule=None, step=None), X, y)
    assert seen[0] > 10 * seen[-1] > 0
    assert seen[2000] == seen[-1]


def test_the_default_never_overshoots_an_example():
    X, y = stream()
    seen = steps(plain(schedule=None, step=None), 1000 * X, y)
    np.testing.assert_allclose(seen, 1 / (with_ones(1000 * X) ** 2).sum(1))


def test_lipschitz_is_one_over_the_greatest_smoothness_so_far():
    X, y = stream(present=0.5)
    expected = 1 / np.maximum.accumulate((with_ones(X) ** 2).sum(1))
    np.testing.assert_allclose(steps(plain(schedule="lipschitz", step=None), X, y), expected)


def test_armijo_takes_the_first_halving_that_lowers_the_loss_enough():
    X, y = stream(present=0.5)
    w, expected = np.zeros(X.shape[1] + 1), []
    for x, label in zip(with_ones(X), y, strict=True):
        g, step = (x @ w - label) * x, 4.0
        while (x @ (w - step * g) - label) ** 2 / 2 > (x @ w - label) ** 2 / 2 - 0.1 * step * g @ g:
            step /= 2
        expected.append(w := w - step * g)
    np.testing.assert_allclose(path(plain(schedule="armijo", step=4), X, y), expected, atol=1e-9)


def test_plateau_halves_only_once_the_loss_stops_falling():
    X, y = stream(12_000)
    seen = steps(plain(schedule="plateau", step=5e-4), X, y)
    assert set(seen[:4000]) == {5e-4}
    assert sorted(set(seen), reverse=True)[:2] == [5e-4, 2.5e-4]
    assert (np.diff(seen) <= 0).all()
