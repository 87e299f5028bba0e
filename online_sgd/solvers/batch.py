"""Solvers that read every example for each step."""

import math
from typing import ClassVar

import numpy as np

from ..compiled.struct import Array
from ..errors import SettingsError
from .problem import Point, Problem
from .settings import NEWTON_WEIGHTS, SolverSettings


class Solver:
    epochs: ClassVar[int]  # the default limit
    stride: ClassVar[int] = 1  # epochs between checks, each of which takes a full gradient

    def __init__(self, problem: Problem, options: SolverSettings) -> None:
        self.problem = problem
        self.constants: dict[str, float] = {}  # those that it uses, of "step", "L" and "mu"

    def advance(self, point: Point, epochs: int) -> Point:
        """The point that follows the last one, after `stride` epochs or fewer."""
        raise NotImplementedError


class Gradient(Solver):
    """w -= ∇F(w) / L"""

    epochs = 10_000

    def __init__(self, problem: Problem, options: SolverSettings) -> None:
        super().__init__(problem, options)
        self.step = options.solver_step or 1 / problem.smoothness
        self.constants = {"step": self.step, "L": problem.smoothness, "mu": problem.convexity}

    def advance(self, point: Point, epochs: int) -> Point:
        problem, w = self.problem, point.weights
        return problem.at(w - self.step * (point.gradient + problem.ridge * w))


class ProximalGradient(Gradient):
    """w = prox(z - ∇f(z) / L), where z runs ahead by Nesterov's momentum, reset when it points uphill."""

    pace = 1.0
    ahead: Array | None = None

    def advance(self, point: Point, epochs: int) -> Point:
        start = point if self.ahead is None else self.problem.at(self.ahead)
        w = self.problem.proximal(start.weights - self.step * start.gradient, self.step)
        change = w - point.weights
        pace = 1.0 if np.vdot(start.weights - w, change) > 0 else self.pace
        self.pace = (1 + math.sqrt(1 + 4 * pace * pace)) / 2
        self.ahead = w + (pace - 1) / self.pace * change
        return self.problem.at(w)


class Newton(Solver):
    """w -= t H⁻¹ ∇F(w), with the first t of 1, ½, ¼… that passes Armijo's test."""

    epochs = 100

    def __init__(self, problem: Problem, options: SolverSettings) -> None:
        super().__init__(problem, options)
        if (weights := math.prod(problem.shape)) > NEWTON_WEIGHTS:
            raise SettingsError(
                f"--solver newton takes {NEWTON_WEIGHTS} weights, not {weights}: use --solver saga"
            )

    def advance(self, point: Point, epochs: int) -> Point:
        problem, w = self.problem, point.weights
        gradient, hessian = (point.gradient + problem.ridge * w).ravel(), problem.hessian(w)
        # Categories and softmax make H singular. With a unit diagonal, one small damping suits any units.
        units = np.sqrt(np.where(hessian.diagonal() > 0, hessian.diagonal(), 1.0))
        damped = hessian / units / units[:, None] + 1e-13 * np.eye(len(units))
        direction = np.linalg.solve(damped, gradient / units) / units
        for step in 0.5 ** np.arange(50):
            trial = problem.at(w - step * direction.reshape(w.shape))
            if trial.objective <= point.objective * (1 + 1e-15) - 0.1 * step * (gradient @ direction):
                return trial
        return point
