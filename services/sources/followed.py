"""A JSON Lines file that someone else appends to."""

from __future__ import annotations

import math
import os
import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING

from online_sgd.errors import Error

from . import Delivery, Positions, lines
from .lines import Cursor

if TYPE_CHECKING:
    from online_sgd.features.decoder import Decoder

KIND = "followed-file"
IDLE_SECONDS = 0.01


def positions_at(path: Path, line: int | None) -> Positions:
    """Past this many lines; with None, at the end."""
    return _positions(path, lines.pass_over(path, Cursor(), line) if line or path.exists() else Cursor())


def _positions(path: Path, cursor: Cursor) -> Positions:
    return {"source": KIND, "path": str(path.absolute()), **cursor._asdict()}


class FollowedFile:
    """The file is known by its contents, so it may be moved, or rewritten with more lines at its end."""

    lost = 0

    def __init__(self, path: Path, decoder: Decoder, positions: Positions) -> None:
        self.problem: str | None = None
        self._path = path
        self._decoder = decoder
        self._cursor = Cursor.of(positions)
        self._announced = False
        self._size = 0
        self._exhausted: object = None  # how the file looked when it last had no whole line to give
        self._appending = threading.Lock()

    def poll(self, timeout: float) -> Delivery | None:
        before = self._cursor
        block = self._read()
        if not block and self._announced:
            time.sleep(min(timeout, IDLE_SECONDS))
            return None
        self._announced = True
        positions = _positions(self._path, self._cursor)
        return lines.deliver(self._decoder, block, positions, str(self._path), before.line)

    def _read(self) -> bytes:
        block = b""
        try:
            stat = self._path.stat()
            self._size = stat.st_size
            if (look := (stat.st_ino, stat.st_size, stat.st_mtime_ns)) != self._exhausted:
                block, self._cursor = lines.read(self._path, self._cursor)
                self._exhausted = None if block else look
        except FileNotFoundError:
            self.problem = f"{self._path} does not exist; waiting for it"
        except OSError as error:
            raise Error(f"cannot follow {self._path}: {error.strerror}") from None
        else:
            self.problem = None
        return block

    def lag(self) -> dict[str, int]:
        """In lines, estimated from the mean length of those read so far."""
        offset, line, _ = self._cursor
        return {"0": math.ceil(max(self._size - offset, 0) * max(line, 1) / max(offset, 100))}

    def append(self, values: list[bytes]) -> None:
        try:
            with self._appending, self._path.open("a+b") as file:
                if file.tell() and os.pread(file.fileno(), 1, file.tell() - 1) != b"\n":
                    raise Error(f"{self._path} ends in half a line, which an append would corrupt")
                file.write(b"\n".join(values) + b"\n")
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise Error(f"cannot append to {self._path}: {error.strerror}") from None

    def acknowledge(self, positions: Positions) -> None:
        """The file is its owner's to trim."""

    def close(self) -> None:
        """Nothing stays open between polls."""
