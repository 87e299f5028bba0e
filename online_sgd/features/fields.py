"""How the fields of recent examples and of predictions differ from those that the model learned on."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..compiled.struct import Array
from .tally import DECIMAL, FIELDS, KINDS, WINDOW, Tally

SIDES = {"learn": "recent examples", "predict": "predictions"}
COMMON = 0.3  # the coverage from which a field is worth a warning


class Comparison(NamedTuple):
    """The coverage at fault, for each field: of the learned ones for `missing`, else of the side's own."""

    unknown: Array
    missing: Array
    wrong_kind: Array


class Fields:
    def __init__(self) -> None:
        self.learned, self.asked = Tally(32), Tally(4)

    def describe(self) -> dict[str, dict[str, Any]]:
        return {
            self.learned.name(field): {
                "kind": KINDS[kinds.argmax()],
                "coverage": round(float(kinds.sum()), 3),
            }
            for field, kinds in enumerate(self.learned.coverage(True)[:, :DECIMAL])
        }

    def _tally(self, side: str) -> Tally:
        if self.asked.names.count == FIELDS:  # names that clients make up must not blind it for good
            self.asked = Tally(self.asked.spacing)
        return self.learned if side == "learn" else self.asked

    def _compare(self, tally: Tally) -> Comparison:
        usual, lately = self.learned.coverage(True)[:, :DECIMAL], tally.coverage(False)[:, :DECIMAL]
        if min(tally.samples, self.learned.samples) < WINDOW / 4:
            return Comparison(np.zeros(0), np.zeros(0), np.zeros(0))
        keys = self.learned.names.keys[: len(usual)], tally.names.keys[: len(lately)]
        _, theirs, ours = np.intersect1d(*keys, assume_unique=True, return_indices=True)
        expected, arriving = np.zeros_like(lately), np.zeros(len(usual))
        expected[ours], arriving[theirs] = usual[theirs], lately[ours].sum(1)
        followed = expected.any(1) | (len(usual) < FIELDS)
        unknown = followed & (expected.sum(1) < lately.sum(1) / 10)
        unusual = expected < expected.max(1, keepdims=True)
        return Comparison(
            lately.sum(1) * unknown,
            usual.sum(1) * (arriving < usual.sum(1) / 10) * (usual.sum(1) > COMMON),
            (lately * unusual).sum(1) * ~unknown,
        )

    def mismatch(self) -> dict[tuple[str, str], float]:
        """By side, the share of fields that are unknown, missing or of the wrong kind."""
        shares = {}
        for side in SIDES:
            tally = self._tally(side)
            for kind, faults in self._compare(tally)._asdict().items():
                whole = self.learned.coverage(True) if kind == "missing" else tally.coverage(False)
                shares[side, kind] = float(faults.sum() / max(whole[:, :DECIMAL].sum(), 1e-9))
        return shares

    def warnings(self, categorical: tuple[str, ...]) -> Iterator[str]:
        usual = self.learned.coverage(True)
        for field in np.flatnonzero(usual[:, DECIMAL] > usual[:, :DECIMAL].sum(1) / 2).tolist():
            if (name := self.learned.name(field)) not in categorical:
                yield f"field {name!r} has numbers in strings, each learned as a category: see --numeric"
        for side, what in SIDES.items():
            tally = self._tally(side)
            unknown, missing, wrong_kind = (np.flatnonzero(f > COMMON)[:20] for f in self._compare(tally))
            for field in unknown:
                yield f"field {tally.name(field)!r} is in {what}, but the model has hardly learned on it"
            for field in missing:
                name = self.learned.name(field)
                yield f"field {name!r} is missing from {what}, but the model learned on it"
            for field in wrong_kind:
                name, kind = tally.name(field), KINDS[tally.coverage(False)[field, :DECIMAL].argmax()]
                yield f"field {name!r} is a {kind} in {what}, but the model learned on another kind of value"
