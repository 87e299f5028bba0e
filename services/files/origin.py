"""A path or standard input, as a stream of bytes."""

from __future__ import annotations

import io
import os
import stat
from pathlib import Path
from typing import Any

import pyarrow as pa

from online_sgd.errors import Error

from .settings import Format

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
FORMATS: dict[str, Format] = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".csv": "csv",
    ".tsv": "csv",
    ".parquet": "parquet",
    ".pq": "parquet",
}


class Origin:
    """Opened once, so that every pass reads the same file even if its path is replaced meanwhile."""

    def __init__(self, path: Path) -> None:
        self.name = "standard input" if str(path) == "-" else str(path)
        try:
            self._file = io.FileIO(os.dup(0) if str(path) == "-" else path)
        except OSError as error:
            raise Error(f"cannot read {path}: {error.strerror}") from None
        status = os.fstat(self._file.fileno())
        self.size = status.st_size
        self.rereadable = stat.S_ISREG(status.st_mode) and str(path) != "-"
        self.compression = COMPRESSIONS.get(path.suffix.lower())
        self._suffix = (path.with_suffix("") if self.compression else path).suffix.lower()
        self._buffered = io.BufferedReader(self._file)

    def open(self) -> Any:
        """The uncompressed bytes from the start. Only the latest stream may be read."""
        if self.rereadable:
            self._buffered.seek(0)
        if self.compression:
            return io.BufferedReader(pa.CompressedInputStream(_Borrowed(self._buffered), self.compression))
        return self._buffered

    def format(self) -> Format:
        if self._suffix in FORMATS:
            return FORMATS[self._suffix]
        start = self.open().peek(64)
        if start.startswith(b"PAR1"):
            return "parquet"
        if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b", b"\xfd7zXZ")):
            raise Error(f"{self.name} is an archive or a spreadsheet; unpack it, or save it as CSV")
        return "jsonl" if start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b"{", b"[")) else "csv"

    def fraction(self) -> float | None:
        return min(self._file.tell() / self.size, 1) if self.rereadable and self.size else None

    def close(self) -> None:
        # Closing the buffer would wait for a thread that may be blocked on a silent pipe.
        self._file.close()


class _Borrowed(io.RawIOBase):
    """Lends a file to pyarrow, which closes what it is given."""

    def __init__(self, file: io.BufferedReader[Any]) -> None:
        self._file = file

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        return self._file.read(size)
