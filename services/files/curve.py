"""The learning curve of one pass, beside that of a constant prediction."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from online_sgd.errors import SettingsError

if TYPE_CHECKING:
    from online_sgd import Model
    from online_sgd.features.batch import Batch, Reject

WINDOWS = 100
SMALLEST_WINDOW = 20


class Curve:
    def __init__(self, model: Model, path: Path) -> None:
        """Whatever would prevent drawing is found now, not after the pass."""
        try:
            from matplotlib.figure import Figure
        except ImportError:
            raise SettingsError("--plot needs matplotlib: pip install 'online-sgd[plot]'") from None
        if path.suffix.lower() not in (".png", ".svg", ".pdf") or not path.parent.is_dir():
            raise SettingsError(f"--plot {path} must be a .png, .svg or .pdf file in a folder that exists")
        self._figure = Figure(figsize=(9, 4.8), dpi=130, layout="constrained")
        self._model = model
        self._path = path
        self._totals: list[tuple[float, float, float]] = []
        self._note()

    def learn(self, batch: Batch) -> list[Reject]:
        """As the model's. Slices grow with the pass, which leaves a few points for each window."""
        rejects, start = [], 0
        while start < len(batch):
            learned = int(self._totals[-1][0] - self._totals[0][0])
            stop = min(start + max(SMALLEST_WINDOW, learned // (2 * WINDOWS)), len(batch))
            rejects += self._model.learn(batch, start, stop)
            self._note()
            start = stop
        return rejects

    def windows(self) -> np.ndarray:
        """Three rows: where each window ends, and the mean loss in it of the model and of the baseline."""
        totals = np.array(self._totals)
        first, last = totals[[0, -1], 0]
        count = int(np.clip((last - first) // SMALLEST_WINDOW, 1, WINDOWS))
        edges = totals[np.unique(np.searchsorted(totals[:, 0], np.linspace(first, last, count + 1)))].T
        return np.vstack([edges[0, 1:], np.diff(edges[1:]) / np.diff(edges[0])])

    def draw(self, title: str) -> None:
        ends, *losses = self.windows()
        edges = np.append(self._totals[0][0], ends)
        axes = self._figure.subplots()
        for loss, name, colour in zip(
            losses, ("Model", "Constant baseline"), ("#1f6fb2", "#999"), strict=True
        ):
            label = f"{name}: mean {np.average(loss, weights=np.diff(edges)):.4g}"
            axes.plot(ends, loss, label=label, color=colour, linewidth=1.8, marker="o" * (len(ends) < 20))
        kind = "Squared error" if self._model.settings.task == "regression" else "Log loss"
        axes.set(xlabel="Examples", ylabel=f"{kind}, scored before learning", xlim=edges[[0, -1]] * [1, 1.01])
        if np.min(losses) > 0 and np.max(losses) > 50 * np.min(losses):
            axes.set_yscale("log")
        else:
            axes.set_ylim(bottom=0)
        axes.set_title(title, loc="left", parse_math=False)
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", alpha=0.25)
        axes.legend(frameon=False, ncols=2, loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0)
        self._figure.savefig(self._path)

    def _note(self) -> None:
        vitals = self._model.vitals()
        self._totals.append((vitals.examples, vitals.loss_total, vitals.baseline_loss_total))
