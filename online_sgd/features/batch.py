"""Decoded records: plain arrays, which need no model to build."""

from typing import NamedTuple

import numpy as np

from ..compiled.struct import Array, Struct

REASONS = ("malformed", "too_large", "bad_feature", "no_label", "bad_label", "bad_weight", "too_many_classes")

# Kinds of term. Numbers are scaled; flags and categories are not. The last three are made by the model.
NUMBER, FLAG, CATEGORY, PRESENCE, MAPPED, SHARED = range(6)
# What to do with a record: SCORE, LEARN, or both.
SCORE, LEARN = 1, 2

# glibc hands freed memory back to the kernel until it has seen a larger block freed. Without this one, each
# batch would take its pages anew.
np.empty(16 << 20, np.uint8)

TERM = np.dtype(
    [
        ("key", "i8"),
        ("field", "i8"),  # the key of the field that it came from
        ("begin", "i4"),  # its name is text[begin:end], and its field's is text[begin:split]
        ("split", "i4"),
        ("end", "i4"),
        ("kind", "i4"),
    ],
    align=True,
)
RECORD = np.dtype(
    [
        ("message", "i4"),
        ("item", "i4"),  # its place in the message's list, or -1
        ("term", "i4"),  # its terms start here; records with the same names share them
        ("value", "i4"),
        ("size", "i4"),
        ("label", "i4"),
        ("outputs", "i4"),
        ("action", "i4"),
        ("weight", "f8"),
        ("id", "i8"),
        ("time", "f8"),  # in seconds; like the id, only for a join
        ("ticket", "i8"),  # where its score waits for a late label, or -1
        ("category", TERM),  # a multiclass label
    ],
    align=True,
)


class Reject(NamedTuple):
    index: int  # type: ignore[assignment]  # of the message
    item: int | None
    reason: str
    detail: str


class Batch(Struct):
    """Each record's terms are in one canonical order: the intercept, the numbers, then the rest."""

    count: int
    records: Array
    terms: Array
    values: Array
    labels: Array
    text: Array

    joined = False  # whether it has come out of a join

    def __init__(self, size: int = 0) -> None:
        self.records, self.terms = np.zeros(size, RECORD), np.zeros(size, TERM)
        self.values, self.labels, self.text = np.zeros(size), np.zeros(size), np.zeros(size, np.uint8)
        self.rejects: list[Reject] = []

    def __len__(self) -> int:
        return self.count

    def __reduce__(self) -> tuple[object, ...]:
        return Batch, (), {name: getattr(self, name) for name in (*self.hints, "rejects")}

    @property
    def messages(self) -> Array:
        """The index of the message that each record came in."""
        return self.records["message"][: self.count]

    def reject(self, row: int, reason: str, detail: str) -> Reject:
        message, item = int(self.records["message"][row]), int(self.records["item"][row])
        return Reject(message, None if item < 0 else item, reason, detail)
