"""River's ADWIN, watching the loss. It only reports: the members follow drift by themselves."""

import math
from typing import Any

from .metrics import BLOCK, BLOCKS, Metrics


class Drift:
    def __init__(self) -> None:
        self.found: list[int] = []  # the example count at each of the latest drifts
        self.count = 0
        self.blocks = 0  # that the detector has seen
        self.detector: Any = None

    def skip_to(self, metrics: Metrics) -> None:
        self.blocks = metrics.examples // BLOCK

    def watch(self, metrics: Metrics) -> None:
        """Catch up with the blocks of examples since the last call."""
        complete = metrics.examples // BLOCK
        if complete < self.blocks + 20 and self.detector is None:  # River is slow to import
            return
        for block in range(max(self.blocks, complete - BLOCKS + 1), complete):
            if self.detector is None:
                from river.drift import ADWIN

                self.detector = ADWIN(clock=4)
            before = self.detector.estimation
            # In logarithms the loss has no unit. Only a rise is drift: a fall is the model learning.
            self.detector.update(10 * math.log(metrics.blocks[block % BLOCKS] + 1e-300))
            if self.detector.drift_detected and self.detector.estimation > before:
                self.found = [*self.found[-99:], (block + 1) * BLOCK]
                self.count += 1
        self.blocks = complete
