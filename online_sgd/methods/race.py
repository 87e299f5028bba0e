"""A mixture of several members, weighed by their test-then-train loss.

The hedge is their mean under exponential weights. The stack corrects it, by a linear model of how each
member differs from it and of its latest errors. What is served is those two, weighed in the same way.
"""

import math

import numpy as np

from ..compiled.lanes import LANES, Lanes, clip, lanes, maximum, span, sqrt, total
from ..compiled.struct import Array, Saved, function, inline
from ..features.rows import Rows
from ..settings import Settings

from .mixture import Mixture
from .stack import Stack

SHARE = 2e-4  # of the weight is spread evenly at each example, so that a loser can come back
SURE = 14.0  # the greatest log-odds
TALLY = 32  # examples between updates of the members' recent losses

# A line of a card. Scores are log-odds, or in the label's units. From HEDGE on they are contenders, kept as
# differences from the BASE; and from MEMBERS on, with the EXTRAS that follow, they are the stack's inputs.
SERVED, CLOCK, BASE, HEDGE, STACK, MEMBERS = range(6)
EXTRAS = 3
RIVALS = MEMBERS - HEDGE


@function
def exp(z: Lanes) -> Lanes:
    """To six digits, for |z| ≤ 2 SURE: a short series at z / 256, squared eight times."""
    z = z / 256
    power = 1 + z * (1 + z * (1 / 2 + z * (1 / 6 + z * (1 / 24 + z / 120))))
    for _ in range(8):
        power = power * power
    return power


