"""Copy a learner's checkpoints to an object store, and start from there when it is ahead of the disk."""

import logging
import threading
import time
from collections.abc import Callable
from pathlib import Path

from online_sgd import checkpoint
from online_sgd.errors import CheckpointError, Error, SettingsError

from .history import Entry, history, worth_keeping
from .settings import HistoryOptions
from .state import State
from .store import Store, claim_of

log = logging.getLogger(__name__)

LOOK_SECONDS = 0.05
RETRY_SECONDS = 1
CLAIM_SECONDS = 5  # how soon an idle learner hears that another has taken over


class SupersededError(Error):
    """Another learner has claimed the store."""


class Publisher:
    """It runs beside the saver, so a store that hangs never delays a checkpoint on the disk."""

    def __init__(self, store: Store, state: State, options: HistoryOptions) -> None:
        self.problem: str | None = None
        self.failures = 0
        self._store, self._state, self._options = store, state, options
        # What ties the folder to the store: its learner's claim, or the checkpoint that it was filled from.
        self._origin = state.folder / "origin"
        self._claim = ""
        self._published: Path | None = None
        self._finishing = threading.Event()

    def catch_up(self) -> None:
        """Before the state is resumed, give it the store's model if another learner published last."""
        entries = self._store.entries()
        if not entries:
            return
        if history(self._state.folder):
            origin = self._origin.read_text() if self._origin.exists() else ""
            claim, _, copied = origin.partition("/")
            if claim not in self._store.claims():
                raise SettingsError(
                    f"{self._store.url} holds another model than {self._state.folder}. Give an empty "
                    "--state to go on from the store's model, or another --publish to keep this one"
                )
            if origin == entries[-1].path.as_posix() if copied else claim >= claim_of(entries[-1]):
                return
        entry, data = self._newest_sound(entries)
        # In this order, a crash leaves either the old folder or an empty one.
        self._state.set_aside("superseded", after=None)
        checkpoint.write(self._origin, entries[-1].path.as_posix().encode())
        checkpoint.write(self._state.folder / "checkpoints" / entry.path.name, data)
        log.info("fetched checkpoint %d from %s", entry.number, self._store.url)

    def claim(self) -> None:
        """Take the store over. That stops any other learner, so first be sure that this one can start."""
        self._claim = self._store.claim()
        checkpoint.write(self._origin, self._claim.encode())
        log.info("publishing to %s under the claim %s", self._store.url, self._claim)

    def run(self, clock: Callable[[], float] = time.monotonic) -> None:
        """Until `finish`. Raise SupersededError once another learner has taken over."""
        due, saved_at = 0.0, 0.0
        while not self._finishing.wait(LOOK_SECONDS):
            if clock() >= due or (self._state.saved_at != saved_at and not self.problem):
                saved_at = self._state.saved_at
                self.step()
                due = clock() + (RETRY_SECONDS if self.problem else CLAIM_SECONDS)
        self.step()

    def finish(self) -> None:
        """Have `run` publish the last checkpoint and return."""
        self._finishing.set()

    @property
    def behind(self) -> bool:
        return self._unpublished() is not None

    def step(self) -> None:
        try:
            self._check_claim()
            if path := self._unpublished():
                self._store.write(self._claim, path.name, path.read_bytes())
                self._published = path
                self._thin()
        except SupersededError:
            raise
        except (Error, OSError) as error:
            self.failures += 1
            if not self.problem:
                log.error("%s; checkpoints stay on the disk meanwhile", error)
            self.problem = str(error)
        else:
            if self.problem:
                log.info("checkpoints are being published again")
            self.problem = None

    def _unpublished(self) -> Path | None:
        entries = history(self._state.folder)
        return entries[-1].path if entries and entries[-1].path != self._published else None

    def _check_claim(self) -> None:
        if (latest := max(self._store.claims(), default="")) > self._claim:
            raise SupersededError(
                f"another learner has taken over {self._store.url}, under the claim {latest}; "
                "run one learner for each --publish"
            )

    def _thin(self) -> None:
        entries = self._store.entries()
        # Checked after the listing, so nothing in it can be a later learner's.
        self._check_claim()
        # Numbers repeat after a rollback or a takeover, so the store's own order stands in for them.
        ranked = {entry._replace(number=rank): entry for rank, entry in enumerate(entries)}
        kept = worth_keeping(list(ranked), self._options, lambda entry: self._store.sizes[ranked[entry]])
        for entry in ranked.keys() - kept:
            self._store.remove(ranked[entry])

    def _newest_sound(self, entries: list[Entry]) -> tuple[Entry, bytes]:
        for entry in reversed(entries):
            data = self._store.read(entry)
            try:
                checkpoint.loads(data)
            except CheckpointError as error:
                log.error("cannot load %s from %s: %s", entry.path, self._store.url, error)
            else:
                return entry, data
        raise CheckpointError(f"every checkpoint in {self._store.url} is damaged; restore a copy")
