"""What every format provides: a file as a series of pieces, each with the mark that resumes after it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

import pyarrow as pa

# About the most in one piece. A short row takes far more room once it is decoded.
ROWS = 1 << 15


class Mark(NamedTuple):
    """How much of a file has been read: bytes of text, or rows of Parquet, and their checksum."""

    offset: int = 0
    checksum: int = 0


class Piece(NamedTuple):
    content: bytes | pa.RecordBatch  # JSON lines, or flat records
    places: Sequence[int]  # the number of each line or row of the content, counted from 1 in the file
    mark: Mark
    unreadable: Mapping[int, str] = {}  # by place, what was wrong with rows left out of the content


class Format(Protocol):
    unit: str  # what a place is, for people

    def pieces(self, start: int) -> Iterator[Callable[[], Piece]]:
        """What follows an offset. The costly work is left to the calls, which any thread may make."""

    def marks(self, offsets: Iterable[int]) -> Iterator[Mark]:
        """The marks at these increasing offsets, as far as the file reaches."""

    def fraction(self) -> float | None:
        """The share of the file read so far, if its size is known."""
