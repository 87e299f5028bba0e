"""The step α of update k, counted from 1."""

import math
from typing import Any

from ..compiled.struct import Saved, Struct, inline
from ..features.rows import Rows
from ..settings import Settings
from .losses import Loss
from .optimizers import OPTIMIZERS

Member = Any  # the Descent that asks, for the schedules that look at the example


class Constant(Struct):
    """α"""

    step: float
    floor: float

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

    @inline
    def at(self, k: int, member: Member, rows: Rows, row: int) -> float:
        self.seen += 1
        self.loss += (member.loss_after(0.0, rows, row) - self.loss) / self.seen
        if self.seen >= 500 * 2.0**self.halvings:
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


class Guarded(Struct):
    """Another schedule, held under the step at which this example would overshoot."""

    schedule: Constant
    bound: float

    @inline
    def at(self, k: int, member: Member, rows: Rows, row: int) -> float:
        safe = 1 / (self.bound * rows.rows[row].weight * rows.norm(row))
        return float(min(self.schedule.at(k, member, rows, row), safe))


def build_schedule(settings: Settings, loss: Loss) -> Constant | Guarded:
    optimizer, name = OPTIMIZERS[settings.optimizer], settings.schedule
    usual = {"inverse": optimizer.step * 10, "armijo": 1.0, "constant": optimizer.step * optimizer.floor}
    step = settings.step or usual.get(name or "", optimizer.step)
    floor = (
        settings.step_floor if settings.step_floor is not None else 0.0 if name else step * optimizer.floor
    )
    schedule = {
        "constant": Constant(),
        "inverse": Inverse(offset=settings.step_offset),
        "sqrt": Sqrt(),
        "plateau": Plateau(),
        "armijo": Armijo(),
        "lipschitz": Lipschitz(bound=loss.bound, l2=settings.l2),
    }[name or "sqrt"]
    schedule.step, schedule.floor = step, floor
    if settings.step or optimizer.adaptive or name in ("armijo", "lipschitz"):
        return schedule
    inertia = 1 / (1 - settings.momentum) if settings.optimizer == "momentum" else 1
    return Guarded(schedule=schedule, bound=loss.bound * inertia)
