"""The last record's bytes, with a hole for each value that may differ without changing its features' names.

A record that matches everywhere else has the same terms, so its numbers can be read without a walk.
"""

import numpy as np

from ..compiled.runtime import load_word
from ..compiled.struct import Array, Entry, Struct, inline, method
from .cells import Cells

HOLES = 2048
REST = 64  # records for which no pattern is kept, after two in a row have matched none
UNUSED, SPECIAL_VALUE = -1, -2  # in place of a cell: a field that is left out, or a label or the like

# The bytes before a hole are tape[begin:][:size]. `key`, `field` and `role` are its place's.
HOLE = np.dtype([(name, "i8") for name in ("begin", "size", "cell", "kind", "key", "field", "role")])


class Pattern(Struct):
    holes: Array  # the last stands for the end of the record
    count: int
    end: int  # of the last hole, on the tape
    seen: int  # the roles that the record showed
    ready: bool
    misses: int
    resting: int

    def __init__(self) -> None:
        self.holes = np.zeros(HOLES + 1, HOLE)

    @inline
    def open(self, at: int) -> None:
        """Begin to note a record that is walked."""
        self.misses += self.ready
        self.resting, self.ready = REST if self.misses > 1 else max(0, self.resting - 1), False
        self.misses, self.count, self.end = self.misses % 2, HOLES if self.resting else 0, at

    @inline
    def note(self, start: int, end: int, cell: int, kind: int, place: Entry) -> None:
        if self.count < HOLES:
            hole = self.holes[self.count]
            hole.begin, hole.size, hole.cell, hole.kind = self.end, start - self.end, cell, kind
            hole.key, hole.field, hole.role = place.key, place.field, place.role
            self.count, self.end = self.count + 1, end

    @method
    def close(self, at: int, cells: Cells, seen: int) -> None:
        """The record ends here, and was kept with all its cells. Number the holes as its values are."""
        if self.count < HOLES:
            for rank in range(cells.count):
                cells.cells[cells.order[rank]].rank = rank
            for hole in self.holes[: self.count]:
                hole.cell = cells.cells[hole.cell].rank if hole.cell >= 0 else hole.cell
            self.holes[self.count].begin, self.holes[self.count].size = self.end, at - self.end
            self.seen, self.ready = seen, True

    @inline
    def matches(self, tape: bytes, at: int, hole: Entry) -> bool:
        """Whether the bytes that come before this hole stand at `at`."""
        if at + hole.size + 8 > len(tape):
            return False
        done = 0
        while done + 8 <= hole.size:
            if load_word(tape, at + done) != load_word(tape, hole.begin + done):
                return False
            done += 8
        rest = load_word(tape, at + done) ^ load_word(tape, hole.begin + done)
        return bool(rest & ((1 << (8 * (hole.size - done))) - 1) == 0)
