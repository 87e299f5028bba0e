"""First-order updates of a weight w with gradient g and step α. Each counts its own weight's updates."""

from typing import ClassVar

from ..compiled.lanes import Lanes, Span, flush, inverse_root, lanes, where
from ..compiled.struct import Column, Struct, inline
from ..settings import Settings

EPSILON = 1e-12  # inside the square root
TINY = 1e-280  # keeps a decaying square from turning denormal, and slow
USUAL_SQUARE = 0.1  # of a gradient on scaled data


class SGD(Struct):
    """w -= α g"""

    step: ClassVar[float] = 0.1  # the default α, which then decays to `floor` times itself
    floor: ClassVar[float] = 0.03
    adaptive: ClassVar[bool] = False

    def __init__(self, settings: Settings) -> None:
        pass

    def adopt(self, weights: int, updates: int) -> None:
        """Go on as if the first so many weights had had so many updates."""

    @inline
    def direction(self, at: Span, g: Lanes) -> tuple[Lanes, Lanes]:
        """The gradient to follow, and the factor that it has beside α."""
        return g, lanes(1.0)

    @inline
    def origin(self, at: Span, w: Lanes) -> Lanes:
        """The point that the step starts from."""
        return w


class Momentum(SGD):
    """m = β m + g;  w -= α m"""

    step = 0.01
    beta: float
    velocity: Column

    def __init__(self, settings: Settings) -> None:
        self.beta = settings.momentum

    @inline
    def direction(self, at: Span, g: Lanes) -> tuple[Lanes, Lanes]:
        m = self.velocity[at] = flush(self.beta * self.velocity[at] + g)
        return (1 - self.beta) * m, lanes(1 / (1 - self.beta))


class Adagrad(SGD):
    """v += g²;  w -= α g / √(v + ε)"""

    step, floor, adaptive = 0.3, 1.0, True
    square: Column

    def adopt(self, weights: int, updates: int) -> None:
        self.square[:weights] = updates * USUAL_SQUARE

    @inline
    def direction(self, at: Span, g: Lanes) -> tuple[Lanes, Lanes]:
        v = self.square[at] = self.square[at] + g * g
        return g, inverse_root(v + EPSILON)


class RMSProp(SGD):
    """v = β v + (1 - β) g²;  w -= α g / √(v + ε)"""

    step, floor, adaptive = 0.2, 0.025, True
    beta: float
    square: Column

    def __init__(self, settings: Settings) -> None:
        self.beta = 0.9 if settings.memory is None else settings.memory

    def adopt(self, weights: int, updates: int) -> None:
        self.square[:weights] = USUAL_SQUARE

    @inline
    def direction(self, at: Span, g: Lanes) -> tuple[Lanes, Lanes]:
        v = self.square[at] = self.beta * self.square[at] + ((1 - self.beta) * g * g + TINY)
        return g, inverse_root(v + EPSILON)


class Adam(SGD):
    """m = β₁ m + (1 - β₁) g;  v = β₂ v + (1 - β₂) g²;  w -= α m̂ / √(v̂ + ε), with m̂ = m / (1 - β₁ᵏ)"""

    step, floor, adaptive = 0.3, 0.02, True
    beta1: float
    beta2: float
    mean: Column
    square: Column
    mean_mass: Column  # 1 - β₁ᵏ
    square_mass: Column

    def __init__(self, settings: Settings) -> None:
        self.beta1, self.beta2 = settings.momentum, 0.999 if settings.memory is None else settings.memory

    def adopt(self, weights: int, updates: int) -> None:
        self.mean_mass[:weights], self.square_mass[:weights] = (
            1 - self.beta1**updates,
            1 - self.beta2**updates,
        )
        self.square[:weights] = self.square_mass[:weights] * USUAL_SQUARE

    @inline
    def direction(self, at: Span, g: Lanes) -> tuple[Lanes, Lanes]:
        b1, b2 = self.beta1, self.beta2
        m, v = flush(b1 * self.mean[at] + (1 - b1) * g), b2 * self.square[at] + ((1 - b2) * g * g + TINY)
        m_mass, v_mass = b1 * self.mean_mass[at] + (1 - b1), b2 * self.square_mass[at] + (1 - b2)
        self.mean[at], self.square[at], self.mean_mass[at], self.square_mass[at] = m, v, m_mass, v_mass
        return m / m_mass, inverse_root(v / v_mass + EPSILON)


class ExtraAdam(Adam):
    """One example's Adam step looks ahead; the next one's gradient, taken there, steps from where it left."""

    anchor: Column
    ahead: Column

    @inline
    def origin(self, at: Span, w: Lanes) -> Lanes:
        ahead = self.ahead[at]
        origin = self.anchor[at] = where(ahead > 0, self.anchor[at], w)
        self.ahead[at] = 1 - ahead
        return origin


OPTIMIZERS: dict[str, type[SGD]] = {
    "sgd": SGD,
    "momentum": Momentum,
    "adagrad": Adagrad,
    "rmsprop": RMSProp,
    "adam": Adam,
    "extra-adam": ExtraAdam,
}
