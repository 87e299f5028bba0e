"""A model's weights, and one update of them: `open`, `push` each part of the gradient, `close`."""

import math
from collections.abc import Callable

import numpy as np

from ..compiled.lanes import LANES, Lanes, Span, lanes, span, total, used, where
from ..compiled.struct import Array, Column, Saved, Struct, inline, method
from ..settings import Settings
from .averages import Last, build_average
from .optimizers import OPTIMIZERS, SGD
from .penalties import Free, Ridge, build_penalty


class Unbounded(Struct):
    @inline
    def moved(self, weights: "Weights", at: Span, old: Lanes, new: Lanes) -> None:
        pass

    @inline
    def project(self, weights: "Weights") -> None:
        pass


class Ball(Unbounded):
    """‖w‖ ≤ radius. An update that leaves the ball costs one pass over all the weights."""

    radius: float
    square: float  # about ‖w‖², or over it. It only says when to measure, so checkpoints need not hold it

    @inline
    def moved(self, weights: "Weights", at: Span, old: Lanes, new: Lanes) -> None:
        penalty: Ridge = weights.penalty  # type: ignore[assignment]
        self.square += total(where(used(at) & (penalty.free[at] == 0), new * new - old * old, 0.0))

    @inline
    def project(self, weights: "Weights") -> None:
        if self.square > (1 - 1e-6) * self.radius * self.radius:
            penalty: Ridge = weights.penalty  # type: ignore[assignment]
            size, self.square = len(weights.values), 0.0
            for start in range(0, size, LANES):
                at = span(start, size - start)
                self.moved(weights, at, lanes(0.0), weights.values[at])
            factor = self.radius / math.sqrt(self.square)
            for start in range(0, size if factor < 1 else 0, LANES):
                at = span(start, size - start)
                w = weights.values[at]
                weights.assign(at, w, where(penalty.free[at] > 0, w, factor * w))


class Weights(Struct):
    values: Column
    optimizer: SGD
    average: Last
    penalty: Free
    ball: Unbounded
    updates: Saved[int]
    step: Saved[float]

    def __init__(self, settings: Settings) -> None:
        self.optimizer, self.average = OPTIMIZERS[settings.optimizer](settings), build_average(settings)
        self.penalty = build_penalty(settings)
        self.ball = Ball(radius=settings.radius, square=math.inf) if settings.radius else Unbounded()

    def adopt(self, weights: Array, updates: int) -> None:
        """In place of the first updates: go on as if so many had led to these, the first weights."""
        self.values[: len(weights)], self.updates = weights, updates
        self.optimizer.adopt(len(weights), updates)
        self.average.adopt(updates)
        self.penalty.adopt(weights, updates)

    @inline
    def read(self, at: Span, served: bool) -> Lanes:
        """The iterate, or the average that is served."""
        w = self.values[at]
        return self.penalty.serve(at, w, self.average.of(at, w)) if served else w

    def served(self, count: int) -> Array:
        """The first so many weights, as they are served."""
        self._serve(served := np.empty(count))
        return served

    @method
    def _serve(self, out: Array) -> None:
        for start in range(0, len(out), LANES):
            at = span(start, len(out) - start)
            out[at] = self.read(at, True)

    @inline
    def assign(self, at: Span, old: Lanes, new: Lanes) -> None:
        self.ball.moved(self, at, old, new)
        self.average.moved(at, new - old)
        self.values[at] = new

    @inline
    def descend(self, at: Span, g: Lanes) -> None:
        w = self.values[at]
        g, updates = self.penalty.before(at, w, g, self.updates, self.step)
        direction, gain = self.optimizer.direction(at, g)
        rate = self.step * gain
        moved = self.optimizer.origin(at, w) - rate * direction
        self.assign(at, w, self.penalty.after(at, moved, rate, updates))

    @inline
    def begin(self, step: float) -> None:
        self.updates, self.step = self.updates + 1, step
        self.average.advance(self.updates)

    @inline
    def open(self, step: float) -> None:
        self.begin(step)

    @inline
    def push(self, start: int, count: int, g: Lanes) -> None:
        self.descend(span(start, count), g)

    @inline
    def close(self) -> None:
        self.ball.project(self)


class BatchedWeights(Weights):
    """Updates with the mean gradient of several examples."""

    size: int
    waiting: Saved[int]
    gradient: Column
    touched: Column
    indices: Array  # of the touched weights; the first entry counts them, or is -1 if they must be found
    offered: Saved[float]  # the least step that the waiting examples allow

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.size = settings.batch_size

    def rearrange(self, move: Callable[[Array], Array]) -> None:
        super().rearrange(move)
        self.indices = np.full(len(self.values) + 1, -1)

    @inline
    def open(self, step: float) -> None:
        self.offered = min(self.offered, step) if self.waiting else step
        if self.indices[0] < 0:
            self.indices[0] = 0
            for index in range(len(self.touched)):
                if self.touched[index]:
                    self._list(index)

    @inline
    def _list(self, index: int) -> None:
        self.indices[0] += 1
        self.indices[self.indices[0]], self.touched[index] = index, 1

    @inline
    def push(self, start: int, count: int, g: Lanes) -> None:
        self.gradient[span(start, count)] += g
        for index in range(start, start + min(count, LANES)):
            if not self.touched[index]:
                self._list(index)

    @inline
    def close(self) -> None:
        self.waiting += 1
        if self.waiting >= self.size:
            self.begin(self.offered)
            for index in self.indices[1 : self.indices[0] + 1]:
                self.descend(span(index, 1), self.gradient[span(index, 1)] / self.waiting)
                self.gradient[index] = self.touched[index] = 0
            self.waiting = self.indices[0] = 0
            self.ball.project(self)
