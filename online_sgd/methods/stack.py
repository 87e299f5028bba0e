"""A small linear model over the members' scores, learned by the online Newton step."""

import numpy as np

from ..compiled.lanes import LANES, lanes, span, total
from ..compiled.struct import Array, Saved, Struct, inline

PRIOR, DRIFT = 0.01, 1e-5


class Stack(Struct):
    """With g the gradient:  w -= P g / (1 + gᵀPg);  P -= P g gᵀP / (1 + gᵀPg), and P relaxes to the prior."""

    weights: Saved[Array]
    covariance: Saved[Array]
    gradient: Array
    gains: Array

    def __init__(self, inputs: int) -> None:
        self.weights, self.covariance = np.zeros(inputs), PRIOR * np.eye(inputs)

    def keep(self, inputs: Array) -> None:
        self.weights, self.covariance = self.weights[inputs], self.covariance[np.ix_(inputs, inputs)]
        self.gradient, self.gains = np.zeros(len(inputs)), np.zeros(len(inputs))

    @inline
    def score(self, inputs: Array, first: int) -> float:
        size, sums = len(self.weights), lanes(0.0)
        for at in range(0, size, LANES):
            sums += self.weights[span(at, size - at)] * inputs[span(first + at, size - at)]
        return float(total(sums))

    @inline
    def add(self, slope: float, inputs: Array, first: int, fresh: bool) -> None:
        """Add one output's part to the gradient."""
        size = len(self.weights)
        for start in range(0, size, LANES):
            at = span(start, size - start)
            part = slope * inputs[span(first + start, size - start)]
            self.gradient[at] = part if fresh else self.gradient[at] + part

    @inline
    def update(self, importance: float, pull: float) -> None:
        """The loss's gradient is `pull` times g."""
        size, spread = len(self.weights), lanes(0.0)
        for start in range(0, size, LANES):
            gain = other = lanes(0.0)
            for i in range(size):  # in two sums, since each addition waits for the last
                gain, other = (
                    other + self.gradient[i] * self.covariance[span(i * size + start, size - start)],
                    gain,
                )
            gain = self.gains[span(start, size - start)] = gain + other
            spread += gain * self.gradient[span(start, size - start)]
        damping = importance / (1 + importance * total(spread))
        if not 0 < damping <= importance:
            return
        for start in range(0, size, LANES):
            gain = self.gains[span(start, size - start)]
            self.weights[span(start, size - start)] -= pull * damping * gain
            for i in range(size):
                self.covariance[span(i * size + start, size - start)] -= damping * (self.gains[i] * gain)
        for i in range(size):
            self.covariance[i, i] += DRIFT - DRIFT / PRIOR * self.covariance[i, i]
