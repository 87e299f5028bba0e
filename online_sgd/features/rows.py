"""Encoded examples, as the models read them, and the scores that they write back."""

import numpy as np

from ..compiled.lanes import span, total
from ..compiled.struct import Array, Struct, inline, method

CAPACITY = 256

ROW = np.dtype(
    [
        ("first", "i8"),  # its runs are runs[first:last]
        ("last", "i8"),
        ("value", "i8"),  # its values start here
        ("action", "i8"),
        ("ticket", "i8"),
        ("weight", "f8"),
        ("plain_loss", "f8"),  # the first member's, if the mixture has several; else 0
        ("novel", "i8"),  # its class is one that the model had not met
    ]
)
# Up to eight features with consecutive slots. Their values stand at `offset` among the row's.
RUN = np.dtype([("slot", "i4"), ("size", "i4"), ("offset", "i4")])


class Rows(Struct):
    """Slot 0 is the intercept. In classification, targets[row, 0] is the class's number."""

    count: int
    rows: Array
    runs: Array
    values: Array
    raws: Array  # the values before scaling
    labels: Array  # as they came
    targets: Array  # scaled: label = centre + spread * target
    centres: Array
    spreads: Array
    scores: Array  # for each member, one for each output
    served: Array  # probabilities, or predictions in the label's units

    def __init__(self, outputs: int, members: int, values: int, capacity: int = CAPACITY) -> None:
        self.rows, self.runs, self.values = np.zeros(capacity, ROW), np.zeros(values, RUN), np.zeros(values)
        self.raws = np.zeros(values)
        self.labels, self.targets, self.centres, self.spreads, self.served = (
            np.zeros((capacity, outputs)) for _ in range(5)
        )
        self.scores = np.zeros((capacity, members * outputs))

    @inline
    def of(self, row: int) -> slice:
        """Which of the runs are this row's."""
        return slice(self.rows[row].first, self.rows[row].last)

    @method
    def norm(self, row: int) -> float:
        """‖x‖², with the intercept."""
        norm = 0.0
        for run in self.runs[self.of(row)]:
            x = self.values[span(self.rows[row].value + run.offset, run.size)]
            norm += total(x * x)
        return norm
