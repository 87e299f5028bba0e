"""Running scalers. A value is scaled by what came before it, and only then observed."""

import math

import numpy as np

from ..compiled.lanes import LANES, Lanes, Span, clip, flush, lanes, some, span, used, where
from ..compiled.struct import Array, Column, Struct, inline, method

HORIZON = 100_000.0  # values that the robust scaler remembers


class Scaler(Struct):
    """Leaves values as they are."""

    @inline
    def frame(self, at: Span) -> tuple[Lanes, Lanes]:
        """The centre and the spread."""
        return lanes(0.0), lanes(1.0)

    def frames(self, count: int) -> tuple[Array, Array]:
        """The first so many centres and spreads."""
        centres, spreads = np.zeros(count), np.zeros(count)
        self._fill(centres, spreads)
        return centres, spreads

    @method
    def _fill(self, centres: Array, spreads: Array) -> None:
        for start in range(0, len(centres), LANES):
            at = span(start, len(centres) - start)
            centres[at], spreads[at] = self.frame(at)

    @inline
    def tame(self, at: Span, deviation: Lanes) -> Lanes:
        return deviation

    @inline
    def observe(self, at: Span, x: Lanes) -> None:
        pass

    @inline
    def scale(self, at: Span, x: Lanes) -> Lanes:
        """(x - centre) / spread, or 0 until the values have varied."""
        centre, spread = self.frame(at)
        return where(spread > 0, self.tame(at, x - centre) / spread, 0.0)


class MinMax(Scaler):
    seen: Column
    low: Column
    high: Column

    @inline
    def frame(self, at: Span) -> tuple[Lanes, Lanes]:
        return self.low[at], self.high[at] - self.low[at]

    @inline
    def observe(self, at: Span, x: Lanes) -> None:
        seen = self.seen[at] > 0
        self.low[at] = where(seen, min(self.low[at], x), x)
        self.high[at] = where(seen, max(self.high[at], x), x)
        self.seen[at] = lanes(1.0)


class Standard(Scaler):
    count: Column
    mean: Column
    variance: Column

    @inline
    def frame(self, at: Span) -> tuple[Lanes, Lanes]:
        return self.mean[at], math.sqrt(self.variance[at])

    @inline
    def observe(self, at: Span, x: Lanes) -> None:
        self.include(at, x - self.mean[at], self.count[at] + 1)

    @inline
    def include(self, at: Span, deviation: Lanes, count: Lanes) -> None:
        """Welford's update."""
        rate = 1 / count
        mean, variance = self.mean[at], self.variance[at]
        self.count[at], self.mean[at] = count, flush(mean + rate * deviation)
        self.variance[at] = flush((1 - rate) * (variance + rate * deviation * deviation))


class Robust(Standard):
    """Standardisation that a wild value does not flatten, and that follows a change of level or unit.

    A deviation counts for at most three times the `reach`, the largest counted so far. So a lone wild value
    does little, and a real tail or a new level is accepted after a few. When a whole window of values, a
    fifth of the history, varies by a small part of the spread, the spread must come from values that no
    longer matter, and the statistics start again from that window.
    """

    reach: Column
    low: Column
    high: Column
    left: Column  # in the window

    @inline
    def tame(self, at: Span, deviation: Lanes) -> Lanes:
        bound = where(self.variance[at] > 0, 3 * self.reach[at], np.inf)
        return clip(deviation, -bound, bound)

    @inline
    def observe(self, at: Span, x: Lanes) -> None:
        count, deviation = self.count[at], self.tame(at, x - self.mean[at])
        reach = where(count > 0, max(flush(self.reach[at] * (1 - 1 / HORIZON)), abs(deviation)), 0.0)
        low, high, left = min(self.low[at], x), max(self.high[at], x), self.left[at] - 1
        self.include(at, deviation, min(count + 1, HORIZON))
        over = (left <= 0) & used(at)
        if some(over):
            width = high - low
            # A short calm proves little, except at the start, when a wild value cannot yet be tamed.
            doubt = where(count < 24, 8.0, 8 + 800 / math.sqrt(count))
            flat = over & (width > 0) & (doubt * width < math.sqrt(self.variance[at]))
            self.count[at] = where(flat, 4.0, self.count[at])
            self.mean[at] = where(flat, low + width / 2, self.mean[at])
            self.variance[at] = where(flat, width * width / 9, self.variance[at])
            reach, low, high = where(flat, width, reach), where(over, x, low), where(over, x, high)
            left = where(over, max(6.0, self.count[at] / 4), left)
        self.reach[at], self.low[at], self.high[at], self.left[at] = reach, low, high, left


SCALERS = {"none": Scaler, "min-max": MinMax, "standard": Standard, "robust": Robust}
