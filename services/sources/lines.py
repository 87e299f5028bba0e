"""Reading whole lines from a file that grows, and noticing when it has become another file."""

from __future__ import annotations

import codecs
import zlib
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from online_sgd import limits
from online_sgd.errors import Error

from . import Delivery, Positions

if TYPE_CHECKING:
    from online_sgd.features.decoder import Decoder

BLOCK_BYTES = 192 << 10  # about a millisecond of decoding
TAIL_BYTES = 4096


class Cursor(NamedTuple):
    offset: int = 0  # bytes read
    line: int = 0  # lines read
    tail: int = 0  # checksum of the bytes just before the offset

    @classmethod
    def of(cls, positions: Positions) -> Cursor:
        return cls(*(positions[key] for key in cls._fields))


def read(
    path: Path, cursor: Cursor, end: int | None = None, most_lines: int | None = None
) -> tuple[bytes, Cursor]:
    """The next whole lines, if any, and the cursor past them. `end` is a line's end, not to be passed."""
    with path.open("rb") as file:
        if _tail(file, cursor.offset) != cursor.tail:
            raise Error(
                f"{path} was truncated or replaced: it no longer holds the {cursor.line} lines already read. "
                "Restore it, or go on with `online-sgd rollback --to latest --skip-to earliest`"
            )
        block = file.read(BLOCK_BYTES if end is None else min(BLOCK_BYTES, end - cursor.offset))
        length = block.rfind(b"\n") + 1
        if length and most_lines:
            length = min(length, len(block) - len(block.split(b"\n", most_lines)[-1]))
        if length or not block:
            block = block[:length]
        else:
            file.seek(cursor.offset)
            block, length = _long_line(file)
        if not length:
            return b"", cursor
        offset = cursor.offset + length
        after = Cursor(offset, cursor.line + block.count(b"\n"), _tail(file, offset))
    return block if cursor.offset else block.removeprefix(codecs.BOM_UTF8), after


def holds(path: Path, cursor: Cursor) -> bool:
    """Whether the file is still the one that the cursor is in."""
    try:
        with path.open("rb") as file:
            return _tail(file, cursor.offset) == cursor.tail
    except FileNotFoundError:
        return False


def pass_over(path: Path, cursor: Cursor, line: int | None) -> Cursor:
    """The cursor once `line` lines are read; with None, past the last whole line."""
    while cursor.line != line:
        block, cursor = read(path, cursor, most_lines=None if line is None else line - cursor.line)
        if not block:
            if line is not None:
                raise Error(f"cannot skip to offset {line}: the log ends at {cursor.line}")
            break
    return cursor


def deliver(decoder: Decoder, block: bytes, positions: Positions, name: str, lines_before: int) -> Delivery:
    return Delivery(
        decoder.lines(block),
        positions,
        locate=lambda index: f"{name}, line {lines_before + index + 1}",
        original=lambda index: block.split(b"\n")[index],
    )


def _tail(file: BinaryIO, offset: int) -> int:
    """Leaves the file at the offset."""
    length = min(offset, TAIL_BYTES)
    file.seek(offset - length)
    return zlib.crc32(file.read(length))


def _long_line(file: BinaryIO) -> tuple[bytes, int]:
    """One line and its length, which is 0 until it ends. Only enough is kept for the decoder to refuse it."""
    kept = piece = file.readline(limits.RECORD_BYTES + 16)
    length = len(piece)
    while not piece.endswith(b"\n"):
        if not (piece := file.readline(BLOCK_BYTES)):
            return b"", 0
        length += len(piece)
    return kept.removesuffix(b"\n") + b"\n", length
