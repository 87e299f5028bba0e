"""Arrow tables as tape, a column at a time."""

from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from .tape import ELSEWHERE, PADDING

BLANK = 0xC7, 0x0600 << 48  # a null in the nine bytes of a number: an extension that means nothing


def simplify(column: Any) -> Any:
    """The column as booleans, int64, float64 or strings, or None if its cells are not that simple."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        values = simplify(column.dictionary)  # first, as Arrow cannot take from Polars' string views
        return None if values is None else values.take(column.indices)
    if pa.types.is_boolean(kind):
        return column
    if pa.types.is_integer(kind) and kind != pa.uint64():
        return column.cast(pa.int64())
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind) or pa.types.is_null(kind):
        return column.cast(pa.float64())
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind) or pa.types.is_time(kind):
        return column.cast(pa.string())
    return column.cast(pa.string()) if kind in (pa.string(), pa.large_string(), pa.string_view()) else None


def rows(table: Any) -> list[Any]:
    """The slow way, for tables that `write` cannot take."""
    return list(table.to_pylist(maps_as_pydicts="lossy"))


def _lay_out(names: list[str], columns: list[Any], row: bytearray, places: list[tuple[int, Any]]) -> bool:
    """Append a map of these columns to the pattern of a row, and note where each one's value goes."""
    row += b"\xdf" + len(columns).to_bytes(4)
    for name, column in zip(names, columns, strict=True):
        row += msgspec.msgpack.encode(name)
        if pa.types.is_struct(column.type) and not column.null_count:
            if not _lay_out(column.type.names, column.flatten(), row, places):
                return False
        elif (column := simplify(column)) is not None:
            row += {pa.string(): bytes([0xD7, ELSEWHERE]), pa.bool_(): b""}.get(column.type, b"\xcb")
            places.append((len(row), column))
            row += bytes(1 if column.type == pa.bool_() else 8)
        else:
            return False
    return True


def write(table: Any) -> bytes | None:
    """Every row has the same length, as strings stand after the rows. A null is BLANK, nil or no text."""
    row, places, rows = bytearray(), list[tuple[int, Any]](), len(table)
    if not rows or not _lay_out(table.schema.names, table.columns, row, places):
        return None
    tape = row * rows
    pieces: list[Any] = [tape]
    end = len(tape)

    def cells(place: int, dtype: str) -> Any:
        return np.ndarray(rows, dtype, tape, place, len(row))

    for place, column in places:
        if column.type == pa.bool_():
            cells(place, "u1")[:] = column.cast(pa.int16()).fill_null(-2).to_numpy() + 0xC2
        elif column.type != pa.string():
            tags: Any = 0xD3 if column.type == pa.int64() else 0xCB
            words = column.view(pa.int64())
            if column.null_count:
                tags, words = np.where(column.is_null(), BLANK[0], tags), words.fill_null(BLANK[1])
            cells(place - 1, "u1")[:], cells(place, ">i8")[:] = tags, words.to_numpy()
        else:
            filled = column.fill_null("") if column.null_count else column
            _, offsets, text = filled.buffers()
            bounds = np.frombuffer(offsets, np.int32, rows + 1, 4 * filled.offset)
            cells(place, ">u4")[:] = bounds[:-1] + np.int64(end - int(bounds[0]))
            cells(place + 4, ">u4")[:] = np.diff(bounds)
            pieces.append(memoryview(text or b"")[bounds[0] : bounds[-1]])
            end += len(pieces[-1])
    return b"".join([*pieces, PADDING])
