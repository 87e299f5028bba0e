"""The walk from tape to batch: each field of each record goes where its role says."""

import msgspec
import numpy as np

from .. import limits
from ..compiled.lanes import LANES, lanes, span
from ..compiled.runtime import release_gil, take_gil
from ..compiled.struct import Array, Entry, Struct, inline, method
from ..settings import Settings
from .batch import CATEGORY, LEARN, SCORE, Batch
from .cells import FINE, NO_ROOM, PLACE, TWICE, Cells
from .labels import Labels
from .names import EMPTY, absorb
from .pattern import SPECIAL_VALUE, UNUSED, Pattern
from .roles import (
    CATEGORICAL,
    FEATURES,
    FILTER,
    ID,
    IGNORED,
    LABEL,
    NUMERIC,
    PARENT,
    TEXT,
    TIME,
    WANTED,
    WEIGHT,
    Roles,
)
from .tape import BOOLEAN, ELSEWHERE, FLOAT, INTEGER, LIST, MAP, MOMENT, NOTHING, NULL, STRING, read, skip
from .text import NUMBER_BYTES, Text

# More that can go wrong, after the problems of cells.py.
NOT_A_RECORD, NO_X, BAD_X, TOO_DEEP, LONG_NAME, NO_LABEL, BAD_LABEL, BAD_WEIGHT, NO_ID = range(7, 16)
NO_HALF, NO_TIME, BAD_TIME, UNWANTED = range(16, 20)
SPECIAL = LABEL | WEIGHT | ID | TIME | FILTER
IN_A_MAP = -1  # as a place's index


