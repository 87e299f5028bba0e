"""Fit a new model to a finite data set: add the batches, then solve."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..errors import DivergedError, Error, SettingsError
from ..features.batch import Batch, Reject
from ..model import Model
from .batch import Gradient, Newton, ProximalGradient, Solver
from .data import Data
from .problem import Problem
from .settings import SolverSettings
from .stochastic import SAGA, SGD, SVRG

SOLVERS: dict[str, type[Solver]] = {
    "gradient": Gradient,
    "newton": Newton,
    "proximal": ProximalGradient,
    "sgd": SGD,
    "svrg": SVRG,
    "saga": SAGA,
}
RUNAWAY = 1e12  # times the first objective


@dataclass(frozen=True)
class Solution:
    """How a fit went. Objectives are in scaled units."""

    solver: str
    converged: bool
    residual: float  # what the tolerance is compared with
    objectives: dict[int, float]  # by epoch, at each check
    constants: dict[str, float]  # those that the solver used, of "step", "L" and "mu"

    @property
    def objective(self) -> float:
        return self.objectives[self.epochs]

    @property
    def epochs(self) -> int:
        return max(self.objectives)

    def __repr__(self) -> str:
        outcome = "converged in" if self.converged else "had not converged after"
        epochs = f"{self.epochs:,} epoch" + "s" * (self.epochs != 1)
        return (
            f"{self.solver} {outcome} {epochs}: objective {self.objective:.9g}, residual {self.residual:.2g}"
        )


class Fitting:
    def __init__(self, model: Model, options: SolverSettings) -> None:
        """The model must be untrained. Raises SettingsError if the solver cannot honour its settings."""
        for objection in options.objections(model.settings):
            raise SettingsError(objection)
        self.model, self.options, self._data = model, options, Data(model.learner)

    def add(self, batch: Batch) -> list[Reject]:
        """Return what the model refused."""
        self.model.fields.learned.observe(batch, 0, batch.count)
        return self._data.add(batch)

    def solve(self, watch: Callable[[int, float], object] = lambda epoch, objective: None) -> Solution:
        """Give the model the solver's last weights, whether or not it converged."""
        model, options = self.model, self.options
        if not model.examples:
            raise Error("there is no example to fit")
        problem = Problem(model.settings, self._data.encode(), model.learner.encoder.vocabulary.names.count)
        name = options.choose(model.settings, math.prod(problem.shape), problem.examples)
        with np.errstate(all="ignore"):  # divergence is caught below
            solver = SOLVERS[name](problem, options)
            point = problem.at(problem.proximal(np.zeros(problem.shape), 0.0))
            first, limit = point.objective, options.epochs or solver.epochs
            objectives = {0: first}
            for done in range(0, limit, solver.stride):
                epoch = min(done + solver.stride, limit)
                point = solver.advance(point, epoch - done)
                if not point.objective <= RUNAWAY * first:
                    advice = "lower --solver-step" if options.solver_step else "try --scale robust"
                    raise DivergedError(f"--solver {name} diverged by epoch {epoch}: {advice}")
                objectives[epoch] = point.objective
                watch(epoch, point.objective)
                # An objective that falls to 0 leaves nothing to compare with, but its first value.
                residual = problem.residual(point) / math.sqrt(point.objective + 1e-12 * first or 1)
                if residual <= options.tolerance:
                    break
        model.learner.adopt(point.weights)
        return Solution(name, residual <= options.tolerance, residual, objectives, solver.constants)
