"""The features of one record, gathered from its fields."""

import numpy as np

from .. import limits
from ..compiled.memory import word_at
from ..compiled.struct import Array, Entry, Struct, function, inline, method
from .batch import CATEGORY, FLAG, NUMBER, TERM
from .calendar import UNKNOWN, Calendar
from .names import absorb, combine, scramble
from .order import Order
from .roles import CATEGORICAL, CROSS, NUMERIC, TEXT
from .tape import BOOLEAN, INTEGER, MOMENT, STRING
from .text import NUMBER_BYTES, Text

# What can go wrong. NO_ROOM is no fault of the record: it is read again, with larger arrays.
FINE, NO_ROOM, TOO_MANY, TOO_LONG, NOT_A_NUMBER, TOO_GREAT, TWICE = range(7)

INTERCEPT = 0  # its key
CALENDAR = np.frombuffer(
    b".hour=\0\0\0\0\0\0\0\0.weekday=\0\0\0\0\0.hour_of_week=.month=\0\0\0\0\0\0\0", np.uint8
)
CELL = np.dtype([("term", TERM), ("value", "f8"), ("rank", "i8"), ("role", "i8")], align=True)
# Where the walk through a record stands. For an item of a list, `field` and `split` are the list's.
PLACE = np.dtype(
    [(name, "i8") for name in ("key", "field", "begin", "split", "end", "role", "left", "index")]
)


@function
def _separator(text: Array, at: int) -> int:
    """The length of the punctuation or space at this byte of lower-case UTF-8, or 0 inside a word."""
    byte = text[at]
    if byte < 128:
        return 0 if ord("a") <= byte <= ord("z") or ord("0") <= byte <= ord("9") else 1
    return 2 if byte == 0xC2 else 3 if 0xE2 <= byte <= 0xE3 and text[at + 1] == 0x80 else 0


@function
def _of_kind(key: int, kind: int) -> int:
    """A term's key. The same name is another feature as a number, a flag or a category."""
    return key ^ (kind << 62)


@function
def may_be_time(tape: bytes, source: int, size: int) -> bool:
    """A quick look at a string, for 08:30 or 2024-03."""
    word = word_at(tape, source)
    marked = (word >> 16) & 0xFF == ord(":") or (word >> 32) & 0xFF == ord("-")
    return bool(marked and size >= 5 and word & 0xFF <= ord("9"))


