"""The canonical order of a record's cells, in which every sum is taken."""

import numpy as np

from ..compiled.lanes import LANES, lanes, span, total, used, where
from ..compiled.struct import Array, Entry, Struct, function, inline, method

FEW = 128


@function
def _before(a: Entry, b: Entry) -> bool:
    return bool(a.rank < b.rank or (a.rank == b.rank and a.term.key < b.term.key))


class Order(Struct):
    """By rank, then by key. The first cell, the intercept, stays first."""

    indices: Array  # the last record's, since they usually fit the next
    count: int
    ranks: Array

    def __init__(self, size: int) -> None:
        self.indices, self.ranks = np.zeros(size, np.int64), np.zeros(FEW)

    @inline
    def _holds(self, cells: Array) -> bool:
        at = 1
        while at < len(cells) and not _before(cells[self.indices[at]], cells[self.indices[at - 1]]):
            at += 1
        return at >= len(cells)

    @inline
    def _count_off(self, cells: Array) -> None:
        """Put each cell after as many as have a lower rank. For a few, that beats a sort's wrong guesses."""
        indices, ranks, count = self.indices, self.ranks, len(cells)
        for at in range(1, count):  # as floats, these bits compare as they do as integers
            ranks[at], indices[at] = np.int64(cells[at].rank).view(np.float64), 0
        for at in range(1, count):
            lower = lanes(0.0)
            for start in range(1, count, LANES):
                others = span(start, count - start)
                lower += where(used(others) & (ranks[others] < ranks[at]), 1.0, 0.0)
            place = 1 + int(total(lower))
            while indices[place]:
                place += 1
            indices[place] = at

    @method
    def sort(self, cells: Array) -> None:
        indices, count = self.indices, len(cells)
        for at in range(count if count != self.count else 0):
            indices[at] = at
        self.count = count
        if self._holds(cells):
            return
        if count <= FEW:
            self._count_off(cells)
        gap = 1 if self._holds(cells) else count
        while gap > 1:  # Shell's sort, which needs no memory
            gap = max(1, gap * 4 // 11)
            for start in range(gap, count):
                index, at = indices[start], start
                while at >= gap and _before(cells[index], cells[indices[at - gap]]):
                    indices[at] = indices[at - gap]
                    at -= gap
                indices[at] = index
