"""The model that one learner and the HTTP server share."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from online_sgd.features.batch import Batch, Reject

    from online_sgd import Model

SLICE_SECONDS = 0.001
SMALLEST_SLICE = 8


class Served:
    def __init__(self, model: Model, clock: Callable[[], float] = time.perf_counter) -> None:
        self.model = model
        self.lock = threading.Lock()
        self.is_warm = False
        self.give_way: Callable[[], None] = lambda: None  # returns once waiting requests are answered
        self._asked = False
        self._clock = clock
        self._slice = SMALLEST_SLICE

    def warm(self) -> None:
        with self.lock:
            self.model.warm()
        self.is_warm = True

    def answer(self, body: bytes) -> bytes:
        self._asked = True
        with self.lock:
            return self.model.answer(body)

    def copy(self) -> Model:
        with self.lock:
            return self.model.copy()

    def replace(self, model: Model) -> None:
        with self.lock:
            self.model = model

    def learn(self, batch: Batch) -> list[Reject]:
        """Learn in slices short enough that no prediction waits long. Return what the model refused."""
        refused: list[Reject] = []
        start = 0
        while start < len(batch):
            stop = min(start + self._slice, len(batch))
            with self.lock:
                began = self._clock()
                refused += self.model.learn(batch, start, stop)
                seconds = max(self._clock() - began, 1e-6)
            self._slice = max(int((stop - start) * SLICE_SECONDS / seconds), SMALLEST_SLICE)
            start = stop
            # Neither the lock nor the GIL is fair: a busy learner would take both straight back.
            if self._asked:
                self._asked = False
                self.give_way()
        return refused