class Cells(Struct):
    text: Text
    calendar: Calendar
    cells: Array
    count: int
    order: Order

    def __init__(self, text: Text, timezone: str) -> None:
        self.text, self.calendar = text, Calendar(timezone)
        self.reserve(256)

    def reserve(self, size: int) -> None:
        self.cells, self.order = np.zeros(size, CELL), Order(size)

    @inline
    def ranked(self, rank: int) -> Entry:
        """The cell with so many before it, once they are sorted."""
        return self.cells[self.order.indices[rank]]

    @inline
    def clear(self) -> None:
        first = self.cells[0]
        first.term.key, first.term.kind, first.value, first.rank, first.role = INTERCEPT, NUMBER, 1.0, -1, 0
        self.count = 1

    @inline
    def _push(self, place: Entry, key: int, kind: int, begin: int, value: float) -> int:
        if self.count == len(self.cells):
            return TOO_MANY if self.count > limits.FEATURES else NO_ROOM
        if self.text.end > self.text.most:
            return TOO_LONG
        cell, self.text.kept = self.cells[self.count], self.text.end
        term = cell.term
        term.key, term.field, term.kind = _of_kind(key, kind), place.field, kind
        term.begin, term.split, term.end = begin, begin + place.split - place.begin, self.text.end
        # By field first, so that records with the same fields sort the same way. A vector keeps its order.
        within = self.count if kind != CATEGORY and key != place.field else 0
        cell.rank = (min(kind, 1) << 61) | ((scramble(place.field) & ((1 << 44) - 1)) << 17) | within
        cell.value, cell.role = value, place.role
        self.count += 1
        return FINE

    @inline
    def add_number(self, place: Entry, number: float) -> int:
        if abs(number) <= limits.MAGNITUDE:
            return self._push(place, place.key, NUMBER, place.begin, number)
        return FINE if np.isnan(number) else TOO_GREAT

    @method
    def _name(self, place: Entry, size: int) -> int:
        """Where the field's name starts, at the end of the text, with room for so much more; or -1."""
        text = self.text
        if text.end + place.end - place.begin + size + 2 * NUMBER_BYTES > len(text.data):
            return -1
        if place.end == text.end:
            return int(place.begin)
        text.write(text.data, place.begin, place.end - place.begin)
        return int(text.end - (place.end - place.begin))

    @inline
    def _category(self, place: Entry, begin: int, start: int) -> int:
        """Its name is the text from begin on, and what is not the field's own starts at `start`."""
        return self._push(place, self.text.value_key(place.key, start), CATEGORY, begin, 1.0)

    @inline
    def add_string(self, place: Entry, tape: bytes, size: int, source: int) -> int:
        """The usual case of `add`, with no call in it: a plain category, straight after its field's name."""
        text, dated = self.text, may_be_time(tape, source, size)
        if dated or place.role & (NUMERIC | TEXT) or place.end + size + 2 * NUMBER_BYTES > len(text.data):
            return self.add(place, tape, STRING, size, 0.0, source)
        text.put(ord("="))
        text.write(tape, source, size)
        return self._category(place, place.begin, place.end + 1)

    @inline
    def recast(
        self, term: Entry, role: int, tape: bytes, kind: int, integer: int, number: float, source: int
    ) -> bool:
        """Make a term another plain category of its field, if that is what the token is and there is room."""
        text, name, size = self.text, term.split - term.begin + 1, integer if kind == STRING else 0
        forced = role & CATEGORICAL != 0
        plain = size > 0 and (forced or not may_be_time(tape, source, size))
        room = text.end + name + size + NUMBER_BYTES <= min(len(text.data), text.most)
        if not (room and (plain or (forced and kind in (BOOLEAN, INTEGER)))):
            return False
        begin = text.end
        text.write(text.data, term.begin, name)
        if plain:
            text.write(tape, source, size)
        else:
            text.spell(tape, kind, integer, number, source)
        term.key = _of_kind(text.value_key(term.field, begin + name), CATEGORY)
        term.begin, term.split, term.end = begin, begin + name - 1, text.end
        return True

    @method
    def add(self, place: Entry, tape: bytes, kind: int, integer: int, number: float, source: int) -> int:
        """Add what any token but a plain number means."""
        text, role = self.text, place.role
        if kind == MOMENT:
            return self._add_moment(place, self.calendar.of_moment(integer))
        if kind == BOOLEAN and not role & (CATEGORICAL | TEXT):
            return self._push(place, place.key, FLAG, place.begin, number)
        begin = self._name(place, integer if kind == STRING else 0)
        if begin < 0:
            return NO_ROOM
        text.put(ord("="))
        start = text.end
        text.spell(tape, kind, integer, number, source)
        if role & NUMERIC:
            number, whole = text.number(start)
            text.end = start - 1
            return self.add_number(place, number) if whole else NOT_A_NUMBER
        if role & TEXT:
            return self._add_words(place, start, text.end)
        if text.end - start >= 5 and text.data[start] <= ord("9") and not role & CATEGORICAL:
            parts = self.calendar.of_text(text.data, start, text.end)
            if max(parts[0], parts[1]) != UNKNOWN:
                return self._add_moment(place, parts)
        return self._category(place, begin, start)

    @method
    def _add_moment(self, place: Entry, parts: tuple[int, int, int]) -> int:
        hour, weekday, month = parts
        hour_of_week = UNKNOWN if min(hour, weekday) == UNKNOWN else 24 * (weekday - 1) + hour
        values = hour, weekday, hour_of_week, UNKNOWN if weekday == UNKNOWN else month
        problem = FINE
        for part in range(4):
            if values[part] != UNKNOWN and problem == FINE:
                begin = self._name(place, 0)
                if begin < 0:
                    return NO_ROOM
                for at in range(14 * part, 14 * part + 14):
                    if CALENDAR[at]:
                        self.text.put(CALENDAR[at])
                self.text.write_integer(values[part], False)
                problem = self._category(place, begin, begin + place.end - place.begin)
        return problem

    @method
    def _add_words(self, place: Entry, at: int, end: int) -> int:
        text, problem = self.text, FINE
        text.lower(at)
        while at < end and problem == FINE:
            start = at
            while at < end and not _separator(text.data, at):
                at += 1
            if at > start:
                begin = self._name(place, at - start)
                if begin < 0:
                    return NO_ROOM
                text.put(ord("="))
                text.write(text.data, start, at - start)
                problem = self._category(place, begin, text.end - (at - start))
            at += _separator(text.data, at)
        return problem

    @method
    def cross(self, crosses: int, place: Entry) -> int:
        """Add the product of each cell of A with each of B, for every A:B. Overwrites `place`."""
        text, count = self.text, self.count
        for cross in range(crosses):
            first, last = count, 0  # B's cells lie between these
            for at in range(count):
                if self.cells[at].role & (CROSS << (2 * cross + 1)):
                    first, last = min(first, at), at + 1
            for left in self.cells[:count]:
                for right in self.cells[first : last if left.role & (CROSS << (2 * cross)) else 0]:
                    if right.role & (CROSS << (2 * cross + 1)):
                        a, b = left.term, right.term
                        place.key = place.field = absorb(combine(a.key, b.key), 0)
                        place.begin, place.split, place.end, place.role = a.begin, a.begin, a.end, 0
                        begin = self._name(place, b.end - b.begin)
                        if begin < 0:
                            return NO_ROOM
                        text.put(ord("*"))
                        text.write(text.data, b.begin, b.end - b.begin)
                        value = min(max(left.value * right.value, -limits.MAGNITUDE), limits.MAGNITUDE)
                        problem = self._push(place, place.key, min(a.kind, b.kind), begin, value)
                        if problem != FINE:
                            return problem
        return FINE
