"""The affine map from a row's features to `width` outputs: a linear model, or a network's first layer."""

from typing import Protocol

import numpy as np

from ..compiled.lanes import LANES, Lanes, Span, lanes, span, total
from ..compiled.struct import Array, Struct, inline
from ..features.rows import Rows
from ..features.vocabulary import Move
from .weights import Weights


class Store(Protocol):
    """Where weights are read, and their gradient goes: a model's Weights, or a solver's."""

    def read(self, at: Span, served: bool) -> Lanes: ...

    def push(self, start: int, count: int, g: Lanes, /) -> None: ...


class Linear(Struct):
    """Slot i's weights are weights[head + i * width:][:width]."""

    width: int
    head: int

    def size(self, slots: int, outputs: int) -> int:
        """How many weights it has."""
        return slots * outputs

    def resize(self, weights: Weights, move: Move, outputs: int, head: int = 0) -> None:
        weights.rearrange(move.columns(self.width, outputs, self.head, head))
        weights.penalty.exempt(head + np.arange(outputs))
        self.width, self.head = outputs, head

    def intercept(self) -> int:
        """The index of the first output's."""
        return self.head

    def initialise(self, weights: Weights, features: int, random: np.random.Generator) -> None:
        pass

    @inline
    def forward(self, weights: Store, rows: Rows, row: int, served: bool, out: Array) -> None:
        first, width = rows.rows[row].value, self.width
        if width == 1:  # lanes run across the features
            sums = lanes(0.0)
            for run in rows.runs[rows.of(row)]:
                if run.size == 1:  # compiled apart, a lone feature reads only its own cache line
                    sums += rows.values[first + run.offset] * weights.read(
                        span(self.head + run.slot, 1), served
                    )
                else:
                    x = rows.values[span(first + run.offset, run.size)]
                    sums += x * weights.read(span(self.head + run.slot, run.size), served)
            out[0] = total(sums)
            return
        for output in range(0, width, LANES):
            sums = lanes(0.0)
            for run in rows.runs[rows.of(row)]:
                for i in range(run.size):
                    at = span(self.head + (run.slot + i) * width + output, width - output)
                    sums += rows.values[first + run.offset + i] * weights.read(at, served)
            out[span(output, width - output)] = sums

    @inline
    def backward(self, weights: Store, rows: Rows, row: int, slopes: Array) -> None:
        """Push the gradient of the weights, given that of the outputs of the last `forward`."""
        first, width = rows.rows[row].value, self.width
        for run in rows.runs[rows.of(row)]:
            if width == 1 and run.size == 1:
                weights.push(self.head + run.slot, 1, lanes(slopes[0] * rows.values[first + run.offset]))
                continue
            if width == 1:
                g = slopes[0] * rows.values[span(first + run.offset, run.size)]
                weights.push(self.head + run.slot, run.size, g)
                continue
            for i in range(run.size):
                x, start = rows.values[first + run.offset + i], self.head + (run.slot + i) * width
                for output in range(0, width, LANES):
                    weights.push(start + output, width - output, x * slopes[span(output, width - output)])
