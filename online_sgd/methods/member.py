"""What the mixture asks of the models that it weighs."""

import math

import numpy as np

from ..compiled.lines import Lines
from ..compiled.struct import Array, Saved, Struct, method
from ..features.batch import LEARN
from ..features.rows import Rows
from ..features.vocabulary import Move
from .losses import Loss

RUNAWAY = 1e12  # times the target: a score past this has diverged


class Member(Struct):
    """One model, or `size` of them side by side. Its scores are rows.scores[:, column:]."""

    loss: Loss
    size: int
    outputs: int
    column: int
    diverged: Saved[bool]
    lines: Lines

    def resize(self, move: Move, outputs: int) -> None:
        raise NotImplementedError

    def settle(self) -> None:
        """Fill in any saved state that learning does not keep up, because it follows from the rest."""

    def reserve(self, features: int) -> None:
        """Make ready for rows of so many features."""

    def initialise(self, features: int, random: np.random.Generator) -> None:
        """Draw any weights that must not start at 0."""

    def start_at(self, score: float) -> None:
        """Give the one output of an untrained member this intercept."""
        raise NotImplementedError

    def adopt(self, weights: Array, examples: int) -> bool:
        """Start from weights, by slot and output, fitted to so many examples. False if it is not linear."""
        return False

    def bytes(self, slots: int, outputs: int) -> int:
        """Of the weights and their state, known before they are allocated."""
        raise NotImplementedError

    def coefficients(self, slots: int) -> Array | None:
        """The served weights, by model, slot and output, if the models are linear."""
        raise NotImplementedError

    def step_size(self) -> float:
        raise NotImplementedError

    def score(self, rows: Rows, row: int, out: Array) -> None:
        raise NotImplementedError

    def update(self, rows: Rows, row: int) -> bool:
        """Learn the row that was just scored, or say that the weights have run away."""
        raise NotImplementedError

    @method
    def process(self, rows: Rows) -> bool:
        """Score each row, and then learn it if it has a label. After diverging, every score is NaN."""
        for row in range(rows.count):
            out = rows.scores[row, self.column : self.column + self.size * self.outputs]
            if len(self.lines.starts):
                for run in rows.runs[rows.of(min(row + 1, rows.count - 1))]:
                    self.lines.load(run.slot)
            if not self.diverged:
                self.score(rows, row, out)
                if rows.rows[row].action & LEARN:
                    self.diverged = not self.update(rows, row)
            if self.diverged:
                out[:] = math.nan
        return True
