"""Feature maps Φ, which add features computed from the scaled ones."""

import math

import numpy as np

from ..compiled.lanes import LANES, span
from ..compiled.struct import Array, Column, Struct, function, inline, method
from ..settings import Settings
from .batch import MAPPED
from .layout import Layout
from .names import combine, scramble
from .vocabulary import Move


class Identity(Struct):
    def resize(self, move: Move) -> None:
        pass

    def reserve(self, size: int) -> None:
        """Make ready for layouts of this size."""

    @inline
    def size(self, terms: int) -> int:
        """The most features that it adds to so many."""
        return 0

    @inline
    def arrange(self, layout: Layout) -> None:
        """Append them to the layout."""

    @inline
    def apply(self, layout: Layout, values: Array) -> None:
        """Fill in their values."""


class Polynomial(Identity):
    """Powers of each number, and products of every two features."""

    degree: int
    pairwise: bool
    operands: Array  # for each place in the layout, the two places whose product it is
    sign: Array

    def reserve(self, size: int) -> None:
        self.operands = np.zeros((size, 2), np.int64)

    @inline
    def size(self, terms: int) -> int:
        return (self.degree - 1) * terms + self.pairwise * terms * (terms - 1) // 2

    @method
    def _multiply(self, layout: Layout, left: int, right: int) -> None:
        a, b, names = layout.slots[left], layout.slots[right], layout.vocabulary.names
        if min(a, b) >= 0:
            self.operands[layout.size, 0], self.operands[layout.size, 1] = left, right
            if layout.append(combine(names.keys[a], names.keys[b]), MAPPED):
                layout.borrow_name(a)
                names.extend(self.sign, 0, 1)
                layout.borrow_name(b)

    @method
    def arrange(self, layout: Layout) -> None:
        for number in range(1, layout.numbers):
            for power in range(1, self.degree):
                self._multiply(layout, number if power == 1 else layout.size - 1, number)
        for left in range(1, layout.terms if self.pairwise else 1):
            for right in range(left + 1, layout.terms):
                self._multiply(layout, left, right)

    @inline
    def apply(self, layout: Layout, values: Array) -> None:
        for at in range(layout.indicated, layout.size):
            values[at] = values[self.operands[at, 0]] * values[self.operands[at, 1]]


@function
def _uniform(key: int, draw: int) -> float:
    return ((scramble(combine(key, scramble(scramble(draw)))) & (2**53 - 1)) + 0.5) / 2**53


class Fourier(Identity):
    """√2 cos(ω·x + b), for ω ~ N(0, 1/bandwidth²) and b uniform: the mean product is the Gaussian kernel."""

    count: int
    bandwidth: float
    seed: int
    frequencies: Column  # drawn from each feature's key, so in no particular order; the intercept's are b

    def resize(self, move: Move) -> None:
        self.rearrange(move.columns(self.count, self.count))

    @inline
    def size(self, terms: int) -> int:
        return self.count

    @method
    def arrange(self, layout: Layout) -> None:
        for slot in layout.slots[: layout.terms if layout.learning else 0]:
            if slot >= 0 and self.frequencies[slot * self.count] == 0:
                key = combine(layout.vocabulary.names.keys[slot], self.seed)
                for feature in range(self.count):
                    angle = 2 * math.pi * _uniform(key, 2 * feature)
                    normal = math.sqrt(-2 * math.log(_uniform(key, 2 * feature + 1))) * math.cos(angle)
                    self.frequencies[slot * self.count + feature] = normal / self.bandwidth if slot else angle
        for feature in range(self.count):
            layout.append(combine(feature, MAPPED), MAPPED)

    @method
    def apply(self, layout: Layout, values: Array) -> None:
        angles = values[layout.indicated : layout.size]
        angles[:] = 0
        for place in range(layout.terms):
            first = layout.slots[place] * self.count
            for at in range(0, self.count if first >= 0 else 0, LANES):
                angles[span(at, self.count - at)] += (
                    values[place] * self.frequencies[span(first + at, self.count - at)]
                )
        for at in range(self.count):
            angles[at] = math.sqrt(2) * math.cos(angles[at])


def feature_map(settings: Settings) -> Identity:
    if settings.fourier:
        return Fourier(count=settings.fourier, bandwidth=settings.bandwidth, seed=settings.seed)
    if settings.degree > 1 or settings.pairwise:
        return Polynomial(
            degree=settings.degree, pairwise=settings.pairwise, sign=np.array([ord("*")], np.uint8)
        )
    return Identity()
