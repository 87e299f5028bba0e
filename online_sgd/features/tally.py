"""Which fields records carry, and of what kind, usually and lately. From a sample of them."""

import numpy as np

from ..compiled.struct import Array, Entry, Saved, Struct, inline, method
from .batch import CATEGORY, NUMBER, Batch
from .names import ABSENT, EMPTY, LONGEST, Names, scramble

KINDS = ("number", "boolean", "category", "vector", "time")
VECTOR, TIME, DECIMAL = 3, 4, 5  # DECIMAL counts the categories that look like "3.5"
FIELDS = 2048  # the most that are followed
WINDOW = 64  # samples make "lately", and the first few windows sample every record
USUAL = 16384  # samples make "usually"


class Tally(Struct):
    names: Names
    spacing: int  # between samples, on average
    due: Saved[int]
    samples: Saved[int]
    counted: Saved[Array]  # the sample that last counted each field
    # Counts by field and kind, and how many samples they are of.
    filling: Saved[Array]
    lately: Saved[Array]
    usually: Saved[Array]
    usual_samples: Saved[float]

    def __init__(self, spacing: int) -> None:
        self.spacing, self.names, self.counted = spacing, Names(0), np.zeros(FIELDS, np.int64)
        self.names.resize(np.arange(0), FIELDS, 32 * FIELDS + LONGEST)
        self.filling, self.lately, self.usually = (
            np.zeros((FIELDS, DECIMAL + 1), np.float32) for _ in range(3)
        )

    def name(self, field: int) -> str:
        return self.names[field] or "x"

    def coverage(self, usual: bool) -> Array:
        """The share of records that have each field, by kind."""
        counts, samples = (self.usually, self.usual_samples) if usual else (self.lately, WINDOW)
        if self.samples < WINDOW:
            counts, samples = self.filling, max(1, self.samples)
        return counts[: self.names.count] / samples

    @method
    def observe(self, batch: Batch, start: int, stop: int) -> None:
        at = start + max(self.due, 0)
        while at < stop:
            if batch.records[at].size > 1 or batch.records[at].ticket < 0:
                self._sample(batch, batch.records[at])
            at += 1 + (scramble(self.samples) % (2 * self.spacing - 1) if self.samples > 4 * WINDOW else 0)
        self.due = at - stop

    @inline
    def _sample(self, batch: Batch, record: Entry) -> None:
        self.samples += 1
        for term in batch.terms[record.term + 1 : record.term + record.size]:
            field = self.names.find(term.field)
            if field == ABSENT and (term.split > term.begin or term.field == EMPTY):  # a cross is no field
                field = self.names.add(term.field, 0)
                if field != ABSENT:
                    self.names.extend(batch.text, term.begin, term.split)
            if field == ABSENT or self.counted[field] == self.samples:
                continue
            self.counted[field], kind = self.samples, term.kind
            if kind == NUMBER and term.split < term.end:
                kind = VECTOR
            elif kind == CATEGORY and batch.text[term.split] == ord("."):
                kind = TIME
            elif kind == CATEGORY:
                points = others = 0
                for byte in batch.text[term.split + 1 : term.end]:
                    points += byte == ord(".")
                    others += not ord("-") <= byte <= ord("9") or byte == ord("/")
                self.filling[field, DECIMAL] += points == 1 and not others
            self.filling[field, kind] += 1
        if self.samples % WINDOW == 0:
            keep = 1 - WINDOW / USUAL
            self.usual_samples = keep * self.usual_samples + WINDOW
            for field in range(self.names.count):
                for kind in range(DECIMAL + 1):
                    count = self.lately[field, kind] = self.filling[field, kind]
                    self.usually[field, kind] = max(keep * self.usually[field, kind] + count, 1e-9)
                    self.filling[field, kind] = 0
