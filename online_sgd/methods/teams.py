"""Which members a model has: the one that its settings name, a race of the user's, or those of `auto`."""

import functools
import math
from collections.abc import Iterable
from typing import NamedTuple

from .. import combinations, limits
from ..settings import Settings
from .descent import Descent
from .member import Member
from .newton import Newton

# Newton's (prior, drift) pairs in `auto`: from a fixed model to one that follows the last few examples.
DIAGONAL = (0.02, 0), (0.1, 1e-6), (1, 0), (1, 1e-5), (1, 1e-4), (1, 1e-3), (1, 1e-2), (10, 1)
FULL = (0.1, 0), (1, 0), (30, 0), (1, 1e-5), (1, 1e-4), (3, 1e-3), (10, 1e-2), (10, 0.3)
TILED = (0.003, 0), (0.01, 0), (0.03, 0), (0.1, 0), (0.4, 0), (0.03, 1e-4), (0.1, 1e-3), (0.1, 1e-2)
NETWORKS = (
    "optimizer=rmsprop hidden=32 average=last memory=0.9999 step=0.001 schedule=constant",
    "optimizer=rmsprop hidden=32 average=last memory=0.99 step=0.1 step-floor=0.005",
)
FIRST_ORDER = "adam", "adam step=0.03", "adagrad", "adagrad step=0.05"
BLOCK = 128  # the most slots with a full covariance, for one output
CATEGORIES = 16  # in an example, past which a network costs more than all the rest, for little
WIDE = 512  # features in an example, past which tilings and networks are not worth their time

_vary = functools.lru_cache(256)(Settings.vary)  # each new model would validate all of `auto`'s again


class Team(NamedTuple):
    """Members that are computed together. A checkpoint names its own, so that `auto` can change."""

    runners: tuple[str, ...]  # each is changes to the model's settings, as in --race
    block: int = 0  # for Newton, the slots that have a full covariance
    share: float = 1.0  # of the memory budget; a team that would take more is shed
    outputs: int = limits.CLASSES  # and so is one with more outputs than this

    def affordable(self, member: Member, slots: int, outputs: int, budget: int) -> bool:
        return outputs <= self.outputs and member.bytes(slots, outputs) <= self.share * budget

    def build(self, settings: Settings) -> Member:
        runners = [_vary(settings, runner) for runner in self.runners]
        if runners[0].optimizer == "newton":
            return Newton(runners, self.block)
        return Descent(runners[0])


def _newtons(pairs: Iterable[tuple[float, float]], more: str = "") -> tuple[str, ...]:
    return tuple(f"optimizer=newton prior={prior} drift={drift}{more}" for prior, drift in pairs)


def plan(settings: Settings, features: int, numbers: int, outputs: int) -> list[Team]:
    """The teams for a stream with such a first example. The first team is never shed."""
    if settings.race or settings.optimizer != "auto":
        block = min(max(32, features), BLOCK, int(2 * BLOCK / math.sqrt(outputs)))
        return [Team((runner,), block) for runner in settings.race or [f"optimizer={settings.optimizer}"]]
    averaging = "average", "average_decay"
    if (
        combinations.changed(settings, *combinations.FIRST_ORDER, *averaging)
        or settings.loss_name not in combinations.CURVED
    ):
        return [Team((f"optimizer={runner}",), share=0.25) for runner in FIRST_ORDER]
    teams = [Team(("optimizer=adam",)), Team(_newtons(DIAGONAL), share=0.5, outputs=64)]
    mapped = settings.fourier or settings.pairwise or settings.degree > 1
    if (block := max(16, features if mapped else numbers)) <= BLOCK:
        teams.append(Team(_newtons(FULL), block, 1 / 16, min(32, (BLOCK // block) ** 2)))
    if features <= WIDE and settings.scale != "none":  # bins and a network's first weights assume a scale
        teams.append(Team(_newtons(TILED, " tiles=36"), share=1 / 8, outputs=16))
        teams += [Team((runner,), share=1 / 8) for runner in NETWORKS if features - numbers <= CATEGORIES]
    return teams
