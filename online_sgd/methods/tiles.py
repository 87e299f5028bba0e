"""Random tilings, which let a linear model learn local shapes and interactions.

Each tiling cuts a few of a row's features into bins, and the cell that the row falls in is one more
feature. Others take one number by its exact value, since an id or a code often comes as a number.
"""

import numpy as np

from ..compiled.struct import Array, Saved, Struct, inline
from ..features.names import absorb, scramble

CELLS = 512  # that each tiling remembers; a rare cell gives way to a frequent one
ORDERS = (2, 3, 4)  # features in a tiling
EXACT = 4  # one tiling in so many is by exact value
WAYS = 4
FAR = 2.0**20  # bins on each side of 0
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
    # The first `exact` tilings have one cut each, and the others have ORDERS in turn. For each cut:
    features: Saved[Array]  # which feature, as a fraction of the row
    scales: Saved[Array]  # bins to a unit
    shifts: Saved[Array]
    exact: int
    orders: Array
    places: Array  # each cut's feature in a row of `size`
    size: int
    found: Array  # each tiling's cell for the row, and the tag that it should have
    wanted: Array
    hits: Array
    tags: Saved[Array]  # which key each cell holds
    uses: Saved[Array]

    def __init__(self, count: int) -> None:
        self.count, self.cells, self.exact = count, count * CELLS, count // EXACT
        self.orders = np.concatenate([np.ones(self.exact, np.int64), np.resize(ORDERS, count - self.exact)])
        self.features, self.scales, self.shifts = (np.zeros(self.orders.sum()) for _ in range(3))
        self.tags, self.uses = np.zeros(self.cells, np.int32), np.zeros(self.cells, np.int8)
        self.found, self.wanted = np.zeros(count, np.int64), np.zeros(count, np.int32)
        self.hits = np.zeros(count, np.int64)
        self.places = np.zeros(self.orders.sum(), np.int64)

    def initialise(self, features: int, random: np.random.Generator) -> None:
        features = max(1, features - 1)
        exact, cuts = np.resize(random.permutation(features), self.exact), self.orders[self.exact :]
        chosen = [np.resize(random.permutation(features), order) for order in cuts]
        # With fewer features than cuts, one is cut twice, so the bins are that much wider.
        orders = np.repeat(self.orders, self.orders)
        coarse = np.sqrt(np.minimum(orders, features)) * np.maximum(1, orders / features)
        self.scales[:] = 1.4 * 2 ** random.uniform(-1, 1, len(orders)) / coarse
        self.shifts[:] = FAR + random.random(len(orders))
        # Anywhere in the feature's share of the row, so that the cuts spread out if later rows are wider.
        self.features[:] = (np.concatenate([exact, *chosen]) + self.shifts - FAR) / features

    @inline
    def _cut(self, slots: Array, xs: Array, raws: Array, size: int) -> None:
        """Hash each tiling's bins to a cell, and to the tag that it should have."""
        if size != self.size:
            self.size = size
            for at in range(len(self.places)):
                self.places[at] = min(max(1 + int(self.features[at] * (size - 1)), 0), size - 1)
        cut = 0
        for tiling in range(self.count):
            key = 0
            for _ in range(self.orders[tiling]):
                feature = self.places[cut]
                if tiling < self.exact:
                    place = int(np.float64(raws[feature] + 0.0).view(np.int64))
                else:
                    place = int(min(max(xs[feature] * self.scales[cut] + self.shifts[cut], 0.0), 2 * FAR))
                key = absorb(key, place + (slots[feature] << 24))
                cut += 1
            key = scramble(key)
            self.found[tiling], self.wanted[tiling] = tiling * CELLS + (key & (CELLS - 1)), key >> 32

    @inline
    def locate(self, slots: Array, xs: Array, raws: Array, size: int) -> int:
        self._cut(slots, xs, raws, size)
        # Hits are a matter of chance, so these loops compute where others would branch.
        tags, uses = self.tags, self.uses
        for tiling in range(self.exact):
            # Exact values have a choice of cells, or which of them collide would depend on their unit.
            cell, tag = self.found[tiling], self.wanted[tiling]
            for way in range(1, WAYS):
                other = self.found[tiling] ^ way
                better = (tags[other] == tag) | ((tags[cell] != tag) & (uses[other] < uses[cell]))
                cell ^= (cell ^ other) & -np.int64(better)
            self.found[tiling] = cell
        for tiling in range(self.count):
            self.hits[tiling] = tags[self.found[tiling]] == self.wanted[tiling]
        for tiling in range(self.count):
            slots[size], xs[size] = self.found[tiling], 1.0
            size += self.hits[tiling]
        return size

    @inline
    def claim(self, slots: Array, xs: Array, size: int) -> int:
        for tiling in range(self.count):
            cell = self.found[tiling]
            uses = self.uses[cell] + 2 * self.hits[tiling] - 1
            if uses < 0:
                self.tags[cell], uses = self.wanted[tiling], np.int64(tiling < self.exact)
                slots[size], xs[size] = cell, 1.0
                size += 1
            self.uses[cell] = min(uses, LOYALTY)
        return size
