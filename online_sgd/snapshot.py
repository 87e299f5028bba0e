"""A model as plain data, and back: under its own settings, or under changed ones."""

from typing import Any

import msgspec
import numpy as np

from . import combinations, limits
from .compiled.lanes import LANES
from .compiled.struct import Array, Struct
from .errors import SettingsError
from .features.names import Names
from .features.vocabulary import FIRST_CAPACITY, Move
from .join import queue
from .methods.teams import Team, plan
from .model import Model
from .settings import Settings
from .summary import state

# What was learned would mean something else if one of these changed. Others can, if no shape does.
FIXED = (
    *("task", "positive", "optimizer", "average", "scale", "hidden", "conv", "kernel", "activation", "shape"),
    *("fourier", "bandwidth", "race", "seed", "timezone"),
)
# The arrays whose size does not follow from the settings and the capacity.
FREE_SHAPE = "text", "ledger"
BLOCK = "block."

EMPTY_BYTES = 256 << 20  # the most that a model may take before its first example, beyond the file's size


def _state(model: Model, joined: bool) -> dict[str, tuple[Struct, str]]:
    parts = {**model.learner.parts(), "metrics": model.learner.metrics, "fields": model.fields.learned}
    return state(parts | ({"join": model.join.schedule} if model.join and joined else {}))


def take(model: Model) -> tuple[dict[str, Any], dict[str, Array]]:
    """A header of plain JSON, and the model's own arrays by their paths."""
    learner, drift = model.learner, model.drift
    blocks = model.join.blocks() if model.join else []
    values = {path: getattr(owner, name) for path, (owner, name) in _state(model, bool(blocks)).items()}
    values |= {f"{BLOCK}{index}": block for index, block in enumerate(blocks)}
    header = {
        "settings": model.settings.model_dump(mode="json"),
        "teams": learner.teams,
        "outputs": learner.outputs,
        "skipped": model.skipped,
        "drifts": [drift.count, drift.found],
        "scalars": {path: value for path, value in values.items() if not isinstance(value, np.ndarray)},
    }
    return header, {path: value for path, value in values.items() if isinstance(value, np.ndarray)}


def _check_size(settings: Settings, teams: list[Team], capacity: int, outputs: int, size: int) -> None:
    """Refuse a header that asks for more memory than its arrays account for, before any is allocated."""
    if not 1 <= outputs <= max(limits.CLASSES, limits.OUTPUTS) or not 1 <= len(teams) <= 64:
        raise ValueError("its number of outputs or of members is out of range")
    if capacity < FIRST_CAPACITY or not all(0 < len(t.runners) <= LANES and t.block >= 0 for t in teams):
        raise ValueError("its members or its vocabulary have impossible sizes")
    saved = sum(team.build(settings).bytes(capacity, outputs) for team in teams)
    empty = sum(team.build(settings).bytes(FIRST_CAPACITY, 1) for team in plan(settings, 1, 1, 1))
    if saved + 8 * capacity * settings.fourier > 2 * size or empty > size + EMPTY_BYTES:
        raise ValueError("its arrays are too small for its settings")


def restore(header: dict[str, Any], arrays: dict[str, Array], settings: dict[str, Any]) -> Model:
    """Build an empty model of the saved size, and give it only values of the shapes that it has."""
    teams, outputs = msgspec.convert((header["teams"], header["outputs"]), tuple[list[Team], int])
    capacity, size = len(arrays["encoder.vocabulary.names.keys"]), sum(a.nbytes for a in arrays.values())
    _check_size(Settings.read(settings), teams, capacity, outputs, size)
    model = Model(**settings)
    learner = model.learner
    learner.encoder.resize(Move(np.arange(1), capacity))
    learner.encoder.classes.resize(np.arange(0), len(arrays["encoder.classes.keys"]), 0)
    learner.recruit(teams, outputs)
    values = {**header["scalars"], **arrays}
    blocks = [values.pop(f"{BLOCK}{index}") for index in range(sum(key.startswith(BLOCK) for key in values))]
    places = _state(model, bool(blocks))
    if places.keys() != values.keys():
        raise ValueError(f"it differs from its settings in {sorted(places.keys() ^ values.keys())}")
    for path, (owner, name) in places.items():
        empty, value = np.asarray(getattr(owner, name)), np.asarray(values[path])
        queued = isinstance(owner, queue.Queue) and name in queue.COLUMNS
        free = (name in FREE_SHAPE or queued) and empty.ndim == value.ndim
        if empty.dtype != value.dtype or (empty.shape != value.shape and not free):
            raise ValueError(
                f"{path} is {value.dtype}{list(value.shape)}, not {empty.dtype}{list(empty.shape)}"
            )
        if not value.ndim and value.dtype.kind == "i" and not 0 <= value < 2**62:
            raise ValueError(f"{path} is out of range")
        # A column serves as it is if it starts on a cache line. To copy it would touch its spare pages.
        ready = (
            name in owner.marked("column") and value.flags.writeable and not value.ctypes.data % (8 * LANES)
        )
        if value.ndim and not (free or ready):
            empty[...] = value
        else:
            setattr(owner, name, values[path])
    for owner, name in places.values():
        if isinstance(owner, Names) and name == "count":
            owner.reindex()
    learner.check()
    if model.join:
        model.join.restore(learner, blocks)
    model.skipped, (model.drift.count, model.drift.found) = msgspec.convert(
        (header["skipped"], header["drifts"]), tuple[int, tuple[int, list[int]]]
    )
    model.drift.skip_to(learner.metrics)
    return model


def refit(model: Model, given: dict[str, Any]) -> Model:
    """The same learned state under changed settings. It shares the model's arrays."""
    saved = model.settings.own()
    fixed = {name: value for name, value in given.items() if name in FIXED}
    changes = [
        name
        for name, value in fixed.items()
        if (tuple(value) if isinstance(value, list) else value) != saved[name] and str(value) != saved[name]
    ]
    if not changes:
        try:
            settings = Settings.read(saved | given).own()
        except SettingsError as error:
            raise SettingsError(f"with the checkpoint's settings: {error}") from None
        changes = [name for name in saved if settings[name] != saved[name]]
        if not changes:
            return model
        try:
            return restore(*take(model), settings)
        except ValueError:
            changes = [
                name for name in changes if len(changes) == 1 or not _fits(model, name, settings[name])
            ] or changes
    listed = ", ".join(
        f"{combinations.flag(name)} {given.get(name)!r} (it has {saved[name]!r})" for name in changes
    )
    raise SettingsError(f"the checkpoint does not fit {listed}: leave those out, or use another state folder")


def _fits(model: Model, name: str, value: Any) -> bool:
    try:
        restore(*take(model), model.settings.own() | {name: value})
    except ValueError:
        return False
    return True
