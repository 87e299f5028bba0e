"""The stage between the decoder and the learner."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..compiled.struct import Array
from ..features.batch import LEARN, RECORD, Batch, Reject
from ..learner import Learner
from ..settings import Settings
from .queue import LABELLED, WAITING, unwind
from .schedule import NOWHERE, ORDERS, Delay, Schedule
from .window import LATE, ORPHAN, OUTCOMES, OVERFLOW, PAIRED, STALE, Window

PARTS = ("terms", "values", "labels", "text")
EVIDENCE = 100  # records, before a warning


class Join:
    """Only the thread that learns may advance it. Others may read its `status`."""

    def __init__(self, settings: Settings, learner: Learner) -> None:
        card = learner.mixture.card.nbytes
        self.schedule: Schedule = Delay(settings.delay) if settings.delay else Window(settings, card)
        self.refusal: str | None = None  # why the model last refused an example that had waited
        self._batch: Batch | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_batch": None}

    def batches(self, learner: Learner, batch: Batch, start: int, stop: int) -> Iterator[Batch]:
        """What to score and learn, given batch[start:stop]. Each lasts until the next is asked for."""
        schedule, logistic = self.schedule, learner.settings.loss_name == "logistic"
        while True:
            self._prepare(learner)
            start = schedule.run(batch, start, stop)
            # From even odds, the first categories would take on part of a rare label's rate, and any later
            # one would be served several times too high for a whole window.
            if logistic and isinstance(schedule, Window) and 0 < schedule.opening < 1:
                learner.opening = math.log(schedule.opening / (1 - schedule.opening))
            yield from self._unpack()
            schedule.store.release(schedule.oldest())
            if schedule.lack:
                schedule.store.extend(schedule.lack)
            if start == stop and not schedule.busy:
                return

    def flush(self, learner: Learner) -> Iterator[Batch]:
        """The rows that a delay still holds. Windows stay open, since their labels may yet come."""
        if isinstance(delay := self.schedule, Delay):
            rows, delay.rows = delay.rows, 1
            try:
                yield from self.batches(learner, Batch(), 0, 0)
            finally:
                delay.rows = rows

    def jump(self) -> None:
        """The log goes on elsewhere. What waits may have its labels in between, so it gets no default."""
        if isinstance(window := self.schedule, Window) and window.pending and not math.isnan(window.default):
            window.drop(-math.inf, math.inf)

    def _prepare(self, learner: Learner) -> None:
        examples, mixture = self.schedule.examples, learner.mixture
        head = examples.head
        for queue in self.schedule.queues():
            queue.prepare()
        if len(mixture.ledger) != len(examples.ids):
            mixture.ledger = unwind(mixture.ledger, head, len(examples), len(examples.ids))

    def _unpack(self) -> Iterator[Batch]:
        if self._batch is None:
            self._batch = Batch(1 << 14)
            self._batch.records, self._batch.joined = np.zeros(ORDERS, RECORD), True
        batch, done = self._batch, 0
        while done < self.schedule.ordered:
            count = self.schedule.fill(done, batch)
            if count < 0:
                raise ValueError("a pending example is damaged")
            if count:
                yield batch
            done += count
            if not count or (done < self.schedule.ordered and len(batch.text) < 1 << 18):
                for name in PARTS:
                    setattr(batch, name, np.zeros(2 * len(batch.text), getattr(batch, name).dtype))

    def blocks(self) -> list[Array]:
        """For a checkpoint. With none, it leaves the join out, and so fits any other."""
        schedule = self.schedule
        return schedule.store.contents() if schedule.pending or isinstance(schedule, Window) else []

    def restore(self, learner: Learner, blocks: list[Array]) -> None:
        """Take the blocks of a checkpoint, and raise ValueError unless compiled code can go on from it."""
        schedule, examples, mixture = self.schedule, self.schedule.examples, learner.mixture
        if not blocks:
            mixture.ledger = np.zeros((0, len(mixture.card)))
            return
        if any(block.dtype != np.uint8 or block.ndim != 1 for block in blocks):
            raise ValueError("its blocks are not bytes")
        schedule.store.hold(blocks)
        for queue in schedule.queues():
            queue.check()
            schedule.store.check(queue.live("places"))
        states = examples.live("states")
        if mixture.ledger.shape != (len(examples.ids), len(mixture.card)):
            raise ValueError("its pending examples do not fit their scores")
        if schedule.pending != (states <= LABELLED).sum():
            raise ValueError("its pending examples are miscounted")
        places = examples.live("places")
        self._rehearse(places, places if isinstance(schedule, Delay) else np.full_like(places, NOWHERE))
        if isinstance(schedule, Window) and len(places):
            labels = schedule.early.live("places")[schedule.early.live("states") == WAITING]
            self._rehearse(np.full_like(labels, places[0]), labels)

    def _rehearse(self, features: Array, labels: Array) -> None:
        for start in range(0, len(features), ORDERS):
            orders = self.schedule.orders[: len(features) - start]
            orders["features"], orders["label"] = features[start:][:ORDERS], labels[start:][:ORDERS]
            orders["action"], self.schedule.ordered = LEARN, len(orders)
            for _ in self._unpack():
                pass

    def blame(self, rejects: list[Reject]) -> list[Reject]:
        """Those that the records at hand are to blame for."""
        self.refusal = next((r.detail for r in rejects if r.index == NOWHERE), self.refusal)
        return [reject for reject in rejects if reject.index != NOWHERE]

    def status(self) -> dict[str, Any]:
        window = self.schedule
        if not isinstance(window, Window):
            return {"pending": window.pending}
        # How far the labels' clock is behind, while that keeps windows open.
        held = max(window.clock - window.heard_at, 0.0) if window.behind and window.pending else 0.0
        return {
            "pending": window.pending,
            "early_labels": len(window.early),
            "bytes": window.bytes,
            "clock_seconds": window.clock if window.arrived else None,
            "held_seconds": held,
            "silent": held > window.silence,
            "counts": dict(zip(OUTCOMES, window.counts.tolist(), strict=True)),
        }

    def silence(self) -> str | None:
        if not self.status().get("silent"):
            return None
        return (
            "labels have fallen silent, or match no --id: examples are held, and none is learned without one"
        )

    def warnings(self) -> Iterator[str]:
        if self.refusal:
            yield f"an example was refused when its turn came: {self.refusal}"
        if not isinstance(window := self.schedule, Window):
            return
        counts = window.counts
        if counts[OVERFLOW]:
            yield "the join has been full, and has left examples out: raise --join-mb"
        if counts[ORPHAN] > counts[PAIRED] + EVIDENCE:
            yield "most labels find no features: check that both sides write --id alike"
        if counts[LATE] > counts[PAIRED] + counts[OVERFLOW] + EVIDENCE:
            yield "most labels come after their window: raise --join-seconds"
        if counts[STALE] > window.arrived / 10 + EVIDENCE:
            yield "many features come over a window behind the latest: the log is not in order of time"
