"""The slot of each feature's name, within a memory budget."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..compiled.lanes import Span, lanes, zeros
from ..compiled.struct import Array, Column, Saved, Struct, inline, method
from .batch import CATEGORY, MAPPED, NUMBER, PRESENCE, SHARED
from .cells import INTERCEPT
from .names import ABSENT, LONGEST, Names, combine, scramble

FULL = -2  # for want of a slot: make room, and try again
FIRST_CAPACITY = 64
TEXT_BYTES = 64  # for each slot, on average, at most
RESERVE = 16  # one slot in so many is kept for names to share


class Move(NamedTuple):
    """Old slot keep[i] becomes slot i, of `capacity`."""

    keep: Array
    capacity: int

    def columns(
        self, old_width: int, width: int, old_head: int = 0, head: int = 0
    ) -> Callable[[Array], Array]:
        """Apply it to a column of `width` floats for each slot, after `head` that belong to none."""

        # Usually every slot stays, and a slice copies several times faster than an index.
        keep = slice(len(self.keep)) if len(self.keep) == self.keep[-1:].sum() + 1 else self.keep

        def move(old: Array) -> Array:
            new = zeros(head + self.capacity * width)
            if len(old):
                new[:old_head] = old[:old_head]
                kept = old[old_head:].reshape(-1, old_width)[keep]
                new[head:].reshape(-1, width)[: len(kept), :old_width] = kept
            return new

        return move


class Vocabulary(Struct):
    names: Names
    seen: Column  # in how many examples
    last: Column  # and at which
    examples: Saved[int]
    crowded_until: Saved[int]  # before this example, new names share slots, as none could be freed
    shared: Saved[int]  # how often one did

    def __init__(self) -> None:
        self.names = Names(1)
        self.names.add(INTERCEPT, NUMBER)
        self.resize(Move(np.arange(1), FIRST_CAPACITY))

    @property
    def capacity(self) -> int:
        return len(self.names.keys)

    @property
    def short(self) -> bool:
        """Whether the slots, or their share of text, are all but used."""
        count, capacity = self.names.count, self.capacity
        return bool(
            count >= capacity - capacity // RESERVE or self.names.bounds[count] > TEXT_BYTES * capacity
        )

    def name(self, slot: int) -> str:
        text, kind = self.names[slot], self.names.kinds[slot]
        if slot == 0 or not text:
            return {SHARED: f"(shared {slot})", MAPPED: f"(fourier {slot})"}.get(kind, "(intercept)")
        return f"{text} (present)" if kind == PRESENCE else text

    def resize(self, move: Move) -> None:
        used = int(np.diff(self.names.bounds[: self.names.count + 1])[move.keep].sum())
        self.names.resize(move.keep, move.capacity, min(2 * used, TEXT_BYTES * move.capacity) + 4 * LONGEST)
        self.rearrange(move.columns(1, 1))

    def plan(self, limit: int) -> Move:
        """What to keep, and in how many slots, so that new names fit. `limit` is the most slots allowed."""
        count, capacity = self.names.count, self.capacity
        if capacity <= limit and not self.short:
            return Move(np.arange(count), capacity)
        if capacity < limit:
            return Move(np.arange(count), min(2 * capacity, limit))
        # At the budget, the older names seen only once go, and those long unseen. So a field that is new
        # in every record recycles its own slots, and leaves the others alone.
        seen, last = self.seen[:count], self.last[:count]
        once = (seen <= 1) & (last < self.examples)
        stale = (once & (last <= np.quantile(last[once], 0.75))) if once.any() else once
        stale |= last < self.examples - 4 * limit
        stale[0] = False
        keep = np.flatnonzero(~stale)
        if capacity > limit:  # more classes leave room for fewer names
            recent = keep[1:][np.argsort(-last[keep[1:]], kind="stable")]
            return Move(np.sort(np.append(0, recent[: limit * 3 // 4])), limit)
        if count - len(keep) < max(1, count // RESERVE):
            self.crowded_until = self.examples + limit // 8
        return Move(keep, limit)

    @method
    def admit(self, key: int, kind: int, learning: bool) -> int:
        """The slot for a name that has none: in learning, the newest, which the caller gives its text."""
        names = self.names
        reserve = len(names.keys) // RESERVE
        crowded = self.examples < self.crowded_until
        if crowded:
            # Numbers share with numbers only, since a slot also holds the statistics that scale it.
            key, kind = combine(scramble(key) % max(1, reserve // 2), min(kind, 1) + CATEGORY), SHARED
            self.shared += learning
            if names.find(key) != ABSENT:
                return names.find(key)
        if not learning:
            return ABSENT
        slot = names.add(key, kind) if crowded or names.count < len(names.keys) - reserve else ABSENT
        if slot == ABSENT:
            return ABSENT if crowded else FULL
        self.last[slot] = self.examples
        return slot

    @inline
    def observe(self, at: Span) -> None:
        self.seen[at] += 1
        self.last[at] = lanes(self.examples)
