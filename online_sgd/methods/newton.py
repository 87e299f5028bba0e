"""Online Newton in its Kalman form, for up to eight priors and drifts side by side, one in each lane.

    w -= P x g / (1 + h xᵀPx);  P -= P x xᵀP h / (1 + h xᵀPx);  P += drift

where g and h are the loss's slope and curvature. P is a full matrix over the first `block` slots, and
diagonal over the rest. Each output has its own. Only the features present drift.
"""

from collections.abc import Sequence

import numpy as np

from ..compiled.lanes import LANES, Lanes, groups, lanes, some, where, zeros
from ..compiled.lines import Lines
from ..compiled.struct import Array, Column, Saved, inline
from ..features.rows import Rows
from ..features.vocabulary import Move
from ..settings import Settings
from .losses import build_loss
from .member import Member
from .tiles import NoTiles, Tiles

# One example moves a score by at most this: in standard deviations of the label, or in log-odds.
STRIDES = {"regression": 2.0, "binary": 16.0, "multiclass": 16.0}


class Newton(Member):
    tiles: NoTiles  # their cells come before the vocabulary's slots
    priors: Array
    drifts: Array
    block: int
    stride: float
    reach: Saved[int]  # the slots of the block that have been used
    means: Column  # by slot and output
    variances: Column  # 0 stands for the prior
    covariances: Saved[Array]  # by output, slot and slot; learning uses only the lower triangle
    # Left by `score` for `update`: the row's features, and the rest by output.
    inside: Array  # x, over the block
    slots: Array  # those outside it
    xs: Array
    raws: Array
    count: int
    width: int  # the reach with this row
    gains: Array  # P x, over the block
    spreads: Array  # xᵀPx
    scores: Array  # tempered
    slopes: Array
    curvatures: Array

    def __init__(self, runners: Sequence[Settings], block: int) -> None:
        settings = runners[0]
        self.size, self.loss, self.lines = len(runners), build_loss(settings), Lines()
        self.tiles = Tiles(settings.tiles) if settings.tiles else NoTiles()
        self.block = 0 if settings.tiles else block
        unitless = settings.task == "regression" and settings.scale == "none"
        self.stride = np.inf if unitless else STRIDES[settings.task]
        self.priors = np.resize([runner.prior for runner in runners], LANES)
        self.drifts = np.resize([runner.drift for runner in runners], LANES)
        self.covariances, self.inside = np.zeros(0), np.zeros(self.block)

    def resize(self, move: Move, outputs: int) -> None:
        block, cells = self.block, self.tiles.cells
        tiled = Move(np.concatenate([np.arange(cells), cells + move.keep]), cells + move.capacity)
        self.rearrange(tiled.columns(self.outputs * LANES, outputs * LANES))
        old = self.covariances.reshape(self.outputs, block, block, LANES)
        new = zeros(outputs, block, block, LANES)
        new[:, range(block), range(block)] = self.priors
        stay = move.keep[move.keep < block]
        new[: self.outputs, : len(stay), : len(stay)] = old[:, stay][:, :, stay]
        self.covariances, self.outputs = new.reshape(-1), outputs
        self.gains = zeros(outputs * block * LANES)
        self.scores, self.spreads, self.slopes, self.curvatures = (zeros(outputs, LANES) for _ in range(4))

    def settle(self) -> None:
        covariances = self.covariances.reshape(self.outputs, self.block, self.block, LANES)
        above, below = np.triu_indices(self.block, 1)
        covariances[:, above, below] = covariances[:, below, above]

    def reserve(self, features: int) -> None:
        size = features + self.tiles.count + 1
        self.slots, self.xs, self.raws = np.zeros(size, np.int64), np.zeros(size), np.zeros(size)

    def initialise(self, features: int, random: np.random.Generator) -> None:
        self.tiles.initialise(features, random)

    def start_at(self, score: float) -> None:
        self.means.reshape(-1, LANES)[self.tiles.cells] = score

    def adopt(self, weights: Array, examples: int) -> bool:
        """Start from these weights, as sure of them as after so many examples."""
        own = slice(self.tiles.cells, self.tiles.cells + len(weights))
        variances = 1 / (1 / self.priors + examples * self.loss.bound)
        self.means.reshape(-1, self.outputs, LANES)[own] = weights[:, :, None]
        self.variances.reshape(-1, self.outputs, LANES)[own] = variances
        known = np.arange(min(self.block, len(weights)))
        self.covariances.reshape(self.outputs, self.block, self.block, LANES)[:, known, known] = variances
        return True

    def bytes(self, slots: int, outputs: int) -> int:
        return 8 * LANES * outputs * (2 * (slots + self.tiles.cells) + self.block**2)

    def coefficients(self, slots: int) -> Array | None:
        means = self.means.reshape(-1, self.outputs, LANES)[:slots, :, : self.size]
        return None if self.tiles.count else means.transpose(2, 0, 1)

    def step_size(self) -> float:
        """The intercept's variance, which plays the part of a step."""
        intercept = self.tiles.cells * self.outputs * LANES
        return float(self.covariances[0] if self.block else self.variances[intercept])

    @inline
    def _gather(self, rows: Rows, row: int) -> None:
        first, count, cells, block = rows.rows[row].value, 0, self.tiles.cells, self.block
        width = min(self.reach, block, len(self.means) // (self.outputs * LANES))
        for j in range(block):
            self.inside[j] = 0.0
        for run in rows.runs[rows.of(row)]:
            for i in range(run.size):
                slot, x = run.slot + i, rows.values[first + run.offset + i]
                if slot < block:
                    self.inside[slot], width = x, max(width, slot + 1)
                else:
                    self.slots[count], self.xs[count] = cells + slot, x
                    self.raws[count], count = rows.raws[first + run.offset + i], count + 1
        self.count, self.width = self.tiles.locate(self.slots, self.xs, self.raws, count), width

    @inline
    def _variance(self, index: int) -> Lanes:
        variance = groups(self.variances)[index]
        return where(variance > 0, variance, groups(self.priors)[0])

    @inline
    def score(self, rows: Rows, row: int, out: Array) -> None:
        self._gather(rows, row)
        block, outputs, width = self.block, self.outputs, self.width
        means, covariances, gains = groups(self.means), groups(self.covariances), groups(self.gains)
        for k in range(outputs):
            score = spread = lanes(0.0)
            for j in range(width):
                line, x = (k * block + j) * block, self.inside[j]
                gain = x * covariances[line + j]
                for i in range(j):
                    covariance = covariances[line + i]
                    gain += self.inside[i] * covariance
                    gains[k * block + i] += x * covariance
                gains[k * block + j] = gain
            for j in range(width):
                score += self.inside[j] * means[j * outputs + k]
                spread += self.inside[j] * gains[k * block + j]
            for i in range(self.count):
                at, x = self.slots[i] * outputs + k, self.xs[i]
                score += x * means[at]
                spread += x * x * self._variance(at)
            spread = groups(self.spreads)[k] = max(spread, 0.0)
            groups(self.scores)[k] = self.loss.temper(score, spread)
            for lane in range(self.size):
                out[lane * outputs + k] = self.scores[k, lane]

    @inline
    def update(self, rows: Rows, row: int) -> bool:
        block, outputs, width = self.block, self.outputs, self.width
        means, variances, covariances = groups(self.means), groups(self.variances), groups(self.covariances)
        scores, spreads, gains = groups(self.scores), groups(self.spreads), groups(self.gains)
        for k in range(outputs):
            if some(where(abs(scores[k]) + spreads[k] < 1e200, 0.0, 1.0) > 0):
                return False
        self.loss.derivatives(scores, rows.targets[row], groups(self.slopes), groups(self.curvatures))
        count, self.reach = self.tiles.claim(self.slots, self.xs, self.count), width
        weight, drifts = rows.rows[row].weight, groups(self.drifts)[0]
        for k in range(outputs):
            for slot in self.slots[self.count : count]:
                means[slot * outputs + k] = variances[slot * outputs + k] = lanes(0.0)
            spread = spreads[k] + (count - self.count) * groups(self.priors)[0]
            g = weight * groups(self.slopes)[k]
            # A wild label, or a confident mistake with its tiny curvature, would throw the weights far.
            h = max(weight * groups(self.curvatures)[k], abs(g) * (1 / self.stride))
            g, h = g / (1 + h * spread), h / (1 + h * spread)
            for j in range(width):
                line, gain = (k * block + j) * block, gains[k * block + j]
                means[j * outputs + k] -= g * gain
                gain *= h
                for i in range(j):
                    covariances[line + i] -= gain * gains[k * block + i]
                drift = drifts if self.inside[j] else lanes(0.0)
                covariances[line + j] += drift - gain * gains[k * block + j]
            for i in range(count):
                at, x = self.slots[i] * outputs + k, self.xs[i]
                variance = self._variance(at)
                means[at] -= g * x * variance
                variances[at] = max(variance * (1 - h * x * x * variance), 1e-30) + drifts
        return True
