"""Text that would be learned as categories, though it is likely numbers or dates spelled another way."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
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
_DATE = rf"{_DAY}(,? \d\d?:\d\d.*)?"
DOUBTS = (
    Doubt(
        _DATE,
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
MIXED = Doubt("(?s).*", "is learned as a category, while other cells are numbers", stops=False)
NOT_ISO = Doubt(_DATE, "is learned as a category; write dates in ISO 8601, as 2024-01-31", stops=False)
TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)


class Doubts:
    def __init__(self, name: str, unit: str, roles: Roles) -> None:
        self._where = f"{name} {unit}"
        self._roles = roles
        self._settled: set[str] = set()

    def check_typed(self, records: Iterable[tuple[int, object]]) -> None:
        """The first records of JSON or Parquet, by place. No option respells them, so this only warns."""
        samples: dict[str, dict[int, str]] = defaultdict(dict)
        for place, record in records:
            fields = record.get("x") if isinstance(record, dict) and not self._roles.target else record
            for name, value in fields.items() if isinstance(fields, dict) else ():
                if isinstance(value, str) and self._is_open(name):
                    samples[name][place] = value
        for name, sample in samples.items():
            self._judge(name, sample, [NOT_ISO])

    def check(self, piece: Piece) -> None:
        """A block of CSV."""
        records: pa.RecordBatch = piece.content
        columns = list(zip(records.column_names, records.columns, strict=True))
        numeric = {name for name, column in columns if column.type == pa.float64()}
        for name, column in columns:
            if column.type == pa.string() and self._is_open(name):
                rows = pc.indices_nonzero(column.is_valid())[:SAMPLE]
                places = [piece.places[row] for row in rows.to_pylist()]
                sample = dict(zip(places, column.take(rows).to_pylist(), strict=True))
                mixed = name in numeric and name != self._roles.target
                self._judge(name, sample, (*DOUBTS, MIXED) if mixed else DOUBTS)

        first = [column for name, column in columns if name == columns[0][0]][-1]
        last = first[-1].as_py() if len(first) and first.type == pa.string() else None
        if last and TOTAL.fullmatch(last) and pc.equal(first, last).true_count == 1:
            log.warning(
                "%s %d looks like a row of totals, but is read as a record", self._where, piece.places[-1]
            )

    def _is_open(self, name: str) -> bool:
        return name not in self._settled and self._roles.uses(name) and not self._roles.keeps_text(name)

    def _judge(self, name: str, sample: dict[int, str], doubts: Sequence[Doubt]) -> None:
        """A column goes by most of its first text cells, so that one odd comment stops nothing."""
        for doubt in doubts:
            found = [line for line, cell in sample.items() if re.fullmatch(doubt.pattern, cell)]
            if 2 * len(found) > len(sample):
                message = (
                    f"{self._where} {found[0]}: {quote(sample[found[0]])} in column {quote(name)}"
                    f" {doubt.question}. If the column holds categories, name it in --categorical"
                )
                if doubt.stops:
                    raise Error(message)
                log.warning("%s", message)
                self._settled.add(name)
                return
        if len(sample) == SAMPLE:
            self._settled.add(name)
