"""The consumer loop: poll, learn, checkpoint when due."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Any

from online_sgd.errors import DivergedError, Error
from online_sgd.features.batch import Reject
from online_sgd.join.stage import Join

from .report import Warnings
from .saver import Saver
from .served import Served
from .skips import Skip, Skips
from .sources import DeadLetterBox, Delivery, Positions, Source
from .state import State

log = logging.getLogger(__name__)

POLL_SECONDS = 0.1
REVIEW_SECONDS = 1
ALL_BAD_STREAK = 20


def _log_of(positions: Positions) -> list[object]:
    """What tells one log from another, such as a topic from one made again under its name."""
    return [positions.get("source"), *(topic["id"] for topic in positions.get("topics", {}).values())]


class Consumer:
    """Between two steps, the model is exactly the log up to `positions`. Only then is it saved."""

    def __init__(
        self,
        served: Served,
        source: Source,
        saver: Saver,
        dead_letters: DeadLetterBox | None = None,
        clock: Callable[[], float] = time.monotonic,
        learner: Executor | None = None,
    ) -> None:
        self.served = served
        self.source = source
        self.saver = saver
        self.state: State = saver.state
        self.positions = self.state.positions
        self.skips = Skips(clock)
        self.diverged: str | None = None
        self._next: Delivery | None = None
        self._learner = learner or ThreadPoolExecutor(1, "learner")
        self._dead_letters = dead_letters
        self._clock = clock
        self._warnings = Warnings()
        self._review_due = clock()
        self._bad_streak = self._lost = 0
        self._all_bad_logged = False
        self._logged_problem: str | None = None
        self._logged_silence: str | None = None

    def run(self, stopping: Callable[[], bool]) -> None:
        """Learn until told to stop, or until training diverges. Raise Error if the log cannot be read."""
        try:
            while not stopping():
                self.step()
        except DivergedError as error:
            self._retreat(error)
        else:
            self._save_last()

    def step(self) -> None:
        """Learn one delivery, which releases the GIL, while polling and decoding the next."""
        delivery, self._next, failure = self._next, None, None
        if delivery and self.served.model.join:
            self._notice_jump(self.served.model.join, delivery)
        learning = delivery and self._learner.submit(self._learn, delivery)
        try:
            self._next = self.source.poll(0 if delivery else POLL_SECONDS)
        except Error as error:
            failure = error
        if delivery and learning:
            self._send_letters(delivery, learning.result())
        if failure:
            self._save_last()
            raise failure
        if self.saver.is_due(self.positions):
            self.saver.start(self.served.copy(), self.positions)
        if self._clock() >= self._review_due:
            self._review()

    def status(self) -> dict[str, Any]:
        """What GET /model says beside the model's own summary. Any thread may ask."""
        problems = (self.diverged, self.source.problem, self.saver.problem, self._all_bad(), self._silence())
        return {
            "positions": self.positions,
            "checkpoint_time": self.state.saved_at or None,
            "lag": self.source.lag(),
            "problems": [problem for problem in problems if problem],
            "warnings": self._warnings.current,
            "latest_skips": [skip._asdict() for skip in self.skips.latest],
        }

    def _notice_jump(self, join: Join, delivery: Delivery) -> None:
        before, self._lost = self._lost, self.source.lost
        if self._lost > before or _log_of(delivery.positions) != _log_of(self.positions):
            join.jump()

    def _learn(self, delivery: Delivery) -> list[Reject]:
        """Move the model, its skips and its positions past a delivery. Return what was skipped."""
        with self.served.advancing:
            refused = self.served.learn(delivery.batch)
            if rejects := delivery.batch.rejects + refused:
                self.served.model.skipped += len(rejects)
                self.skips.add(rejects, delivery.locate)
            self._bad_streak = 0 if len(delivery.batch) > len(refused) else self._bad_streak + len(rejects)
            self.positions = delivery.positions
        return rejects

    def _send_letters(self, delivery: Delivery, rejects: list[Reject]) -> None:
        if self._dead_letters:
            for reject in rejects:
                reason, place, detail = Skip.of(reject, delivery.locate)
                self._dead_letters.send(delivery.original(reject.index), place, reason, detail)

    def _save_last(self) -> None:
        self.skips.flush()
        self.saver.wait()
        if self.positions != self.state.positions:
            self.saver.start(self.served.copy(), self.positions)
            self.saver.wait()

    def _retreat(self, error: DivergedError) -> None:
        self.saver.wait()
        model, positions = self.state.resume(self.served.model.settings.own())
        model.warm()
        problem = f"{error}. Learning has stopped; serving the model as of {model.examples} examples"
        with self.served.advancing:
            self.served.replace(model)
            self.positions, self.diverged = positions, problem
        log.error("%s", problem)

    def _review(self) -> None:
        self._review_due = self._clock() + REVIEW_SECONDS
        self.skips.flush_if_due()
        with self.served.lock:
            self._warnings.check(self.served.model)
        if (problem := self.source.problem) != self._logged_problem:
            self._logged_problem = problem
            log.log(logging.WARNING if problem else logging.INFO, "%s", problem or "reading the log again")
        all_bad = self._all_bad()
        if all_bad and not self._all_bad_logged:
            log.error("%s", all_bad)
        self._all_bad_logged = bool(all_bad)
        if (silence := self._silence()) != self._logged_silence:
            self._logged_silence = silence
            log.log(logging.WARNING if silence else logging.INFO, "%s", silence or "labels are coming again")

    def _silence(self) -> str | None:
        join = self.served.model.join
        return join.silence() if join else None

    def _all_bad(self) -> str | None:
        if self._bad_streak < (ALL_BAD_STREAK if self.served.model.examples or self.served.model.join else 1):
            return None
        return (
            f"every one of the last {self._bad_streak} records was skipped, as was {self.skips.latest[-1]}. "
            "Check --target, --task and the format of the log"
        )
