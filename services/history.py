"""A folder's checkpoints by their names alone: which there are, and which stay as they age."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from .settings import HistoryOptions

_NAME = re.compile(r"(\d+)-(\d{8}T\d{6}Z)-(\d+)\.safetensors")


class Entry(NamedTuple):
    """A checkpoint, as its file name describes it. Numbers give the order, since clocks step back."""

    number: int
    time: datetime
    examples: int
    path: Path

    @classmethod
    def unnumbered(cls, path: Path) -> Entry:
        """One file, under any name. Replacing it makes another entry."""
        return cls(0, datetime.fromtimestamp(path.stat().st_mtime, UTC), 0, path)


def history(folder: Path) -> list[Entry]:
    """The folder's checkpoints, oldest first."""
    checkpoints = folder / "checkpoints"
    # Unlike glob, iterdir raises on a folder that cannot be read, which must not pass for an empty one.
    return entries_of(checkpoints.iterdir() if checkpoints.exists() else ())


def entries_of(paths: Iterable[Path]) -> list[Entry]:
    """Those of the paths that are named like checkpoints, by number."""
    return sorted(
        Entry(int(match[1]), datetime.fromisoformat(match[2]), int(match[3]), path)
        for path in paths
        if (match := _NAME.fullmatch(path.name))
    )


def next_path(folder: Path, now: float, examples: int) -> Path:
    number = max((entry.number for entry in history(folder)), default=0) + 1
    time = datetime.fromtimestamp(now, UTC)
    return folder / "checkpoints" / f"{number:08d}-{time:%Y%m%dT%H%M%SZ}-{examples}.safetensors"


def thin(folder: Path, options: HistoryOptions) -> None:
    """Delete the checkpoints that are not worth keeping, and the temporary files that crashes leave."""
    kept = {entry.path for entry in worth_keeping(history(folder), options)}
    for path in (folder / "checkpoints").iterdir():
        if path not in kept and (_NAME.fullmatch(path.name) or path.suffix == ".tmp"):
            path.unlink()


def worth_keeping(
    entries: Sequence[Entry],
    options: HistoryOptions,
    size: Callable[[Entry], int] = lambda entry: entry.path.stat().st_size,
) -> list[Entry]:
    """The latest, and the first of each recent hour and day that has any. Oldest first."""
    kept = set(entries[-options.keep_recent :])
    for seconds, count in ((3600, options.keep_hourly), (86400, options.keep_daily)):
        firsts = {entry.time.timestamp() // seconds: entry for entry in reversed(entries)}
        kept.update(list(firsts.values())[:count])
    ordered = sorted(kept)
    sizes = list(map(size, ordered))
    while len(ordered) > 2 and sum(sizes) > options.keep_mb << 20:
        # The one closest in time to its predecessor goes, so what is left still reaches far back.
        crowded = min(range(len(ordered) - 2), key=lambda i: _spacing(ordered, i))
        del ordered[crowded], sizes[crowded]
    return ordered


def _spacing(entries: Sequence[Entry], index: int) -> float:
    return (entries[index].time - entries[index - 1].time).total_seconds() if index else float("inf")
