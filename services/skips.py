"""Records that were not learned: counted, remembered, and logged without flooding."""

from __future__ import annotations

import logging
import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from online_sgd.features.batch import Reject

log = logging.getLogger(__name__)

REMEMBERED = 10
LINES_PER_REASON = 5  # in each window
WINDOW_SECONDS = 60


class Skip(NamedTuple):
    reason: str
    place: str
    detail: str

    @classmethod
    def of(cls, reject: Reject, locate: Callable[[int], str]) -> Skip:
        item = "" if reject.item is None else f", item {reject.item}"
        return cls(reject.reason, locate(reject.index) + item, reject.detail)

    def __str__(self) -> str:
        return f"{self.place}: {self.detail}"


class Skips:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.counts: Counter[str] = Counter()
        self.latest: list[Skip] = []  # replaced whole, so that other threads can read it
        self._clock = clock
        self._window_start = clock()
        self._in_window: Counter[str] = Counter()

    def add(self, rejects: Sequence[Reject], locate: Callable[[int], str]) -> None:
        """`locate` turns a message's index into its place in the log."""
        self.flush_if_due()
        for reject in rejects:
            self.counts[reject.reason] += 1
            self._in_window[reject.reason] += 1
            if self._in_window[reject.reason] <= LINES_PER_REASON:
                log.warning("skipped %s", Skip.of(reject, locate))
        newest = [Skip.of(reject, locate) for reject in rejects[-REMEMBERED:]]
        self.latest = (self.latest + newest)[-REMEMBERED:]

    def flush_if_due(self) -> None:
        if self._clock() - self._window_start >= WINDOW_SECONDS:
            self.flush()

    def flush(self) -> None:
        """Log how many skips went unlogged. Call it at the end of a job."""
        for reason, count in self._in_window.items():
            if count > LINES_PER_REASON:
                log.warning("skipped %d more records (%s)", count - LINES_PER_REASON, reason)
        self._in_window.clear()
        self._window_start = self._clock()
