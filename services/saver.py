"""Checkpoints, written beside the learner rather than by it."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import TYPE_CHECKING

from online_sgd.errors import Error

from .sources import DeadLetterBox, Positions, Source
from .state import State

if TYPE_CHECKING:
    from online_sgd import Model

log = logging.getLogger(__name__)


class Saver:
    """At most one save is under way, so a slow disk makes checkpoints rarer and never queues copies."""

    def __init__(
        self,
        state: State,
        source: Source,
        dead_letters: DeadLetterBox | None,
        executor: Executor,
        seconds: float,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.state = state
        self.failures = 0
        self.problem: str | None = None
        self._source = source
        self._dead_letters = dead_letters
        self._executor = executor
        self._seconds = seconds
        self._clock = clock
        self._due = clock()
        self._saving: Future[None] | None = None

    def is_due(self, positions: Positions) -> bool:
        if self._saving and not self._saving.done():
            return False
        self.wait()
        return self._clock() >= self._due and positions != self.state.positions

    def start(self, model: Model, positions: Positions) -> None:
        """Save a copy that nothing else will touch."""
        self._due = self._clock() + self._seconds
        self._saving = self._executor.submit(self._save, model, positions)

    def wait(self) -> None:
        """Let the save under way end, and raise what it did not expect."""
        if self._saving:
            self._saving.result()
            self._saving = None

    def _save(self, model: Model, positions: Positions) -> None:
        try:
            # Once a checkpoint has passed a bad record, nothing will send it again.
            if self._dead_letters:
                self._dead_letters.flush()
            self.state.save(model, positions)
            self._source.acknowledge(positions)
        except (OSError, Error) as error:
            self.failures += 1
            self.problem = f"cannot save a checkpoint in {self.state.folder}: {error}"
            log.error("%s; the last one stands", self.problem)
        else:
            if self.problem:
                log.info("checkpoints are being saved again")
            self.problem = None
