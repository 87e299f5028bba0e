"""From tape to batch: messages are opened, and their records walked, judged and kept."""

from .. import limits
from ..compiled.lanes import LANES, lanes, span
from ..compiled.runtime import release_gil, take_gil
from ..compiled.struct import Array, Entry, inline, method
from .batch import CATEGORY, FLAG, LEARN, SCORE, Batch
from .cells import FINE, NO_ROOM, TWICE
from .names import EMPTY
from .pattern import SPECIAL_VALUE
from .roles import FEATURES
from .tape import BOOLEAN, FLOAT, INTEGER, LIST, MAP, NOTHING, read, skip
from .walk import NO_LABEL, NO_X, NOT_A_RECORD, UNWANTED, Walker

BATCH_TEXT = 1 << 30  # terms hold their offsets in 32 bits


class Reader(Walker):
    # How far the tape is read, and how full the batch is.
    message: int
    item: int
    items: int
    terms: int
    values: int

    def expect(self, stamps: Array | None) -> None:
        """What the log says of the next tape's messages. Only a join asks."""

    @method
    def read(self, tape: bytes, messages: int, batch: Batch, resume: bool) -> int:
        """Read on to the end, or to the first problem. A record at fault is passed over on resuming."""
        if not resume:
            self.at = self.items = self.values = self.outputs = batch.count = 0
            self.message, self.terms = -1, self.pattern.size if self.pattern.ready else 0
            self.text.end = self.pattern.carry(batch) if self.pattern.ready else 0
        thread, problem = release_gil(messages - self.message - 1), FINE
        while problem == FINE and (self.items or self.message + 1 < messages):
            if not self.items:
                self._open_message(tape)
                continue
            start, text_start = self.at, self.text.end
            problem = self._record(tape, batch) if batch.count < len(batch.records) else NO_ROOM
            if problem != FINE:
                self.text.end = text_start
            if problem == NO_ROOM:
                self.at = start
            else:
                self.items -= 1
                self.item += self.item >= 0
        take_gil(thread)
        return problem

    @method
    def _open_message(self, tape: bytes) -> None:
        self.message += 1
        self.item, self.items = -1, 1
        kind, first, size, _, _ = read(tape, self.at)
        if kind == NOTHING or (kind == LIST and size == 0):
            self.at, self.items = first, 0
        at = first
        for _ in range(size if kind == LIST else 0):
            if read(tape, at)[0] == MAP:  # without any, the list is one bad record, and not many
                self.at, self.item, self.items = first, 0, size
                return
            at = skip(tape, at, 1)

    @method
    def _record(self, tape: bytes, batch: Batch) -> int:
        record, start, text_start = batch.records[batch.count], self.at, self.text.end
        if self.pattern.ready and not self.pattern.resting and self._repeat(tape, batch):
            return FINE
        self.at, self.text.end = start, text_start
        self._begin(record)
        self.cells.clear()
        self.pattern.open(start)
        self._walk(tape, batch)
        if self.problem == NO_ROOM:
            return NO_ROOM
        self.seen |= FEATURES if self.cells.count > 1 else 0
        verdict = self._classify(record, batch)
        if verdict == UNWANTED and self.problem != NOT_A_RECORD:
            self.text.end = text_start
            return FINE
        self._blame(verdict, 0, 0, start)
        if self.problem == FINE and self.roles.crosses:
            self._blame(self.cells.cross(self.roles.crosses, self.places[0]), 0, 0, start)
        if self.problem == FINE:
            self._keep(batch, text_start)
        if self.problem == FINE and record.size == self.cells.count and not self.roles.crosses:
            self.pattern.close(tape, self.at, self.cells, record, self.seen & FEATURES)
        return self.problem

    @inline
    def _begin(self, record: Entry) -> None:
        record.message, record.item, record.label, record.outputs = self.message, self.item, self.outputs, 0
        record.weight, record.ticket, record.category.begin, record.category.end = 1.0, -1, 0, 0
        self.problem, self.seen, self.matched, text = FINE, 0, 0, self.text
        text.kept, text.most = text.end, min(text.end + limits.SPELLED_BYTES, BATCH_TEXT)

    @inline
    def _repeat(self, tape: bytes, batch: Batch) -> bool:
        """Keep this record if it fits the pattern, and nothing is wrong with it."""
        pattern, place, record = self.pattern, self.places[0], batch.records[batch.count]
        at, first, terms, size = self.at, self.values, self.terms, pattern.size
        if first + size > len(batch.values) or terms + size > len(batch.terms):
            return False
        self._begin(record)
        for value in range(0, size, LANES):
            batch.values[span(first + value, size - value)] = lanes(1.0)
        for rank in range(size if pattern.varies else 0):
            batch.terms[terms + rank] = batch.terms[pattern.term + rank]
        for hole in pattern.holes[: pattern.count]:
            if not pattern.matches(tape, at, hole):
                return False
            start = at + hole.size
            kind, at, integer, number, source = read(tape, start)
            if hole.cell < 0:
                if kind in (MAP, LIST):
                    return False
                if hole.cell == SPECIAL_VALUE:
                    place.key, place.field, place.role, place.end = hole.key, hole.field, hole.role, 0
                    self._special(tape, start, place, batch)
            elif hole.kind == CATEGORY:
                term = batch.terms[terms + hole.cell]
                if not self.cells.recast(term, hole.role, tape, kind, integer, number, source):
                    return False
            else:
                fits = kind == BOOLEAN if hole.kind == FLAG else kind in (FLOAT, INTEGER)
                if not (fits and abs(number) <= limits.MAGNITUDE):
                    return False
                batch.values[first + hole.cell] = number
        self.seen |= pattern.seen
        tail = pattern.holes[pattern.count]
        if not pattern.matches(tape, at, tail) or self.problem or self._classify(record, batch):
            return False
        record.term, record.value, record.size = terms if pattern.varies else pattern.term, first, size
        self.at, self.values, self.terms = at + tail.size, first + size, terms + size * pattern.varies
        self.outputs, batch.count, pattern.misses = self.outputs + record.outputs, batch.count + 1, 0
        return True

    @inline
    def _classify(self, record: Entry, batch: Batch) -> int:
        """Set the record's action, and say what it lacks, or that it is UNWANTED."""
        record.action = SCORE | LEARN if self.labelled else SCORE
        if self.labelled and (self.matched != self.roles.filters or self._weightless(record)):
            return UNWANTED
        featured = self.seen & FEATURES or self.roles.root == EMPTY
        return NO_X if not featured else NO_LABEL if self.labelled and not record.outputs else FINE

    @inline
    def _weightless(self, record: Entry) -> bool:
        return bool(record.weight == 0 and self.problem == FINE)

    @inline
    def _keep(self, batch: Batch, text_start: int) -> None:
        """Move the cells into the batch, sharing the last record's terms if they are the same."""
        cells, record, last = self.cells, batch.records[batch.count], batch.records[max(batch.count - 1, 0)]
        if self.values + cells.count > len(batch.values) or self.terms + cells.count > len(batch.terms):
            self._blame(NO_ROOM, 0, 0, 0)
            return
        cells.order.sort(cells.cells[: cells.count])
        size, previous, same = 0, -1, batch.count > 0
        for rank in range(cells.count):
            cell = cells.ranked(rank)
            term = cell.term
            if term.key != previous:
                same = same and size < last.size and batch.terms[last.term + size].key == term.key
                batch.terms[self.terms + size], batch.values[self.values + size] = term, cell.value
                size, previous = size + 1, term.key
            elif term.kind != CATEGORY and cell.role:  # a cross has no role, and repeats as categories do
                self._blame(TWICE, term.begin, term.end, 0)
                return
        record.term, record.value, record.size = self.terms, self.values, size
        if same and size == last.size:
            name = record.category
            record.term, self.text.end = last.term, text_start
            self.text.write(self.text.data, name.begin, name.end - name.begin)
            name.begin, name.end = text_start, self.text.end
        else:
            self.terms += size
        self.values += size
        self.outputs += record.outputs
        batch.count += 1
