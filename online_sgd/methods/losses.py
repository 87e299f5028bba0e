"""Losses of a score s against a target y, with their first and second derivatives in s.

Newton calls the derivatives and `temper` with eight scores in lanes, so those use `where` and never `if`.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import ClassVar

from ..compiled.lanes import where
from ..compiled.struct import Array, Struct, function, inline
from ..settings import Settings


@function
def sigmoid(z: float) -> float:
    chance: float = where(z > -700, 1 / (1 + math.exp(-z)), 0.0)
    return chance


@function
def softplus(z: float) -> float:
    return max(z, 0.0) + math.log1p(math.exp(-abs(z)))


@function
def sign(y: float) -> float:
    """A binary label as 1 or -1."""
    return 2 * y - 1


class Loss(Struct):
    """Define `value` and `slope` for one output, and `curvature` if Newton's methods can use it."""

    bound: ClassVar[float] = 1.0  # on the curvature, where there is one

    def value(self, s: float, y: float) -> float:
        raise NotImplementedError

    def slope(self, s: float, y: float) -> float:
        raise NotImplementedError

    def curvature(self, s: float, y: float) -> float:
        raise NotImplementedError

    @inline
    def link(self, s: float) -> float:
        """What a score predicts."""
        return s

    @inline
    def temper(self, s: float, variance: float) -> float:
        """The score that predicts what a normal one, of this mean and variance, does on average."""
        return s

    @inline
    def total(self, scores: Array, targets: Array) -> float:
        total = 0.0
        for k in range(len(scores)):
            total += self.value(scores[k], targets[k])
        return total

    @inline
    def gradient(self, scores: Array, targets: Array, slopes: Array) -> None:
        for k in range(len(scores)):
            slopes[k] = self.slope(scores[k], targets[k])

    @inline
    def derivatives(self, scores: Array, targets: Array, slopes: Array, curvatures: Array) -> None:
        """The gradient, and the diagonal of the Hessian."""
        for k in range(len(scores)):
            s, y = scores[k], targets[k]
            slopes[k], curvatures[k] = self.slope(s, y), self.curvature(s, y)

    @inline
    def predict(self, scores: Array, predictions: Array) -> None:
        for k in range(len(scores)):
            predictions[k] = self.link(scores[k])


class Squared(Loss):
    """½ (s - y)²"""

    @inline
    def value(self, s: float, y: float) -> float:
        return (s - y) * (s - y) / 2

    @inline
    def slope(self, s: float, y: float) -> float:
        return s - y

    @inline
    def curvature(self, s: float, y: float) -> float:
        return 1.0


class Quantile(Loss):
    """max(q (y - s), (q - 1) (y - s)). At q = ½ it is the absolute loss, ½ |s - y|."""

    q: float

    @inline
    def value(self, s: float, y: float) -> float:
        return (s - y) * self.slope(s, y)

    @inline
    def slope(self, s: float, y: float) -> float:
        return 1 - self.q if s > y else -self.q if s < y else 0.0


class Huber(Loss):
    """½ (s - y)² within δ of y, and linear beyond."""

    delta: float

    @inline
    def value(self, s: float, y: float) -> float:
        return self.slope(s, y) * (s - y - self.slope(s, y) / 2)

    @inline
    def slope(self, s: float, y: float) -> float:
        return min(max(s - y, -self.delta), self.delta)

    @inline
    def curvature(self, s: float, y: float) -> float:
        """Of the tightest parabola above the loss, since the loss's own is 0 beyond δ."""
        return self.delta / max(abs(s - y), self.delta)


class OneSided(Loss):
    """log(1 + exp(y - s)), which charges only for predicting too low."""

    bound = 0.25

    @inline
    def value(self, s: float, y: float) -> float:
        return softplus(y - s)

    @inline
    def slope(self, s: float, y: float) -> float:
        return -sigmoid(y - s)

    @inline
    def curvature(self, s: float, y: float) -> float:
        return sigmoid(y - s) * (1 - sigmoid(y - s))


