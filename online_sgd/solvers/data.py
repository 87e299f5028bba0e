"""A finite data set as one `Rows`: one pass learns its names and scales, and one encodes with them."""

import numpy as np

from ..compiled.lanes import LANES, span
from ..compiled.struct import Array, Struct, method
from ..features.batch import LEARN, SCORE, Batch, Reject
from ..features.rows import ROW, RUN, Rows
from ..features.scaling import Scaler
from ..learner import Learner

WINDOW, WINDOW_VALUES = 2048, 1 << 15


def _fitting(array: Array, size: int) -> Array:
    return array if size <= len(array) else np.pad(array.view(np.uint8), (0, array.nbytes)).view(array.dtype)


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
        whole.rows = np.zeros(len(whole.targets), ROW)
        self._fill(whole)
        whole.rows["action"] = SCORE | LEARN
        return whole

    def _fill(self, whole: Rows) -> None:
        """The encoder writes straight into the whole, through a window that slides along it."""
        room, runs, values = max(WINDOW_VALUES, len(self.learner.encoder.layout.slots)), 0, 0
        window = Rows(self.learner.outputs, 1, room, WINDOW)
        # A guess, as maps and presence indicators add to it. Pages that stay untouched cost nothing.
        whole.values = np.empty(2 * room + sum(len(batch.values) for batch in self._batches))
        whole.runs = np.empty(2 * room + sum(len(batch.terms) for batch in self._batches), RUN)
        while self._batches:
            batch, start = self._batches.pop(0), 0
            while start < batch.count:
                whole.runs, whole.values = (
                    _fitting(whole.runs, runs + room),
                    _fitting(whole.values, values + room),
                )
                window.runs, window.values = whole.runs[runs:][:room], whole.values[values:][:room]
                window.rows = whole.rows[whole.count :][:WINDOW]
                start = self.learner.encoder.encode(batch, start, batch.count, SCORE, window)
                rows, whole.count = window.rows[: window.count], whole.count + window.count
                for field, before in (("first", runs), ("last", runs), ("value", values)):
                    rows[field] += before
                runs = rows[-1]["last"]
                values = rows[-1]["value"] + whole.runs[runs - 1]["offset"] + whole.runs[runs - 1]["size"]

    def _labels(self, batch: Batch) -> Array:
        encoder, records = self.learner.encoder, batch.records[: batch.count]
        if not encoder.multiclass:
            return np.asarray(batch.labels[records["label"][:, None] + np.arange(self.learner.outputs)])
        labels, keys = np.zeros((batch.count, self.learner.outputs)), encoder.classes.keys
        order = np.argsort(keys[: encoder.classes.count])
        labels[:, 0] = order[np.searchsorted(keys[order], records["category"]["key"])]
        return labels
