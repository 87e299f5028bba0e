"""The learned state, and how a batch is taken through it."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import compress

import numpy as np

from . import needs
from .compiled.struct import Array, Struct
from .errors import BadRecordError, DivergedError
from .features.batch import LEARN, SCORE, Batch, Reject
from .features.encoder import Encoder
from .features.fields import Fields
from .features.rows import CAPACITY, Rows
from .features.vocabulary import FIRST_CAPACITY, TEXT_BYTES, Move
from .methods.judging import build_mixture
from .methods.member import Member
from .methods.teams import Team, plan
from .metrics import METRICS
from .pipeline import FAILED, NOWHERE, Pipeline
from .settings import Settings

NAME_BYTES = 8 + 1 + 8 + 16 + TEXT_BYTES  # a slot's key, kind, bound, share of the table, and text
FIRST_WIDEST = 4096  # values in a row
# Threads that share the members wait for each other once for each Rows, so they get larger ones.
SHARED_ROWS, SHARED_VALUES = 2048, 1 << 16
SCRATCH = "rows", "pipeline"  # made when needed, and never copied
OVERFLOW = "the prediction overflows: its numbers are too large for this model"


class Learner:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.outputs = settings, 1
        self.opening = 0.0  # the intercept to start from, if a join has seen the labels' rate beforehand
        self.encoder, self.metrics, self.fields = (
            Encoder(settings),
            METRICS[settings.task](settings),
            Fields(),
        )
        self.encoder.resize(self._stay())
        self.encoder.grid = math.prod(settings.shape) if settings.shape else 0
        self.recruit(plan(settings, 1, 1, 1), 1)

    @property
    def diverged(self) -> bool:
        return all(member.diverged for member in self.members)

    @cached_property
    def rows(self) -> Rows:
        members, widest = len(self.mixture.weights), len(self.encoder.layout.slots)
        if len(self.members) == 1:
            return Rows(self.outputs, members, widest)
        return Rows(self.outputs, members, widest + SHARED_VALUES, max(CAPACITY, SHARED_ROWS // self.outputs))

    @cached_property
    def pipeline(self) -> Pipeline:
        slots, outputs = self.encoder.vocabulary.capacity, self.outputs
        for member in self.members:
            member.lines.aim(member, slots, member.bytes(slots, outputs) - member.bytes(0, outputs))
        self.encoder.lookahead.aim(self.encoder.scaler)
        return Pipeline(self.encoder, self.rows, self.members, [self.mixture, self.metrics])

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name not in SCRATCH}

    def parts(self) -> dict[str, Struct]:
        """Everything learned, by name."""
        for member in self.members:
            member.settle()
        members = {f"member{index}": member for index, member in enumerate(self.members)}
        return {"encoder": self.encoder, **members, "mixture": self.mixture}

    def learn(self, batch: Batch, start: int, stop: int, patience: float = math.inf) -> list[Reject]:
        """Score and learn batch[start:stop], or until so many are refused, and return those."""
        rejects: list[Reject] = []
        while (start := self.pipeline.run(batch, start, stop, SCORE | LEARN, self.fields.learned)) < stop:
            if start == FAILED:
                raise DivergedError(self._divergence())
            start = self._unblock(batch, start, rejects)
            if len(rejects) == patience:
                break
        return rejects

    def serve(self, batch: Batch) -> Array:
        """For each record, the probabilities (of 1, or of each class) or the predictions."""
        served, rejects, start = np.empty((batch.count, self.outputs)), list[Reject](), 0
        while 0 <= start < batch.count and not rejects:
            self.pipeline.served = served
            start = self.pipeline.run(batch, start, batch.count, SCORE, self.fields.asked)
            self.pipeline.served = NOWHERE
            start = self._unblock(batch, start, rejects) if 0 <= start < batch.count else start
        if self.diverged:
            raise DivergedError("a model that has diverged does not predict: load its last checkpoint")
        if rejects or start == FAILED or not np.isfinite(served).all():
            raise BadRecordError(rejects[0].detail if rejects else OVERFLOW)
        return served

    def serve_one(self, batch: Batch) -> list[float]:
        """The same for a batch of one, with less ado."""
        if self.pipeline.run(batch, 0, 1, SCORE, self.fields.asked) == 1:
            served: list[float] = self.rows.served[0].tolist()
            if math.isfinite(sum(served)):
                return served
        return list(self.serve(batch)[0].tolist())

    def encode(self, batch: Batch, start: int, stop: int, allowed: int, rejects: list[Reject]) -> int:
        """Only the names, classes and scalers learn. Return where to go on from."""
        reached = self.encoder.encode(batch, start, stop, allowed, self.rows)
        return self._unblock(batch, start, rejects) if reached == start < stop else reached

    def _unblock(self, batch: Batch, row: int, rejects: list[Reject]) -> int:
        if refusal := needs.meet(self, batch, row):
            rejects.append(batch.reject(row, *refusal))
        return row + bool(refusal)

    def recruit(self, teams: Sequence[Team], outputs: int, built: list[Member] | None = None) -> None:
        """Start these members from nothing."""
        self.teams, self.members = list(teams), built or [team.build(self.settings) for team in teams]
        self.mixture = build_mixture(self.settings, sum(member.size for member in self.members))
        for member in self.members:
            member.resize(Move(np.arange(0), self.encoder.vocabulary.capacity), outputs)
        self._regroup([True] * len(teams), outputs)

    def adopt(self, weights: Array) -> None:
        """Start the members from a solution, by slot and output, for the examples encoded so far."""
        adopted = [member.adopt(weights, self.encoder.vocabulary.examples) for member in self.members]
        self.mixture.favour(np.repeat(adopted, [member.size for member in self.members]).astype(float))

    def _stay(self) -> Move:
        return Move(np.arange(self.encoder.vocabulary.names.count), self.encoder.vocabulary.capacity)

    def affordable(self, teams: list[Team], members: list[Member], slots: int, outputs: int) -> list[bool]:
        budget, others = self.settings.memory_mb << 20, zip(teams[1:], members[1:], strict=True)
        return [True, *(team.affordable(member, slots, outputs, budget) for team, member in others)]

    def make_room(self, outputs: int, growing: bool) -> None:
        """For more names, or more classes. What is shed or dropped depends only on the data so far."""
        vocabulary, budget = self.encoder.vocabulary, self.settings.memory_mb << 20
        wanted = vocabulary.capacity * (2 if growing and vocabulary.short else 1)
        stays = self.affordable(self.teams, self.members, wanted, outputs)
        fixed, first = (
            sum(m.bytes(slots, outputs) for m in compress(self.members, stays)) for slots in (0, 1)
        )
        fitting = (budget - fixed) // (NAME_BYTES + self.encoder.bytes_per_slot() + first - fixed)
        # However small the budget, the vocabulary holds the record at hand.
        limit = max(fitting, FIRST_CAPACITY, 2 * self.encoder.layout.size * growing)
        self._regroup(stays, self.outputs)
        self.move(vocabulary.plan(limit) if growing or limit < vocabulary.capacity else self._stay(), outputs)

    def move(self, move: Move, outputs: int) -> None:
        self.encoder.resize(move)
        for member in self.members:
            member.resize(move, outputs)
        self._regroup([True] * len(self.members), outputs)

    def _regroup(self, stays: list[bool], outputs: int) -> None:
        keep = np.flatnonzero(np.repeat(stays, [member.size for member in self.members]))
        if len(keep) == 1 < len(self.mixture.weights):  # the race is over, as loading would find it
            race, self.mixture = self.mixture, build_mixture(self.settings, 1)
            self.mixture.ledger, self.mixture.line = race.ledger, race.line
        self.mixture.resize(keep, outputs)
        self.teams, self.members = list(compress(self.teams, stays)), list(compress(self.members, stays))
        column = 0
        for member in self.members:
            member.column, column = column, column + member.size * outputs
        self.encoder.label_scaler.rearrange(lambda old: np.pad(old, (0, outputs - len(old))))
        self.metrics.resize(outputs)
        self.outputs = outputs
        self.allot(max(FIRST_WIDEST, len(self.encoder.layout.slots)))

    def allot(self, widest: int) -> None:
        """Make ready for a row of so many values."""
        for name in SCRATCH:
            vars(self).pop(name, None)
        self.encoder.layout.slots = np.zeros(widest, np.int64)
        self.encoder.map.reserve(widest)
        for member in self.members:
            member.reserve(widest)

    def check(self) -> None:
        """Raise ValueError unless a state from a file is one that compiled code can safely go on from."""
        encoder = self.encoder
        expected = self.outputs if encoder.multiclass and encoder.born else 0
        if encoder.classes.count != expected or not encoder.vocabulary.names.count:
            raise ValueError("its classes or names do not fit its weights")

    def runners(self) -> Iterator[str]:
        """The name of each member."""
        for team in self.teams:
            for runner in team.runners:
                yield runner.removeprefix("optimizer=") + (
                    " full" if team.block > 1 and "newton" in runner else ""
                )

    def _divergence(self) -> str:
        settings = self.settings
        advice = f"lower --step {settings.step:g}" if settings.step else "lower the step"
        scale = ", or scale the features with --scale robust" if settings.scale != "robust" else ""
        return f"training diverged by example {self.encoder.vocabulary.examples}: {advice}{scale}"
