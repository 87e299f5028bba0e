"""The theory of stochastic gradients, on seeded problems whose constants are known.

The tests check these results, and methods_plots.py draws them.
"""

import warnings
from functools import cache, partial

import numpy as np
from scipy.special import expit

from online_sgd import Model, summary
from online_sgd.features.decoder import Decoder
from online_sgd.settings import Settings

TEXTBOOK = {"optimizer": "sgd", "schedule": "constant", "average": "last", "scale": "none"}

# Least squares on features of ±√variance: the Hessian is diag(CURVATURES), with the intercept first.
CURVATURES = np.array([1.0, 1.0, 0.8, 0.6, 0.5])
OPTIMUM = np.array([1.0, -1.0, 1.0, -1.0, 1.0])
NOISE = 0.5
L, MU = CURVATURES.max(), CURVATURES.min()
VARIANCE = NOISE**2 * CURVATURES.sum()  # σ², at the optimum
FIRST_GAP = CURVATURES @ OPTIMUM**2 / 2
RUNS, EXAMPLES = 30, 10_000


def decode(X, y):
    records = [{"x": x, "y": label} for x, label in zip(X.tolist(), y.tolist(), strict=True)]
    return Decoder(Settings(task="regression")).objects(records)


def weights(model, features):
    named, _ = summary.weights(model.learner, None)
    return np.array([named[name] for name in ("(intercept)", *map(str, range(features)))])


@cache
def _streams():
    random = np.random.default_rng(0)
    X = random.choice([-1, 1], (RUNS * EXAMPLES, 4)) * np.sqrt(CURVATURES[1:])
    return decode(X, OPTIMUM[0] + X @ OPTIMUM[1:] + NOISE * random.normal(size=len(X)))


def mean_gaps(**settings):
    """Numbers of updates k, and f(wₖ) - f* for each, as a mean over the runs."""
    size = settings.get("batch_size", 1)
    updates, gaps = np.unique(np.geomspace(1, EXAMPLES // size, 50).astype(int)), []
    for first in range(0, RUNS * EXAMPLES, EXAMPLES):
        model = Model("regression", **TEXTBOOK | settings)
        for k in updates:
            model.learn(_streams(), first + model.examples, first + k * size)
            gaps.append(CURVATURES @ (weights(model, 4) - OPTIMUM) ** 2 / 2)
    return updates, np.reshape(gaps, (RUNS, -1)).mean(0)


def constant_step(step, batch_size=1):
    """Updates, gaps, and their bound: (1 - αμ)ᵏ down to αLσ²/2μ."""
    k, gaps = mean_gaps(step=step, batch_size=batch_size)
    floor = step * L * VARIANCE / batch_size / (2 * MU)
    return k, gaps, floor + (1 - step * MU) ** k * (FIRST_GAP - floor)


def decaying_step(beta=2 / MU, gamma=20):
    """Updates, gaps, and their bound ν/(γ+k)."""
    k, gaps = mean_gaps(schedule="inverse", step=beta, step_offset=gamma)
    return k, gaps, max(gamma * FIRST_GAP, beta**2 * L * VARIANCE / (2 * (beta * MU - 1))) / (gamma + k)


def averages(step=0.05):
    return {name: mean_gaps(step=step, average=name) for name in ("last", "ema", "uniform", "polynomial")}


def network_gradients(step, units=4, length=200_000):
    """Updates K, ‖∇f‖² at each, and its mean over the first K, for a sigmoid network on 200 points."""
    random = np.random.default_rng(0)
    x = random.normal(size=200)
    y = 2 + np.tanh(2 * x) + 0.3 * random.normal(size=len(x))
    draws = random.integers(len(x), size=length)
    model = Model("regression", **TEXTBOOK, step=step, hidden=(units,), activation="sigmoid")
    batch, norms = decode(x[draws, None], y[draws]), []
    updates = np.unique(np.geomspace(1, length, 3000).astype(int))
    for k in updates:
        model.learn(batch, model.examples, k)
        values = model.learner.members[0].weights.values
        outer, bias, biases, inner, _ = np.split(values, np.cumsum([units, 1, units, units]))
        hidden = expit(np.outer(x, inner) + biases)
        errors = (hidden @ outer + bias - y) / len(x)
        back = np.outer(errors, outer) * hidden * (1 - hidden)
        norms.append((np.hstack([errors @ hidden, errors.sum(), back.sum(0), x @ back]) ** 2).sum())
    return updates, np.array(norms), np.cumsum(np.diff(updates, prepend=0) * norms) / updates


def solve(X, y, options, **settings):
    """A fitted model and its Solution, converged or not."""
    model = Model("regression", optimizer="sgd", **settings)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return model, model.fit(X, y, **options)


def history(solution):
    """Epochs, and the objective after each."""
    return np.array([*solution.objectives]), np.array([*solution.objectives.values()])


def variance_reduction(count=500, passes=40):
    """For each solver: epochs, gaps, and the theorem's bound or None."""
    random = np.random.default_rng(0)
    X = np.column_stack([np.ones(count), random.choice([-1, 1], (count, 4)) * np.sqrt(CURVATURES[1:])])
    y = X @ OPTIMUM + NOISE * random.normal(size=count)
    best = np.linalg.lstsq(X, y)[0]
    least, mu, greatest = (
        np.mean((X @ best - y) ** 2) / 2,
        np.linalg.eigvalsh(X.T @ X / count)[0],
        CURVATURES.sum(),
    )
    first = np.mean(y**2) / 2 - least

    def gaps(bound=None, **options):
        options |= {"epochs": passes, "tolerance": 0, "sampling": "uniform"}
        epochs, objectives = history(solve(X[:, 1:], y, options, scale="none")[1])
        return epochs, objectives - least, bound and bound(epochs)

    step = 0.1 / greatest
    rho = (1 / (count * mu * step) + 2 * greatest * step) / (1 - 2 * greatest * step)
    svrg = partial(gaps, solver="svrg", solver_step=step, snapshot_every=count)
    slow = 1 / (2 * (mu * count + greatest))
    start = best @ best + 2 * slow * count * first
    return {
        "SGD": gaps(solver="sgd"),
        "SVRG, last": svrg(snapshot="last"),
        "SVRG, average": svrg(lambda k: first * rho**k, snapshot="average"),
        "SVRG, random": svrg(lambda k: first * rho**k, snapshot="random"),
        "SAGA, 1/2(μN+L)": gaps(
            lambda k: start * (1 - mu * slow) ** (count * k), solver="saga", solver_step=slow
        ),
        "SAGA, 1/3L": gaps(solver="saga"),
    }


@cache
def noisy_points(count=60):
    random = np.random.default_rng(0)
    x = np.sort(random.uniform(0, 10, count))
    return x[:, None], 10 * np.sin(0.6 * x) + x + 2 * random.normal(size=count)


def polynomial(ridge=0.0, lasso=0.0, scale="min-max", **options):
    """Degree 9, for the sum ½ ‖Xw - y‖² + ridge ‖w‖² + lasso ‖w‖₁. Ours is a mean, of scaled labels."""
    x, y = noisy_points()
    l1, l2 = lasso / len(y) / np.ptp(y), 2 * ridge / len(y)
    return solve(x, y, options, degree=9, scale=scale, l1=l1, l2=l2)


def powers_used(model):
    named, _ = summary.weights(model.learner, None)
    return sum(weight != 0 for name, weight in named.items() if name != "(intercept)")
