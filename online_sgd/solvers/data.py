"""A finite data set as one `Rows`: one pass learns its names and scales, and one encodes with them."""

from collections.abc import Iterator

import numpy as np

from ..compiled.lanes import LANES, span
from ..compiled.struct import Array, Struct, method
from ..features.batch import LEARN, SCORE, Batch, Reject
from ..features.rows import Rows
from ..features.scaling import Scaler
from ..learner import Learner

CHUNK, CHUNK_VALUES = 4096, 1 << 17


class Targets(Struct):
    scaler: Scaler

    @method
    def scale(self, labels: Array) -> None:
        """In place, and without observing them."""
        outputs = labels.shape[1]
        for row in range(len(labels)):
            for k in range(0, outputs, LANES):
                at = span(k, outputs - k)
                labels[row][at] = self.scaler.scale(at, labels[row][at])


class Data:
    def __init__(self, learner: Learner) -> None:
        self.learner = learner
        self._batches: list[Batch] = []

    def add(self, batch: Batch) -> list[Reject]:
        """Keep the batch, less what the model refuses, which is returned."""
        rejects, start = list[Reject](), 0
        wanted = batch.records["action"][: batch.count] & LEARN != 0
        while start < batch.count:
            refused = len(rejects)
            reached = self.learner.encode(batch, start, batch.count, LEARN, rejects)
            wanted[start] &= len(rejects) == refused
            start = reached
        if not wanted.all():
            batch = batch.copy()
            batch.records = batch.records[: batch.count][wanted]
            batch.count = len(batch.records)
        self._batches.append(batch)
        return rejects

    def encode(self) -> Rows:
        """Every example, as the model would now read it. This uses up the batches."""
        whole = Rows(self.learner.outputs, 1, 0, 0)
        whole.targets = np.concatenate([self._labels(batch) for batch in self._batches])
        Targets(scaler=self.learner.encoder.label_scaler).scale(whole.targets)
        whole.rows, whole.runs, whole.values = map(np.concatenate, zip(*self._chunks(), strict=True))
        whole.rows["action"], whole.count = SCORE | LEARN, len(whole.rows)
        return whole

    def _labels(self, batch: Batch) -> Array:
        encoder, records = self.learner.encoder, batch.records[: batch.count]
        if not encoder.multiclass:
            return np.asarray(batch.labels[records["label"][:, None] + np.arange(self.learner.outputs)])
        labels, keys = np.zeros((batch.count, self.learner.outputs)), encoder.classes.keys
        order = np.argsort(keys[: encoder.classes.count])
        labels[:, 0] = order[np.searchsorted(keys[order], records["category"]["key"])]
        return labels

    def _chunks(self) -> Iterator[tuple[Array, Array, Array]]:
        """Parts of `rows`, `runs` and `values`, which point into the whole."""
        chunk = Rows(self.learner.outputs, 1, max(CHUNK_VALUES, len(self.learner.rows.values)), CHUNK)
        runs_before = values_before = 0
        while self._batches:
            batch, start = self._batches.pop(0), 0
            while start < batch.count:
                start = self.learner.encoder.encode(batch, start, batch.count, SCORE, chunk)
                rows = chunk.rows[: chunk.count].view(np.uint8).copy().view(chunk.rows.dtype)
                runs = chunk.runs[: rows[-1]["last"]].view(np.uint8).copy().view(chunk.runs.dtype)
                values = chunk.values[: rows[-1]["value"] + runs[-1]["offset"] + runs[-1]["size"]].copy()
                rows["first"] += runs_before
                rows["last"] += runs_before
                rows["value"] += values_before
                runs_before, values_before = runs_before + len(runs), values_before + len(values)
                yield rows, runs, values
