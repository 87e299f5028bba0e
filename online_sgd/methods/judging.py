"""How a race reads scores and judges its contenders, in regression and in classification."""

import math

import numpy as np

from ..compiled.lanes import LANES, clip, lanes, span
from ..compiled.struct import Array, Saved, inline
from ..features.rows import Rows
from ..settings import Settings
from .mixture import Mixture
from .race import BASE, HEDGE, RECENT, RIVALS, Race

SURE = 14.0  # the greatest log-odds
TALLY = 32  # examples between updates of the recent log losses


class RegressionRace(Race):
    noise: Saved[float]  # the hedge's recent loss, in scaled units
    square: Saved[float]  # and its recent squared error, in the label's

    @inline
    def score_of(self, rows: Rows, row: int, k: int, score: float) -> float:
        return float(rows.centres[row, k] + rows.spreads[row, k] * score)

    @inline
    def predict(self, card: Array, first: int, count: int) -> None:
        for k in range(self.outputs):
            for start in range(first, first + count, LANES):
                left = first + count - start
                scores = card[k * self.line + BASE] + card[span(k * self.line + HEDGE + start, left)]
                self.predictions[span(k * len(self.fits) + start, left)] = scores

    @inline
    def invert(self, prediction: float) -> float:
        return prediction

    @inline
    def truth(self, rows: Rows, row: int, k: int) -> float:
        """The label, tamed if it was wild."""
        return float(rows.centres[row, k] + rows.spreads[row, k] * rows.targets[row, k])

    @inline
    def judge(self, rows: Rows, row: int) -> float:
        """The likelihood is Student's, so that one large error does not decide everything."""
        fits, size, square = self.fits, len(self.fits), 0.0
        fits[:] = 0
        for k in range(self.outputs):
            centre, spread, target = rows.centres[row, k], rows.spreads[row, k], rows.targets[row, k]
            square += (self.predictions[k, 0] - self.truth(rows, row, k)) ** 2 / self.outputs
            for at in range(size if spread > 0 else 0):
                fits[at] += self.loss.value((self.predictions[k, at] - centre) * (1 / spread), target)
            self._tally(rows, row, k)
        if not fits[0] > 0:
            return 0.0
        rate = max(1 / self.weighed, 0.01) if self.noise else 1.0
        self.noise += rate * (fits[0] - self.noise)
        self.square += rate * (square - self.square)
        for start in range(0, size, LANES):
            at = span(start, size - start)
            fits[at] = 1 / math.sqrt(1 + clip(fits[at] / (4 * self.noise), 0.0, 1e60))
        return self.square

    @inline
    def _tally(self, rows: Rows, row: int, k: int) -> None:
        size, label, rate = len(self.fits), rows.labels[row, k], 1 / min(self.weighed, RECENT) / self.outputs
        rows.rows[row].plain_loss += min(abs(self.predictions[k, RIVALS] - label), 1e140) ** 2
        for start in range(0, size, LANES):
            at = span(start, size - start)
            error = clip(self.predictions[span(k * size + start, size - start)] - label, -1e140, 1e140)
            self.losses[at] += rate * (error * error - self.losses[at]) + 1e-280


class ClassRace(Race):
    logistic: bool  # whether scores are log-odds already
    likelihoods: Saved[Array]  # by contender, of the examples since `losses` was updated

    def __init__(self, settings: Settings, members: int) -> None:
        super().__init__(settings, members)
        self.logistic = settings.loss_name in ("logistic", "softmax")
        self.likelihoods = np.ones(RIVALS + members)

    def resize(self, keep: Array, outputs: int) -> None:
        super().resize(keep, outputs)
        self.likelihoods = self.likelihoods[np.concatenate([np.arange(RIVALS), RIVALS + keep])]

    @inline
    def score_of(self, rows: Rows, row: int, k: int, score: float) -> float:
        if self.binary:
            return min(max(score, -SURE), SURE) if self.logistic else self.invert(self.loss.link(score))
        return score

    @inline
    def predict(self, card: Array, first: int, count: int) -> None:
        line, size = self.line, len(self.fits)
        for start in range(first, first + count, LANES):
            left = first + count - start
            if self.binary:
                scores = clip(card[BASE] + card[span(HEDGE + start, left)], -SURE, SURE)
                self.predictions[span(start, left)] = 1 / (1 + math.exp(-scores))
                continue
            top, mass = lanes(-np.inf), lanes(0.0)
            for k in range(self.outputs):
                top = max(top, card[k * line + BASE] + card[span(k * line + HEDGE + start, left)])
            for k in range(self.outputs):
                at = span(k * line + HEDGE + start, left)
                scores = max(card[k * line + BASE] + card[at] - top, -SURE)
                if first:  # the members' scores, as they came: keep them bounded for the stack
                    card[at] = scores
                odds = self.predictions[span(k * size + start, left)] = math.exp(scores)
                mass += odds
            for k in range(self.outputs):
                self.predictions[span(k * size + start, left)] /= mass

    @inline
    def invert(self, prediction: float) -> float:
        odds = prediction / (1 - prediction) if self.binary else prediction
        return min(max(math.log(odds), -SURE), SURE)

    @inline
    def truth(self, rows: Rows, row: int, k: int) -> float:
        return float(rows.labels[row, 0]) if self.binary else 1.0 if rows.labels[row, 0] == k else 0.0

    @inline
    def judge(self, rows: Rows, row: int) -> float:
        """The likelihood is taken to the power ¼, which keeps more members in play."""
        size, label = len(self.fits), int(rows.labels[row, 0])
        for start in range(0, size, LANES):
            at = span(start, size - start)
            chance = self.predictions[at if self.binary else span(label * size + start, size - start)]
            chance = 1 - chance if self.binary and not label else chance
            self.fits[at], self.likelihoods[at] = math.sqrt(math.sqrt(chance)), self.likelihoods[at] * chance
        rows.rows[row].plain_loss = -4 * math.log(self.fits[RIVALS])
        for at in range(size if self.weighed % TALLY == 0 else 0):
            loss, self.likelihoods[at] = -math.log(self.likelihoods[at]) / TALLY, 1.0
            self.losses[at] += (loss - self.losses[at]) * TALLY / min(self.weighed, RECENT)
        return 1.0


def build_mixture(settings: Settings, members: int) -> Mixture:
    if members == 1:
        return Mixture(settings, members)
    return (RegressionRace if settings.task == "regression" else ClassRace)(settings, members)
