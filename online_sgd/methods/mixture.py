"""The prediction that is served: the members' own, weighed by how well they have predicted."""

import math

import numpy as np

from ..compiled.runtime import release_gil, take_gil
from ..compiled.struct import Array, Saved, Struct, inline, method
from ..features.batch import LEARN, SCORE
from ..features.rows import Rows
from ..settings import Settings
from .losses import Loss, build_loss

SHARE = 1e-3  # of the weight is spread evenly at each example, so that a loser can come back


class Mixture(Struct):
    loss: Loss
    regression: bool
    binary: bool
    weights: Saved[Array]
    losses: Saved[Array]
    noise: Saved[float]
    predictions: Array
    scratch: Array
    ledger: Saved[Array]

    def __init__(self, settings: Settings, members: int) -> None:
        self.loss = build_loss(settings)
        self.regression, self.binary = settings.task == "regression", settings.task == "binary"
        self.weights, self.losses = np.full(members, 1 / members), np.zeros(members)

    def recent_losses(self) -> list[float]:
        return self.losses.tolist() if len(self.losses) > 1 else []

    def resize(self, keep: Array, outputs: int) -> None:
        self.weights, self.losses = self.weights[keep], self.losses[keep]
        self.predictions, self.scratch = np.zeros((len(keep), outputs)), np.zeros(outputs)
        self.ledger = np.zeros((0, 1), np.float32)

    @method
    def process(self, rows: Rows) -> bool:
        thread, outputs = release_gil(rows.count), self.predictions.shape[1]
        alive = True
        for row in range(rows.count):
            served = rows.served[row]
            served[:] = 0
            mass = 0.0
            for m in range(len(self.weights)):
                scores = rows.scores[row, m * outputs : (m + 1) * outputs]
                if abs(scores[0]) < np.inf:
                    self.loss.predict(scores, self.predictions[m])
                    mass += self.weights[m]
                    for k in range(outputs):
                        served[k] += self.weights[m] * self.predictions[m, k]
            alive = alive and mass > 0
            for k in range(outputs):
                served[k] /= mass
            if rows.rows[row].action & LEARN and len(self.weights) > 1:
                self.weigh(rows, row)
            for k in range(outputs if self.regression else 0):
                served[k] = rows.centres[row, k] + rows.spreads[row, k] * served[k]
        take_gil(thread)
        return alive

    @inline
    def weigh(self, rows: Rows, row: int) -> None:
        y, mass = rows.targets[row], 0.0
        if self.regression:
            self.noise += 0.01 * (self.loss.total(rows.served[row], y) - self.noise)
        for m in range(len(self.weights)):
            p = self.predictions[m]
            if self.regression:
                like = (1 + self.loss.total(p, y) / (4 * self.noise + 1e-300)) ** -2.5
            else:
                like = p[int(y[0])] if not self.binary else p[0] if y[0] else 1 - p[0]
            self.weights[m] *= like + 1e-9
            mass += self.weights[m]
        for m in range(len(self.weights)):
            self.weights[m] = (1 - SHARE) * self.weights[m] / mass + SHARE / len(self.weights)
