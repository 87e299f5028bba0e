"""A replica's metrics. Any worker may be scraped, so each keeps its figures in memory that all can read."""

import time
from collections.abc import Callable, Iterator
from ctypes import Array, c_double
from multiprocessing import RawArray
from typing import Any

import numpy as np
from prometheus_client.core import Metric

from online_sgd import Model
from online_sgd.features.fields import Comparison

from ..metrics import Families
from ..served import LATENCY_BOUNDS, Served
from .follower import Standing

KINDS = Comparison._fields
# A worker's row: its histogram, the sum of its seconds, and its share of misfit fields by kind.
SECONDS = len(LATENCY_BOUNDS) + 1
WIDTH = SECONDS + 1 + len(KINDS)

Ledger = Array[c_double]


def new_ledger(workers: int) -> Ledger:
    return RawArray(c_double, workers * WIDTH)


def _rows(ledger: Ledger) -> np.ndarray[Any, Any]:
    return np.ctypeslib.as_array(ledger).reshape(-1, WIDTH)


class LedgerServed(Served):
    """Each worker writes only its own row, so none needs a lock."""

    def __init__(self, model: Model, ledger: Ledger, worker: int) -> None:
        self._row = _rows(ledger)[worker].data.cast("B").cast("d")  # quicker than NumPy, an item at a time
        super().__init__(model)
        self.latencies = self._row[:SECONDS]

    @property
    def seconds_answering(self) -> float:
        return float(self._row[SECONDS])

    @seconds_answering.setter
    def seconds_answering(self, seconds: float) -> None:
        self._row[SECONDS] = seconds

    def post_mismatch(self) -> None:
        with self.lock:
            shares = self.model.fields.mismatch()
        for column, kind in enumerate(KINDS, SECONDS + 1):
            self._row[column] = shares["predict", kind]


class ReplicaMetrics(Families):
    """None of the learner's counters, or a sum over a model's processes would count examples many times."""

    def __init__(self, name: str, served: Served, ledger: Ledger, standing: Callable[[], Standing]) -> None:
        super().__init__(name)
        self._served, self._standing = served, standing
        self._rows = _rows(ledger)

    def collect(self) -> Iterator[Metric]:
        rows, standing = self._rows.copy(), self._standing()
        yield self._latency(rows[:, :SECONDS].sum(0).tolist(), rows[:, SECONDS].sum())
        answers = rows[:, :SECONDS].sum(1)
        shares = answers @ rows[:, SECONDS + 1 :] / max(answers.sum(), 1)
        yield self._mismatch({("predict", kind): share for kind, share in zip(KINDS, shares, strict=True)})
        age = max(time.time() - standing.checkpoint_time, 0)
        for name, text, value in [
            ("model_age_seconds", "Time since the learner saved the served model.", age),
            ("checkpoint", "The number of the served checkpoint.", standing.checkpoint),
            ("examples", "Examples that the served model has learned.", self._served.model.examples),
            ("following", "0 while the newest checkpoint cannot be had.", not standing.problem),
        ]:
            yield self._family("gauge", f"replica_{name}", text, value)
        yield self._family("counter", "replica_swaps", "Models swapped in.", standing.swaps)
