"""The prediction that is served, made from the members' scores.

Each example gets a card, which holds what was served for it until its label comes. So when labels are
late, members are weighed and metrics are taken by what was really served.
"""

import math

import numpy as np

from ..compiled.struct import Array, Saved, Struct, inline, method
from ..features.batch import LEARN, SCORE
from ..features.rows import Rows
from ..settings import Settings
from .losses import Loss, build_loss


class Mixture(Struct):
    """Of one member, whose prediction is served as it is."""

    loss: Loss
    regression: bool
    binary: bool
    weights: Saved[Array]
    # A card has a line for each output: the served prediction, then whatever a subclass needs.
    card: Array
    ledger: Saved[Array]
    line: int

    def __init__(self, settings: Settings, members: int) -> None:
        self.loss, self.regression = build_loss(settings), settings.task == "regression"
        self.binary = settings.task == "binary"
        self.weights, self.line = np.full(members, 1 / members), 1
        self.ledger = np.zeros((0, 1))

    def resize(self, keep: Array, outputs: int) -> None:
        """Keep these members. A card says NaN for a class that came after it."""
        self._resize_cards(np.arange(1), outputs)

    def _resize_cards(self, columns: Array, outputs: int) -> None:
        cards = self.ledger.reshape(len(self.ledger), self.ledger.shape[1] // self.line, self.line)
        if (outputs, len(columns)) != cards.shape[1:]:
            cards = np.pad(
                cards[:, :, columns], ((0, 0), (0, outputs - cards.shape[1]), (0, 0)), constant_values=np.nan
            )
        self.line, self.card = len(columns), np.zeros(outputs * len(columns))
        self.ledger = np.ascontiguousarray(cards).reshape(len(cards), len(self.card))

    def reserve(self, tickets: int) -> None:
        """Make room for the cards of tickets below this. A new one says what an untrained model serves."""
        blank = np.full((max(0, tickets - len(self.ledger)), len(self.card)), np.nan)
        blank[:, :: self.line] = 0.5 if self.binary else 0.0
        self.ledger = np.concatenate([self.ledger, blank])

    def favour(self, members: Array) -> None:
        """Start with the weight on these members."""

    def recent_losses(self) -> list[float]:
        return []

    @method
    def process(self, rows: Rows) -> bool:
        """Fill in what is served for each row. False if every member has diverged."""
        alive = True
        for row in range(rows.count):
            header = rows.rows[row]
            card = self.ledger[header.ticket] if 0 <= header.ticket < len(self.ledger) else self.card
            if header.action & SCORE:
                alive &= self.serve(rows, row, card)
            for k in range(rows.served.shape[1]):
                rows.served[row, k] = 0.0 if math.isnan(card[k * self.line]) else card[k * self.line]
            header.plain_loss = 0.0
            if header.action & LEARN and not math.isnan(card[len(card) - 1]) and not header.novel:
                self.weigh(rows, row, card)
        return alive

    @inline
    def serve(self, rows: Rows, row: int, card: Array) -> bool:
        self.loss.predict(rows.scores[row], card)
        for k in range(len(card) if self.regression else 0):
            card[k] = rows.centres[row, k] + rows.spreads[row, k] * card[k]
        return not math.isnan(rows.scores[row, 0])

    @inline
    def weigh(self, rows: Rows, row: int, card: Array) -> None:
        pass
