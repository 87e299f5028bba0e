"""The objective F(w) = mean of weightₙ lossₙ(w) + λ₁ ‖w‖₁ + ½ λ₂ ‖w‖², within the bounds.

Weights are by slot and output. Slot 0, the intercept, has no penalty and no bounds.
"""

from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ..compiled.lanes import LANES, span
from ..compiled.struct import Array, Struct, method
from ..features.rows import Rows
from ..methods.losses import build_loss
from ..methods.penalties import Free, build_penalty
from ..settings import Settings
from .design import Design

SPECTRUM_SLOTS = 512  # with no more than this, eigenvalues are exact


class Point(NamedTuple):
    weights: Array
    objective: float
    gradient: Array  # of the mean loss, without the penalties
    slopes: Array  # of each example's weighted loss, in its scores


class Proximal(Struct):
    penalty: Free

    @method
    def apply(self, weights: Array, steps: Array) -> None:
        for start in range(0, weights.size, LANES):
            at = span(start, weights.size - start)
            weights[at] = self.penalty.proximal(at, weights[at], steps[at])


class Problem:
    def __init__(self, settings: Settings, rows: Rows, slots: int) -> None:
        self.settings, self.rows, self.design = settings, rows, Design(rows, slots)
        self.examples, self.shape = rows.count, (slots, rows.targets.shape[1])
        self.loss, self.penalty = build_loss(settings), build_penalty(settings)
        self.penalty.rearrange(lambda _: np.zeros(slots * self.shape[1]))
        self.penalty.exempt(np.arange(self.shape[1]))
        self.ridge = settings.l2 * (np.arange(slots) > 0)[:, None]
        self.masses: Array = rows.rows["weight"].copy()
        self._proximal = Proximal(penalty=self.penalty)

    def at(self, weights: Array) -> Point:
        loss, gradient, slopes = self.design.differentiate(self.loss, weights)
        penalty = self.settings.l1 * np.abs(weights[1:]).sum() + (self.ridge * weights**2).sum() / 2
        return Point(weights, float(loss + penalty), gradient, slopes)

    def proximal(self, weights: Array, steps: Array | float) -> Array:
        """The u within the bounds that minimises step × penalty(u) + ½ ‖u - weights‖²."""
        weights = weights.copy()
        self._proximal.apply(weights, np.full(self.shape, steps))
        if (radius := self.settings.radius) and (norm := np.linalg.norm(weights[1:])) > radius:
            weights[1:] *= radius / norm
        return weights

    def residual(self, point: Point) -> float:
        """The size of the gradient, with penalties and bounds, in no feature's units. 0 at the optimum."""
        steps = self._own_steps
        moved = point.weights - self.proximal(point.weights - steps * point.gradient, steps)
        return float(np.sqrt((moved**2 / steps).sum()))

    @cached_property
    def _own_steps(self) -> Array:
        """1/L along each slot alone. A ball's projection needs one step for all."""
        squares = self.design.column_sums(self.masses / self.examples, True)
        curvatures = self.loss.bound * np.where(squares > 0, squares, 1.0)[:, None] + self.ridge
        return np.full(self.shape, 1 / (curvatures.max() if self.settings.radius else curvatures))

    def hessian(self, weights: Array) -> Array:
        """Of the smooth part, over the flattened weights."""
        (slots, outputs), (slopes, curvatures) = self.shape, self.design.curve(self.loss, weights)
        hessian, masses = np.zeros((slots, outputs, slots, outputs)), self.masses / self.examples
        for k in range(outputs):
            hessian[:, k, :, k] = self.design.gram(masses * curvatures[:, k]) + np.diagflat(self.ridge)
        if self.settings.task == "multiclass":  # softmax alone ties its outputs together
            p = slopes + (self.rows.targets[:, :1] == np.arange(outputs))
            for j, k in combinations(range(outputs), 2):
                hessian[:, j, :, k] = hessian[:, k, :, j] = self.design.gram(-masses * p[:, j] * p[:, k])
        return hessian.reshape(slots * outputs, -1)

    @cached_property
    def example_smoothness(self) -> Array:
        """Lₙ, of each example's own objective."""
        return np.asarray(self.loss.bound * self.masses * self.design.norms() + self.settings.l2)

    @cached_property
    def _spectrum(self) -> Array:
        gram = self.design.gram(self.loss.bound * self.masses / self.examples)
        return np.linalg.eigvalsh(gram + np.diagflat(self.ridge))

    @cached_property
    def smoothness(self) -> float:
        """L, the greatest curvature of the objective."""
        if self.shape[0] <= SPECTRUM_SLOTS:
            return float(self._spectrum[-1])
        vector = np.random.default_rng(0).normal(size=self.shape[0])
        for _ in range(50):  # power iteration, which nears L from below
            vector = self.design.gram_times(self.masses / self.examples, vector / np.linalg.norm(vector))
        return 1.05 * self.loss.bound * float(np.linalg.norm(vector)) + self.settings.l2

    @cached_property
    def convexity(self) -> float:
        """μ, the least curvature. Exact for a small problem with the squared loss; else what λ₂ gives."""
        exact = self.settings.loss_name == "squared" and self.shape[0] <= SPECTRUM_SLOTS
        return max(float(self._spectrum[0]), 0.0) if exact else self.settings.l2
