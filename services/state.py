"""The state folder: loading its newest sound checkpoint, and saving the next under a lock."""

from __future__ import annotations

import logging
import shutil
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

from filelock import FileLock, Timeout

from online_sgd import Model, checkpoint
from online_sgd.errors import CheckpointError, Error, SettingsError

from .history import history, next_path, thin
from .settings import HistoryOptions
from .sources import Positions

log = logging.getLogger(__name__)


class Saved(NamedTuple):
    model: Model
    positions: Positions
    time: float  # seconds since 1970
    path: Path


def read(path: Path) -> Saved:
    try:
        model, progress = checkpoint.read(path)
    except CheckpointError as error:
        raise CheckpointError(f"cannot load {path}: {error}") from None
    return Saved(model, progress.get("positions", {}), progress.get("time", 0.0), path)


def load(state: Path) -> Saved:
    """The newest sound checkpoint of a folder, or the one file named. It needs no lock."""
    if state.is_file():
        return read(state)
    entries = history(state)
    if not entries:
        raise Error(f"no checkpoint in {state}; `online-sgd learn` and `run` write them, given --state")
    for entry in reversed(entries):
        try:
            saved = read(entry.path)
        except CheckpointError as error:
            log.error("%s", error)
        else:
            if entry != entries[-1]:
                log.error("falling back to checkpoint %d, at %d examples", entry.number, entry.examples)
            return saved
    raise CheckpointError(
        f"every checkpoint in {state} is damaged; restore a copy, or remove the folder to start untrained"
    )


def new_model(given: Mapping[str, Any]) -> Model:
    if "task" not in given:
        raise SettingsError("--task is required for a new model: regression, binary or multiclass")
    return Model(**given)


class State:
    """The writer's side of a state folder. `with` holds its lock."""

    def __init__(
        self, folder: Path, options: HistoryOptions | None = None, clock: Callable[[], float] = time.time
    ) -> None:
        """Without `options`, no checkpoint is ever thinned out."""
        self.folder = folder
        # Of the latest checkpoint:
        self.saved_at = 0.0
        self.examples = 0
        self.positions: Positions = {}
        self._options = options
        self._oldest: dict[Path, Positions] = {}
        self._clock = clock
        self._lock = FileLock(folder / "lock", timeout=0, thread_local=False)

    def __enter__(self) -> Self:
        try:
            (self.folder / "checkpoints").mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
        except Timeout:
            raise Error(f"another learner is using {self.folder}; stop it, or give another --state") from None
        except OSError as error:
            raise Error(f"--state {self.folder} must be a writable folder: {error.strerror}") from None
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def resume(self, given: Mapping[str, Any]) -> tuple[Model, Positions]:
        """The saved model under the settings that the user gave; or a new one, with empty positions."""
        if not history(self.folder):
            model = new_model(given)
            log.info("no checkpoint in %s: starting an untrained model", self.folder)
            return model, {}
        model, self.positions, self.saved_at, path = load(self.folder)
        self.examples = model.examples
        if model.examples or given.items() <= model.settings.own().items():
            if model.settings.delay and given.get("delay", model.settings.delay) == 0:
                model.flush()
            model.reconfigure(**given)
            log.info("resuming from %s, at %d examples", path, model.examples)
        else:
            # Typically a mended --target. Nothing was learned, so the skipped records get another chance.
            model, self.positions = new_model({**model.settings.own(), **given}), {}
            log.warning("starting afresh with the new settings, since %s has learned nothing", path)
        self.set_aside("damaged", after=path)
        return model, self.positions

    def oldest_positions(self) -> Positions:
        """How far back a rollback can reach in the log. Empty if that is not known."""
        path = history(self.folder)[0].path
        if path not in self._oldest:
            self._oldest = {path: {}}
            with suppress(CheckpointError):
                self._oldest[path] = read(path).positions
        return self._oldest[path]

    def save(self, model: Model, positions: Positions) -> None:
        """Write a checkpoint, then thin the history. On OSError, the earlier ones are untouched."""
        now = self._clock()
        data = checkpoint.pieces(model, {"positions": positions, "time": now})
        checkpoint.write(next_path(self.folder, now, model.examples), *data)
        self.saved_at, self.examples, self.positions = now, model.examples, positions
        if self._options:
            thin(self.folder, self._options)

    def set_aside(self, label: str, after: Path | None) -> None:
        """Move the checkpoints after one, or all, to the folder `label`, which holds only the last lot."""
        paths = [entry.path for entry in history(self.folder)]
        if newer := paths[paths.index(after) + 1 if after else 0 :]:
            aside = self.folder / label
            shutil.rmtree(aside, ignore_errors=True)
            aside.mkdir()
            for path in reversed(newer):
                path.rename(aside / path.name)
            log.warning("moved %d checkpoints to %s", len(newer), aside)
