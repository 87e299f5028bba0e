"""The rules that pair features with labels. Only the records and their order decide anything."""

import numpy as np

from ..compiled.struct import Array, Entry, Saved, inline, method
from ..features.batch import LEARN, SCORE, Batch
from ..features.names import ABSENT, scramble
from ..settings import Settings
from .queue import DROPPED, ENTRY_BYTES, LABELLED, LEARNED, WAITING, Queue
from .schedule import NOWHERE, Schedule

OUTCOMES = (
    "paired",
    "defaulted",
    "unlabelled",
    "duplicate",
    "orphan",
    "late",
    "stale",
    "overflow",
    "silence",
)
PAIRED, DEFAULTED, UNLABELLED, DUPLICATE, ORPHAN, LATE, STALE, OVERFLOW, SILENCE = range(len(OUTCOMES))
NEVER = -1e300
REMEMBERED = 1 << 19  # ids that have left, roughly
MISSED = 10  # labels that were to be expected: chance leaves such a gap once in 22,000
PRIOR = 50  # examples for each label, until the stream shows its own rate


class Window(Schedule):
    early: Queue  # labels that came before their features
    seconds: float
    silence: float
    default: float  # or NaN
    budget: int
    example_bytes: int
    bytes: Saved[int]  # `used`, as of the last record, for other threads to read
    opening: Saved[float]  # the share of ones, as known when the first window closed
    counts: Saved[Array]
    gone: Saved[Array]  # a fingerprint of the last id to leave each bucket
    clock: Saved[float]  # the latest time of any features
    arrived: Saved[int]  # examples
    heard: Saved[int]  # labels of known examples
    heard_at: Saved[float]
    quiet: Saved[int]  # examples since the last of them
    behind: Saved[bool]  # labels were missed, and have not caught up: their time, too, must pass a window
    doubt_until: Saved[float]  # a label found no room, and features up to this time could be its own

    def __init__(self, settings: Settings, card_bytes: int) -> None:
        super().__init__()
        self.early, self.seconds = Queue(), settings.join_seconds or 0
        self.silence = settings.silence_seconds or self.seconds
        self.default = np.nan if settings.default_label is None else settings.default_label
        self.budget, self.example_bytes = settings.join_mb << 20, ENTRY_BYTES + card_bytes
        self.counts, self.gone = np.zeros(len(OUTCOMES), np.int64), np.zeros(REMEMBERED, np.int32)
        self.clock = self.heard_at = self.doubt_until = NEVER

    def queues(self) -> list[Queue]:
        return [self.examples, self.early]

    @method
    def oldest(self) -> int:
        end = self.store.next_place()
        return min(self.examples.first_place(end), self.early.first_place(end))

    @method
    def used(self) -> int:
        examples, labels = self.examples.tail - self.examples.head, self.early.tail - self.early.head
        return examples * self.example_bytes + labels * ENTRY_BYTES + self.store.bytes_since(self.oldest())

    @inline
    def _crowded(self) -> bool:
        """Features stop short of the budget, to leave labels some room."""
        self.bytes = self.used()
        return self.bytes >= self.budget - self.budget // 16

    @inline
    def _forget(self, id: int) -> None:
        key = scramble(id)
        self.gone[key & (REMEMBERED - 1)] = (key >> 32) | 1

    @inline
    def _has_gone(self, id: int) -> bool:
        key = scramble(id)
        return bool(self.gone[key & (REMEMBERED - 1)] == (key >> 32) | 1)

    @inline
    def _missed(self) -> bool:
        return self.quiet * (self.heard + 1.0) >= MISSED * (self.arrived - self.quiet + PRIOR)

    @inline
    def notice(self, record: Entry) -> bool:
        if record.action & SCORE:
            self.heard_at = self.heard_at if self.arrived else record.time
            self.clock = max(self.clock, record.time)
        return not (self.examples.full() or self.early.full())

    @method
    def close(self) -> None:
        examples, early = self.examples, self.early
        now = min(self.clock, self.heard_at) if self.behind else self.clock
        while examples.head < examples.tail and self.room():
            slot = examples.slot(examples.head)
            state = examples.states[slot]
            if examples.times[slot] + self.seconds >= now and not (state >= LEARNED and self._crowded()):
                break
            if state == WAITING and np.isnan(self.default):
                self.counts[UNLABELLED] += 1
                self.pending -= 1
            elif state <= LABELLED:
                if not self.opening:
                    self._open()
                if state == WAITING:
                    examples.labels[slot] = self.default
                self.counts[DEFAULTED if state == WAITING else PAIRED] += 1
                self.order(LEARN, slot, NOWHERE, NOWHERE, NOWHERE)
            self._forget(examples.ids[slot])
            examples.head += 1
        while early.head < early.tail:
            slot = early.slot(early.head)
            if early.states[slot] == WAITING and early.times[slot] + self.seconds >= self.clock:
                break
            self.counts[ORPHAN] += early.states[slot] == WAITING
            early.head += 1

    @method
    def _open(self) -> None:
        """From the oldest quarter of the examples, which have had most of their labels."""
        examples = self.examples
        count, ones = (examples.tail - examples.head + 3) // 4, 0
        for number in range(examples.head, examples.head + count):
            slot = examples.slot(number)
            ones += (examples.labels[slot] if examples.states[slot] == LABELLED else self.default) == 1
        self.opening = (ones + 0.5) / (count + 1)

    @inline
    def take(self, batch: Batch, record: Entry) -> None:
        slot = self.examples.find(record.id)
        # A label may repeat its example's features.
        if record.action & SCORE and not (record.action & LEARN and slot != ABSENT):
            slot = self._take_features(batch, record, slot)
            if slot == ABSENT:
                return
        if record.action & LEARN:
            self._take_label(batch, record, slot)

    @method
    def _take_features(self, batch: Batch, record: Entry, slot: int) -> int:
        if slot != ABSENT or self._has_gone(record.id):
            self.counts[DUPLICATE] += 1
            return ABSENT
        self.arrived += 1
        self.quiet += 1
        self.behind |= self._missed()
        # Whether features are let in never depends on their label, so those that are remain a fair sample.
        defaulting = not np.isnan(self.default)
        stale = defaulting and record.time + self.seconds < self.clock
        early, first = self.early, self.early.find(record.id)
        waited = first != ABSENT and early.states[first] == WAITING
        if waited:
            early.states[first] = LEARNED
        if stale or self._crowded() or (defaulting and record.time <= self.doubt_until):
            self.counts[STALE if stale else OVERFLOW] += 1
            self._forget(record.id)
            if waited or record.action & LEARN:
                self._hear(early.times[first] if waited else record.time)
            return ABSENT
        slot = self.examples.push(record.id, record.time, self.store.pack(batch, record, True, False))
        self.order(SCORE, slot, NOWHERE, record.message, record.item)
        if waited:
            self._pair(slot, early.times[first], early.places[first], early.labels[first], record)
        return slot

    @method
    def _take_label(self, batch: Batch, record: Entry, slot: int) -> None:
        early, value = self.early, batch.labels[record.label]
        if slot != ABSENT:
            place = self.store.pack(batch, record, False, True) if np.isnan(self.default) else NOWHERE
            self._pair(slot, record.time, place, value, record)
        elif self._has_gone(record.id):
            self.counts[LATE] += 1
            self._hear(record.time)
        elif early.find(record.id) != ABSENT:
            self.counts[DUPLICATE] += 1
        elif self.used() >= self.budget:
            self.counts[OVERFLOW] += 1
            self.doubt_until = max(self.doubt_until, record.time + self.seconds)
        else:
            slot = early.push(record.id, record.time, self.store.pack(batch, record, False, True))
            early.labels[slot] = value

    @method
    def _pair(self, slot: int, time: float, place: int, value: float, record: Entry) -> None:
        examples = self.examples
        self._hear(time)
        state = examples.states[slot]
        if state in (LABELLED, LEARNED):
            self.counts[DUPLICATE] += 1
        elif state == DROPPED or abs(time - examples.times[slot]) > self.seconds:
            self.counts[LATE] += 1
        elif np.isnan(self.default):
            examples.states[slot] = LEARNED
            self.counts[PAIRED] += 1
            self.order(LEARN, slot, place, record.message, record.item)
        else:  # learned at once, the ones would run a whole window ahead of their zeros
            examples.states[slot], examples.labels[slot] = LABELLED, value

    @method
    def _hear(self, time: float) -> None:
        if time - self.heard_at > self.silence and self._missed() and not np.isnan(self.default):
            # The labels of that gap are lost. Its ones go with its zeros, or the rate would rise instead.
            self.drop(self.heard_at - self.seconds, time)
        self.heard, self.heard_at, self.quiet = self.heard + 1, max(self.heard_at, time), 0
        self.behind &= time < self.clock

    @method
    def drop(self, since: float, until: float) -> None:
        """Give up the examples of this stretch of time."""
        examples = self.examples
        for number in range(examples.head, examples.tail):
            slot = examples.slot(number)
            if examples.states[slot] <= LABELLED and since <= examples.times[slot] <= until:
                examples.states[slot] = DROPPED
                self.counts[SILENCE] += 1
                self.pending -= 1
