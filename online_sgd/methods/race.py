"""A mixture of several members, weighed by their test-then-train loss.

The hedge is their mean under exponential weights. The stack corrects it, by a linear model of how each
member differs from it and of its latest errors. What is served is those two, weighed in the same way.
"""

import math

import numpy as np

from ..compiled.lanes import LANES, lanes, span, total
from ..compiled.struct import Array, Saved, inline
from ..features.rows import Rows
from ..settings import Settings
from .mixture import Mixture
from .stack import Stack

SHARE = 2e-4  # of the weight is spread evenly at each example, so that a loser can come back
RECENT = 1000  # examples, roughly, in a member's recent loss

# A line of a card. Scores are log-odds, or in the label's units. From HEDGE on they are contenders, kept as
# differences from the BASE; and from MEMBERS on, with the EXTRAS that follow, they are the stack's inputs.
SERVED, CLOCK, BASE, HEDGE, STACK, MEMBERS = range(6)
EXTRAS = 3
RIVALS = MEMBERS - HEDGE  # the contenders before the members


class Race(Mixture):
    stack: Stack
    stacking: bool
    outputs: int
    trust: Saved[float]  # the stack's share in what is served
    losses: Saved[Array]  # each contender's, lately
    errors: Saved[Array]  # by output, the hedge's last one, their recent mean, and the last label
    weighed: Saved[int]
    heaviest: Saved[float]  # of the examples' own weights, lately
    alive: Array
    predictions: Array  # by output and contender
    fits: Array  # by contender, the likelihood of the label, tempered

    def __init__(self, settings: Settings, members: int) -> None:
        super().__init__(settings, members)
        self.stack, self.trust = Stack(members + EXTRAS), 0.5
        self.stacking = not self.regression or settings.loss_name == "squared"
        self.line = MEMBERS + members + EXTRAS
        self.ledger = np.zeros((0, self.line))
        self.losses, self.errors = np.zeros(RIVALS + members), np.zeros((0, 3))

    def resize(self, keep: Array, outputs: int) -> None:
        inputs = np.concatenate([keep, len(self.weights) + np.arange(EXTRAS)])
        if len(keep) < len(self.weights):
            self.weights = self.weights[keep] / self.weights[keep].sum()
        self._resize_cards(np.concatenate([np.arange(MEMBERS), MEMBERS + inputs]), outputs)
        self.stack.keep(inputs)
        self.losses = self.losses[np.concatenate([np.arange(RIVALS), RIVALS + keep])]
        self.errors = np.pad(self.errors, ((0, outputs - len(self.errors)), (0, 0)))
        self.outputs, self.alive, self.fits = outputs, np.ones(len(keep)), np.zeros(len(self.losses))
        self.predictions = np.zeros((outputs, len(self.losses)))

    def favour(self, members: Array) -> None:
        self.weights = members / members.sum()
        self.stack.covariance /= 100

    def recent_losses(self) -> list[float]:
        return [float(loss) for loss in self.losses[RIVALS:]]

    # What differs between regression and classification, in judging.py.

    def score_of(self, rows: Rows, row: int, k: int, score: float) -> float:
        """A member's score, in the card's units."""
        raise NotImplementedError

    def predict(self, card: Array, first: int, count: int) -> None:
        """Fill in the predictions of so many contenders."""
        raise NotImplementedError

    def invert(self, prediction: float) -> float:
        """The score that predicts this."""
        raise NotImplementedError

    def truth(self, rows: Rows, row: int, k: int) -> float:
        raise NotImplementedError

    def judge(self, rows: Rows, row: int) -> float:
        """Fill in `fits` and `losses`. Return the unit of an error's square, or 0 if there is none yet."""
        raise NotImplementedError

    @inline
    def _call_roll(self, rows: Rows, row: int) -> float:
        """Note which members have not diverged, and return their weight."""
        mass = 0.0
        for m in range(len(self.weights)):
            self.alive[m] = not math.isnan(rows.scores[row, m * self.outputs])
            mass += self.alive[m] * self.weights[m]
        return mass

    @inline
    def serve(self, rows: Rows, row: int, card: Array) -> bool:
        members, outputs, line = len(self.weights), self.outputs, self.line
        mass = self._call_roll(rows, row)
        for k in range(outputs):
            card[k * line + BASE] = card[k * line + HEDGE] = 0.0
            for m in range(members):
                score = rows.scores[row, m * outputs + k] if self.alive[m] else 0.0
                card[k * line + MEMBERS + m] = self.score_of(rows, row, k, score)
        self.predict(card, RIVALS, members)
        for k in range(outputs):
            self._hedge_and_stack(card[k * line : (k + 1) * line], k, mass)
        self.predict(card, 0, RIVALS)
        for k in range(outputs):
            hedge, stack = self.predictions[k, 0], self.predictions[k, 1]
            card[k * line + SERVED] = hedge + self.trust * (stack - hedge)
        return mass > 0

    @inline
    def _hedge_and_stack(self, line: Array, k: int, mass: float) -> None:
        members, sums = len(self.weights), lanes(0.0)
        for m in range(0, members, LANES):
            at, theirs = span(m, members - m), span(k * len(self.fits) + RIVALS + m, members - m)
            sums += self.alive[at] * self.weights[at] * self.predictions[theirs]
        base = line[BASE] = self.invert(total(sums) / mass)
        for m in range(0, members, LANES):
            at = span(MEMBERS + m, members - m)
            line[at] = self.alive[span(m, members - m)] * (line[at] - base)
        extras = MEMBERS + members
        line[extras], line[extras + 1] = self.errors[k, 0], self.errors[k, 1]
        # With this the stack can repeat the last label, or sharpen or soften the odds.
        repeat = self.errors[k, 2] - base if self.weighed > 1 else 0.0
        line[extras + 2] = repeat if self.regression else base
        line[STACK], line[CLOCK] = self.stack.score(line, MEMBERS), self.weighed

    @inline
    def weigh(self, rows: Rows, row: int, card: Array) -> None:
        delay, weight = max(self.weighed - card[CLOCK], 0), rows.rows[row].weight
        self.weighed, self.heaviest = self.weighed + 1, max(weight, 0.9999 * self.heaviest)
        # Late labels share their errors, so together they say less than as many prompt ones.
        importance = weight / self.heaviest / math.sqrt(1 + delay / 4)
        self.predict(card, 0, len(self.fits))
        unit = self.judge(rows, row)
        if not unit > 0 or not self._call_roll(rows, row):
            return
        self._reweigh(importance)
        for k in range(self.outputs):
            error = self.errors[k, 0] = self.truth(rows, row, k) - self.predictions[k, 0]
            self.errors[k, 2] = self.truth(rows, row, k)
            self.errors[k, 1] += 0.1 * (error - self.errors[k, 1]) + 1e-280
        if not self.stacking:
            return
        if delay:  # the stack has moved since it scored this example
            for k in range(self.outputs):
                card[k * self.line + STACK] = self.stack.score(card, k * self.line + MEMBERS)
            self.predict(card, 0, RIVALS)
        pull = 1.0
        for k in range(self.outputs):
            predicted = self.predictions[k, 1]
            slope = (predicted - self.truth(rows, row, k)) / unit
            if self.binary:  # damped by its own gradient, each rare positive would count for too little
                usual = math.sqrt(predicted * (1 - predicted))
                slope, pull = usual, slope / usual
            self.stack.add(slope, card, k * self.line + MEMBERS, k == 0)
        self.stack.update(importance, pull)

    @inline
    def _reweigh(self, importance: float) -> None:
        """Bayes' rule, taken part of the way. The share comes first, so a wild member keeps none."""
        members, share, sums = len(self.weights), SHARE * importance, lanes(0.0)
        for m in range(0, members, LANES):
            at = span(m, members - m)
            weights = self.weights[at] = self.alive[at] * ((1 - share) * self.weights[at] + share / members)
            sums += weights * self.fits[span(RIVALS + m, members - m)]
        rate = importance / total(sums)
        for m in range(0, members, LANES):
            self.weights[span(m, members - m)] *= (
                1 - importance + rate * self.fits[span(RIVALS + m, members - m)]
            )
        trust, odds = 0.999 * self.trust + 0.0005, (self.fits[1] / self.fits[0]) ** 4
        self.trust = trust * (1 - importance + importance * odds / (1 + trust * (odds - 1)))
