"""Which checkpoint a replica should serve: the newest sound one, or the one that it is pinned to."""

import logging
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from online_sgd import Model, checkpoint
from online_sgd.errors import CheckpointError, Error

from ..history import Entry
from ..sources import Positions
from ..store import Folder, Store

log = logging.getLogger(__name__)

# What looks damaged may only be half copied, so it is read again, but not at every look.
REREAD_SECONDS = 10


class Loaded(NamedTuple):
    model: Model
    data: bytes


class Standing(NamedTuple):
    """What a replica serves, and how its following goes."""

    checkpoint: int = 0
    checkpoint_time: float = 0.0
    positions: Positions = {}  # noqa: RUF012
    swaps: int = 0
    problem: str | None = None


class Follower:
    def __init__(
        self, place: str, pin: int | None = None, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.standing = Standing()
        self._store = Store(place) if "://" in place else Folder(Path(place))
        self._place, self._pin, self._clock = place, pin, clock
        self._serving: Entry | None = None
        self._damaged: dict[Entry, tuple[float, str]] = {}  # when to read it again, and what was wrong

    def look(self) -> Loaded | None:
        """A model to swap in, if there is one. Raise Error only if a pinned checkpoint cannot be had."""
        if self._pin and self._serving:
            return None
        problems: list[str] = []
        loaded = None
        try:
            loaded = self._choose(problems)
        except (Error, OSError) as error:
            problems.append(str(error))
        problem = problems[0] if problems else None
        if self._pin and not loaded:
            raise Error(problem)
        if problem != self.standing.problem:
            then = f"serving checkpoint {self.standing.checkpoint}" if self._serving else "waiting"
            log.log(logging.WARNING if problem else logging.INFO, "%s; %s", problem or "up to date", then)
        self.standing = self.standing._replace(problem=problem)
        return loaded

    def _choose(self, problems: list[str]) -> Loaded | None:
        entries = self._store.entries()
        if not entries:
            raise Error(f"no checkpoint in {self._place}")
        if self._pin:
            numbers = ", ".join(str(entry.number) for entry in entries)
            if not (entries := [entry for entry in entries if entry.number == self._pin][-1:]):
                raise Error(f"no checkpoint {self._pin} in {self._place}; it has: {numbers}")
        self._damaged = {entry: fault for entry, fault in self._damaged.items() if self._clock() < fault[0]}
        # After a rollback the newest is older than the one being served, and is followed all the same.
        for entry in reversed(entries):
            if entry == self._serving:
                break
            if entry not in self._damaged and (loaded := self._load(entry)):
                return loaded
            problems.append(self._damaged[entry][1])
        return None

    def _load(self, entry: Entry) -> Loaded | None:
        data = self._store.read(entry)
        try:
            model, progress = checkpoint.loads(data)
        except CheckpointError as error:
            self._damaged[entry] = self._clock() + REREAD_SECONDS, f"cannot load {entry.path}: {error}"
            return None
        self.standing = self.standing._replace(
            checkpoint=entry.number,
            checkpoint_time=progress.get("time", entry.time.timestamp()),
            positions=progress.get("positions", {}),
            swaps=self.standing.swaps + bool(self._serving),
        )
        self._serving = entry
        return Loaded(model, data)
