"""The memory that waiting records are in. A full block never changes, so copies and checkpoints share it."""

import copy
from typing import Any, Self

import numpy as np

from ..compiled.struct import Array, Saved, Struct, inline

BLOCK_BYTES = 16 << 20  # or more for one record, which its limits keep below the 64 MB that names can reach
MARGIN = 40  # at each end of a block: offset 0 means none, and words are read past what is wanted
CACHED_NAMES = 1 << 17


class Blocks(Struct):
    """A record's place is its block's number times 2³², plus its offset."""

    first: Saved[int]  # the number of the oldest block
    end: Saved[int]  # of what the newest holds
    shape: Saved[int]  # the last that was written to it
    cache: Saved[Array]  # the keys and offsets of its names; one that has lost its slot is spelled again
    open: Array
    directory: Array  # each block's address and size, and the bytes in all those before it

    def __init__(self) -> None:
        self.cache, self.end = np.zeros((CACHED_NAMES, 2), np.int64), MARGIN
        self.hold([np.zeros(2 * MARGIN, np.uint8)])

    def hold(self, blocks: list[Array]) -> None:
        """The last is open: it gets its full size back, in memory of its own."""
        self.open = np.zeros(max(BLOCK_BYTES, len(blocks[-1])), np.uint8)
        self.open[: len(blocks[-1])] = blocks[-1]
        self._list([*blocks[:-1], self.open])

    def contents(self) -> list[Array]:
        return [*self.blocks[:-1], self.open[: self.end + MARGIN if len(self.open) == BLOCK_BYTES else None]]

    def _list(self, blocks: list[Array]) -> None:
        self.blocks, sizes = blocks, np.array([len(block) for block in blocks])
        addresses = [block.ctypes.data for block in blocks]
        self.directory = np.column_stack([addresses, sizes, sizes.cumsum() - sizes])

    def extend(self, size: int) -> None:
        """Seal the open block, and open one with room for so many bytes."""
        sealed = self.open[: self.end + MARGIN]
        self.open, self.end, self.shape = np.zeros(max(BLOCK_BYTES, size + 2 * MARGIN), np.uint8), MARGIN, 0
        self.cache[:] = 0
        self._list([*self.blocks[:-1], sealed, self.open])

    def release(self, place: int) -> None:
        """Let go of the blocks before this place's."""
        if spent := (place >> 32) - self.first:
            self.first += spent
            self._list(self.blocks[spent:])

    def __reduce__(self) -> tuple[Any, ...]:
        saved = {name: getattr(self, name) for name in self.marked("saved")}
        return type(self), (), {**saved, "blocks": self.contents()}

    def __setstate__(self, fields: dict[str, Any]) -> None:
        super().__setstate__(fields)
        self.hold([np.asarray(block) for block in self.blocks])

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = copy.copy(self)
        twin.cache = self.cache.copy()
        return twin

    @inline
    def next_place(self) -> int:
        return ((self.first + len(self.directory) - 1) << 32) + self.end

    @inline
    def bytes_since(self, place: int) -> int:
        before = self.directory[(place >> 32) - self.first, 2] + (place & 0xFFFFFFFF)
        return int(self.directory[len(self.directory) - 1, 2] + self.end - before)

    def check(self, places: Array) -> None:
        """Raise ValueError unless a store from a file can be written to, and read at these places."""
        blocks, offsets = (places >> 32) - self.first, places & 0xFFFFFFFF
        sizes = self.directory[:, 1] - MARGIN
        if not (
            sizes.min() >= MARGIN
            and MARGIN <= self.end <= sizes[-1]
            and max(self.shape, self.cache[:, 1].max()) < self.end
            and ((blocks >= 0) & (blocks < len(sizes))).all()
            and (offsets <= sizes[blocks]).all()
            and (np.diff(places) >= 0).all()
        ):
            raise ValueError("its pending examples do not fit their blocks")
