"""The step of SVRG and SAGA: w = prox(w - α (gₙ(w) - gₙ remembered + the mean of all remembered)).

A linear model's gₙ is a slope times xₙ, so only slopes are remembered. A step moves only the weights of the
features present, and takes the mean and the penalty 1 / P(present) times, which is right on average.
"""

import numpy as np

from ..compiled.lanes import LANES, Lanes, Span, span
from ..compiled.memory import prefetch
from ..compiled.runtime import release_gil, take_gil
from ..compiled.struct import Array, Struct, inline, method
from ..features.rows import Rows
from ..methods.averages import Last
from ..methods.linear import Linear
from ..methods.losses import Loss
from ..methods.penalties import Free
from .problem import Point, Problem

AHEAD = 4  # steps


class Reduced(Struct):
    rows: Rows
    linear: Linear
    loss: Loss
    penalty: Free
    average: Last
    step: float
    refresh: bool  # remember each slope as it is met
    boosts: Array
    table: Array
    values: Array
    mean: Array
    reaches: Array  # α / P(present)
    # Of the example at hand:
    stride: float
    share: float
    scores: Array
    slopes: Array

    def __init__(self, problem: Problem, step: float, chances: Array, boosts: Array, refresh: bool) -> None:
        outputs = problem.shape[1]
        self.rows, self.loss, self.penalty = problem.rows, problem.loss, problem.penalty
        self.linear, self.step, self.boosts, self.refresh = Linear(width=outputs), step, boosts, refresh
        present = problem.design.column_sums(chances, False)
        self.reaches = np.repeat(step / np.where(present > 0, present, 1.0), outputs)
        self.table, self.scores, self.slopes = np.zeros((0, outputs)), np.zeros(outputs), np.zeros(outputs)

    def remember(self, point: Point, average: Last | None = None) -> None:
        """Start from this point, with its gradients."""
        self.values, self.mean, self.table = (
            point.weights.flatten(),
            point.gradient.flatten(),
            point.slopes.copy(),
        )
        self.average = average or Last()
        self.average.rearrange(lambda _: np.zeros(len(self.values)))

    def follow(self, order: Array) -> Array:
        """Take a step for each of these examples, and return the average of the iterates."""
        self._follow(order, weights := np.empty((len(self.values) // len(self.scores), len(self.scores))))
        return weights

    @method
    def _follow(self, order: Array, weights: Array) -> None:
        thread, rows = release_gil(len(order)), self.rows
        self.share = self.refresh / rows.count
        for index, row in enumerate(order):
            self._fetch(
                order[min(index + AHEAD, len(order) - 1)], order[min(index + 2 * AHEAD, len(order) - 1)]
            )
            self.linear.forward(self, rows, row, False, self.scores)
            self.loss.gradient(self.scores, rows.targets[row], self.slopes)
            for k in range(len(self.slopes)):
                slope = rows.rows[row].weight * self.slopes[k]
                self.slopes[k] = slope - self.table[row, k]
                if self.refresh:
                    self.table[row, k] = slope
            self.stride = self.step * self.boosts[row]
            self.average.advance(index + 1)
            self.linear.backward(self, rows, row, self.slopes)
        for start in range(0, weights.size, LANES):
            at = span(start, weights.size - start)
            weights[at] = self.penalty.serve(at, self.values[at], self.average.of(at, self.values[at]))
        take_gil(thread)

    @inline
    def _fetch(self, soon: int, later: int) -> None:
        """Examples come in random order, so each would wait for memory several times over."""
        rows, outputs = self.rows, len(self.slopes)
        prefetch(rows.rows, later)
        prefetch(rows.rows, later + 1)
        prefetch(self.boosts, soon)
        prefetch(self.table, soon * outputs)
        prefetch(rows.targets, soon * outputs)
        row = rows.rows[soon]
        for line in range(min(row.last - row.first + 1, 16)):
            prefetch(rows.values, row.value + LANES * line)
            prefetch(rows.runs, row.first + 5 * line)

    @inline
    def read(self, at: Span, served: bool) -> Lanes:
        return self.values[at]

    @inline
    def push(self, start: int, count: int, change: Lanes) -> None:
        at = span(start, count)
        w, mean, reach = self.values[at], self.mean[at], self.reaches[at]
        moved = self.penalty.proximal(at, w - self.stride * change - reach * mean, reach)
        self.average.moved(at, moved - w)
        self.values[at], self.mean[at] = moved, mean + self.share * change
