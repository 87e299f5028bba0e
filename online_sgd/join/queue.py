"""What waits, in the order that it came, and by its id."""

from typing import Any

import numpy as np

from ..compiled.runtime import release_gil, take_gil
from ..compiled.struct import Array, Saved, Struct, inline, method
from ..features.names import ABSENT, scramble

WAITING, LABELLED, LEARNED, DROPPED = range(4)
COLUMNS = {"ids": "i8", "times": "f8", "places": "i8", "labels": "f8", "states": "u1"}
ENTRY_BYTES = 33 + 4 + 16  # the columns, the link, and a share of the table


def unwind(ring: Array, head: int, count: int, capacity: int) -> Array:
    """A new array that starts with so many items from the head on."""
    new, first = np.zeros((capacity, *ring.shape[1:]), ring.dtype), head % max(len(ring), 1)
    turn = min(count, len(ring) - first)
    new[:turn], new[turn:count] = ring[first : first + turn], ring[: count - turn]
    return new


class Queue(Struct):
    """A ring of the entries numbered from `head` up to `tail`."""

    head: Saved[int]
    tail: Saved[int]
    ids: Saved[Array]
    times: Saved[Array]
    places: Saved[Array]  # in the store
    labels: Saved[Array]
    states: Saved[Array]
    # The newest entry of each bucket, and how far back the one before it is. A chain ends where it passes
    # the head, so nothing is ever unlinked. Copies leave these out.
    table: Array
    links: Array

    def __init__(self) -> None:
        super().__init__(**{name: np.zeros(0, dtype) for name, dtype in COLUMNS.items()})
        self.table, self.links = np.zeros(0, np.int64), np.zeros(0, np.uint32)

    def __len__(self) -> int:
        return self.tail - self.head

    def __reduce__(self) -> tuple[Any, ...]:
        return Queue, (), {name: getattr(self, name) for name in self.marked("saved")}

    def live(self, name: str) -> Array:
        return unwind(getattr(self, name), self.head, len(self), len(self))

    def prepare(self) -> None:
        """Make room for one more, and index what is there. Growing moves the head to slot 0."""
        count, capacity = len(self), len(self.ids)
        if count == capacity:
            capacity += max(1024, capacity // 4)
            for name in COLUMNS:
                setattr(self, name, unwind(getattr(self, name), self.head, count, capacity))
            self.head, self.tail = 0, count
        if len(self.links) != capacity:
            self.table = np.full(1 << capacity.bit_length(), ABSENT)
            self.links = np.zeros(capacity, np.uint32)
            self._index()

    def check(self) -> None:
        """Raise ValueError unless a queue from a file is one."""
        capacities = {len(getattr(self, name)) for name in COLUMNS}
        if len(capacities) > 1 or not 0 <= self.tail - self.head <= len(self.ids):
            raise ValueError("its pending examples do not fit their arrays")
        if (self.states > DROPPED).any() or not (np.isfinite(self.times) & np.isfinite(self.labels)).all():
            raise ValueError("a pending example is out of range")

    @method
    def _index(self) -> None:
        thread = release_gil(self.tail - self.head)
        for number in range(self.head, self.tail):
            self._link(number)
        take_gil(thread)

    @inline
    def slot(self, number: int) -> int:
        return int(np.int64(np.uint64(number) % np.uint64(len(self.ids))))

    @inline
    def full(self) -> bool:
        return self.tail - self.head == len(self.ids)

    @inline
    def first_place(self, if_empty: int) -> int:
        return int(self.places[self.slot(self.head)]) if self.head < self.tail else if_empty

    @inline
    def _link(self, number: int) -> None:
        slot = self.slot(number)
        bucket = scramble(self.ids[slot]) & (len(self.table) - 1)
        self.links[slot] = number - max(self.table[bucket], self.head - 1)
        self.table[bucket] = number

    @inline
    def push(self, id: int, time: float, place: int) -> int:
        """Return the new entry's slot."""
        slot = self.slot(self.tail)
        self.ids[slot], self.times[slot], self.places[slot], self.states[slot] = id, time, place, WAITING
        self._link(self.tail)
        self.tail += 1
        return slot

    @method
    def find(self, id: int) -> int:
        """The slot of the entry with this id, or ABSENT."""
        number = self.table[scramble(id) & (len(self.table) - 1)]
        while number >= self.head:
            slot = self.slot(number)
            if self.ids[slot] == id:
                return slot
            number -= self.links[slot]
        return ABSENT
