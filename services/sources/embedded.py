"""The log that POST /learn fills: JSON Lines segments, each named for the number of lines before it."""

from __future__ import annotations

import logging
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from online_sgd import checkpoint
from online_sgd.errors import Error

from . import Delivery, Positions, lines
from .lines import Cursor

if TYPE_CHECKING:
    from online_sgd.features.decoder import Decoder

log = logging.getLogger(__name__)

KIND = "embedded"
SEGMENT_BYTES = 16 << 20


class End(NamedTuple):
    """How far the log is durable. The reader stops here, or a checkpoint could outlive its records."""

    segment: int
    offset: int
    line: int


def folder_in(state: Path) -> Path:
    return state / "log"


def positions_at(folder: Path, line: int | None) -> Positions:
    """Past this many lines, or at the first that is still kept; with None, at the end."""
    segments = _segments(folder)
    if line is not None:
        line = max(line, segments[0])
    segment = max(first for first in segments if line is None or first <= line)
    return _positions(segment, lines.pass_over(segment_path(folder, segment), Cursor(line=segment), line))


def _positions(segment: int, cursor: Cursor) -> Positions:
    return {"source": KIND, "segment": segment, **cursor._asdict()}


def segment_path(folder: Path, segment: int) -> Path:
    return folder / f"{segment:015d}.jsonl"


def _segments(folder: Path) -> list[int]:
    """In order. A new log gets its first."""
    folder.mkdir(exist_ok=True)
    segments = sorted(int(path.stem) for path in folder.glob("*.jsonl") if path.stem.isdecimal())
    if not segments:
        checkpoint.write(segment_path(folder, 0), b"")
    return segments or [0]


class EmbeddedLog:
    """Both ends of the log. Its owner holds the state folder's lock."""

    problem: str | None = None
    lost = 0

    def __init__(
        self, folder: Path, decoder: Decoder, positions: Positions, oldest_needed: Callable[[], Positions]
    ) -> None:
        self._folder = folder
        self._decoder = decoder
        self._segment: int = positions["segment"]
        self._cursor = Cursor.of(positions)
        self._oldest_needed = oldest_needed
        self._announced = False
        self._appending = threading.Lock()
        self._grown = threading.Event()
        self._end = self._recover()
        if not segment_path(folder, self._segment).exists() or self._cursor.line > self._end.line:
            raise Error(
                f"the log in {folder} has lost line {self._cursor.line}, where the checkpoint stands. "
                "Restore it, or go on with `online-sgd rollback --to latest --skip-to latest`"
            )

    def _recover(self) -> End:
        segment = _segments(self._folder)[-1]
        with segment_path(self._folder, segment).open("r+b") as file:
            data = file.read()
            whole = data.rfind(b"\n") + 1
            if whole < len(data):
                log.warning(
                    "dropped %d bytes that a crash left half written in %s", len(data) - whole, file.name
                )
                file.truncate(whole)
            os.fsync(file.fileno())
        return End(segment, whole, segment + data.count(b"\n"))

    def append(self, values: list[bytes]) -> None:
        data = b"\n".join(values) + b"\n"
        with self._appending:
            try:
                if self._end.offset >= SEGMENT_BYTES:
                    checkpoint.write(segment_path(self._folder, self._end.line), b"")
                    self._end = End(self._end.line, 0, self._end.line)
                segment, offset, line = self._end
                _write_at(segment_path(self._folder, segment), offset, data)
            except OSError as error:
                raise Error(f"cannot append to the log in {self._folder}: {error.strerror}") from None
            self._end = End(segment, offset + len(data), line + len(values))
        self._grown.set()

    def poll(self, timeout: float) -> Delivery | None:
        self._grown.clear()
        if self._announced and self._cursor.line == self._end.line and not self._grown.wait(timeout):
            return None
        self._announced = True
        end, before = self._end, self._cursor
        if self._segment < before.line <= end.segment and segment_path(self._folder, before.line).exists():
            self._segment, before = before.line, Cursor(line=before.line)
        path = segment_path(self._folder, self._segment)
        block, self._cursor = lines.read(path, before, end.offset if self._segment == end.segment else None)
        if not block and before.line < end.line:
            raise Error(f"the log in {self._folder} has lost the lines after {before.line}")
        return lines.deliver(
            self._decoder, block, _positions(self._segment, self._cursor), "log", before.line
        )

    def lag(self) -> dict[str, int]:
        return {"0": max(self._end.line - self._cursor.line, 0)}

    def acknowledge(self, positions: Positions) -> None:
        """Delete the segments that no checkpoint can replay."""
        if passed := [segment for segment in _segments(self._folder) if segment < positions["segment"]]:
            needed = self._oldest_needed().get("segment", 0)
            for segment in passed:
                if segment < needed:
                    segment_path(self._folder, segment).unlink()

    def close(self) -> None:
        """Nothing stays open between calls."""


def _write_at(path: Path, offset: int, data: bytes) -> None:
    try:
        with path.open("r+b") as file:
            file.seek(offset)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
    except OSError:
        # The client is told that it failed, so no part of it may be learned later.
        os.truncate(path, offset)
        raise
