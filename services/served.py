"""The model that one learner and the HTTP server share."""

from __future__ import annotations

import math
import threading
import time
from bisect import bisect_left
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from online_sgd import Model
    from online_sgd.features.batch import Batch, Reject

# Between slices the learner waits for the GIL, so it takes longer ones while nobody has asked for a while.
SLICE_SECONDS, QUIET_SLICE_SECONDS, QUIET_SECONDS = 0.001, 0.004, 1.0
SMALLEST_SLICE = 8
LATENCY_BOUNDS = (1e-5, 2.5e-5, 5e-5, 1e-4, 2.5e-4, 5e-4, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0)


class Served:
    def __init__(self, model: Model, clock: Callable[[], float] = time.perf_counter) -> None:
        self.model = model
        self.lock = threading.Lock()
        # Held until the model agrees again with its positions and skips. Predictions do not wait for it.
        self.advancing = threading.Lock()
        self.is_warm = False
        self.give_way: Callable[[], None] = lambda: None  # returns once waiting requests are answered
        # A histogram of answers. Only the event loop adds to it, so it needs no lock.
        self.latencies = [0] * (len(LATENCY_BOUNDS) + 1)
        self.seconds_answering = 0.0
        self._asked, self._asked_at = False, -math.inf
        self._clock = clock
        self._slice = SMALLEST_SLICE

    def warm(self) -> None:
        with self.lock:
            self.model.warm()
        self.is_warm = True

    def answer(self, body: bytes) -> bytes:
        self._asked = True
        began = self._asked_at = self._clock()
        with self.lock:
            reply = self.model.answer(body)
        seconds = self._clock() - began
        self.latencies[bisect_left(LATENCY_BOUNDS, seconds)] += 1
        self.seconds_answering += seconds
        return reply

    def glance(self) -> Model:
        with self.lock:
            return self.model.glance()

    def copy(self) -> Model:
        """For the learner's thread alone, since nothing else changes what a glance shares."""
        return self.glance().detach()

    def replace(self, model: Model) -> None:
        with self.lock:
            self.model = model

    def learn(self, batch: Batch) -> list[Reject]:
        """Learn in slices short enough that no prediction waits long. Return what the model refused."""
        return [reject for due in self.model.due(batch) for reject in self._learn(due)]

    def _learn(self, batch: Batch) -> list[Reject]:
        refused: list[Reject] = []
        start = 0
        while start < len(batch):
            stop = min(start + self._slice, len(batch))
            with self.lock:
                began = self._clock()
                refused += self.model.learn(batch, start, stop)
                seconds = max(self._clock() - began, 1e-6)
            wanted = QUIET_SLICE_SECONDS if began > self._asked_at + QUIET_SECONDS else SLICE_SECONDS
            self._slice = max(int((stop - start) * wanted / seconds), SMALLEST_SLICE)
            start = stop
            # Neither the lock nor the GIL is fair: a busy learner would take both straight back.
            if self._asked:
                self._asked = False
                self.give_way()
        return refused
