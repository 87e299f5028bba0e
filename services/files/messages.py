"""Pieces of a file as JSON messages that mean the same to the decoder."""

from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from .pieces import Piece

_encode = msgspec.json.Encoder(decimal_format="number", enc_hook=str).encode
# Plain JSON would say null, and a record that `learn` skips would be learned from the topic.
_INFINITIES = {float("inf"): msgspec.Raw(b"Infinity"), float("-inf"): msgspec.Raw(b"-Infinity")}


def messages(piece: Piece) -> list[tuple[int, bytes]]:
    """Each record's place and message. Lines of JSON go as they are, even bad ones."""
    if isinstance(piece.content, bytes):
        lines = zip(piece.places, piece.content.split(b"\n"), strict=False)
        return [(place, line) for place, line in lines if line.strip()]
    names = piece.content.column_names
    rows = zip(*map(_values, piece.content.columns), strict=True)
    records = ({name: v for name, v in zip(names, row, strict=True) if v is not None} for row in rows)
    return list(zip(piece.places, map(_encode, records), strict=True))


def _values(column: pa.Array) -> list[Any]:
    values: list[Any] = column.to_pylist(maps_as_pydicts="lossy")
    if pa.types.is_floating(column.type):
        # A CSV's 42 is sent as 42, as other consumers of the topic would expect.
        whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 1e15))
        for index in pc.indices_nonzero(whole).to_pylist():
            values[index] = int(values[index])
        for index in pc.indices_nonzero(pc.is_inf(column)).to_pylist():
            values[index] = _INFINITIES[values[index]]
    return values
