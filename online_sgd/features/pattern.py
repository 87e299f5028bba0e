"""A record's bytes, with a hole for each value that may differ without changing which fields it has.

A record that matches everywhere else has the same terms, but for its categories, so it needs no walk.
"""

import numpy as np

from ..compiled.memory import copy_words, word_at
from ..compiled.struct import Array, Entry, Struct, inline, method
from .batch import CATEGORY, Batch
from .cells import Cells

HOLES, BYTES = 2048, 1 << 16  # the most in a pattern
PATIENCE, REST = 4, 64  # after so many misses in a row, so many records are just walked
UNUSED, SPECIAL_VALUE = -1, -2  # in place of a cell: a field that is left out, or a label or the like

# The bytes before a hole are record[begin:][:size]. `kind` is its term's; the last three are its place's.
HOLE = np.dtype([(name, "i8") for name in ("begin", "size", "cell", "kind", "key", "field", "role")])


class Pattern(Struct):
    record: Array
    holes: Array  # the last stands for the end of the record
    count: int
    term: int  # its terms are batch.terms[term:][:size]
    size: int
    text: Array  # for `carry`
    text_end: int  # of their text, once that is at the batch's start; else -1
    varies: bool  # whether a hole is a category
    seen: int  # the roles that the record showed
    ready: bool
    misses: int
    resting: int
    # The record being walked: its holes so far, and where it starts and the last of them ends on the tape.
    notes: Array
    noted: int
    start: int
    end: int

    def __init__(self) -> None:
        self.record, self.text = np.empty(BYTES + 16, np.uint8), np.empty(BYTES + 16, np.uint8)
        self.holes, self.notes = np.empty(HOLES + 1, HOLE), np.empty(HOLES, HOLE)

    @inline
    def open(self, at: int) -> None:
        """Begin to note a record that is walked."""
        self.resting = REST if self.misses == PATIENCE else max(0, self.resting - 1)
        self.misses = 0 if self.resting else self.misses + 1
        self.noted, self.start, self.end = HOLES if self.resting else 0, at, at

    @inline
    def note(self, start: int, end: int, cell: int, place: Entry) -> None:
        if self.noted < HOLES:
            hole = self.notes[self.noted]
            hole.begin, hole.size, hole.cell = self.end - self.start, start - self.end, cell
            hole.key, hole.field, hole.role = place.key, place.field, place.role
            self.noted, self.end = self.noted + 1, end

    @method
    def close(self, tape: bytes, at: int, cells: Cells, record: Entry, seen: int) -> None:
        """The record ends here, and was kept with all its cells. Make it the pattern, if it can be one."""
        # One smaller record, such as a late label or a row with a gap, says little about the next.
        passing = self.ready and self.misses == 1 and record.size <= self.size
        if passing or self.noted == HOLES or at - self.start > BYTES:
            return
        previous, spelled = -1, 0
        for rank in range(cells.count):
            cell = cells.ranked(rank)
            spelled += cell.term.end - cell.term.begin
            # Equal ranks, as in a list of strings, are ordered by their text.
            if spelled > BYTES or (rank and cell.rank == previous):
                return
            previous, cell.rank = cell.rank, rank
        self.count, self.varies = self.noted, False
        for index in range(self.count):
            self.holes[index] = self.notes[index]
        for hole in self.holes[: self.count]:
            if hole.cell >= 0:
                hole.kind, hole.cell = cells.cells[hole.cell].term.kind, cells.cells[hole.cell].rank
                self.varies |= hole.kind == CATEGORY
        self.holes[self.count].begin, self.holes[self.count].size = self.end - self.start, at - self.end
        copy_words(tape, self.start, at - self.start, self.record, 0)
        self.term, self.size, self.seen, self.ready, self.text_end = record.term, record.size, seen, True, -1

    @inline
    def carry(self, batch: Batch) -> int:
        """Move its terms and their text to the start of a batch that is used again. Return the text's end."""
        if self.text_end < 0:
            end = 0
            for rank in range(self.size):
                batch.terms[rank] = batch.terms[self.term + rank]
            for term in batch.terms[1 : self.size]:
                size = term.end - term.begin
                copy_words(batch.text, term.begin, size, self.text, end)
                term.begin, term.split, term.end = end, end + term.split - term.begin, end + size
                end += size
            copy_words(self.text, 0, end, batch.text, 0)
            self.term, self.text_end = 0, end
        return self.text_end

    @inline
    def matches(self, tape: bytes, at: int, hole: Entry) -> bool:
        """Whether the bytes that come before this hole stand at `at`."""
        if at + hole.size + 8 > len(tape):
            return False
        done = 0
        while done + 8 <= hole.size:
            if word_at(tape, at + done) != word_at(self.record, hole.begin + done):
                return False
            done += 8
        rest = word_at(tape, at + done) ^ word_at(self.record, hole.begin + done)
        return bool(rest & ((1 << (8 * (hole.size - done))) - 1) == 0)
