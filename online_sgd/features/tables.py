"""Arrow tables as tape."""

from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from ..compiled.memory import bytes_at, copy_words, peek, poke, swap_bytes, word_at
from ..compiled.runtime import release_gil, take_gil
from ..compiled.struct import Array, Entry, Struct, function, inline, method
from .tape import BOOLEAN, FLOAT, INTEGER, NOTHING, PADDING, STRING, write_length

KINDS = {pa.bool_(): BOOLEAN, pa.int64(): INTEGER, pa.float64(): FLOAT, pa.string(): STRING}
# In each row, literals[begin:end] come before the column's value. The rest is Arrow's: the first row's index,
# the addresses of the validity bits (or 0), the values or their offsets, and the text; and the text's size.
FIELDS = "begin", "end", "kind", "first", "valid", "values", "text", "size"
COLUMN = np.dtype([(name, "i8") for name in FIELDS])


def _simplify(column: Any) -> Any:
    """The column as booleans, int64, float64 or strings, or None if its cells are not that simple."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        values = _simplify(column.dictionary)  # first, as Arrow cannot take from Polars' string views
        return None if values is None else values.take(column.indices)
    if kind in KINDS:
        return column
    if pa.types.is_integer(kind) and kind != pa.uint64():
        return column.cast(pa.int64())
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind) or pa.types.is_null(kind):
        return column.cast(pa.float64())
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind) or pa.types.is_time(kind):
        return column.cast(pa.string())
    return column.cast(pa.string()) if kind in (pa.large_string(), pa.string_view()) else None


def rows(table: Any) -> list[Any]:
    """The slow way, for tables that `write` cannot take."""
    return list(table.to_pylist(maps_as_pydicts="lossy"))


def _lay_out(
    names: list[str], columns: list[Any], literals: bytearray, places: list[tuple[int, Any]]
) -> bool:
    """Append a map of these columns' names to a row's literals, and note where each one's value goes."""
    literals += b"\xdf" + len(columns).to_bytes(4)
    for name, column in zip(names, columns, strict=True):
        literals += msgspec.msgpack.encode(name)
        if pa.types.is_struct(column.type) and not column.null_count:
            if not _lay_out(column.type.names, column.flatten(), literals, places):
                return False
        elif (column := _simplify(column)) is not None:
            places.append((len(literals), column))
        else:
            return False
    return True


def write(table: Any) -> memoryview | None:
    """The tape of a RecordBatch, or None if it has cells that are not simple."""
    literals, places = bytearray(), list[tuple[int, Any]]()
    if not _lay_out(table.schema.names, table.columns, literals, places):
        return None
    columns, begin, text_bytes = np.zeros(len(places) + 1, COLUMN), 0, 0
    for index, (end, column) in enumerate(places):
        valid, values, text = [*column.buffers(), None][:3]
        addresses = (buffer.address if buffer else 0 for buffer in (valid, values, text))
        columns[index] = begin, end, KINDS[column.type], column.offset, *addresses, len(text or b"")
        begin, text_bytes = end, text_bytes + (column.nbytes if text else 0)
    columns[-1] = begin, len(literals), NOTHING, 0, 0, 0, 0, 0
    tape = np.empty(len(table) * (len(literals) + 9 * len(places)) + text_bytes + len(PADDING), np.uint8)
    writer = Writer(literals=np.frombuffer(literals + PADDING, np.uint8), columns=columns)
    return tape[: writer.write(len(table), tape) + len(PADDING)].data


@function
def _bit(address: int, index: int) -> int:
    return int(peek(bytes_at(address, 0), index >> 3, np.uint8) >> (index & 7) & 1)


class Writer(Struct):
    literals: Array
    columns: Array

    @method
    def write(self, rows: int, tape: Array) -> int:
        thread, at = release_gil(rows), 0
        for row in range(rows):
            for column in self.columns:
                copy_words(self.literals, column.begin, column.end - column.begin, tape, at)
                at = self._value(column, column.first + row, tape, at + column.end - column.begin)
        take_gil(thread)
        return at

    @inline
    def _value(self, column: Entry, index: int, tape: Array, at: int) -> int:
        values = bytes_at(column.values, 0)
        if column.kind == NOTHING:
            return at
        if column.valid and not _bit(column.valid, index):
            tape[at] = 0xC0
            return at + 1
        if column.kind == BOOLEAN:
            tape[at] = 0xC2 + _bit(column.values, index)
            return at + 1
        if column.kind != STRING:
            tape[at] = 0xCB if column.kind == FLOAT else 0xD3
            poke(tape, at + 1, swap_bytes(word_at(values, 8 * index)))
            return at + 9
        text, begin = bytes_at(column.text, column.size), peek(values, 4 * index, np.int32)
        size = peek(values, 4 * index + 4, np.int32) - begin
        at = write_length(tape, at, size)
        if begin + size + 8 <= column.size:
            copy_words(text, begin, size, tape, at)
        else:  # another library's buffer may end with its text
            for offset in range(size):
                tape[at + offset] = text[begin + offset]
        return int(at + size)