class Race(Mixture):
    stack: Stack
    stacking: bool
    trust: Saved[float]  # the stack's share in what is served
    losses: Saved[Array]  # each contender's, lately
    errors: Saved[Array]  # by output, the hedge's last one and their recent mean
    weighed: Saved[int]
    heaviest: Saved[float]  # of the examples' own weights, lately
    alive: Array
    predictions: Array  # by output and contender
    fits: Array  # by contender, the likelihood of the label, tempered
    slopes: Array

    def __init__(self, settings: Settings, members: int) -> None:
        super().__init__(settings, members)
        self.stack, self.stacking = (
            Stack(members + EXTRAS),
            not self.regression or settings.loss_name == "squared",
        )
        self.trust, self.line, self.ledger = (
            0.5,
            MEMBERS + members + EXTRAS,
            np.zeros((0, MEMBERS + members + EXTRAS)),
        )
        self.losses, self.errors = np.zeros(RIVALS + members), np.zeros((0, 2))

    def resize(self, keep: Array, outputs: int) -> None:
        inputs = np.concatenate([keep, len(self.weights) + np.arange(EXTRAS)])
        if len(keep) < len(self.weights):
            self.weights = self.weights[keep] / self.weights[keep].sum()
        self._resize_cards(np.concatenate([np.arange(MEMBERS), MEMBERS + inputs]), outputs)
        self.stack.keep(inputs)
        self.losses = self.losses[np.concatenate([np.arange(RIVALS), RIVALS + keep])]
        self.errors = np.pad(self.errors, ((0, outputs - len(self.errors)), (0, 0)))
        self.alive, self.fits, self.slopes = np.ones(len(keep)), np.zeros(len(self.losses)), np.zeros(outputs)
        self.predictions = np.zeros((outputs, len(self.losses)))

    def favour(self, members: Array) -> None:
        self.weights = (1 - SHARE) * members / members.sum() + SHARE / len(members)
        self.stack.covariance /= 100

    def recent_losses(self) -> list[float]:
        return [float(loss) for loss in self.losses[RIVALS:]]

    # What differs between regression and classification.

    def score_of(self, rows: Rows, row: int, k: int, score: float) -> float:
        """A member's score, in the card's units."""
        raise NotImplementedError

    def predict(self, card: Array, first: int, count: int) -> None:
        """Fill in the predictions of so many contenders."""
        raise NotImplementedError

    def invert(self, prediction: float) -> float:
        """The score that predicts this."""
        raise NotImplementedError

    def judge(self, rows: Rows, row: int, card: Array) -> float:
        """Fill in `fits` and `losses`, and return the unit of an error's square."""
        raise NotImplementedError

    def truth(self, rows: Rows, row: int, k: int) -> float:
        raise NotImplementedError

    @inline
    def serve(self, rows: Rows, row: int, card: Array) -> bool:
        members, outputs, line = len(self.weights), len(self.slopes), self.line
        mass = 0.0
        for m in range(members):
            self.alive[m] = not math.isnan(rows.scores[row, m * outputs])
            mass += self.alive[m] * self.weights[m]
        for k in range(outputs):
            card[k * line + BASE] = card[k * line + HEDGE] = 0.0
            for m in range(members):
                score = rows.scores[row, m * outputs + k] if self.alive[m] else 0.0
                card[k * line + MEMBERS + m] = self.score_of(rows, row, k, score)
        self.predict(card, RIVALS, members)
        for k in range(outputs):
            first, sums = k * line, lanes(0.0)
            for m in range(0, members, LANES):
                at, theirs = span(m, members - m), span(k * len(self.fits) + RIVALS + m, members - m)
                sums += self.alive[at] * self.weights[at] * self.predictions[theirs]
            base = card[first + BASE] = self.invert(total(sums) / mass)
            for m in range(0, members, LANES):
                at = span(first + MEMBERS + m, members - m)
                card[at] = self.alive[span(m, members - m)] * (card[at] - base)
            extras = first + MEMBERS + members
            card[extras], card[extras + 1] = self.errors[k, 0], self.errors[k, 1]
            card[extras + 2] = 0.0 if self.regression else base
            card[first + STACK], card[first + CLOCK] = self.stack.score(card, first + MEMBERS), self.weighed
        self.predict(card, 0, RIVALS)
        for k in range(outputs):
            hedge, stack = self.predictions[k, 0], self.predictions[k, 1]
            card[k * line + SERVED] = hedge + self.trust * (stack - hedge)
        return mass > 0

    @inline
    def weigh(self, rows: Rows, row: int, card: Array) -> None:
        members, line, fits = len(self.weights), self.line, self.fits
        delay, weight = self.weighed - card[CLOCK], rows.rows[row].weight
        self.weighed, self.heaviest = self.weighed + 1, max(weight, 0.9999 * self.heaviest)
        # Late labels share their errors, so together they say less than as many prompt ones.
        importance = weight / self.heaviest / math.sqrt(1 + max(delay, 0) / 4)
        share = SHARE * importance
        self.predict(card, 0, RIVALS + members)
        unit = self.judge(rows, row, card)
        if not unit > 0:
            return
        sums = lanes(0.0)
        for m in range(0, members, LANES):
            sums += self.weights[span(m, members - m)] * fits[span(RIVALS + m, members - m)]
        rate = (1 - share) * importance / total(sums)
        for m in range(0, members, LANES):
            at = span(m, members - m)
            factor = (1 - share) * (1 - importance) + rate * fits[span(RIVALS + m, members - m)]
            self.weights[at] = factor * self.weights[at] + share / members
        ratio = (fits[1] / fits[0]) ** 4
        trust = self.trust * (1 - importance + importance * ratio / (1 + self.trust * (ratio - 1)))
        self.trust = 0.999 * trust + 0.0005
        for k in range(len(self.slopes)):
            error = self.errors[k, 0] = self.truth(rows, row, k) - self.predictions[k, 0]
            self.errors[k, 1] += 0.1 * (error - self.errors[k, 1]) + 1e-280
            card[k * line + STACK] = self.stack.score(card, k * line + MEMBERS)
        if self.stacking:
            if delay:  # the stack has moved since it scored this example
                self.predict(card, 0, RIVALS)
            for k in range(len(self.slopes)):
                self.stack.add(
                    (self.predictions[k, 1] - self.truth(rows, row, k)) / unit,
                    card,
                    k * line + MEMBERS,
                    k == 0,
                )
            self.stack.update(importance)


