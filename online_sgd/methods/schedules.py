"""The step α of update k, counted from 1."""

import math
from typing import Any

from ..compiled.struct import Saved, Struct, inline
from ..features.rows import Rows
from ..settings import Settings
from .losses import Loss
from .optimizers import OPTIMIZERS

WINDOW = 500  # examples, in a plateau's first

Member = Any  # the Descent that asks, for the schedules that look at the example


class Constant(Struct):
    """α"""

    step: float
    floor: float

    def adopt(self, examples: int) -> None:
        """Go on as if after so many examples. Most schedules follow from k alone."""

    @inline
    def at(self, k: int, member: Member, rows: Rows, row: int) -> float:
        return self.step


class Inverse(Constant):
    """β / (k + γ)"""

    offset: float

    @inline
    def at(self, k: int, member: Member, rows: Rows, row: int) -> float:
        return max(self.step / (k + self.offset), self.floor)


class Sqrt(Constant):
    """α / √k"""

    @inline
    def at(self, k: int, member: Member, rows: Rows, row: int) -> float:
        return self.step / math.sqrt(k) if k * self.floor * self.floor < self.step * self.step else self.floor


class Plateau(Constant):
    """α, halved whenever a window's loss is not 1% under the best so far. Each halving doubles the window."""

    halvings: Saved[float]
    seen: Saved[int]
    loss: Saved[float]
    best: Saved[float]

    def adopt(self, examples: int) -> None:
        self.halvings = math.floor(math.log2(1 + examples / WINDOW))

    @inline
    def at(self, k: int, member: Member, rows: Rows, row: int) -> float:
        self.seen += 1
        self.loss += (member.loss_after(0.0, rows, row) - self.loss) / self.seen
        if self.seen >= WINDOW * 2.0**self.halvings:
            if self.best and self.loss > 0.99 * self.best:
                self.halvings += 1
            self.best, self.seen = min(self.best, self.loss) if self.best else self.loss, 0
        return float(max(self.step / 2.0**self.halvings, self.floor))


class Armijo(Constant):
    """The first of α, α/2, α/4… that lowers this example's loss by 0.1 α ‖g‖²."""

    @inline
    def at(self, k: int, member: Member, rows: Rows, row: int) -> float:
        step, loss, norm = self.step, member.loss_after(0.0, rows, row), 0.0
        for slope in member.slopes:
            norm += slope * slope * rows.norm(row)
        while step > 1e-15 * self.step and member.loss_after(step, rows, row) > loss - 0.1 * step * norm:
            step /= 2
        return step


class Lipschitz(Constant):
    """1/L, where L is the greatest smoothness of any example's loss so far."""

    bound: float
    l2: float
    greatest: Saved[float]

    @inline
    def at(self, k: int, member: Member, rows: Rows, row: int) -> float:
        self.greatest = max(self.greatest, self.bound * rows.rows[row].weight * rows.norm(row))
        return 1 / (self.greatest + self.l2)


class Restraint(Struct):
    """Fits a default step to the example at hand. A step that the user gave is left alone.

    Each of d features adds its own noise to the score, so the step is divided by 1 + d / width. Unless the
    optimizer normalises its gradient, the step is also held under the one at which this example overshoots.
    """

    width: float
    least: float
    bound: float  # on the curvature, for each unit of ‖x‖²
    l2: float

    def __init__(self, settings: Settings, loss: Loss) -> None:
        if settings.step or settings.schedule == "lipschitz":
            return
        network = settings.hidden or settings.conv
        self.width, self.least = 300.0 if network else 25.0, settings.step_floor or 0.0
        if not OPTIMIZERS[settings.optimizer].adaptive:
            inertia = 1 / (1 - settings.momentum) if settings.optimizer == "momentum" else 1
            depth = 4 if network and settings.task == "regression" else 1  # its slopes have no bound
            self.bound, self.l2 = loss.bound * inertia * depth, settings.l2 * inertia

    @inline
    def apply(self, step: float, rows: Rows, row: int) -> float:
        if self.width:
            last = rows.runs[rows.rows[row].last - 1]
            step = max(step * self.width / (self.width + last.offset + last.size), self.least)
        if self.bound:
            curvature = self.bound * rows.rows[row].weight * rows.norm(row) + self.l2
            step = 1 / curvature if step * curvature > 1 else step
        return step


def default_step(settings: Settings, loss: Loss) -> float:
    """The α or β that suits scaled data, before the Restraint."""
    optimizer = OPTIMIZERS[settings.optimizer]
    factors = {"inverse": 30.0, "constant": optimizer.floor, "plateau": math.sqrt(optimizer.floor)}
    step = optimizer.step * factors.get(settings.schedule or "", 1.0)
    if not optimizer.adaptive:
        return step / loss.bound
    return step / max(1, 3 * len(settings.hidden + settings.conv))


def build_schedule(settings: Settings, loss: Loss) -> Constant:
    schedule = {
        "constant": Constant(),
        "inverse": Inverse(offset=settings.step_offset),
        "sqrt": Sqrt(),
        "plateau": Plateau(),
        "armijo": Armijo(),
        "lipschitz": Lipschitz(bound=loss.bound, l2=settings.l2),
    }[settings.schedule or "sqrt"]
    schedule.step = settings.step or default_step(settings, loss)
    if settings.step_floor is not None:
        schedule.floor = settings.step_floor
    elif not settings.schedule:
        schedule.floor = schedule.step * OPTIMIZERS[settings.optimizer].floor
    return schedule
