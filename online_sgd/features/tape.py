"""Records as MessagePack, the one form that compiled code reads.

JSON, Python objects and tables are all written as this tape, so every source takes the same path.
"""

import numpy as np

from ..compiled.memory import poke, swap_bytes, word_at
from ..compiled.struct import Array, function, procedure

NULL, BOOLEAN, INTEGER, FLOAT, STRING, MOMENT, LIST, MAP, NOTHING = range(9)

GAP = b"\xc1"  # a byte that MessagePack leaves unused: here, a message with nothing to read
PADDING = bytes(8)  # ends every tape, since numbers are read eight bytes at a time


@function
def _word(tape: bytes, at: int) -> int:
    return int(swap_bytes(word_at(tape, at)))


@function
def _unsigned(tape: bytes, at: int, size: int) -> int:
    return int(np.int64(np.uint64(_word(tape, at)) >> np.uint64(64 - 8 * size)))


@function
def read(tape: bytes, at: int) -> tuple[int, int, int, float, int]:
    """One token: its kind, where the next starts, its integer or length, its number, and its text's start."""
    tag, at = int(tape[at]), at + 1
    if 0xA0 <= tag <= 0xBF:
        return STRING, at + tag - 0xA0, tag - 0xA0, 0.0, at
    if tag == 0xCB:
        return FLOAT, at + 8, 0, np.int64(_word(tape, at)).view(np.float64), 0
    if tag <= 0x7F or tag >= 0xE0:
        return INTEGER, at, int(np.int8(tag)), float(np.int8(tag)), 0
    if tag <= 0x9F:
        return MAP if tag <= 0x8F else LIST, at, tag & 15, 0.0, 0
    if tag <= 0xC3:
        return NULL if tag == 0xC0 else NOTHING if tag == 0xC1 else BOOLEAN, at, tag & 1, float(tag & 1), 0
    if 0xCC <= tag <= 0xD3:
        size = 1 << (tag & 3)
        if tag >= 0xD0:
            integer = _word(tape, at) >> (64 - 8 * size)
            return INTEGER, at + size, integer, float(integer), 0
        integer = _unsigned(tape, at, size)
        return INTEGER, at + size, integer, float(np.uint64(integer)), 0
    if tag >= 0xDC:
        size = 2 << (tag & 1)
        return LIST if tag <= 0xDD else MAP, at + size, _unsigned(tape, at, size), 0.0, 0
    if tag <= 0xC6 or tag >= 0xD9:
        size = 1 << (tag - (0xD9 if tag >= 0xD9 else 0xC4))
        length = _unsigned(tape, at, size)
        return STRING, at + size + length, length, 0.0, at + size
    # What is left is an extension. The timestamps of 4, 8 and 12 bytes give their seconds.
    if tag >= 0xD4:
        size = 1 << (tag - 0xD4)
        seconds = _unsigned(tape, at + 1, min(size, 8)) & ((1 << 34) - 1)
        return MOMENT if tape[at] == 0xFF else NULL, at + 1 + size, seconds, 0.0, 0
    size = 1 << (tag - 0xC7)
    end = at + size + 1 + _unsigned(tape, at, size)
    return (MOMENT, end, _word(tape, end - 8), 0.0, 0) if tape[at + size] == 0xFF else (NULL, end, 0, 0.0, 0)


@function
def write_length(tape: Array, at: int, size: int) -> int:
    """Begin a string of so many bytes, and return where they go."""
    poke(tape, at, 0xA0 + size if size < 32 else 0xDB | swap_bytes(size << 24))
    return at + (1 if size < 32 else 5)


@procedure
def skip(tape: bytes, at: int, values: int) -> int:
    """Where the next so many values end."""
    while values:
        kind, at, size, _, _ = read(tape, at)
        values += (2 * size if kind == MAP else size if kind == LIST else 0) - 1
    return at
