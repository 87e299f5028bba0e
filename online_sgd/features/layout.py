"""Which slot each feature of a record has. Records with the same names have the same layout."""

import numpy as np

from ..compiled.lanes import LANES
from ..compiled.struct import Array, Borrowed, Entry, Struct, inline, method
from .batch import CATEGORY, NUMBER, PRESENCE, SHARED, Batch
from .names import ABSENT, combine
from .vocabulary import FULL, Vocabulary


class Layout(Struct):
    """The record's terms, then a presence indicator for each number that needs one, then what a map adds."""

    vocabulary: Borrowed[Vocabulary]
    centred: bool  # whether scaling can move a number to 0
    learning: bool
    slots: Array
    size: int
    numbers: int  # the first so many are scaled
    terms: int
    indicated: int  # the indicators end here
    categorical: bool  # whether some terms are categories
    full: bool
    lasting: bool  # every name has a slot of its own, so the next record can use this layout too

    def __init__(self, vocabulary: Vocabulary, centred: bool) -> None:
        self.vocabulary, self.centred, self.slots = vocabulary, centred, np.zeros(0, np.int64)

    @inline
    def append(self, key: int, kind: int) -> bool:
        """Add a feature, and say whether its name is new and wants its text."""
        slot = self.slots[self.size] = self.vocabulary.names.find(key)
        self.size += 1
        return slot == ABSENT and self._admit(self.size - 1, key, kind)

    @method
    def _admit(self, offset: int, key: int, kind: int) -> bool:
        vocabulary = self.vocabulary
        slot = self.slots[offset] = vocabulary.admit(key, kind, self.learning and not self.full)
        own = slot >= 0 and vocabulary.names.kinds[slot] != SHARED
        self.full |= slot == FULL
        self.lasting &= own
        return bool(own)

    @method
    def borrow_name(self, slot: int) -> None:
        """Add another slot's text to the newest name."""
        names = self.vocabulary.names
        names.extend(names.text, names.bounds[slot], names.bounds[slot + 1])

    @method
    def arrange(self, batch: Batch, record: Entry, learning: bool) -> None:
        vocabulary = self.vocabulary
        self.learning, self.size, self.full, self.lasting = learning, 0, False, True
        numbers = categories = 0
        for term in batch.terms[record.term : record.term + record.size]:
            numbers, categories = numbers + (term.kind == NUMBER), categories + (term.kind == CATEGORY)
            if self.append(term.key, term.kind):
                vocabulary.names.extend(batch.text, term.begin, term.end)
        # Centred, a number that is only ever 1 or absent would say nothing.
        for slot in self.slots[1 : numbers if self.centred else 1]:
            absent_before = slot >= 0 and vocabulary.seen[slot] < vocabulary.examples
            if absent_before and self.append(combine(vocabulary.names.keys[slot], PRESENCE), PRESENCE):
                self.borrow_name(slot)
        self.numbers, self.terms, self.indicated = numbers, record.size, self.size
        self.categorical = categories > 0

    @inline
    def gather(self, runs: Array, count: int) -> tuple[int, int]:
        """Append its runs to the `count` in `runs`. Return where the numbers' end, and where all do."""
        numbers = self._gather(runs, count, 0, self.numbers, LANES)
        # Categories are neighbours only by chance, and a loop over such runs would often guess wrongly.
        terms = self._gather(runs, numbers, self.numbers, self.terms, 1 if self.categorical else LANES)
        return numbers, self._gather(runs, terms, self.terms, self.size, LANES)

    @inline
    def _gather(self, runs: Array, count: int, begin: int, end: int, widest: int) -> int:
        size = follower = 0
        for offset in range(begin, end):
            slot = self.slots[offset]
            if 0 < size < widest and slot == follower:
                size = runs[count - 1].size = size + 1
            else:
                run, size = runs[count], int(slot != ABSENT)
                run.slot, run.size, run.offset = slot, 1, offset
                count += size
            follower = slot + 1
        return count
