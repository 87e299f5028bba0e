"""What the settings say about each field, in a table that compiled code can look keys up in."""

import itertools
import re

import numpy as np

from ..compiled.struct import Array, Struct, inline, method
from ..settings import Settings
from .names import ABSENT, EMPTY, Names, absorb

# A field inherits the roles of the objects around it, except PARENT: that a setting names a field inside it.
# From CROSS up, two bits for each cross.
WANTED, IGNORED, FEATURES, LABEL, WEIGHT, ID, TIME, FILTER = (1 << bit for bit in range(8))
PARENT, NUMERIC, CATEGORICAL, TEXT, YES, NO, CROSS = (1 << bit for bit in range(8, 15))
# Keys start from these in place of EMPTY, so that a feature called "y" is not the label.
ENVELOPE, ANSWER = 1, 2


def _spellings(value: str) -> set[str]:
    """A setting's value as it is, and as Text spells the number or the boolean that it may stand for."""
    if value.lower() in ("true", "false"):
        return {value, value.lower()}
    if re.fullmatch(r"-?\d+\.\d+", value):
        return {value, value.rstrip("0").rstrip(".")}
    return {value}


class Roles(Struct):
    names: Names
    roles: Array
    root: int  # the key that top-level names start from, and their role
    root_role: int
    filters: int  # one bit for each field of --where
    crosses: int
    positive: bool  # whether any label but the YES is a 0

    def __init__(self, settings: Settings) -> None:
        flat = settings.target is not None
        everything = 0 if settings.features else WANTED
        self.root, self.root_role = (EMPTY, everything) if flat else (ENVELOPE, 0)
        self.crosses, self.positive = len(settings.cross), settings.positive is not None
        entries = [(EMPTY, settings.target, LABEL)] if settings.target is not None else []
        if not flat:
            entries += [
                (ENVELOPE, "x", FEATURES | everything),
                (ENVELOPE, "y", LABEL),
                (ENVELOPE, "weight", WEIGHT),
            ]
        for role, names in (
            (WANTED, settings.features),
            (IGNORED, settings.ignore),
            (NUMERIC, settings.numeric),
            (CATEGORICAL, settings.categorical),
            (TEXT, settings.text),
        ):
            entries += [(EMPTY, name, role) for name in names]
        operands = (name for cross in settings.cross for name in cross.split(":"))
        entries += [(EMPTY, name, CROSS << bit) for bit, name in enumerate(operands)]
        filters = list(dict.fromkeys(condition.partition("=")[0] for condition in settings.where))
        self.filters = (1 << len(filters)) - 1
        for root in {EMPTY, self.root}:
            special = (settings.weight, WEIGHT), (settings.id, ID), (settings.time_field, TIME)
            entries += [(root, name, role) for name, role in special if name]
            entries += [(root, name, FILTER) for name in filters]
        entries += [
            (root, name[: dot.start()], PARENT)
            for root, name, _ in entries
            for dot in re.finditer(r"\.", name)
        ]
        for root, condition in itertools.product({EMPTY, self.root}, settings.where):
            name, _, value = condition.partition("=")
            entries += [(root, f"{name}\0{text}", 1 << filters.index(name)) for text in _spellings(value)]
        if settings.positive is None:
            entries += [
                (ANSWER, "true", YES),
                (ANSWER, "yes", YES),
                (ANSWER, "false", NO),
                (ANSWER, "no", NO),
            ]
        else:
            lower = "".join(letter.lower() if letter <= "ÿ" else letter for letter in settings.positive)
            entries += [(ANSWER, text, YES) for text in _spellings(lower)]
        self.names, self.roles = Names(4 * len(entries)), np.zeros(len(entries), np.int64)
        for root, name, role in entries:
            self._add(root, name.encode(), role)

    @method
    def _add(self, key: int, name: bytes, role: int) -> None:
        for at in range(len(name)):
            key = absorb(key, name[at])
        if self.names.find(key) == ABSENT:
            self.names.add(key, 0)
        self.roles[self.names.find(key)] |= role

    @inline
    def of(self, key: int) -> int:
        index = self.names.find(key)
        return 0 if index == ABSENT else int(self.roles[index])
