"""What a model has to say, for people."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from .logs import printable

if TYPE_CHECKING:
    from online_sgd import Model

log = logging.getLogger(__name__)

WEIGHTS_SHOWN = 10
WARNINGS_LOGGED = 1000


def describe(summary: Mapping[str, Any]) -> str:
    """A model's summary as a few small tables."""
    metrics, recent = summary["metrics"], summary["recent"]
    join = summary.get("join", {})
    weights = list(summary["weights"].items())[:WEIGHTS_SHOWN]
    tables: list[list[Any]] = [
        [(key, summary[key]) for key in ("task", "examples", "skipped", "digest")],
        [("metric", "overall", "recent")]
        + [(key, metrics.get(key), recent.get(key)) for key in metrics | recent],
        [("join", "count"), ("pending", join["pending"]), *join["counts"].items()]
        if "counts" in join
        else [],
        [("feature", "weight"), *weights],
    ]
    return "\n\n".join(table(rows) for rows in tables if len(rows) > 1)


def table(rows: list[Any]) -> str:
    cells = [[_cell(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.4g}"
    if isinstance(value, int):
        return f"{value:,}"
    return "-" if value is None else printable(str(value))


class Warnings:
    """Logs each distinct warning of a model once."""

    def __init__(self) -> None:
        self.current: list[str] = []
        self._logged: set[str] = set()

    def check(self, model: Model) -> None:
        self.current = model.warnings()
        for line in self.current:
            if line not in self._logged and len(self._logged) < WARNINGS_LOGGED:
                self._logged.add(line)
                log.warning("%s", line)
