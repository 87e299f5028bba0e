"""Solvers that draw one example for each step."""

import numpy as np

from ..compiled.struct import Array
from ..features.rows import Rows
from ..features.vocabulary import Move
from ..methods.averages import Last, Polynomial
from ..methods.descent import Descent
from .batch import Solver
from .problem import Point, Problem
from .reduced import Reduced
from .settings import SolverSettings


class Sampler:
    """Draws example n with probability pₙ. Its gradient then counts 1 / (N pₙ) times, and so is unbiased."""

    def __init__(self, problem: Problem, options: SolverSettings, least: float) -> None:
        """Importance is Lₙ, or `least` times their mean if that is more."""
        each, self.uniform = problem.example_smoothness, options.sampling == "uniform"
        shares = np.ones(len(each)) if self.uniform else np.maximum(each, least * each.mean())
        self.probabilities, self.boosts = shares / shares.sum(), shares.mean() / shares
        self.smoothness = float((each * self.boosts).max())
        self.random = np.random.default_rng(problem.settings.seed)
        self._bounds = np.cumsum(np.append(0, self.probabilities))

    def draw(self, count: int) -> Array:
        if self.uniform:
            return self.random.integers(len(self.boosts), size=count)
        # Evenly spaced draws, shuffled, cost less than independent ones, and leave fewer examples out.
        times = np.diff((count * self._bounds + self.random.random()).astype(np.int64))
        self.random.shuffle(order := np.repeat(np.arange(len(times)), times))
        return order


class SGD(Solver):
    """The stream's own SGD and k² average. Its step β/(k+γ) starts at 1/L, with β = 2/μ or else γ = N."""

    epochs = 100

    def __init__(self, problem: Problem, options: SolverSettings) -> None:
        super().__init__(problem, options)
        self.sampler = Sampler(problem, options, 0.0)
        step, mu = options.solver_step or 1 / self.sampler.smoothness, problem.convexity
        offset = min(2 / (step * mu) if mu else np.inf, problem.examples)
        stream = {"optimizer": "sgd", "average": "polynomial", "average_power": 2.0, "batch_size": 1}
        stream |= {"schedule": "inverse", "step": step * (1 + offset), "step_offset": offset, "step_floor": 0}
        self.member = Descent(problem.settings.model_copy(update=stream))
        self.member.resize(Move(np.arange(0), problem.shape[0]), problem.shape[1])
        self.rows = Rows(problem.shape[1], 1, 0, problem.examples + 1)
        self.rows.runs, self.rows.values = problem.rows.runs, problem.rows.values
        self.constants = {"step": step, "L": self.sampler.smoothness, "mu": mu}

    def advance(self, point: Point, epochs: int) -> Point:
        problem, rows, order = self.problem, self.rows, self.sampler.draw(self.problem.examples)
        rows.rows, rows.targets, rows.count = (
            problem.rows.rows[order],
            problem.rows.targets[order],
            len(order),
        )
        rows.rows["weight"] *= self.sampler.boosts[order]
        self.member.process(rows)
        weights = self.member.weights.served(point.weights.size).reshape(problem.shape)
        return problem.at(weights * np.nan if self.member.diverged else weights)


class SAGA(Solver):
    """Remembers each example's latest gradient. The step is 1/3L."""

    epochs, stride, refresh = 1000, 5, True

    def __init__(self, problem: Problem, options: SolverSettings) -> None:
        super().__init__(problem, options)
        self.sampler = sampler = Sampler(problem, options, 1.0)
        step = options.solver_step or 1 / (3 * sampler.smoothness)
        self.reduced = Reduced(problem, step, sampler.probabilities, sampler.boosts, self.refresh)
        self.constants = {"step": step, "L": sampler.smoothness}

    def advance(self, point: Point, epochs: int) -> Point:
        if not self.reduced.table.size:
            self.reduced.remember(point)
        for _ in range(epochs):
            weights = self.reduced.follow(self.sampler.draw(self.problem.examples))
        return self.problem.at(weights)


class SVRG(SAGA):
    """Remembers every gradient at one snapshot. An epoch runs from one snapshot to the next."""

    stride, refresh = 1, False

    def __init__(self, problem: Problem, options: SolverSettings) -> None:
        super().__init__(problem, options)
        self.snapshot, self.length = options.snapshot, options.snapshot_every or 2 * problem.examples

    def advance(self, point: Point, epochs: int) -> Point:
        self.reduced.remember(point, Polynomial(power=0.0) if self.snapshot == "average" else Last())
        # To go on from a random iterate is to stop at it.
        length = (
            1 + int(self.sampler.random.integers(self.length)) if self.snapshot == "random" else self.length
        )
        return self.problem.at(self.reduced.follow(self.sampler.draw(length)))