class Reader(Struct):
    roles: Roles
    text: Text
    cells: Cells
    labels: Labels
    pattern: Pattern
    places: Array
    labelled: bool
    # How far the tape is read, and how full the batch is.
    at: int
    message: int
    item: int
    items: int
    terms: int
    values: int
    outputs: int
    # What the record being read has shown.
    seen: int
    matched: int
    problem: int
    culprit: int  # the name of the field at fault is text[culprit:culprit_end]
    culprit_end: int
    culprit_at: int  # and its value is here on the tape

    def __init__(self, settings: Settings, labelled: bool) -> None:
        self.roles, self.text, self.places = Roles(settings), Text(), np.zeros(limits.DEPTH + 2, PLACE)
        self.cells = Cells(self.text, settings.timezone)
        regression, multiclass = settings.task == "regression", settings.task == "multiclass"
        self.labels = Labels(text=self.text, roles=self.roles, regression=regression, multiclass=multiclass)
        self.labelled, self.pattern = labelled, Pattern()

    def expect(self, stamps: Array | None) -> None:
        """What the log says of the next tape's messages. Only a join asks."""

    def value_at_fault(self, tape: bytes) -> object:
        def string(code: int, place: memoryview) -> str | None:
            begin, size = int.from_bytes(place[:4]), int.from_bytes(place[4:])
            return tape[begin : begin + size].decode(errors="replace") if code == ELSEWHERE else None

        return msgspec.msgpack.decode(tape[self.culprit_at : self._end_of_culprit(tape)], ext_hook=string)

    @method
    def _end_of_culprit(self, tape: bytes) -> int:
        return skip(tape, self.culprit_at, 1)

    @method
    def read(self, tape: bytes, messages: int, batch: Batch, resume: bool) -> int:
        """Read on to the end, or to the first problem. A record at fault is passed over on resuming."""
        if not resume:
            self.at = self.items = self.terms = self.values = self.outputs = self.text.end = batch.count = 0
            self.message, self.pattern.ready = -1, False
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
        if tape[self.at] & 0xF0 == 0x80:  # the usual: a small map
            return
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
    def _blame(self, problem: int, begin: int, end: int, at: int) -> None:
        if self.problem == FINE or problem == NO_ROOM:
            self.problem, self.culprit, self.culprit_end, self.culprit_at = problem, begin, end, at
            self.text.kept = max(self.text.kept, end)

    @method
    def _record(self, tape: bytes, batch: Batch) -> int:
        record, start, text_start = batch.records[batch.count], self.at, self.text.end
        if self.pattern.ready and self._repeat(tape, batch):
            return FINE
        self.at, self.text.end = start, text_start
        self._begin(record)
        self.cells.clear()
        self.pattern.open(start)
        self._walk(tape, batch)
        if self.problem == NO_ROOM:
            return NO_ROOM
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
            self.pattern.close(self.at, self.cells, self.seen & FEATURES)
        return self.problem

    @inline
    def _begin(self, record: Entry) -> None:
        record.message, record.item, record.label, record.outputs = self.message, self.item, self.outputs, 0
        record.weight, record.ticket, record.category.begin, record.category.end = 1.0, -1, 0, 0
        self.problem, self.seen, self.matched = FINE, 0, 0

    @inline
    def _repeat(self, tape: bytes, batch: Batch) -> bool:
        """Keep this record if it fits the last one's pattern, and nothing is wrong with it."""
        pattern, place, at, first = self.pattern, self.places[0], self.at, self.values
        record, last = batch.records[batch.count], batch.records[batch.count - 1]
        if first + last.size > len(batch.values):
            return False
        self._begin(record)
        for value in range(0, last.size, LANES):
            batch.values[span(first + value, last.size - value)] = lanes(1.0)
        for hole in pattern.holes[: pattern.count]:
            if not pattern.matches(tape, at, hole):
                return False
            start = at + hole.size
            kind, at, _, number, _ = read(tape, start)
            if hole.cell >= 0:
                fits = kind == BOOLEAN if hole.kind == BOOLEAN else kind in (FLOAT, INTEGER)
                if not (fits and abs(number) <= limits.MAGNITUDE):
                    return False
                batch.values[first + hole.cell] = number
            elif kind in (MAP, LIST):
                return False
            elif hole.cell == SPECIAL_VALUE:
                place.key, place.field, place.role, place.end = hole.key, hole.field, hole.role, 0
                self._special(tape, start, place, batch)
        self.seen |= pattern.seen
        tail = pattern.holes[pattern.count]
        if not pattern.matches(tape, at, tail) or self.problem or self._classify(record, batch):
            return False
        record.term, record.value, record.size = last.term, first, last.size
        self.at, self.values, self.outputs = at + tail.size, first + last.size, self.outputs + record.outputs
        batch.count, pattern.misses = batch.count + 1, 0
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
    def _time(self, tape: bytes, at: int, place: Entry, record: Entry) -> None:
        """Only a join reads it."""

    @inline
    def _walk(self, tape: bytes, batch: Batch) -> None:
        """Visit every value of one record. `places` is the stack of objects and lists around it."""
        text, places, start = self.text, self.places, self.at
        kind, at, size, _, _ = read(tape, start)
        if kind != MAP:
            self.at = skip(tape, start, 1)
            self._blame(NOT_A_RECORD, 0, 0, start)
            return
        root, depth = places[0], 0
        root.key, root.role, root.left, root.index = self.roles.root, self.roles.root_role, size, IN_A_MAP
        root.begin = root.end = 0
        while depth >= 0 and self.problem != NO_ROOM:
            outer, place = places[depth], places[depth + 1]
            if self.problem != FINE and outer.index != IN_A_MAP:  # only --where could still matter
                at, outer.left = skip(tape, at, outer.left), 0
            if not outer.left:
                depth -= 1
                continue
            outer.left -= 1
            text.end = max(text.kept, outer.end)  # over the last name, unless something uses it
            at = self._name(tape, at, outer, place)
            start = at
            kind, at, integer, number, source = read(tape, at)
            role = place.role
            wanted = role & (WANTED | IGNORED) == WANTED
            if kind in (MAP, LIST):
                if not (wanted or role & (SPECIAL | PARENT) or (role & FEATURES and not depth)):
                    at = skip(tape, start, 1)
                    continue
                if role & FEATURES and not depth:
                    place.key, place.field, place.split, place.end = EMPTY, EMPTY, place.begin, place.begin
                    self.seen |= FEATURES
                place.left, place.index = integer, IN_A_MAP if kind == MAP else 0
                fits = kind == LIST and self.labels.regression
                if role & LABEL and self.labelled and not fits:
                    self._blame(BAD_LABEL, place.begin, place.end, start)
                if role & WEIGHT and self.labelled:
                    self._blame(BAD_WEIGHT, place.begin, place.end, start)
                if depth + 1 < limits.DEPTH:
                    depth += 1
                else:
                    self._blame(TOO_DEEP, 0, 0, start)
                    at = skip(tape, start, 1)
            elif role & FEATURES and not depth:
                self._blame(BAD_X, place.begin, place.end, start)
            elif role & SPECIAL:
                self._special(tape, start, place, batch)
                self.pattern.note(start, at, SPECIAL_VALUE, kind, place)
            elif not wanted:
                self.pattern.note(start, at, UNUSED, kind, place)
            elif self.problem == FINE:
                cell = self.cells.count
                if kind in (FLOAT, INTEGER) and not role & (CATEGORICAL | TEXT):
                    problem = self.cells.add_number(place, number)
                elif kind == NULL or (kind == STRING and not integer) or np.isnan(number):
                    continue
                elif kind == STRING and outer.index == IN_A_MAP:
                    problem = self.cells.add_string(place, tape, integer, source)
                else:
                    # Strings in a list are categories of the list itself.
                    listed = (
                        outer.index != IN_A_MAP
                        and not role & NUMERIC
                        and (kind in (STRING, MOMENT) or role & (CATEGORICAL | TEXT))
                    )
                    problem = self.cells.add(outer if listed else place, tape, kind, integer, number, source)
                if problem != FINE:
                    self._blame(problem, place.begin, place.end, start)
                elif self.cells.count > cell and self.cells.cells[cell].term.kind != CATEGORY:
                    self.pattern.note(start, at, cell, kind, place)
        self.at = at

    @inline
    def _name(self, tape: bytes, at: int, outer: Entry, place: Entry) -> int:
        """Spell out the dotted name of the next value, and return where that value is."""
        text, start = self.text, at
        if outer.index == IN_A_MAP:
            kind, at, integer, number, source = read(tape, at)
            if kind in (MAP, LIST):  # Python's dicts can have tuples as keys
                at = skip(tape, start, 1)
                self._blame(NOT_A_RECORD, 0, 0, start)
        else:
            kind, integer, number, source = INTEGER, outer.index, 0.0, 0
            outer.index += 1
        prefix = outer.end - outer.begin
        size = prefix + (integer if kind == STRING else 0)
        place.begin = place.split = place.end = begin = text.end
        if size > limits.NAME_BYTES or begin + size + 2 * NUMBER_BYTES > len(text.data):
            self._blame(LONG_NAME if size > limits.NAME_BYTES else NO_ROOM, 0, 0, start)
            place.role = 0
            return at
        if prefix:
            text.write(text.data, outer.begin, prefix)
            text.put(ord("."))
        if kind == STRING:
            text.write(tape, source, integer)
        else:
            text.spell(tape, kind, integer, number, source)
        place.key = key = text.key(outer.key, begin + prefix, text.end)
        place.end, place.role = text.end, (outer.role & ~PARENT) | self.roles.of(key)
        if outer.index == IN_A_MAP:
            place.field, place.split = key, text.end
        else:
            place.field, place.split = outer.field, begin + outer.split - outer.begin
        return at

    @method
    def _special(self, tape: bytes, at: int, place: Entry, batch: Batch) -> None:
        """A value that is no feature: the label, the weight, the id, or one that --where asks about."""
        kind, _, integer, number, source = read(tape, at)
        text, record, role = self.text, batch.records[batch.count], place.role
        if not self.labelled:
            return
        crowded = self.outputs + record.outputs == len(batch.labels)
        if crowded or text.end + 4 * ((integer if kind == STRING else 0) + NUMBER_BYTES) > len(text.data):
            self._blame(NO_ROOM, 0, 0, at)
            return
        if kind == NULL or (kind == STRING and not integer) or (np.isnan(number) and not role & WEIGHT):
            if role & LABEL and place.key != place.field:  # a hole in a list of outputs
                self._blame(BAD_LABEL, place.begin, place.end, at)
            return
        if role & (ID | FILTER):
            start = text.end
            text.spell(tape, kind, integer, number, source)
            if role & FILTER:
                self.matched |= self.roles.of(text.key(absorb(place.field, 0), start, text.end))
            if role & ID:
                record.id = text.key(EMPTY, start, text.end)
        if role & TIME:
            self._time(tape, at, place, record)
        if role & WEIGHT:
            record.weight = self.labels.number(tape, kind, integer, number, source)
            if not 0 <= record.weight <= limits.WEIGHT:
                self._blame(BAD_WEIGHT, place.begin, place.end, at)
        if role & LABEL and self.problem == FINE:
            label = batch.labels[self.outputs + record.outputs] = self.labels.read(
                record, tape, kind, integer, number, source
            )
            record.outputs += 1
            text.kept = max(text.kept, record.category.end)
            if np.isnan(label) or record.outputs > limits.OUTPUTS:
                self._blame(BAD_LABEL, place.begin, place.end, at)
        self.seen |= role & SPECIAL

    @inline
    def _keep(self, batch: Batch, text_start: int) -> None:
        """Move the cells into the batch, sharing the last record's terms if they are the same."""
        cells, record, last = self.cells, batch.records[batch.count], batch.records[batch.count - 1]
        if self.values + cells.count > len(batch.values) or self.terms + cells.count > len(batch.terms):
            self._blame(NO_ROOM, 0, 0, 0)
            return
        cells.sort()
        size, previous, same = 0, -1, batch.count > 0
        for rank in range(cells.count):
            cell = cells.cells[cells.order[rank]]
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
