"""The examples as a matrix X, with a row for each and a column for each slot. It is never stored densely."""

from typing import Any

import numpy as np

from ..compiled.lanes import Lanes, Span, lanes, span
from ..compiled.struct import Array, Struct, inline, method
from ..features.rows import Rows
from ..methods.linear import Linear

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

    def __init__(self, rows: Rows, slots: int) -> None:
        self.rows, self.slots, self.linear = rows, slots, Linear()
        self.plain = Plain(values=np.zeros(0), sums=np.zeros(0))

    def times(self, weights: Array) -> Array:
        """X W"""
        scores = np.empty((self.rows.count, weights.shape[1]))
        self.linear.width, self.plain.values = weights.shape[1], weights.ravel()
        self._forward(scores)
        return scores

    def transposed_times(self, slopes: Array) -> Array:
        """Xᵀ S"""
        self.linear.width, self.plain.sums = slopes.shape[1], np.zeros(self.slots * slopes.shape[1])
        self._backward(slopes)
        return self.plain.sums.reshape(self.slots, -1)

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
    def _forward(self, scores: Array) -> None:
        for row in range(self.rows.count):
            self.linear.forward(self.plain, self.rows, row, False, scores[row])

    @method
    def _backward(self, slopes: Array) -> None:
        for row in range(self.rows.count):
            self.linear.backward(self.plain, self.rows, row, slopes[row])

    @inline
    def _values(self, row: int, run: Any) -> Lanes:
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
