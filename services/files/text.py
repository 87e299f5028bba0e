"""A text file as blocks of whole records: UTF-8, with every line end a line feed.

Offsets and checksums describe this text, so they survive compression and a change of line ends.
"""

import codecs
import io
import logging
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from crc32c import crc32c

from online_sgd import limits
from online_sgd.errors import Error

from .origin import Origin
from .pieces import ROWS, Mark

log = logging.getLogger(__name__)


class Lines(NamedTuple):
    data: bytes
    numbers: range
    mark: Mark


class Text:
    unit = "line"
    block_bytes = 512 << 10  # less costs hand-overs between threads, and more falls out of the cache

    def __init__(self, origin: Origin, encoding: str) -> None:
        self.name = origin.name
        self.fraction = origin.fraction
        self._origin = origin
        self._encoding = encoding
        self._line_bytes = 4  # on average, in the last block

    def boundary(self, data: bytes) -> int:
        """Where the last whole record of `data` ends."""
        return data.rfind(b"\n") + 1

    def was_taken(self, unfinished: bytes) -> bool:
        """Whether the start of a record could have passed for a whole one."""
        return False

    def marks(self, offsets: Iterable[int]) -> Iterator[Mark]:
        chunks, data, before = self._chunks(), b"", Mark()
        for offset in offsets:
            while before.offset + len(data) < offset:
                before, data = _advance(before, data), next(chunks, b"")
                if not data:
                    return
            yield _advance(before, data[: offset - before.offset])

    def blocks(self) -> Iterator[Lines]:
        pending, line, mark = b"", 1, Mark()
        for chunk in self._chunks():
            pending += chunk
            if end := self.boundary(pending):
                data, pending = pending[:end], pending[end:]
                mark, numbers = _advance(mark, data), range(line, line + _count_lines(data))
                self._line_bytes = len(data) // len(numbers)
                yield Lines(data, numbers, mark)
                line = numbers.stop
            if len(pending) > limits.RECORD_BYTES + 1:
                break
        if pending and not self.boundary(pending + b"\n"):
            raise Error(f"{self.name} line {line}: a quote is never closed; close it, or remove it")
        if pending:
            yield Lines(pending, range(line, line + _count_lines(pending)), _advance(mark, pending))

    def after(self, start: int, blocks: Iterable[Lines]) -> Iterator[Lines]:
        """What these blocks hold past an offset, which is inside a record if the file ended there."""
        for block in blocks:
            read = start - (block.mark.offset - len(block.data))
            if read <= 0:
                yield block
            elif read < len(block.data):
                end = self.boundary(block.data[:read])
                unfinished, (rest, newline, _) = block.data[end:read], block.data[read:].partition(b"\n")
                if unfinished and (not rest.strip() or self.was_taken(unfinished)):
                    end = read + len(rest) + len(newline)
                    if rest.strip():
                        line = block.numbers[block.data.count(b"\n", 0, read)]
                        log.warning("%s line %d was learned before it was fully written", self.name, line)
                yield tail(block, end)

    def _chunks(self) -> Iterator[bytes]:
        """The text, cut anywhere. A line past the size limit keeps just enough to be refused."""
        length = 0
        for chunk in self._transcoded():
            room = max(limits.RECORD_BYTES + 1 - length, 0)
            end = chunk.find(b"\n")
            if end < 0:
                chunk = chunk[:room]
                length += len(chunk)
            else:
                chunk = chunk[:room] + chunk[end:] if end > room else chunk
                length = len(chunk) - chunk.rfind(b"\n") - 1
            if chunk:
                yield chunk

    def _transcoded(self) -> Iterator[bytes]:
        # Bytes that are not text pass through, to be reported with their line.
        letters = codecs.getincrementaldecoder(self._encoding)("surrogateescape")
        decoder = io.IncrementalNewlineDecoder(letters, translate=True)
        try:
            stream = self._origin.open()
            # A pipe is read as it comes, so that a slow writer gets prompt answers.
            read = stream.read if self._origin.rereadable or self._origin.compression else stream.read1
            while data := read(min(self.block_bytes, ROWS * self._line_bytes)):
                yield decoder.decode(data).encode(errors="surrogateescape")
            yield decoder.decode(b"", final=True).encode(errors="surrogateescape")
        except UnicodeError as error:
            raise Error(f"{self.name} is not {self._encoding} ({error}); give its --encoding") from None
        except OSError as error:
            raise Error(f"cannot read {self.name}: {error}") from None


def tail(block: Lines, start: int) -> Lines:
    """The block from one of its bytes on."""
    numbers = block.numbers[block.data.count(b"\n", 0, start) :]
    return Lines(block.data[start:], numbers if start < len(block.data) else range(0), block.mark)


def _advance(mark: Mark, data: bytes) -> Mark:
    return Mark(mark.offset + len(data), crc32c(data, mark.checksum))


def _count_lines(data: bytes) -> int:
    # Several times faster than bytes.count, and other threads run meanwhile.
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n"))) + (not data.endswith(b"\n"))
