"""Parquet. Checksums cover the values, since a file that gains rows is written anew."""

import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from crc32c import crc32c

from online_sgd.errors import Error

from .doubts import SAMPLE, Doubts
from .origin import Origin
from .pieces import ROWS, Mark, Piece
from .roles import Roles

BLOCK_CELLS = 1 << 18


class Parquet:
    unit = "row"

    def __init__(self, origin: Origin, roles: Roles) -> None:
        self._name = origin.name
        self._rows = 0
        self._doubts = Doubts(origin.name, self.unit, roles)
        stream = origin.open()
        if origin.compression or not origin.rereadable:
            # The index is at the end, so the whole stream must be at hand.
            stream, source = tempfile.TemporaryFile(), stream  # noqa: SIM115
            shutil.copyfileobj(source, stream)
        try:
            self._file = pq.ParquetFile(stream, buffer_size=1 << 16, pre_buffer=False)
        except (pa.ArrowException, OSError) as error:
            raise Error(f"{self._name} is not a whole Parquet file: {error}") from None
        # pandas stores an unnamed index, which is no feature, under such names.
        self._columns = [n for n in self._file.schema_arrow.names if not n.startswith("__index_level_")]
        roles.check(self._name, self._columns)

    def pieces(self, start: int) -> Iterator[Callable[[], Piece]]:
        checksum = _Checksum()
        for records in self._batches():
            if not checksum.mark.offset:
                texts = [f.name for f in records.schema if f.type in (pa.string(), pa.large_string())]
                self._doubts.check_typed(enumerate(records[:SAMPLE].select(texts).to_pylist(), 1))
            mark = checksum.add(records)
            self._rows = mark.offset
            if (new := min(mark.offset - start, len(records))) > 0:
                yield partial(_piece, records[-new:], range(mark.offset - new + 1, mark.offset + 1), mark)

    def marks(self, offsets: Iterable[int]) -> Iterator[Mark]:
        checksum, batches, rest = _Checksum(), self._batches(), None
        for offset in offsets:
            while (wanted := offset - checksum.mark.offset) > 0:
                if not rest and (rest := next(batches, None)) is None:
                    return
                checksum.add(rest[:wanted])
                rest = rest[wanted:]
            yield checksum.mark

    def fraction(self) -> float | None:
        return self._rows / max(int(self._file.metadata.num_rows), 1)

    def _batches(self) -> Iterator[pa.RecordBatch]:
        metadata = self._file.metadata
        groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
        # Vectors and long texts make a row far larger than its count of columns says.
        width = max(
            [1, metadata.num_columns, *(g.total_byte_size // 32 // max(g.num_rows, 1) for g in groups)]
        )
        try:
            yield from self._file.iter_batches(
                min(max(BLOCK_CELLS // width, 64), ROWS), columns=self._columns, use_threads=False
            )
        except (pa.ArrowException, OSError) as error:
            raise Error(f"{self._name} is damaged after row {self._rows}: {error}") from None


def _piece(records: pa.RecordBatch, places: range, mark: Mark) -> Piece:
    columns = [_as_in_json(column) for column in records.columns]
    return Piece(pa.RecordBatch.from_arrays(columns, records.column_names), places, mark)


def _as_in_json(column: pa.Array) -> pa.Array:
    if pa.types.is_decimal(column.type):
        # pyarrow's direct cast can miss the nearest float by one bit.
        return column.cast(pa.string()).cast(pa.float64())
    # Python's datetime cannot hold nanoseconds.
    return column.cast(pa.string()) if pa.types.is_timestamp(column.type) else column


class _Checksum:
    """One running checksum for each stream of values, so that where batches end does not matter."""

    def __init__(self) -> None:
        self.mark = Mark()
        self._streams: dict[tuple[str, ...], int] = {}

    def add(self, records: pa.RecordBatch) -> Mark:
        for name, column in zip(records.column_names, records.columns, strict=True):
            for path, values in _streams((name,), column):
                self._streams[path] = crc32c(values, self._streams.get(path, 0))
        total = crc32c(repr(sorted(self._streams.items())).encode())
        self.mark = Mark(self.mark.offset + len(records), total)
        return self.mark


def _streams(path: tuple[str, ...], array: pa.Array) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(array, pa.ExtensionArray):
        array = array.storage
    if isinstance(array, pa.DictionaryArray):
        array = array.dictionary_decode()
    if array.null_count:
        yield (*path, "valid"), array.is_valid().to_numpy(zero_copy_only=False)
        array = array.drop_null()
    else:
        yield (*path, "valid"), np.ones(len(array), np.bool_)
    kind = array.type
    if pa.types.is_struct(kind):
        for field, child in zip(kind, array.flatten(), strict=True):
            yield from _streams((*path, ".", field.name), child)
    elif pa.types.is_nested(kind):
        if pa.types.is_map(kind):
            array = array.cast(pa.list_(kind.field(0)))
        yield (*path, "lengths"), pc.list_value_length(array).to_numpy()
        yield from _streams((*path, "items"), array.flatten())
    elif pa.types.is_boolean(kind) or pa.types.is_null(kind):
        yield path, array.cast(pa.uint8()).to_numpy()
    elif pa.types.is_primitive(kind) or pa.types.is_decimal(kind):
        data = memoryview(array.buffers()[1] or b"")
        yield path, data[array.offset * kind.byte_width : (array.offset + len(array)) * kind.byte_width]
    else:
        array = array.cast(pa.large_binary())
        _, offsets, data = array.buffers()
        ends = np.frombuffer(offsets, np.int64)[array.offset : array.offset + len(array) + 1]
        yield (*path, "lengths"), np.diff(ends)
        yield path, memoryview(data or b"")[ends[0] : ends[-1]]
