"""Names, numbered in the order that they came, and found by a stable 64-bit key."""

import numpy as np

from .. import limits
from ..compiled.memory import prefetch, word_at
from ..compiled.struct import Array, Saved, Struct, function, inline, method

EMPTY = -3750763034362895579  # the key of no text: FNV-1a's offset basis
ABSENT = -1
LONGEST = 2 * limits.NAME_BYTES  # a longer name keeps its own key, and is shown cut short


@function
def absorb(key: int, byte: int) -> int:
    """FNV-1a: the key of a name with one more byte."""
    return (key ^ byte) * 1099511628211


@function
def scramble(key: int) -> int:
    """Make every bit depend on the others."""
    key = (key ^ ((key >> 32) & 0xFFFFFFFF)) * -7046029254386353131
    return key ^ ((key >> 32) & 0xFFFFFFFF)


@function
def absorb_words(key: int, text: Array, begin: int, end: int) -> int:
    """A key with some more text, eight bytes at a time."""
    while begin + 8 < end:
        key, begin = scramble(key ^ word_at(text, begin)), begin + 8
    unused = 8 * (begin + 8 - end)
    return scramble(key ^ (word_at(text, begin) << unused) ^ unused) if begin < end else key


@function
def combine(left: int, right: int) -> int:
    return scramble(scramble(scramble(left) ^ right))


def _grown(array: Array, size: int) -> Array:
    grown = np.zeros(size, array.dtype)
    grown[: len(array)] = array
    return grown


class Names(Struct):
    count: Saved[int]
    keys: Saved[Array]
    kinds: Saved[Array]
    bounds: Saved[Array]  # name i is text[bounds[i]:bounds[i + 1]]
    text: Saved[Array]
    table: Array  # open addressing, at most half full

    def __init__(self, capacity: int) -> None:
        self.keys, self.kinds, self.bounds = (
            np.zeros(0, np.int64),
            np.zeros(0, np.uint8),
            np.zeros(1, np.int64),
        )
        self.text = np.zeros(0, np.uint8)
        self.resize(np.arange(0), capacity, 4 * LONGEST)

    def __getitem__(self, index: int) -> str:
        return self.text[self.bounds[index] : self.bounds[index + 1]].tobytes().decode(errors="replace")

    def resize(self, keep: Array, capacity: int, text_bytes: int) -> None:
        """Keep only these names, which are in increasing order, and number them afresh."""
        keys, kinds, bounds = self.keys[: self.count], self.kinds[: self.count], self.bounds[: self.count + 1]
        text = self.text[: bounds[-1]]
        if len(keep) < self.count:
            sizes = np.diff(bounds)
            text = text[np.repeat(np.bincount(keep, minlength=self.count) > 0, sizes)]
            keys, kinds, bounds = keys[keep], kinds[keep], np.append(0, np.cumsum(sizes[keep]))
        self.keys, self.kinds = _grown(keys, capacity), _grown(kinds, capacity)
        self.bounds, self.text = _grown(bounds, capacity + 1), _grown(text, max(text_bytes, len(text)))
        self.count = len(keep)
        self.reindex()

    def reindex(self) -> None:
        """Check the arrays, which may come from a file, and build the table from them."""
        bounds = self.bounds[: self.count + 1]
        fits = 0 <= self.count <= len(self.keys) == len(self.kinds) == len(self.bounds) - 1
        if not fits or bounds[0] or bounds[-1] > len(self.text) or (np.diff(bounds) < 0).any():
            raise ValueError("its names do not fit their arrays")
        self.table = np.full(2 << len(self.keys).bit_length(), ABSENT, np.int32)
        if self.count:
            self._fill_table()

    @method
    def _fill_table(self) -> None:
        for index in range(self.count):
            self.expect(self.keys[min(index + 16, self.count - 1)])
            self.table[self._place(self.keys[index])] = index

    @inline
    def _home(self, key: int) -> int:
        """Where in the table the search for a key starts."""
        return scramble(key) & (len(self.table) - 1)

    @inline
    def _place(self, key: int) -> int:
        last = len(self.table) - 1
        place = self._home(key)
        while self.table[place] != ABSENT and self.keys[self.table[place]] != key:
            place = (place + 1) & last
        return place

    @inline
    def expect(self, key: int) -> None:
        """Start to load what `find` will read, since a large table is not in the cache."""
        prefetch(self.table, self._home(key))

    @inline
    def guess(self, key: int) -> int:
        """Usually what `find` gives."""
        return int(self.table[self._home(key)])

    @method
    def find_all(self, keys: Array) -> None:
        """Replace each key by its number."""
        for index in range(len(keys)):
            keys[index] = self.find(keys[index])

    @inline
    def find(self, key: int) -> int:
        return int(self.table[self._place(key)])

    @method
    def add(self, key: int, kind: int) -> int:
        """Number a new key, with a name to `extend`. ABSENT if it or the longest name might not fit."""
        index = self.count
        if index == len(self.keys) or self.bounds[index] + LONGEST > len(self.text):
            return ABSENT
        self.keys[index], self.kinds[index], self.bounds[index + 1] = key, kind, self.bounds[index]
        self.table[self._place(key)] = index
        self.count += 1
        return index

    @method
    def extend(self, source: Array, begin: int, end: int) -> None:
        """Add text to the newest name."""
        at = self.bounds[self.count]
        size = min(end - begin, LONGEST - (at - self.bounds[self.count - 1]))
        for offset in range(size):
            self.text[at + offset] = source[begin + offset]
        self.bounds[self.count] = at + size
