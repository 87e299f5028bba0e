"""CSV text that would be learned as categories, though it is likely numbers or dates spelled another way."""

import logging
import re
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from online_sgd.errors import Error

from .cells import SPACES
from .pieces import Piece
from .roles import Roles, quote

log = logging.getLogger(__name__)

SAMPLE = 16


class Doubt(NamedTuple):
    pattern: str
    question: str
    stops: bool


_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DAY = (
    r"(\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|\d{4}[/.]\d\d?[/.]\d\d?"
    rf"|\d\d?[- ]{_MONTH}[- ]\d\d(\d\d)?|{_MONTH} \d\d?,? \d{{4}})"
)
DOUBTS = (
    Doubt(
        rf"{_DAY}(,? \d\d?:\d\d.*)?",
        "looks like a date; give its --date-format, such as %d/%m/%Y or %m/%d/%Y",
        stops=True,
    ),
    Doubt(
        rf"[+-]?(\d+[.,]\d+([eE][+-]?\d+)?|[1-9]\d?\d?([.,{SPACES}]\d\d\d)+([.,]\d+)?)",
        "looks like a number; give its decimal mark: --decimal , for 1.234,5 or --decimal . for 1,234.5",
        stops=True,
    ),
    Doubt(
        r"[-+−]?[$€£¥] ?\d[\d.,]*|[-+−]?\d[\d.,]*(\s?[%$€£¥]|\s[^\d\s]{1,4})|−?(?![0-9]+$)\d+([.,]\d+)?",
        "is learned as a category; if it is a quantity, write it as a bare number",
        stops=False,
    ),
)


class Doubts:
    def __init__(self, name: str, roles: Roles) -> None:
        self._name = name
        self._roles = roles
        self._settled: set[str] = set()

    def check(self, piece: Piece) -> None:
        """Judge each column by most of its first text cells, so that one odd comment stops nothing."""
        records: pa.RecordBatch = piece.content
        for name, column in zip(records.column_names, records.columns, strict=True):
            if column.type != pa.string() or name in self._settled or not self._roles.uses(name):
                continue
            if self._roles.keeps_text(name):
                continue
            rows = pc.indices_nonzero(column.is_valid())[:SAMPLE]
            sample = dict(zip(rows.to_pylist(), column.take(rows).to_pylist(), strict=True))
            for doubt in DOUBTS:
                found = [row for row, cell in sample.items() if re.fullmatch(doubt.pattern, cell)]
                if 2 * len(found) > len(sample):
                    message = (
                        f"{self._name} line {piece.places[found[0]]}: {quote(sample[found[0]])} in column"
                        f" {quote(name)} {doubt.question}. If it is a category, use --categorical"
                    )
                    if doubt.stops:
                        raise Error(message)
                    log.warning("%s", message)
                    self._settled.add(name)
            if len(sample) == SAMPLE:
                self._settled.add(name)
