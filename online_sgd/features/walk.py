"""The walk through one record on the tape: each field goes where its role says."""

import msgspec
import numpy as np

from .. import limits
from ..compiled.struct import Array, Entry, Struct, inline, method
from ..settings import Settings
from .batch import CATEGORY, Batch
from .cells import FINE, NO_ROOM, PLACE, Cells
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
from .tape import FLOAT, INTEGER, LIST, MAP, MOMENT, NULL, STRING, read, skip
from .text import NUMBER_BYTES, Text

# More that can go wrong, after the problems of cells.py.
NOT_A_RECORD, NO_X, BAD_X, TOO_DEEP, LONG_NAME, NO_LABEL, BAD_LABEL, BAD_WEIGHT, NO_ID = range(7, 16)
NO_HALF, NO_TIME, BAD_TIME, UNWANTED = range(16, 20)
SPECIAL = LABEL | WEIGHT | ID | TIME | FILTER
IN_A_MAP = -1  # as a place's index


class Walker(Struct):
    roles: Roles
    text: Text
    cells: Cells
    labels: Labels
    pattern: Pattern
    places: Array
    labelled: bool
    at: int  # on the tape
    outputs: int  # the labels in the batch so far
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

    def value_at_fault(self, tape: bytes) -> object:
        return msgspec.msgpack.decode(tape[self.culprit_at : self._end_of_culprit(tape)])

    @method
    def _end_of_culprit(self, tape: bytes) -> int:
        return skip(tape, self.culprit_at, 1)

    @method
    def _blame(self, problem: int, begin: int, end: int, at: int) -> None:
        if self.problem == FINE or problem == NO_ROOM:
            self.problem, self.culprit, self.culprit_end, self.culprit_at = problem, begin, end, at
            self.text.kept = max(self.text.kept, end)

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
                self.pattern.note(start, at, SPECIAL_VALUE, place)
            elif not wanted:
                self.pattern.note(start, at, UNUSED, place)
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
                elif self.cells.count == cell + 1 and self._is_hole(self.cells.cells[cell].term, place):
                    self.pattern.note(start, at, cell, place)
        self.at = at

    @inline
    def _is_hole(self, term: Entry, place: Entry) -> bool:
        """Whether a pattern leaves this value open. Only a category, which is always 1, can be fixed."""
        if term.kind != CATEGORY:
            return True
        plain = term.field == place.key and self.text.data[term.split] == ord("=")
        return bool(plain and not place.role & TEXT)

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
