"""The compiled loop that takes a batch through every stage, with the GIL released once for all of it."""

from collections.abc import Sequence

import numpy as np

from .compiled.binding import invoke
from .compiled.crew import CALL, Crew, crew_for, job_of
from .compiled.runtime import release_gil, take_gil
from .compiled.struct import Array, Struct, method
from .features.batch import Batch
from .features.encoder import Encoder
from .features.rows import Rows
from .features.tally import Tally

FAILED = -1
SHARED = 1024  # scores to work out, from which waking another thread pays
NOWHERE = np.zeros((0, 0))


class Pipeline(Struct):
    """A stage has a method `process(rows) -> bool`. Each is compiled apart, and called by its address."""

    encoder: Encoder
    rows: Rows
    crew: Crew
    members: Array  # a job for the crew, since no member reads what another writes
    stages: Array  # those that follow, in order
    served: Array  # by record and output, for a caller who wants them all; else empty

    def __init__(
        self, encoder: Encoder, rows: Rows, members: Sequence[Struct], stages: Sequence[Struct]
    ) -> None:
        def calls(parts: Sequence[Struct]) -> Array:
            return np.array([part.addresses("process", rows) for part in parts], CALL)

        self.encoder, self.rows, self.served, self.kept = encoder, rows, NOWHERE, (members, stages)
        # Later members take longer, and threads end together if they start with those.
        self.members, self.stages = job_of(calls(members[::-1])), calls(stages)
        self.crew = crew_for(len(members))

    @method
    def run(self, batch: Batch, start: int, stop: int, allowed: int, tally: Tally) -> int:
        """Return how far it got, or FAILED if a stage did."""
        thread, rows = release_gil(stop - start), self.rows
        while start < stop:
            start = self.encoder.encode(batch, start, stop, allowed, rows)
            tally.observe(batch, start - rows.count, start)
            fine = self.crew.run(self.members, rows.count * rows.scores.shape[1] >= SHARED)
            for stage in self.stages:
                fine = fine and invoke(stage.code, stage.struct, stage.argument)
            if not fine:
                start = FAILED
                break
            for row in range(rows.count if len(self.served) else 0):
                for output in range(self.served.shape[1]):
                    self.served[start - rows.count + row, output] = rows.served[row, output]
            if self.encoder.need:
                break
        take_gil(thread)
        return start