class RegressionRace(Race):
    noise: Saved[float]  # the hedge's recent loss, in scaled units
    square: Saved[float]  # and its recent squared error, in the label's

    @inline
    def score_of(self, rows: Rows, row: int, k: int, score: float) -> float:
        return float(rows.centres[row, k] + rows.spreads[row, k] * score)

    @inline
    def predict(self, card: Array, first: int, count: int) -> None:
        for k in range(len(self.slopes)):
            for at in range(first, first + count, LANES):
                scores = (
                    card[k * self.line + BASE] + card[span(k * self.line + HEDGE + at, first + count - at)]
                )
                self.predictions[span(k * len(self.fits) + at, first + count - at)] = scores

    @inline
    def invert(self, prediction: float) -> float:
        return prediction

    @inline
    def truth(self, rows: Rows, row: int, k: int) -> float:
        """The label, tamed if it was wild."""
        return float(rows.centres[row, k] + rows.spreads[row, k] * rows.targets[row, k])

    @inline
    def judge(self, rows: Rows, row: int, card: Array) -> float:
        """The likelihood is Student's, so that one large error does not decide everything."""
        fits, outputs, square = self.fits, len(self.slopes), 0.0
        fits[:] = 0
        for k in range(outputs):
            centre, spread, label = rows.centres[row, k], rows.spreads[row, k], rows.labels[row, k]
            square += (self.predictions[k, 0] - self.truth(rows, row, k)) ** 2 / outputs
            rows.rows[row].plain_loss += min(abs(self.predictions[k, RIVALS] - label), 1e140) ** 2
            for at in range(len(fits) if spread > 0 else 0):
                fits[at] += self.loss.value(
                    (self.predictions[k, at] - centre) * (1 / spread), rows.targets[row, k]
                )
            for start in range(0, len(fits), LANES):
                error = clip(
                    self.predictions[span(k * len(fits) + start, len(fits) - start)] - label, -1e140, 1e140
                )
                at = span(start, len(fits) - start)
                self.losses[at] += (error * error - self.losses[at]) * (
                    max(1 / self.weighed, 1e-3) / outputs
                ) + 1e-280
        if not fits[0] > 0:
            return 0.0
        rate = max(1 / self.weighed, 0.01) if self.noise else 1.0
        self.noise, self.square = (
            self.noise + rate * (fits[0] - self.noise),
            self.square + rate * (square - self.square),
        )
        for start in range(0, len(fits), LANES):
            at = span(start, len(fits) - start)
            fits[at] = 1 / sqrt(1 + clip(fits[at] / (4 * self.noise), 0.0, 1e12))
        return self.square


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
        outputs, line, size = len(self.slopes), self.line, len(self.fits)
        for start in range(first, first + count, LANES):
            left = first + count - start
            if self.binary:
                scores = clip(card[BASE] + card[span(HEDGE + start, left)], -SURE, SURE)
                self.predictions[span(start, left)] = 1 / (1 + exp(-scores))
                continue
            top, mass = lanes(-np.inf), lanes(0.0)
            for k in range(outputs):
                top = maximum(top, card[k * line + BASE] + card[span(k * line + HEDGE + start, left)])
            for k in range(outputs):
                at = span(k * line + HEDGE + start, left)
                scores = maximum(card[k * line + BASE] + card[at] - top, -SURE)
                card[at] = scores - card[k * line + BASE] if first else card[at]
                odds = self.predictions[span(k * size + start, left)] = exp(scores)
                mass += odds
            for k in range(outputs):
                self.predictions[span(k * size + start, left)] /= mass

    @inline
    def invert(self, prediction: float) -> float:
        odds = prediction / (1 - prediction) if self.binary else prediction
        return min(max(math.log(odds), -SURE), SURE)

    @inline
    def truth(self, rows: Rows, row: int, k: int) -> float:
        return float(rows.labels[row, 0]) if self.binary else 1.0 if rows.labels[row, 0] == k else 0.0

    @inline
    def judge(self, rows: Rows, row: int, card: Array) -> float:
        """The likelihood is taken to the power ¼, which keeps more members in play."""
        size, label = len(self.fits), int(rows.labels[row, 0])
        for start in range(0, size, LANES):
            at, chance = (
                span(start, size - start),
                self.predictions[span(start if self.binary else label * size + start, size - start)],
            )
            chance = 1 - chance if self.binary and not label else chance
            self.fits[at], self.likelihoods[at] = sqrt(sqrt(chance)), self.likelihoods[at] * chance
        rows.rows[row].plain_loss = -4 * math.log(self.fits[RIVALS])
        for at in range(size if self.weighed % TALLY == 0 else 0):
            loss, self.likelihoods[at] = -math.log(self.likelihoods[at]) / TALLY, 1.0
            self.losses[at] += (loss - self.losses[at]) * TALLY * max(1 / self.weighed, 1e-3)
        return 1.0


def build_mixture(settings: Settings, members: int) -> Mixture:
    if members == 1:
        return Mixture(settings, members)
    return (RegressionRace if settings.task == "regression" else ClassRace)(settings, members)
