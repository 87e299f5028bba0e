"""The convergence theorems, on the experiments that docs/methods.md plots."""

import numpy as np
import pytest

from benchmarks import methods_experiments as experiments
from benchmarks.methods_experiments import polynomial
from online_sgd.errors import DivergedError


def slope(x, y):
    """On logarithmic axes."""
    return np.polyfit(np.log(x), np.log(y), 1)[0]


def test_a_constant_step_falls_linearly_to_a_floor_that_halves_with_it_and_with_the_batch():
    floors = []
    for step, size in [(0.04, 1), (0.02, 1), (0.04, 2)]:
        k, gaps, bound = experiments.constant_step(step, size)
        assert (gaps <= bound).all()
        floors.append(gaps[k > 600].mean())
    assert floors[1] / floors[0] == pytest.approx(0.5, abs=0.08)
    assert floors[2] / floors[0] == pytest.approx(0.5, abs=0.08)


def test_an_inverse_step_falls_like_one_over_k_under_its_bound():
    k, gaps, bound = experiments.decaying_step()
    assert (gaps <= bound).all()
    assert slope(k[k > 200], gaps[k > 200]) == pytest.approx(-1, abs=0.1)


def test_a_networks_gradient_falls_like_one_over_k_to_a_floor_in_proportion_to_the_step():
    steps, floors = (0.04, 0.02, 0.01), []
    for step in steps:
        k, norms, means = experiments.network_gradients(step, length=100_000)
        floors.append(norms[k > 30_000].mean())
    falling = (k > 100) & (k < 1000)
    assert slope(k[falling], means[falling]) == pytest.approx(-1, abs=0.2)
    assert slope(steps, floors) == pytest.approx(1, abs=0.2)


def test_averaging_beats_the_last_iterate():
    ends = {name: gaps[-1] for name, (_, gaps) in experiments.averages().items()}
    assert ends["ema"] < ends["last"] / 3
    assert max(ends["uniform"], ends["polynomial"]) < ends["last"] / 50


def test_svrg_and_saga_converge_linearly_where_sgd_stalls():
    curves = experiments.variance_reduction()
    assert curves.pop("SGD")[1].min() > 1e-7
    for name, (_, gaps, bound) in curves.items():
        assert gaps[-1] < 1e-13, name
        assert bound is None or (gaps <= bound + 1e-15).all(), name


def smoothness(scale="min-max"):
    return polynomial(scale=scale, solver="gradient", epochs=1)[1].constants["L"]


def test_min_max_scaling_before_the_powers_shrinks_l():
    x, _ = experiments.noisy_points()
    for scale, values in {"none": x, "min-max": (x - x.min()) / np.ptp(x)}.items():
        assert smoothness(scale) == pytest.approx(np.linalg.norm(values ** np.arange(10), 2) ** 2 / len(x))
    assert smoothness() < 1e-15 * smoothness("none")


def test_steps_under_two_over_l_descend_and_steps_over_it_diverge():
    _, solution = polynomial(solver="gradient", solver_step=1.98 / smoothness(), epochs=1000)
    assert (np.diff(experiments.history(solution)[1]) < 0).all()
    with pytest.raises(DivergedError, match="lower --solver-step"):
        polynomial(solver="gradient", solver_step=2.02 / smoothness(), epochs=1000)


@pytest.mark.parametrize("ridge", [0, 0.001, 0.028, 0.1])
def test_newton_solves_ridge_in_one_step(ridge):
    x, y = experiments.noisy_points()
    powers = ((x - x.min()) / np.ptp(x)) ** np.arange(10)
    stacked = np.vstack([powers, np.sqrt(2 * ridge) * np.eye(10)[1:]])
    expected = powers @ np.linalg.lstsq(stacked, np.pad(y, (0, 9)))[0]
    model, solution = polynomial(ridge, solver="newton")
    assert solution.converged
    # With no penalty the Hessian is all but singular in floating point.
    assert solution.epochs == 1 or not ridge
    np.testing.assert_allclose(model.predict_many(x), expected, atol=1e-6 if ridge else 0.05)


def test_the_lasso_grows_sparser():
    fits = [polynomial(lasso=lasso, solver="proximal", epochs=100_000) for lasso in (0.01, 1, 10, 100)]
    used = [experiments.powers_used(model) for model, _ in fits]
    assert all(solution.converged for _, solution in fits)
    assert used == sorted(used, reverse=True)
    assert used[0] > used[2] > used[3]
