"""A buffer in which compiled code spells out names and values."""

import numpy as np

from ..compiled.memory import copy_words
from ..compiled.runtime import format_number, parse_number
from ..compiled.struct import Array, Struct, inline, method
from .names import absorb, absorb_words, scramble
from .tape import BOOLEAN, FLOAT, STRING

TRUE, FALSE = np.frombuffer(b"true    ", np.uint8), np.frombuffer(b"false   ", np.uint8)
NUMBER_BYTES = 32  # enough for any value but a string


class Text(Struct):
    """Callers check that there is room."""

    data: Array
    end: int
    kept: int  # the text before this is in use
    most: int  # the record being read may keep no more
    stop: Array

    def __init__(self) -> None:
        self.data, self.stop = np.zeros(0, np.uint8), np.zeros(1, np.int64)

    @inline
    def put(self, byte: int) -> None:
        self.data[self.end] = byte
        self.end += 1

    @inline
    def write(self, source: Array | bytes, begin: int, size: int) -> None:
        copy_words(source, begin, size, self.data, self.end)
        self.end += size

    @inline
    def value_key(self, key: int, begin: int) -> int:
        """The key of a field's value, which is the text from begin on. Quicker than `key`."""
        # Similar names have similar keys, whose difference a value could cancel.
        return absorb_words(scramble(key), self.data, begin, self.end)

    @inline
    def key(self, key: int, begin: int, end: int) -> int:
        """What `key` becomes with the text from begin to end."""
        while begin < end:
            key = absorb(key, self.data[begin])
            begin += 1
        return key

    @method
    def write_integer(self, integer: int, negative: bool) -> None:
        """An integer that is not `negative` is read as unsigned."""
        if negative:
            self.put(ord("-"))
        rest = np.uint64(-integer if negative else integer)
        size, leading = 1, rest
        while leading >= np.uint64(10):
            size, leading = size + 1, leading // np.uint64(10)
        for at in range(size - 1, -1, -1):
            self.data[self.end + at] = np.uint64(ord("0")) + rest % np.uint64(10)
            rest //= np.uint64(10)
        self.end += size

    @method
    def spell(self, tape: bytes, kind: int, integer: int, number: float, begin: int) -> None:
        """Write a token of the tape, so that 42, 42.0 and "42" are the same text."""
        if kind == STRING:
            self.write(tape, begin, integer)
        elif kind == BOOLEAN:
            self.write(TRUE if integer else FALSE, 0, 4 if integer else 5)
        elif kind != FLOAT:
            self.write_integer(integer, number < 0)
        elif abs(number) < 2.0**63 and number == int(number):
            self.write_integer(int(number), number < 0)
        else:
            self.end = format_number(self.data, self.end, number)

    @method
    def number(self, begin: int) -> tuple[float, bool]:
        """The text from begin on as a number, and whether it is one."""
        return parse_number(self.data, begin, self.end, self.stop)

    @method
    def lower(self, begin: int) -> None:
        """Put the ASCII and Latin-1 letters from begin on in lower case."""
        for at in range(begin, self.end):
            accented = at > begin and self.data[at - 1] == 0xC3 and 0x80 <= self.data[at] <= 0x9E
            if (accented and self.data[at] != 0x97) or ord("A") <= self.data[at] <= ord("Z"):
                self.data[at] += 32
