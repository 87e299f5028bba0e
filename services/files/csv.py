"""CSV: the header, and rows with their line numbers. pyarrow does the parsing."""

import itertools
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import pyarrow as pa
from pyarrow import csv

from online_sgd import limits
from online_sgd.errors import Error

from . import cells
from .doubts import Doubts
from .header import Header
from .origin import Origin
from .pieces import Piece
from .roles import Roles
from .settings import FileSettings
from .text import Lines, Text, tail

_QUOTED = rb'"(?:[^"]++|"")*+"'


class Csv(Text):
    block_bytes = 2 << 20

    def __init__(self, origin: Origin, options: FileSettings, roles: Roles) -> None:
        super().__init__(origin, options.encoding)
        self._options = options
        self._roles = roles
        self._doubts = Doubts(origin.name, self.unit, roles)
        self._header: Header
        self._separate_by(options.delimiter or ",;\t|")
        # Columns that have had text. Only a shortcut: a number is the same whichever way it is read.
        self._textual: set[str] = set()

    def _separate_by(self, delimiters: str) -> None:
        """pyarrow does not say where its rows are. As there, only a quote that starts a cell opens one."""
        delimiter = re.escape(delimiters.encode())
        opening = rb"(?:(?<![^%b\n])|(?<=[%b] ))" % (delimiter, delimiter)
        quote = rb'%b%b|(?!%b)"' % (opening, _QUOTED, opening)
        self._closed = re.compile(rb'(?:[^"]++|%b)*+' % quote)
        self._row = re.compile(rb'(?:[^"\n]++|%b)++' % quote)
        self._padded = re.compile(rb"(?:(?<![^%b\n])|(?<=[%b]) )(%b)" % (delimiter, delimiter, _QUOTED))

    def boundary(self, data: bytes) -> int:
        end = data.rfind(b"\n") + 1
        while b'"' in data and (closed := self._closed.match(data, 0, end)) and closed.end() < end:
            end = data.rfind(b"\n", 0, closed.end()) + 1
        return end

    def was_taken(self, unfinished: bytes) -> bool:
        return bool(self._parse(unfinished)[0].num_rows)

    def pieces(self, start: int) -> Iterator[Callable[[], Piece]]:
        blocks = self.blocks()
        wanted = self._options.header_line or 1
        if first := next((b for b in blocks if wanted < b.numbers.stop and b.data.strip()), None):
            above = first.data.split(b"\n", max(wanted - first.numbers.start, 0))
            first = tail(first, len(first.data) - len(above[-1].lstrip(b"\n")))
            if row := self._row.match(first.data):
                self._check_text(first._replace(data=row[0]))
                self._header = Header(self.name, row[0], first, self._options, self._roles)
                self._separate_by(self._header.delimiter)
                self._textual.update(filter(self._roles.keeps_text, self._header.named))
                for block in self.after(start, itertools.chain([tail(first, row.end() + 1)], blocks)):
                    yield partial(self._read, block)

    def _read(self, block: Lines) -> Piece:
        self._check_text(block)
        table, ragged = self._parse(block.data)
        names, columns = [], []
        for name, column in zip(table.column_names, table.columns, strict=True):
            kinds = [column.combine_chunks()]
            if column.type == pa.string():
                kinds = cells.split(kinds[0], self._roles.keeps_text(name), self._options)
                if any(kind.type != pa.float64() for kind in kinds):
                    self._textual.add(name)
            names += [name] * len(kinds)
            columns += kinds
        records = pa.RecordBatch.from_arrays(columns, names)
        if len(records) == len(block.numbers) and not all(column.null_count for column in columns):
            piece = Piece(records, block.numbers, block.mark)
        else:
            piece = self._place(records, ragged, block)
        self._doubts.check(piece)
        return piece

    def _parse(self, data: bytes) -> tuple[pa.Table, dict[int, int]]:
        """The rows that fit the header; and by their rank from 1, the widths of the others."""
        header, quoted = self._header, b'"' in data
        if quoted and f'{header.delimiter} "'.encode() in data:
            data = self._padded.sub(rb"\1", data)
        ragged: dict[int, int] = {}

        def skip(row: csv.InvalidRow) -> str:
            ragged[row.number] = row.actual_columns
            return "skip"

        def parse(textual: set[str]) -> pa.Table:
            return csv.read_csv(
                # pyarrow would drop a byte-order mark that starts a block, and refuse an empty block.
                pa.BufferReader(b"\n" + data),
                csv.ReadOptions(column_names=header.names, use_threads=False, block_size=len(data) + 2),
                csv.ParseOptions(
                    delimiter=header.delimiter, newlines_in_values=quoted, invalid_row_handler=skip
                ),
                csv.ConvertOptions(
                    check_utf8=False,
                    column_types={n: pa.string() if n in textual else pa.float64() for n in header.named},
                    null_values=cells.MISSING,
                    decimal_point=self._options.decimal or ".",
                    include_columns=header.named,
                ),
            )

        with suppress(pa.ArrowInvalid):
            table = parse(self._textual.copy())
            if not any(column.type == pa.float64() and cells.is_huge(column) for column in table.columns):
                return table, ragged
        return parse(set(header.named)), ragged

    def _place(self, records: pa.RecordBatch, ragged: dict[int, int], block: Lines) -> Piece:
        """Find each row's line, in a block that has blank, ragged or multi-line rows."""
        # A row of bare separators is a spreadsheet's blank line, but every row is owed its prediction.
        delimiter = re.escape(self._header.delimiter.encode())
        blank = re.compile(rb'(?:[\s%b]|""(?!"))*' % delimiter if self._roles.labelled else rb"\s*")
        keep, places, unreadable = [], [], {}
        line, counted = block.numbers.start, 0
        for rank, row in enumerate(self._row.finditer(block.data), 1):
            line += block.data.count(b"\n", counted, row.start())
            counted = row.start()
            filled = not blank.fullmatch(row[0])
            if rank not in ragged:
                keep.append(filled or not self._roles.labelled)
                places += [line] * keep[-1]
            elif filled:
                unreadable[line] = (
                    f"it has {ragged[rank]} cells, but the header has {len(self._header.names)}"
                )
        return Piece(records.filter(pa.array(keep, pa.bool_())), places, block.mark, unreadable)

    def _check_text(self, block: Lines) -> None:
        # Only a block's first line can be longer than a block.
        if len(block.data) > limits.RECORD_BYTES and block.data.find(b"\n", 0, limits.RECORD_BYTES + 1) < 0:
            raise Error(f"{self.name} line {block.numbers.start} is over {limits.RECORD_BYTES >> 20} MB long")
        try:
            block.data.decode()
        except UnicodeDecodeError as error:
            line = block.numbers.start + block.data.count(b"\n", 0, error.start)
            raise Error(
                f"{self.name} line {line}: byte 0x{block.data[error.start]:02x} is not valid text; give the"
                " file's encoding, such as --encoding cp1252 (Excel's CSV) or --encoding utf-16"
            ) from None
