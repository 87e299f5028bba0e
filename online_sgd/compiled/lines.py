"""Loading a slot's cache lines ahead of its use. A large model mostly waits for memory."""

import numpy as np

from .memory import bytes_at, prefetch
from .struct import Array, Struct, inline

CACHE_BYTES = 1 << 19  # what is smaller stays in the cache by itself
LINE_BYTES, MOST_BYTES = 64, 512  # the processor sees by itself where a longer stretch is going


class Lines(Struct):
    """It holds addresses, and one that is out of date costs only time."""

    starts: Array  # of slot 0, in each column
    pitch: int  # the bytes from one slot to the next

    def __init__(self) -> None:
        self.starts = np.zeros(0, np.int64)

    def aim(self, owner: Struct, slots: int, size: int) -> None:
        """At the owner's columns. Each ends in so many slots, which take `size` bytes in all."""
        columns = (
            [getattr(part, name) for _, part, name in owner.walk("column")] if size > CACHE_BYTES else []
        )
        self.pitch = size // slots // max(len(columns), 1)
        ends = np.array([column.ctypes.data + column.nbytes for column in columns], np.int64)
        self.starts = ends - slots * self.pitch

    @inline
    def load(self, slot: int) -> None:
        for start in self.starts:
            prefetch(bytes_at(start, 0), slot * self.pitch)
            for at in range(LINE_BYTES, min(self.pitch, MOST_BYTES), LINE_BYTES):
                prefetch(bytes_at(start, 0), slot * self.pitch + at)