class Logistic(Loss):
    """log(1 + exp(-m)), where the margin m is s for a 1 and -s for a 0."""

    bound = 0.25

    @inline
    def value(self, s: float, y: float) -> float:
        return softplus(-sign(y) * s)

    @inline
    def slope(self, s: float, y: float) -> float:
        return sigmoid(s) - y

    @inline
    def curvature(self, s: float, y: float) -> float:
        return sigmoid(s) * (1 - sigmoid(s))

    @inline
    def link(self, s: float) -> float:
        return sigmoid(s)

    @inline
    def temper(self, s: float, variance: float) -> float:
        return s / math.sqrt(1 + math.pi / 8 * variance)


class Exponential(Loss):
    """exp(-m)"""

    @inline
    def value(self, s: float, y: float) -> float:
        return math.exp(min(-sign(y) * s, 100.0))

    @inline
    def slope(self, s: float, y: float) -> float:
        return -sign(y) * self.value(s, y)

    @inline
    def curvature(self, s: float, y: float) -> float:
        return self.value(s, y)

    @inline
    def link(self, s: float) -> float:
        return sigmoid(2 * s)


class Hinge(Loss):
    """max(0, 1 - m). It estimates no probability, so its link only orders the scores."""

    @inline
    def value(self, s: float, y: float) -> float:
        return max(0.0, 1 - sign(y) * s)

    @inline
    def slope(self, s: float, y: float) -> float:
        return -sign(y) if sign(y) * s < 1 else 0.0

    @inline
    def link(self, s: float) -> float:
        return sigmoid(2 * s)


class Savage(Loss):
    """1 / (1 + exp(m))²"""

    bound = 0.16

    @inline
    def value(self, s: float, y: float) -> float:
        return sigmoid(-sign(y) * s) ** 2

    @inline
    def slope(self, s: float, y: float) -> float:
        return -2 * sign(y) * self.value(s, y) * sigmoid(sign(y) * s)

    @inline
    def link(self, s: float) -> float:
        return sigmoid(s)


class Tangent(Loss):
    """(2 arctan(m) - 1)²"""

    bound = 10.2

    @inline
    def value(self, s: float, y: float) -> float:
        return (2 * math.atan(sign(y) * s) - 1) ** 2

    @inline
    def slope(self, s: float, y: float) -> float:
        return 4 * (2 * math.atan(s) - sign(y)) / (1 + s * s)

    @inline
    def link(self, s: float) -> float:
        return min(max(math.atan(s) + 0.5, 0.0), 1.0)


class Softmax(Logistic):
    """log Σ exp(s_k) - s_y, where y is the class's number."""

    bound = 0.5

    @inline
    def total(self, scores: Array, targets: Array) -> float:
        top, mass = _greatest(scores), 0.0
        for score in scores:
            mass += math.exp(score - top)
        return float(top + math.log(mass) - scores[int(targets[0])])

    @inline
    def gradient(self, scores: Array, targets: Array, slopes: Array) -> None:
        self.predict(scores, slopes)
        slopes[int(targets[0])] -= 1

    @inline
    def derivatives(self, scores: Array, targets: Array, slopes: Array, curvatures: Array) -> None:
        self.gradient(scores, targets, slopes)
        for k in range(len(scores)):
            curvatures[k] = abs(slopes[k]) * (1 - abs(slopes[k]))

    @inline
    def predict(self, scores: Array, predictions: Array) -> None:
        top, mass = _greatest(scores), 0.0
        for k in range(len(scores)):
            predictions[k] = where(scores[k] - top > -600, math.exp(scores[k] - top), 0.0)
            mass += predictions[k]
        for k in range(len(scores)):
            predictions[k] *= 1 / mass


@function
def _greatest(scores: Array) -> float:
    top = -math.inf
    for score in scores:
        top = max(top, score)
    return top


def build_loss(settings: Settings) -> Loss:
    losses: dict[str, Callable[[], Loss]] = {
        "squared": Squared,
        "absolute": partial(Quantile, q=0.5),
        "huber": partial(Huber, delta=settings.huber_delta),
        "quantile": partial(Quantile, q=settings.quantile),
        "one-sided": OneSided,
        "logistic": Logistic,
        "hinge": Hinge,
        "exponential": Exponential,
        "savage": Savage,
        "tangent": Tangent,
        "softmax": Softmax,
    }
    return losses[settings.loss_name]()
