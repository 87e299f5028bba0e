"""Online Newton in its Kalman form, for up to eight priors and drifts side by side, one in each lane.

    P += drift;  w -= P x g / (1 + h xᵀPx);  P -= P x xᵀP h / (1 + h xᵀPx)

where g and h are the loss's slope and curvature. P is a full matrix over the first `block` slots, and
diagonal over the rest. Each output has its own.
"""

from collections.abc import Sequence

import numpy as np

from ..compiled.lanes import LANES, lanes, maximum, span, where
from ..compiled.struct import Array, Column, Saved, inline
from ..features.rows import Rows
from ..features.vocabulary import Move
from ..settings import Settings
from .losses import build_loss
from .member import Member

STRIDE = 4.0  # one example moves a classifier's score by at most this


class Newton(Member):
    priors: Array
    drifts: Array
    block: int
    classifier: bool
    means: Column  # by slot, output and lane
    variances: Column  # 0 stands for the prior
    covariances: Saved[Array]  # by output, slot, slot and lane
    # Left by `score` for `update`, by output and lane.
    gains: Array  # P x, for each slot of the block too
    scores: Array
    spreads: Array  # xᵀPx
    slopes: Array
    curvatures: Array
    scratch: Array

    def __init__(self, runners: Sequence[Settings], block: int) -> None:
        self.size, self.block, self.loss = len(runners), block, build_loss(runners[0])
        self.classifier = runners[0].task != "regression"
        self.priors = np.resize([runner.prior for runner in runners], LANES)
        self.drifts = np.resize([runner.drift for runner in runners], LANES)
        self.covariances = np.zeros(0)

    def resize(self, move: Move, outputs: int) -> None:
        block = self.block
        self.rearrange(move.columns(self.outputs * LANES, outputs * LANES))
        old = self.covariances.reshape(self.outputs, block, block, LANES)
        new = np.tile(np.eye(block)[:, :, None] * self.priors, (outputs, 1, 1, 1))
        stay = move.keep[move.keep < block]
        new[: self.outputs, : len(stay), : len(stay)] = old[:, stay][:, :, stay]
        self.covariances, self.outputs = new.reshape(-1), outputs
        self.gains, self.scratch = np.zeros(outputs * block * LANES), np.zeros((3, outputs))
        self.scores, self.spreads, self.slopes, self.curvatures = (
            np.zeros((outputs, LANES)) for _ in range(4)
        )

    def bytes(self, slots: int, outputs: int) -> int:
        return 8 * LANES * outputs * (2 * slots + self.block**2)

    def coefficients(self, slots: int) -> Array | None:
        return self.means.reshape(-1, self.outputs, LANES)[:slots, :, : self.size].transpose(2, 0, 1)

    def step_size(self) -> float:
        """The intercept's variance, which plays the part of a step."""
        return float(self.covariances[0] if self.block else self.variances[0])

    @inline
    def score(self, rows: Rows, row: int, out: Array) -> None:
        first, block, every = rows.rows[row].value, self.block, span(0, LANES)
        for k in range(self.outputs):
            gains = self.gains[k * block * LANES : (k + 1) * block * LANES]
            gains[:] = 0
            score = spread = lanes(0.0)
            for run in rows.runs[rows.of(row)]:
                for i in range(run.size):
                    slot, x = run.slot + i, rows.values[first + run.offset + i]
                    at = span((slot * self.outputs + k) * LANES, LANES)
                    score += x * self.means[at]
                    if slot >= block:
                        spread += x * x * self._variance(at)
                        continue
                    line = (k * block + slot) * block * LANES
                    for j in range(0, block * LANES, LANES):
                        gains[span(j, LANES)] += x * self.covariances[span(line + j, LANES)]
            for run in rows.runs[rows.of(row)]:
                for i in range(min(run.size, block - run.slot)):
                    spread += rows.values[first + run.offset + i] * gains[span((run.slot + i) * LANES, LANES)]
            self.scores[k][every], self.spreads[k][every] = score, maximum(spread, 0.0)
            for lane in range(self.size):
                out[lane * self.outputs + k] = self.loss.temper(self.scores[k, lane], self.spreads[k, lane])

    @inline
    def _variance(self, at: Array) -> Array:
        variance = self.variances[at]
        return where(variance > 0, variance, self.priors[span(0, LANES)])

    @inline
    def update(self, rows: Rows, row: int) -> bool:
        first, block, outputs, every = rows.rows[row].value, self.block, self.outputs, span(0, LANES)
        for lane in range(self.size):
            served = rows.scores[row, self.column + lane * outputs : self.column + (lane + 1) * outputs]
            self.loss.derivatives(served, rows.targets[row], self.scratch[0], self.scratch[1])
            for k in range(outputs):
                if not abs(served[k]) < np.inf:
                    return False
                self.slopes[k, lane], self.curvatures[k, lane] = self.scratch[0, k], self.scratch[1, k]
        weight, drifts = rows.rows[row].weight, self.drifts[every]
        for k in range(outputs):
            g, h = weight * self.slopes[k][every], weight * self.curvatures[k][every]
            if self.classifier:  # a confident mistake has next to no curvature
                h = maximum(h, abs(g) / STRIDE)
            damping = 1 / (1 + h * self.spreads[k][every])
            g, h = g * damping, h * damping
            for run in rows.runs[rows.of(row)]:
                for i in range(run.size):
                    slot, x = run.slot + i, rows.values[first + run.offset + i]
                    if slot >= block:
                        at = span((slot * outputs + k) * LANES, LANES)
                        variance = self._variance(at)
                        self.means[at] -= g * x * variance
                        self.variances[at] = maximum(variance * (1 - h * x * x * variance), 1e-30) + drifts
            gains = self.gains[k * block * LANES : (k + 1) * block * LANES]
            for slot in range(block):
                gain, line = gains[span(slot * LANES, LANES)], (k * block + slot) * block * LANES
                self.means[span((slot * outputs + k) * LANES, LANES)] -= g * gain
                for j in range(0, block * LANES, LANES):
                    self.covariances[span(line + j, LANES)] -= h * (gain * gains[span(j, LANES)])
            for run in rows.runs[rows.of(row)]:
                for slot in range(run.slot, min(run.slot + run.size, block)):
                    self.covariances[span(((k * block + slot) * block + slot) * LANES, LANES)] += drifts
        return True
