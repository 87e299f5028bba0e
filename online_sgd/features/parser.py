"""Many JSON messages as tape, parsed by yyjson while other threads run.

A parser that returns Python objects spends most of its time making them, and holds the GIL meanwhile. So
compiled code calls yyjson's C functions, and copies its values to the tape. They lie in the order of the
text, each a tag and a payload: see `struct yyjson_val` in yyjson.h.
"""

from collections.abc import Callable
from typing import Any

import cyyjson
import llvmlite.binding
import numpy as np
from numba import types

from ..compiled.memory import copy_words, poke, swap_bytes, word_at
from ..compiled.runtime import line_end, release_gil, take_gil
from ..compiled.struct import Array, Struct, inline, method
from .names import absorb_words
from .tape import PADDING, write_length

llvmlite.binding.load_library_permanently(cyyjson.__file__)
_open_pool: Any = types.ExternalFunction("yyjson_alc_pool_init", types.boolean(*[types.intp] * 3))
_parse: Any = types.ExternalFunction(
    "yyjson_read_opts", types.intp(types.intp, types.intp, types.uint32, types.intp, types.intp)
)

POOL_BYTES = 2 << 20  # yyjson refuses a message that needs more, which none under 160 kB does
VALUE_BYTES = 16
GROWTH = 5  # a digit and what ends it take nine bytes of tape, and nothing grows more
# A tag's lowest three bits are its type, the next two its subtype, and from the ninth up its length.
NULL, BOOLEAN, NUMBER, STRING, ARRAY, OBJECT = range(2, 8)
NUMBER_TAGS = 0xCB_D3_CF  # MessagePack's for the subtypes, from the right: unsigned, signed and real


class Parser(Struct):
    pool: Array
    allocator: Array
    keys: Array  # open addressing: a key's hash, and the last object that had it
    objects: int

    def __init__(self) -> None:
        self.pool, self.allocator = np.empty(POOL_BYTES, np.uint8), np.zeros(4, np.int64)
        self.keys = np.zeros(1 << 14, [("mark", "i8"), ("object", "i8")])

    def bounds(self, lines: bytes) -> Array:
        """Where each line starts, and where the last ends."""
        bounds = np.empty(len(lines) + 2, np.int64)
        return bounds[: self._find_bounds(np.frombuffer(lines, np.uint8), bounds)]

    @method
    def _find_bounds(self, lines: Array, bounds: Array) -> int:
        bounds[0], bounds[1], count = 0, line_end(lines, 0), 2
        while bounds[count - 1] < len(lines):
            bounds[count] = line_end(lines, bounds[count - 1])
            count += 1
        return count

    def tape(self, data: bytes, ends: Array, careful: Callable[[int], bytes]) -> bytes | memoryview:
        """Of the messages that end at these places. `careful` packs, by its index, each that is not plain."""
        written = np.empty(GROWTH * (len(data) + len(ends)) + 16, np.uint8)
        bounds = np.zeros(len(ends) + 1, np.int64)
        self._write(np.frombuffer(data, np.uint8), ends, written, bounds)
        pieces, done = list[bytes | memoryview](), 0
        for index in np.flatnonzero(bounds[1:] == bounds[:-1]).tolist():
            pieces += written[done : (done := bounds[index])].data, careful(index)
        rest = written[done : bounds[-1] + len(PADDING)].data
        return b"".join([*pieces, rest]) if pieces else rest

    @method
    def _write(self, data: Array, ends: Array, tape: Array, bounds: Array) -> None:
        thread, begin = release_gil(len(ends)), 0
        pool, allocator = np.int64(self.pool.ctypes.data), self.allocator.ctypes.data
        for index in range(len(ends)):
            _open_pool(allocator, pool, POOL_BYTES - 8)
            document = _parse(data.ctypes.data + begin, ends[index] - begin, 0, allocator, 0)
            root = word_at(self.pool, document - pool) - pool if document else 0
            bounds[index + 1] = self._copy(root, tape, bounds[index]) if document else bounds[index]
            begin = ends[index]
        take_gil(thread)

    @inline
    def _after(self, value: int) -> int:
        """Where the pool holds what follows a value and all that is in it."""
        nested = word_at(self.pool, value) & 7 >= ARRAY
        return int(value + (word_at(self.pool, value + 8) if nested else VALUE_BYTES))

    @inline
    def _copy(self, root: int, tape: Array, start: int) -> int:
        """Write a document at `start`, and return where it ends: at `start`, if a key may come twice."""
        pool, at = self.pool, start
        for value in range(root, self._after(root), VALUE_BYTES):
            tag, payload = word_at(pool, value), word_at(pool, value + 8)
            kind, size = tag & 7, tag >> 8
            if kind == NUMBER:
                poke(tape, at, NUMBER_TAGS >> (tag & 0x18))
                poke(tape, at + 1, swap_bytes(payload))
                at += 9
            elif kind == STRING:
                at = write_length(tape, at, size)
                copy_words(pool, payload - np.int64(pool.ctypes.data), size, tape, at)
                at += size
            elif kind <= BOOLEAN:
                poke(tape, at, 0xC0 if kind == NULL else 0xC2 + (tag >> 3))
                at += 1
            elif kind == ARRAY or self._distinct(value + VALUE_BYTES, size):
                poke(tape, at, (0xDD if kind == ARRAY else 0xDF) | swap_bytes(size << 24))
                at += 5
            else:
                return start
        return at

    @inline
    def _distinct(self, key: int, count: int) -> bool:
        """Whether an object's keys surely differ. yyjson keeps all that repeat, and Python the last."""
        pool, keys = self.pool, self.keys
        if 2 * count > len(keys):
            return False
        self.objects += 1
        for _ in range(count):
            size, text = word_at(pool, key) >> 8, word_at(pool, key + 8) - np.int64(pool.ctypes.data)
            mark = absorb_words(size, pool, text, text + size)
            place = mark & (len(keys) - 1)
            while keys[place].object == self.objects:
                if keys[place].mark == mark:
                    return False
                place = (place + 1) & (len(keys) - 1)
            keys[place].mark, keys[place].object = mark, self.objects
            key = self._after(key + VALUE_BYTES)
        return True
