"""Random tilings, which let a linear model learn local shapes and interactions.

Each tiling cuts a few of a row's features into bins, and the cell that the row falls in is one more
feature. Others take one number by its exact value, since an id or a code often comes as a number.
"""

import numpy as np

from ..compiled.struct import Array, Saved, Struct, inline
from ..features.names import absorb, scramble

CELLS = 512  # that each tiling remembers; a rare cell gives way to a frequent one
ORDERS = (1, 2, 2, 3, 3, 4)  # features in a tiling
EXACT = 4  # one tiling in so many is by exact value
LOYALTY = 15  # misses that a frequent cell survives


class NoTiles(Struct):
    count: int
    cells: int

    def initialise(self, features: int, random: np.random.Generator) -> None:
        pass

    @inline
    def locate(self, slots: Array, xs: Array, raws: Array, size: int) -> int:
        """Append the row's known cells to its `size` features, and return the new size."""
        return size

    @inline
    def claim(self, slots: Array, xs: Array, size: int) -> int:
        """Note that the located row is learned. Append the cells that it takes over, which start afresh."""
        return size


class Tiles(NoTiles):
    # By tiling and cut: which feature, as a fraction of the row; bins for each unit, or 0 for exact values,
    # or NaN for no cut; and where the bins start.
    features: Saved[Array]
    scales: Saved[Array]
    shifts: Saved[Array]
    tags: Saved[Array]
    uses: Saved[Array]
    found: Array

    def __init__(self, count: int) -> None:
        self.count, self.cells = count, count * CELLS
        self.features, self.scales, self.shifts = (np.zeros((count, max(ORDERS))) for _ in range(3))
        self.tags, self.uses = np.zeros(self.cells, np.int32), np.zeros(self.cells, np.int8)
        self.found = np.zeros(count, np.int64)

    def initialise(self, features: int, random: np.random.Generator) -> None:
        features = max(1, features - 1)
        exact = random.permutation(features)[: self.count // EXACT]
        self.scales[:] = np.nan
        self.features[: len(exact), 0], self.scales[: len(exact), 0] = (exact + 0.5) / features, 0
        for tiling in range(len(exact), self.count):
            order = min(features, ORDERS[tiling % len(ORDERS)])
            self.features[tiling, :order] = (random.choice(features, order, replace=False) + 0.5) / features
            self.scales[tiling, :order] = 1.4 * 2 ** random.uniform(-1, 1, order) / order**0.5
        self.shifts[:] = random.random(self.shifts.shape)

    @inline
    def locate(self, slots: Array, xs: Array, raws: Array, size: int) -> int:
        features = size - 1
        for tiling in range(self.count):
            key = tiling
            for cut in range(self.scales.shape[1]):
                scale = self.scales[tiling, cut]
                if not (scale >= 0 and features):
                    break
                at = 1 + min(max(int(self.features[tiling, cut] * features), 0), features - 1)
                x = min(max(xs[at] * scale + self.shifts[tiling, cut], -1e9), 1e9)
                place = int(np.floor(x)) if scale else np.float64(raws[at] + 0.0).view(np.int64)
                key = absorb(scramble(absorb(key, slots[at])), place)
            key = self.found[tiling] = scramble(key)
            cell = tiling * CELLS + key % CELLS
            slots[size], xs[size] = cell, 1.0
            size += self.tags[cell] == key >> 32
        return size

    @inline
    def claim(self, slots: Array, xs: Array, size: int) -> int:
        for tiling in range(self.count):
            key = self.found[tiling]
            cell = tiling * CELLS + key % CELLS
            if self.tags[cell] == key >> 32:
                self.uses[cell] = min(self.uses[cell] + 1, LOYALTY)
            elif self.uses[cell] > 0:
                self.uses[cell] -= 1
            else:
                self.tags[cell], slots[size], xs[size] = key >> 32, cell, 1.0
                size += 1
        return size
