"""Test-then-train metrics of the served predictions, at a constant cost for each example."""

import math

import numpy as np

from .compiled.struct import Array, Saved, Struct, function, inline, method
from .features.batch import LEARN
from .features.rows import Rows
from .settings import Settings

LEAST = 1e-6  # probability, in log loss
RECENT = 1000  # examples, roughly, in a moving average
WINDOW = 100_000  # examples in the metrics of rare positives
BINS, BINS_PER_LOGIT = 4096, 128
BLOCK, BLOCKS = 100, 4096  # the loss of each block of examples is kept a while, for the drift detector
COVERAGE = 0.9
MASS, LOSS, BASELINE, OTHER = range(4)  # the sums; OTHER is of right answers, or of absolute errors


@function
def surprise(probability: float) -> float:
    return -math.log(max(probability, LEAST))


class Metrics(Struct):
    """The baseline predicts the mean of the labels so far."""

    examples: Saved[int]
    totals: Saved[Array]
    moving: Saved[Array]
    blocks: Saved[Array]
    labels: Saved[Array]  # their sum, for each output

    names = "log_loss", "accuracy"

    def __init__(self, settings: Settings) -> None:
        self.totals, self.moving, self.blocks, self.labels = (
            np.zeros(4),
            np.zeros(4),
            np.zeros(BLOCKS),
            np.zeros(1),
        )

    def resize(self, outputs: int) -> None:
        self.labels = np.pad(self.labels, (0, outputs - len(self.labels)))

    def _means(self, sums: Array) -> dict[str, float]:
        mass, loss, _, other = sums.tolist()
        return dict(zip(self.names, (loss / mass, other / mass), strict=True)) if mass else {}

    def overall(self) -> dict[str, float]:
        return self._means(self.totals)

    def recent(self) -> dict[str, float]:
        mass, loss, baseline, _ = self.moving.tolist()
        return {
            **self._means(self.moving),
            "loss": loss / (mass or 1),
            "baseline_loss": baseline / (mass or 1),
        }

    def measure(self, rows: Rows, row: int) -> tuple[float, float, float]:
        """The row's LOSS, BASELINE and OTHER. Adds its label to `labels`."""
        raise NotImplementedError

    @method
    def process(self, rows: Rows) -> bool:
        for row in range(rows.count):
            if rows.rows[row].action & LEARN:
                loss, baseline, other = self.measure(rows, row)
                values, weight = (1.0, loss, baseline, other), rows.rows[row].weight
                for at in range(4):
                    self.totals[at] += weight * values[at]
                    self.moving[at] = (1 - 1 / RECENT) * self.moving[at] + weight * values[at] + 1e-280
                # A mixture recovers too soon for its own loss to show drift; its first member does not.
                block, loss = self.examples // BLOCK % BLOCKS, rows.rows[row].plain_loss or loss
                self.blocks[block] = (self.blocks[block] if self.examples % BLOCK else 0) + loss / BLOCK
                self.examples += 1
        return True


class Regression(Metrics):
    radii: Saved[Array]  # of the prediction interval, for each output

    names = "mse", "mae"

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.radii = np.zeros(1)

    def resize(self, outputs: int) -> None:
        super().resize(outputs)
        self.radii = np.resize(self.radii, outputs)

    @inline
    def measure(self, rows: Rows, row: int) -> tuple[float, float, float]:
        squared = baseline = absolute = 0.0
        outputs, rate = len(self.labels), max(0.02, 2 / math.sqrt(self.examples + 4))
        for k in range(outputs):
            y, radius = rows.labels[row, k], self.radii[k]
            error = min(abs(y - rows.served[row, k]), 1e140)
            squared, absolute = squared + error * error, absolute + error
            baseline += (y - self.labels[k] / max(self.totals[MASS], 1e-300)) ** 2
            self.labels[k] += rows.rows[row].weight * y
            # The radius grows at each miss and shrinks at each hit, and so settles where 90% are hits.
            grown = radius * (1 + rate) if error > radius else radius * (1 + rate) ** (1 - 1 / COVERAGE)
            self.radii[k] = grown if radius > 1e-280 and self.examples > 4 else 2 * error
        return squared / outputs, baseline / outputs, absolute / outputs


class Multiclass(Metrics):
    @inline
    def measure(self, rows: Rows, row: int) -> tuple[float, float, float]:
        served, label = rows.served[row], int(rows.labels[row, 0])
        best = 0
        for k in range(len(served)):
            best = k if served[k] > served[best] else best
        baseline = surprise(self.labels[label] / max(self.totals[MASS], 1e-300))
        self.labels[label] += rows.rows[row].weight
        if rows.rows[row].novel:  # the model that was served had no such class
            return surprise(0.0), baseline, 0.0
        return surprise(served[label]), baseline, 1.0 if best == label and served[best] else 0.0


class Binary(Metrics):
    """Also keeps a window of scores, in bins, from which ranking metrics are read."""

    threshold: float
    window: Saved[Array]  # each entry is a bin of `counts`
    counts: Saved[Array]  # by score, then whether the prediction was 1, then the label

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.threshold = settings.threshold
        self.window, self.counts = np.zeros(WINDOW, np.uint16), np.zeros(4 * BINS, np.int32)

    @inline
    def measure(self, rows: Rows, row: int) -> tuple[float, float, float]:
        p, y = rows.served[row, 0], rows.labels[row, 0]
        rate = (self.labels[0] + 0.5) / (self.totals[MASS] + 1)
        self.labels[0] += rows.rows[row].weight * y
        if_one, if_zero, said = surprise(p), surprise(1 - p), p > self.threshold
        place = self.examples % WINDOW
        if self.examples >= WINDOW:
            self.counts[self.window[place] % (4 * BINS)] -= 1
        entry = (4 * int(BINS / 2 + BINS_PER_LOGIT * (if_zero - if_one)) + 2 * said + int(y)) % (4 * BINS)
        self.window[place] = entry
        self.counts[entry] += 1
        return if_one if y else if_zero, surprise(rate if y else 1 - rate), 1.0 if said == y else 0.0

    def recent(self) -> dict[str, float]:
        counts = self.counts.reshape(BINS, 2, 2)[::-1].astype(float)
        (_, missed), (false_alarms, caught) = counts.sum(0)
        zeros, ones = counts.sum(1).T
        centres = 1 / (1 + np.exp((np.arange(BINS) + 0.5 - BINS / 2) / BINS_PER_LOGIT))
        found, flagged = ones.cumsum(), (ones + zeros).cumsum()
        ratios = {
            "roc_auc": ((zeros * (found - ones / 2)).sum(), zeros.sum() * ones.sum()),
            "average_precision": ((ones * found / np.maximum(flagged, 1)).sum(), ones.sum()),
            "precision": (caught, caught + false_alarms),
            "recall": (caught, caught + missed),
            "mean_prediction": ((centres * (zeros + ones)).sum(), flagged[-1]),
            "mean_label": (ones.sum(), flagged[-1]),
        }
        return super().recent() | {
            name: float(top / bottom) for name, (top, bottom) in ratios.items() if bottom
        }


METRICS: dict[str, type[Metrics]] = {"regression": Regression, "binary": Binary, "multiclass": Multiclass}
