"""Averages of the iterates: w̄ += r (w - w̄) after update k, where each average has its own rate r."""

from ..compiled.lanes import Lanes, Span, lanes, where
from ..compiled.struct import Column, Saved, Struct, inline
from ..settings import Settings

ERA = 1e-50


class Last(Struct):
    """The iterate itself."""

    def adopt(self, updates: int) -> None:
        """Take the weights for the average of so many iterates."""

    @inline
    def advance(self, k: int) -> None:
        """Begin update k."""

    @inline
    def moved(self, at: Span, change: Lanes) -> None:
        """Note that the update moved these weights."""

    @inline
    def of(self, at: Span, w: Lanes) -> Lanes:
        return w


class Lagging(Last):
    """Holds w̄ - w, which shrinks by 1 - r at each update, for absent features too.

    That factor is common to all the weights, so it is kept once, as `scale`, and an absent feature costs
    nothing. Before `scale` underflows a new era starts, and each weight converts at its next touch.
    """

    lag: Column
    lag_era: Column
    era: Saved[float]
    scale: Saved[float]
    mass: Saved[float]  # of all the iterates so far, where the newest has 1
    share: float

    def fade(self, k: int) -> float:
        """The weight of iterate k - 1 over that of iterate k."""
        raise NotImplementedError

    @inline
    def advance(self, k: int) -> None:
        self.mass = self.fade(k) * self.mass + 1
        keep = 1 - 1 / self.mass
        self.scale = self.scale * keep if keep > 0 else 1.0
        if self.scale < ERA:
            self.scale, self.era = self.scale / ERA, self.era + 1
        self.share = keep / self.scale

    @inline
    def _lag(self, at: Span) -> Lanes:
        age, lag = self.era - self.lag_era[at], self.lag[at]
        return where(age == 0, lag, where(age == 1, lag * ERA, 0.0))

    @inline
    def moved(self, at: Span, change: Lanes) -> None:
        self.lag[at], self.lag_era[at] = self._lag(at) - self.share * change, lanes(self.era)

    @inline
    def of(self, at: Span, w: Lanes) -> Lanes:
        return w + self.scale * self._lag(at)


class Polynomial(Lagging):
    """Iterate k has the weight k^β. At β = 0 this is the uniform average."""

    power: float

    def adopt(self, updates: int) -> None:
        self.mass, self.scale = (updates + self.power) / (1 + self.power), 1.0

    @inline
    def fade(self, k: int) -> float:
        return float(((k - 1) / k) ** self.power)


class Exponential(Lagging):
    """Each iterate has β times the weight of the next. The weights sum to 1, which corrects the bias."""

    decay: float

    def adopt(self, updates: int) -> None:
        self.mass, self.scale = (1 - self.decay**updates) / (1 - self.decay), 1.0

    @inline
    def fade(self, k: int) -> float:
        return self.decay


def build_average(settings: Settings) -> Last:
    return {
        "last": Last(),
        "uniform": Polynomial(power=0.0),
        "polynomial": Polynomial(power=settings.average_power),
        "ema": Exponential(decay=settings.average_decay),
    }[settings.average]
