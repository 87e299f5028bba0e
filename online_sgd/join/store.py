"""Records, packed into blocks of bytes and read back.

A block spells each name once, and its records refer to a name by a quarter of its offset:

    name    key (8), field (8), length (2), split and kind (2), text
    shape   count (4), then a name (3) for each number; successive records share it
    record  shape (4), others (4), outputs (4), class (4), weight (8), a name (3) for each of the others,
            the value of each number and flag, the labels
"""

import numpy as np

from .. import limits
from ..compiled.memory import bytes_at, peek, poke, prefetch
from ..compiled.struct import Array, Entry, function, inline, method
from ..features.batch import CATEGORY, NUMBER, Batch
from ..features.names import LONGEST, scramble
from .blocks import CACHED_NAMES, MARGIN, Blocks

NAME, RECORD = 20, 24  # bytes before the variable part
DECIMALS = 1e4  # counts, prices and the like take 4 bytes, and any other value 9
FINE, NO_ROOM, DAMAGED = range(3)


@function
def _put_value(block: Array, at: int, value: float) -> int:
    short = int(np.rint(value * DECIMALS)) if abs(value) < 1e5 else 0
    if np.float64(short / DECIMALS).view(np.int64) == np.float64(value).view(np.int64):
        poke(block, at, np.int32(2 * short))
        return at + 4
    block[at] = 1
    poke(block, at + 1, value)
    return at + 9


@function
def _get_value(block: Array, at: int) -> tuple[float, int]:
    """NaN past the end."""
    if at > len(block) - MARGIN:
        return np.nan, at
    if block[at] & 1:
        return peek(block, at + 1, np.float64), at + 9
    return (peek(block, at, np.int32) >> 1) / DECIMALS, at + 4


@function
def _offset(block: Array, at: int) -> int:
    """A count or an offset, made safe to read a name's or a record's fixed part at."""
    return min(int(peek(block, at, np.uint32)), len(block) - MARGIN)


@function
def _name_at(block: Array, names: int, index: int) -> int:
    return int(min(4 * (peek(block, names + 3 * index, np.int32) & 0xFFFFFF), len(block) - MARGIN))


@function
def _read_name(block: Array, at: int, term: Entry, text: Array, end: int) -> int:
    """Append it to text[:end], and return the new end; or minus the problem."""
    size, code = np.int64(peek(block, at + 16, np.uint16)), np.int64(peek(block, at + 18, np.uint16))
    if (at + NAME + size > len(block) - 8) | (code >> 2 > size) | (code & 3 > CATEGORY):
        return -DAMAGED
    if end + size + 16 > len(text):
        return -NO_ROOM
    term.key, term.field, term.kind = peek(block, at, np.int64), peek(block, at + 8, np.int64), code & 3
    term.begin, term.split, term.end = end, end + (code >> 2), end + size
    for offset in (0, 8):  # most names fit, and a loop that varies in length is slow
        poke(text, end + offset, peek(block, at + NAME + offset, np.int64))
    for offset in range(16, size, 8):
        poke(text, end + offset, peek(block, at + NAME + offset, np.int64))
    return int(end + size)


