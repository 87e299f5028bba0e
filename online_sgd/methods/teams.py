"""Which members a model has: the one that its settings name, a race of the user's, or those of `auto`."""

import math
from typing import NamedTuple

from .. import combinations
from ..compiled.lanes import LANES
from ..settings import Settings
from .descent import Descent
from .member import Member
from .newton import Newton

TRACKERS = ((0.02, 0), (0.1, 1e-6), (1, 0), (1, 1e-5), (1, 1e-4), (1, 1e-3), (1, 1e-2), (10, 1))


class Team(NamedTuple):
    """Members that are computed together. A checkpoint names its own, so `auto` can change between releases."""

    runners: tuple[str, ...]  # each is changes to the model's settings, as in --race
    block: int = 0  # for Newton, the slots that have a full covariance
    share: float = 1.0  # of the memory budget; a team that would take more is shed
    outputs: int = 1 << 30  # and so is one with more outputs than this

    def build(self, settings: Settings) -> Member:
        runners = [settings.vary(runner) for runner in self.runners]
        if runners[0].optimizer == "newton":
            return Newton(runners, self.block)
        return Descent(runners[0])


def plan(settings: Settings, features: int, numbers: int, outputs: int) -> list[Team]:
    """The teams for a stream whose first example has so many features. The first team is never shed."""
    if settings.race or settings.optimizer != "auto":
        block = min(128, max(32, features), int(256 / math.sqrt(outputs)))
        return [Team((runner,), block) for runner in settings.race or [f"optimizer={settings.optimizer}"]]
    first_order = combinations.changed(settings, *combinations.FIRST_ORDER, "average", "average_decay")
    if first_order or settings.loss_name not in combinations.CURVED:
        steps = ("adam", "adam step=0.03", "adagrad", "adagrad step=0.05")
        return [Team((f"optimizer={step}",), share=0.25) for step in steps]
    newtons = tuple(f"optimizer=newton prior={prior} drift={drift}" for prior, drift in TRACKERS[:LANES])
    return [
        Team(("optimizer=adam",)),
        Team(newtons, 0, 0.5, 64),
    ]
