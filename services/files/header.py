"""The line of a CSV that names its columns."""

import csv
import logging
import re
from collections import Counter

from online_sgd.errors import Error

from .cells import NUMBER
from .roles import Roles, quote, show
from .settings import FileSettings
from .text import Lines

log = logging.getLogger(__name__)

SEARCHED_LINES = 50


class Header:
    def __init__(self, name: str, row: bytes, block: Lines, options: FileSettings, roles: Roles) -> None:
        """`row` is the first of `block`. The lines after it serve only to explain a refusal."""
        where = f"{name} line {block.numbers.start}"
        self.delimiter, names = _split(row, options.delimiter)
        self.named = [column for column in names if column]
        # pyarrow needs a name for each column, even those that it leaves out.
        self.names = [column or f" {index}" for index, column in enumerate(names)]

        if not self.named:
            raise Error(f"{where} names no columns; give the header's line with --header-line")
        if roles.target not in names:
            likely = _likely_header(block, options.delimiter, roles.target)
            if likely != block.numbers.start and options.header_line is None:
                raise Error(
                    f"{where} does not look like the header, as it has only {show(self.named)};"
                    f" if line {likely} is, give --header-line {likely}"
                )
            counted = self.named == [str(index) for index in range(len(self.named))]  # as pandas names them
            if not counted and all(re.fullmatch(NUMBER, column) for column in self.named):
                raise Error(f"{where} holds numbers, not names; add a first line that names the columns")
        roles.check(name, self.named)
        for column, count in Counter(self.named).items():
            if count > 1:
                raise Error(f"{where}: {count} columns are named {quote(column)}; rename all but one")
        if unnamed := [str(index) for index, column in enumerate(names, 1) if not column]:
            log.info("%s: leaving out columns with no name: %s", where, ", ".join(unnamed))


def _likely_header(block: Lines, delimiter: str | None, target: str | None) -> int:
    """The first line that has the label's name; or else, that is filled like the lines below."""
    lines = block.data.split(b"\n", SEARCHED_LINES)[:SEARCHED_LINES]
    rows = {
        n: [*filter(None, _split(line, delimiter)[1])] for n, line in zip(block.numbers, lines, strict=False)
    }
    usual = sorted(map(len, rows.values()))[len(rows) // 2]
    filled = next(number for number, cells in rows.items() if 2 * len(cells) >= usual)
    return next((number for number, cells in rows.items() if target in cells), filled)


def _split(row: bytes, delimiter: str | None) -> tuple[str, list[str]]:
    """A row's delimiter and cells."""
    text = row.decode(errors="replace").removeprefix("\ufeff")
    if delimiter is None:
        # On a tie the comma loses, since it is the likeliest to be part of a name.
        unquoted = re.sub(r'"[^"]*"', "", text)
        delimiter = max([mark for mark in "\t;,|" if mark in unquoted] or [","], key=unquoted.count)
    try:
        cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:  # a cell too long to be a name
        cells = []
    return delimiter, [cell.strip() for cell in cells]
