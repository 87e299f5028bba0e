"""The compiled loop that takes a batch through every stage, with the GIL released once for all of it."""

from collections.abc import Sequence

import numpy as np

from .compiled.binding import invoke
from .compiled.runtime import release_gil, take_gil
from .compiled.struct import Array, Struct, method
from .features.batch import Batch
from .features.encoder import Encoder
from .features.rows import Rows
from .features.tally import Tally

FAILED = -1
NOWHERE = np.zeros((0, 0))


class Pipeline(Struct):
    """A stage has a method `process(rows) -> bool`. Each is compiled apart, and called by its address."""

    encoder: Encoder
    rows: Rows
    stages: Array
    served: Array  # by record and output, for a caller who wants them all; else empty

    def __init__(self, encoder: Encoder, rows: Rows, stages: Sequence[Struct]) -> None:
        self.encoder, self.rows, self.kept = encoder, rows, stages
        self.served = NOWHERE
        self.stages = np.array([stage.addresses("process", rows) for stage in stages])

    @method
    def run(self, batch: Batch, start: int, stop: int, allowed: int, tally: Tally) -> int:
        """Return how far it got, or FAILED if a stage did."""
        thread, rows = release_gil(stop - start), self.rows
        while start < stop:
            start = self.encoder.encode(batch, start, stop, allowed, rows)
            tally.observe(batch, start - rows.count, start)
            for stage in range(len(self.stages)):
                if not invoke(self.stages[stage, 0], self.stages[stage, 1], rows):
                    start = FAILED
                    break
            if start == FAILED:
                break
            for row in range(rows.count if len(self.served) else 0):
                for output in range(self.served.shape[1]):
                    self.served[start - rows.count + row, output] = rows.served[row, output]
            if self.encoder.need:
                break
        take_gil(thread)
        return start
