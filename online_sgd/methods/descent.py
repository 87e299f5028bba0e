"""A linear model or a network, learned by a first-order method."""

import math

import numpy as np

from ..compiled.lanes import zeros
from ..compiled.lines import Lines
from ..compiled.struct import Array, inline, method
from ..features.rows import Rows
from ..features.vocabulary import Move
from ..settings import Settings
from .averages import Lagging
from .linear import Linear
from .losses import build_loss
from .member import RUNAWAY, Member
from .network import Network
from .schedules import Constant, Restraint, build_schedule
from .weights import BatchedWeights, Weights


class Descent(Member):
    model: Linear | Network
    weights: Weights
    schedule: Constant
    restraint: Restraint
    averaged: bool
    batch_size: int
    scores: Array  # the iterate's
    slopes: Array
    trial: Array

    def __init__(self, settings: Settings) -> None:
        self.size, self.loss, self.batch_size = 1, build_loss(settings), settings.batch_size
        self.lines = Lines()
        self.model = Network(settings) if settings.hidden or settings.conv else Linear()
        self.weights = (BatchedWeights if settings.batch_size > 1 else Weights)(settings)
        self.schedule, self.restraint = build_schedule(settings, self.loss), Restraint(settings, self.loss)
        self.averaged = isinstance(self.weights.average, Lagging) or settings.l1 > 0

    def resize(self, move: Move, outputs: int) -> None:
        self.model.resize(self.weights, move, outputs)
        self.outputs = outputs
        self.scores, self.slopes, self.trial = (zeros(outputs) for _ in range(3))

    def initialise(self, features: int, random: np.random.Generator) -> None:
        self.model.initialise(self.weights, features, random)

    def start_at(self, score: float) -> None:
        self.weights.values[self.model.intercept()] = score

    def adopt(self, weights: Array, examples: int) -> bool:
        if isinstance(self.model, Network):
            return False
        self.weights.adopt(weights.ravel(), math.ceil(examples / self.batch_size))
        self.schedule.adopt(examples)
        return True

    def bytes(self, slots: int, outputs: int) -> int:
        return 8 * self.model.size(slots, outputs) * len(list(self.walk("column")))

    def coefficients(self, slots: int) -> Array | None:
        if isinstance(self.model, Network):
            return None
        return self.weights.served(slots * self.outputs).reshape(1, slots, self.outputs)

    def step_size(self) -> float:
        return self.weights.step

    @inline
    def score(self, rows: Rows, row: int, out: Array) -> None:
        self.model.forward(self.weights, rows, row, True, out)

    @inline
    def update(self, rows: Rows, row: int) -> bool:
        weights, targets = self.weights, rows.targets[row]
        if self.averaged:
            self.model.forward(weights, rows, row, False, self.scores)
        for k in range(self.outputs):
            if not self.averaged:
                self.scores[k] = rows.scores[row, self.column + k]
            if not abs(self.scores[k]) < RUNAWAY * (1 + abs(targets[k])):
                return False
        self.loss.gradient(self.scores, targets, self.slopes)
        for k in range(self.outputs):
            self.slopes[k] *= rows.rows[row].weight
        step = self.schedule.at(weights.updates + 1, self, rows, row)
        weights.open(self.restraint.apply(step, rows, row))
        self.model.backward(weights, rows, row, self.slopes)
        weights.close()
        return True

    @method
    def loss_after(self, step: float, rows: Rows, row: int) -> float:
        """This row's loss after a plain gradient step of a linear model; or as it is, for a step of 0."""
        for k in range(self.outputs):
            self.trial[k] = self.scores[k] - step * self.slopes[k] * rows.norm(row)
        return float(rows.rows[row].weight * self.loss.total(self.trial, rows.targets[row]))
