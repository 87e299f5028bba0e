"""River's ADWIN, watching the loss. It only reports: the members follow drift by themselves."""

import functools
import math
import runpy
from pathlib import Path
from typing import Any

import river

from .metrics import BLOCK, BLOCKS, Metrics

QUIET = 10  # blocks after a drift in which another is taken as the same


@functools.cache
def _adwin() -> Any:
    # Importing river.drift would also import SciPy's statistics, which take a second and 60 MB. The path
    # is no promise of River's, so its minor version is pinned.
    return runpy.run_path(str(Path(river.__file__).with_name("drift") / "adwin.py"))["ADWIN"]


class Drift:
    def __init__(self) -> None:
        self.found: list[int] = []  # the example count at each of the latest drifts
        self.count = 0
        self.blocks = 0  # that the detector has seen
        self.detector: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "detector": None}

    def skip_to(self, metrics: Metrics) -> None:
        self.blocks = metrics.examples // BLOCK

    def watch(self, metrics: Metrics) -> None:
        """Catch up with the blocks of examples since the last call."""
        complete = metrics.examples // BLOCK
        for block in range(max(self.blocks, complete - BLOCKS + 1), complete):
            self.detector = self.detector or _adwin()(clock=1, min_window_length=2)
            usual = self.detector.estimation
            # In logarithms the loss has no unit. Only a rise is drift: a fall is the model learning.
            loss = 10 * math.log(metrics.blocks[block % BLOCKS] + 1e-300)
            self.detector.update(loss)
            fresh = not self.found or (block + 1 - QUIET) * BLOCK > self.found[-1]
            if self.detector.drift_detected and fresh and self.detector.estimation > usual:
                self.found = [*self.found[-99:], (block + 1) * BLOCK]
                self.count += 1
        self.blocks = complete
