"""Penalties and bounds on the weights. Intercepts and biases are exempt."""

import math

from ..compiled.lanes import Lanes, Span, clip, flush, lanes, where
from ..compiled.struct import Array, Column, Struct, function, inline
from ..settings import Settings

CREDIT = 100_000.0  # the most updates' worth of L1 penalty that a weight at 0 saves up


@function
def shrink(w: Lanes, if_positive: Lanes, if_negative: Lanes) -> Lanes:
    """Move towards 0, and stop there. With equal amounts this is the proximal operator of L1."""
    return where(w > 0, max(w - if_positive, 0.0), min(w + if_negative, 0.0))


class Free(Struct):
    """No penalty."""

    def exempt(self, indices: Array) -> None:
        pass

    def adopt(self, weights: Array, updates: int) -> None:
        """Go on as if so many updates had led to these, the first weights."""

    @inline
    def before(self, at: Span, w: Lanes, g: Lanes, k: int, step: float) -> tuple[Lanes, Lanes]:
        """The gradient with the penalty's, and the number of updates that the weight now pays for."""
        return g, lanes(0.0)

    @inline
    def after(self, at: Span, w: Lanes, rate: Lanes, updates: Lanes) -> Lanes:
        """The weight to keep. `rate` is how far a gradient of 1 would have moved it."""
        return w

    @inline
    def proximal(self, at: Span, w: Lanes, step: Lanes) -> Lanes:
        """The u within the bounds that minimises step × penalty(u) + ½ (u - w)², for the solvers."""
        return w

    @inline
    def serve(self, at: Span, w: Lanes, average: Lanes) -> Lanes:
        return average


class Ridge(Free):
    """½ λ₂ ‖w‖², and a box. A feature that was absent pays at its next touch."""

    l2: float
    lower: float
    upper: float
    paid: Column  # up to this update
    free: Column

    def exempt(self, indices: Array) -> None:
        self.free[indices] = 1

    def adopt(self, weights: Array, updates: int) -> None:
        self.paid[: len(weights)] = updates

    @inline
    def before(self, at: Span, w: Lanes, g: Lanes, k: int, step: float) -> tuple[Lanes, Lanes]:
        missed, charged = k - 1 - self.paid[at], 1 - self.free[at]
        self.paid[at] = lanes(k)
        # The missed updates are taken as one implicit step, which cannot overshoot 0 however many they are.
        owed = 1 + missed / (1 + step * self.l2 * missed)
        return g + charged * self.l2 * owed * w, charged * (1 + missed)

    @inline
    def project(self, at: Span, w: Lanes) -> Lanes:
        return where(self.free[at] > 0, w, clip(flush(w), self.lower, self.upper))

    @inline
    def after(self, at: Span, w: Lanes, rate: Lanes, updates: Lanes) -> Lanes:
        return self.project(at, w)

    @inline
    def sparsify(self, w: Lanes, step: Lanes) -> Lanes:
        return w

    @inline
    def proximal(self, at: Span, w: Lanes, step: Lanes) -> Lanes:
        step = step * (1 - self.free[at])
        return self.project(at, self.sparsify(w, step) / (1 + step * self.l2))

    @inline
    def serve(self, at: Span, w: Lanes, average: Lanes) -> Lanes:
        # An average can include the 0 from before a feature was seen, and it has rounding errors.
        return self.project(at, average)


class Lasso(Ridge):
    """λ₁ ‖w‖₁ as well, as a cumulative penalty.

    What a weight at 0 could not pay is saved up against the noise of later gradients, so it stays at
    exactly 0 unless their mean passes λ₁. The savings are in units of gradient, since an adaptive
    optimizer's rate is enormous until it has met a gradient.
    """

    l1: float
    if_positive: Column
    if_negative: Column

    def adopt(self, weights: Array, updates: int) -> None:
        super().adopt(weights, updates)
        for savings in (self.if_positive, self.if_negative):
            savings[: len(weights)] = (weights == 0) * self.l1 * min(updates, CREDIT)

    @inline
    def after(self, at: Span, w: Lanes, rate: Lanes, updates: Lanes) -> Lanes:
        due = self.l1 * updates
        if_positive = min(self.if_positive[at] + due, CREDIT * due)
        if_negative = min(self.if_negative[at] + due, CREDIT * due)
        shrunk = shrink(w, rate * max(if_positive, 0.0), rate * max(if_negative, 0.0))
        paid = (w - shrunk) / rate
        self.if_positive[at], self.if_negative[at] = if_positive - paid, if_negative + paid
        return self.project(at, shrunk)

    @inline
    def sparsify(self, w: Lanes, step: Lanes) -> Lanes:
        return shrink(w, step * self.l1, step * self.l1)

    @inline
    def serve(self, at: Span, w: Lanes, average: Lanes) -> Lanes:
        return self.project(at, where(w == 0, 0.0, average))


def build_penalty(s: Settings) -> Free:
    lower, upper = -math.inf if s.lower is None else s.lower, math.inf if s.upper is None else s.upper
    if s.l1:
        return Lasso(l1=s.l1, l2=s.l2, lower=lower, upper=upper)
    if s.l2 or s.radius or s.lower is not None or s.upper is not None:
        return Ridge(l2=s.l2, lower=lower, upper=upper)
    return Free()
