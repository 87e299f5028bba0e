"""The examples as a matrix X, with a row for each and a column for each slot. It is never stored densely."""

import numpy as np

from ..compiled.lanes import Lanes, Span, lanes, span
from ..compiled.struct import Array, Entry, Struct, inline, method
from ..features.rows import Rows
from ..methods.linear import Linear
from ..methods.losses import Loss

BLOCK_VALUES = 1 << 18


class Plain(Struct):
    """Stands in for a model's Weights: reads `values`, and adds up in `sums` what is pushed."""

    values: Array
    sums: Array

    @inline
    def read(self, at: Span, served: bool) -> Lanes:
        return self.values[at]

    @inline
    def push(self, start: int, count: int, g: Lanes) -> None:
        self.sums[span(start, count)] += g


class Design(Struct):
    rows: Rows
    slots: int
    linear: Linear
    plain: Plain
    scores: Array

    def __init__(self, rows: Rows, slots: int) -> None:
        self.rows, self.slots, self.linear = rows, slots, Linear()
        self.plain = Plain()
        self._load(np.zeros((slots, 1)))

    def differentiate(self, loss: Loss, weights: Array) -> tuple[float, Array, Array]:
        """The mean of the weighted losses, its gradient, and each one's slopes in its scores."""
        slopes = np.empty((self.rows.count, weights.shape[1]))
        self._load(weights)
        total = self._differentiate(loss, slopes)
        return total / len(slopes), self.plain.sums.reshape(weights.shape) / len(slopes), slopes

    def curve(self, loss: Loss, weights: Array) -> tuple[Array, Array]:
        """The slopes and the curvatures of each example's loss, before its weight."""
        slopes, curvatures = np.empty((2, self.rows.count, weights.shape[1]))
        self._load(weights)
        self._curve(loss, slopes, curvatures)
        return slopes, curvatures

    def gram_times(self, factors: Array, vector: Array) -> Array:
        """Xᵀ diag(factors) X vector"""
        self._load(vector[:, None])
        self._gram_times(factors)
        return self.plain.sums

    def _load(self, weights: Array) -> None:
        self.plain.values, self.plain.sums = weights.ravel(), np.zeros(weights.size)
        self.linear.width, self.scores = weights.shape[1], np.zeros(weights.shape[1])

    def gram(self, factors: Array) -> Array:
        """Xᵀ diag(factors) X"""
        gram, size = np.zeros((self.slots, self.slots)), max(256, BLOCK_VALUES // self.slots)
        for start in range(0, self.rows.count, size):
            block = np.zeros((min(size, self.rows.count - start), self.slots))
            self._fill(start, block)
            gram += block.T @ (factors[start : start + size, None] * block)
        return gram

    def norms(self) -> Array:
        """‖x‖² of each row."""
        self._norms(norms := np.empty(self.rows.count))
        return norms

    def column_sums(self, factors: Array, squares: bool) -> Array:
        """For each slot, the sum of the factors of the rows that have it; perhaps each times x²."""
        self._column_sums(np.ascontiguousarray(factors), squares, sums := np.zeros(self.slots))
        return sums

    @method
    def _differentiate(self, loss: Loss, slopes: Array) -> float:
        rows, total, lost = self.rows, 0.0, 0.0
        for row in range(rows.count):
            self.linear.forward(self.plain, rows, row, False, self.scores)
            loss.gradient(self.scores, rows.targets[row], slopes[row])
            for k in range(len(self.scores)):
                slopes[row, k] *= rows.rows[row].weight
            self.linear.backward(self.plain, rows, row, slopes[row])
            # Kahan's sum, since Newton's last steps are judged by the last digits.
            term = rows.rows[row].weight * loss.total(self.scores, rows.targets[row]) - lost
            total, lost = total + term, (total + term) - total - term
        return total

    @method
    def _curve(self, loss: Loss, slopes: Array, curvatures: Array) -> None:
        for row in range(self.rows.count):
            self.linear.forward(self.plain, self.rows, row, False, self.scores)
            loss.derivatives(self.scores, self.rows.targets[row], slopes[row], curvatures[row])

    @method
    def _gram_times(self, factors: Array) -> None:
        for row in range(self.rows.count):
            self.linear.forward(self.plain, self.rows, row, False, self.scores)
            self.scores[0] *= factors[row]
            self.linear.backward(self.plain, self.rows, row, self.scores)

    @inline
    def _values(self, row: int, run: Entry) -> Lanes:
        return self.rows.values[span(self.rows.rows[row].value + run.offset, run.size)]

    @method
    def _fill(self, start: int, block: Array) -> None:
        for row in range(start, start + len(block)):
            for run in self.rows.runs[self.rows.of(row)]:
                block[row - start][span(run.slot, run.size)] += self._values(row, run)

    @method
    def _norms(self, norms: Array) -> None:
        for row in range(self.rows.count):
            norms[row] = self.rows.norm(row)

    @method
    def _column_sums(self, factors: Array, squares: bool, sums: Array) -> None:
        for row in range(self.rows.count):
            for run in self.rows.runs[self.rows.of(row)]:
                x = self._values(row, run) if squares else lanes(1.0)
                sums[span(run.slot, run.size)] += factors[row] * x * x