class Store(Blocks):
    # How full the batch being unpacked is.
    terms: int
    values: int
    labels: int
    text: int

    @inline
    def lack(self, batch: Batch, record: Entry) -> int:
        """The most bytes that this record can take, if the open block has fewer left; else 0."""
        left, fixed = len(self.open) - MARGIN - self.end, 2 * (RECORD + NAME + LONGEST + 9 * record.outputs)
        if fixed + record.size * (NAME + LONGEST + 15) <= left:
            return 0
        for term in batch.terms[record.term : record.term + record.size]:
            fixed += NAME + min(term.end - term.begin, LONGEST) + 15
        return fixed if fixed > left else 0

    @inline
    def _refer(self, term: Entry, text: Array, at: int) -> None:
        cache, slot = self.cache, scramble(term.key) & (CACHED_NAMES - 1)
        if cache[slot, 0] != term.key or not cache[slot, 1]:
            cache[slot, 0], cache[slot, 1] = term.key, self._spell(term, text)
        quarter = cache[slot, 1] >> 2
        poke(self.open, at, np.uint16(quarter))
        poke(self.open, at + 2, np.uint8(quarter >> 16))

    @method
    def _spell(self, term: Entry, text: Array) -> int:
        block, at, size = self.open, (self.end + 3) & -4, min(term.end - term.begin, LONGEST)
        poke(block, at, term.key)
        poke(block, at + 8, term.field)
        poke(block, at + 16, np.uint16(size))
        poke(block, at + 18, np.uint16(4 * min(max(term.split - term.begin, 0), size) + term.kind))
        for offset in range(size):
            block[at + NAME + offset] = text[term.begin + offset]
        self.end = at + NAME + size
        return at

    @method
    def _shape(self, terms: Array, text: Array) -> int:
        block, at = self.open, self.shape
        same = at > 0 and _offset(block, at) == len(terms) and at + 3 * len(terms) < self.end
        for index in range(len(terms) if same else 0):
            same &= peek(block, _name_at(block, at + 4, index), np.int64) == terms[index].key
        if not same:
            at = self.shape = self.end
            self.end += 4 + 3 * len(terms)
            poke(block, at, np.uint32(len(terms)))
            for index in range(len(terms)):
                self._refer(terms[index], text, at + 4 + 3 * index)
        return at

    @method
    def pack(self, batch: Batch, record: Entry, features: bool, label: bool) -> int:
        """Return its place. The caller has seen to its `lack`."""
        block, start, place = self.open, self.end, self.next_place()
        terms = batch.terms[record.term : record.term + (record.size if features else 0)]
        numbers, outputs = 0, record.outputs if label else 0
        while numbers < len(terms) and terms[numbers].kind == NUMBER:
            numbers += 1
        for term in terms[numbers:]:
            prefetch(self.cache, 2 * (scramble(term.key) & (CACHED_NAMES - 1)))
        at = start + RECORD + 3 * (len(terms) - numbers)
        values = batch.values[record.value :]
        for index in range(1, len(terms)):
            if terms[index].kind != CATEGORY:
                at = _put_value(block, at, values[index])
        for output in range(outputs):
            at = _put_value(block, at, batch.labels[record.label + output])
        self.end = at
        classed = outputs > 0 and record.category.end > record.category.begin
        poke(block, start, np.uint32(self._shape(terms[:numbers], batch.text) if features else 0))
        poke(block, start + 4, np.uint32(len(terms) - numbers))
        poke(block, start + 8, np.uint32(outputs))
        poke(block, start + 12, np.uint32(self._spell(record.category, batch.text) if classed else 0))
        poke(block, start + 16, record.weight)
        for index in range(numbers, len(terms)):
            self._refer(terms[index], batch.text, start + RECORD + 3 * (index - numbers))
        return place

    @method
    def unpack(self, place: int, batch: Batch, features: bool, label: bool) -> int:
        """Fill in these parts of the batch's next record. Trusts nothing in a block."""
        number, start, record = (place >> 32) - self.first, place & 0xFFFFFFFF, batch.records[batch.count]
        block = bytes_at(self.directory[number, 0], self.directory[number, 1])
        shape, others = _offset(block, start), _offset(block, start + 4)
        numbers = _offset(block, shape) if shape else 0
        size, at, outputs = numbers + others, start + RECORD + 3 * others, _offset(block, start + 8)
        if max(at, shape + 3 * numbers) > len(block) - MARGIN or size > limits.FEATURES + 1:
            return DAMAGED
        if (features and not numbers) or (label and not 0 < outputs <= limits.OUTPUTS):
            return DAMAGED
        if max(self.terms + size - len(batch.terms), self.values + size - len(batch.values)) > 0:
            return NO_ROOM
        if self.labels + max(outputs, 1) > len(batch.labels):
            return NO_ROOM
        sound = True
        if features:
            record.value, record.size = self.values, size
            problem = self._read_terms(block, shape + 4, start + RECORD, numbers, batch)
            if problem != FINE:
                return problem
            terms, values = batch.terms[record.term :], batch.values[self.values :]
            for index in range(size):
                value = 1.0
                if index and terms[index].kind != CATEGORY:
                    value, at = _get_value(block, at)
                values[index] = value
                sound &= abs(value) <= limits.MAGNITUDE
            self.values += size
            record.weight = peek(block, start + 16, np.float64)
            sound &= 0 < record.weight <= limits.WEIGHT
        if label:
            record.label, record.outputs = self.labels, outputs
            for _ in range(outputs):
                batch.labels[self.labels], at = _get_value(block, at)
                sound &= abs(batch.labels[self.labels]) <= limits.MAGNITUDE
                self.labels += 1
        if sound and label and _offset(block, start + 12):
            self.text = _read_name(block, _offset(block, start + 12), record.category, batch.text, self.text)
            return max(-self.text, FINE)
        return FINE if sound else DAMAGED

    @inline
    def _read_terms(self, block: Array, shape: int, others: int, numbers: int, batch: Batch) -> int:
        """Share the last record's if they are the same: the encoder then looks them up once."""
        record, last = batch.records[batch.count], batch.records[max(batch.count - 1, 0)]
        others -= 3 * numbers
        for index in range(numbers, record.size):  # they lie all over the block
            prefetch(block, _name_at(block, others, index))
        same, index = batch.count > 0 and last.size == record.size > 1, record.size - 1
        while same and index >= 0:
            name = _name_at(block, shape if index < numbers else others, index)
            same, index = peek(block, name, np.int64) == batch.terms[last.term + index].key, index - 1
        record.term = last.term if same else self.terms
        terms, end = batch.terms[self.terms : self.terms + (0 if same else record.size)], self.text
        for index in range(len(terms)):
            name = _name_at(block, shape if index < numbers else others, index)
            end = _read_name(block, name, terms[index], batch.text, end)
            if end < 0:
                return -end
        self.terms, self.text = self.terms + len(terms), end
        return FINE
