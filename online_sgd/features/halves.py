"""Records for a join: each has an id and a time, and an example's features, its label, or both."""

import time

import numpy as np

from ..compiled.struct import Array, Entry, inline, method
from ..settings import Settings
from .batch import LEARN, SCORE, Batch
from .calendar import DAY, parse
from .cells import FINE, NO_ROOM
from .reader import Reader
from .roles import FEATURES, FILTER, ID, TIME
from .tape import BOOLEAN, MOMENT, STRING, read
from .walk import BAD_LABEL, BAD_TIME, NO_HALF, NO_ID, NO_LABEL, NO_TIME, UNWANTED

# What a log says of a message: its seconds since 1970, and its topic's side: SCORE, LEARN, or 0 for either.
STAMP = np.dtype([("time", "f8"), ("side", "i8")])
UNSTAMPED = np.zeros(0, STAMP)


class HalfReader(Reader):
    stamps: Array
    horizon: float  # one time from the far future would close every window, and then stop the clock
    timed: bool
    defaulted: bool
    implied: float  # the label of a record on the label topic that has none; or NaN

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, True)
        default = settings.default_label
        self.timed, self.defaulted = settings.time_field is not None, default is not None
        self.implied = 1 - default if default is not None and settings.task == "binary" else np.nan
        self.expect(None)

    def expect(self, stamps: Array | None) -> None:
        self.stamps, self.horizon = UNSTAMPED if stamps is None else stamps, time.time() + DAY

    @inline
    def _classify(self, record: Entry, batch: Batch) -> int:
        side = self.stamps[self.message].side if len(self.stamps) else 0
        if not self.timed:
            record.time = self.stamps[self.message].time if len(self.stamps) else 0.0
        featured = side != LEARN and self.seen & FEATURES != 0
        if side == SCORE:
            record.outputs = 0
        elif side == LEARN and not record.outputs and not np.isnan(self.implied):
            if self.outputs == len(batch.labels):
                return NO_ROOM
            batch.labels[self.outputs], record.outputs = self.implied, 1
        record.action = (SCORE if featured else 0) | (LEARN if record.outputs else 0)
        # A label need not repeat the fields that its features were chosen by.
        filtered = side != LEARN and (record.action != LEARN or self.seen & FILTER != 0)
        if (filtered and self.matched != self.roles.filters) or (featured and self._weightless(record)):
            return UNWANTED
        if not record.action:
            return NO_LABEL if side == LEARN else NO_HALF
        if self.defaulted and record.outputs > 1:
            return BAD_LABEL
        return NO_ID if not self.seen & ID else NO_TIME if self.timed and not self.seen & TIME else FINE

    @method
    def _time(self, tape: bytes, at: int, place: Entry, record: Entry) -> None:
        kind, _, integer, number, source = read(tape, at)
        seconds = self.labels.number(tape, kind, integer, number, source) if kind != BOOLEAN else np.nan
        for _ in range(3):  # milli-, micro- or nanoseconds: so many seconds would be past the year 5000
            seconds /= 1000 if abs(seconds) >= 1e11 else 1
        if kind == MOMENT:
            seconds = integer
        elif kind == STRING and np.isnan(seconds):
            text, start = self.text, self.text.end
            text.write(tape, source, integer)
            whole, fraction, dated, _, _ = parse(text.data, start, text.end)
            seconds, text.end = whole + fraction if dated else np.nan, start
        record.time = seconds
        if not abs(seconds) <= self.horizon:
            self._blame(BAD_TIME, place.begin, place.end, at)
