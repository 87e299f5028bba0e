"""The part of a model's settings that reading a table needs."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from online_sgd.errors import Error

SHOWN_COLUMNS = 30


class Roles(NamedTuple):
    target: str | None = None
    features: Sequence[str] = ()
    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    text: Sequence[str] = ()
    id: str | None = None
    time_field: str | None = None
    labelled: bool = True

    @classmethod
    def of(cls, settings: dict[str, Any], labelled: bool = True) -> Self:
        return cls(**{name: settings[name] for name in cls._fields if name in settings}, labelled=labelled)

    def keeps_text(self, column: str) -> bool:
        return column == self.id or _covers([*self.categorical, *self.text], column)

    def uses(self, column: str) -> bool:
        if column == self.target:
            return self.labelled
        if column in (self.id, self.time_field):
            return True
        return not _covers(self.ignore, column) and (not self.features or _covers(self.features, column))

    def check(self, name: str, columns: Sequence[str]) -> None:
        """Refuse a table that lacks the label. A dotted name may lie inside a column."""
        if self.labelled and self.target and not _covers(columns, self.target):
            raise Error(f"{name} has no column {quote(self.target)} for --target; it has: {show(columns)}")


def quote(text: str) -> str:
    return json.dumps(text if len(text) <= 60 else text[:60] + "…", ensure_ascii=False)


def show(columns: Sequence[str]) -> str:
    more = f" and {len(columns) - SHOWN_COLUMNS} more" if len(columns) > SHOWN_COLUMNS else ""
    return ", ".join(map(quote, columns[:SHOWN_COLUMNS])) + more


def _covers(paths: Sequence[str], name: str) -> bool:
    return any(name == path or name.startswith(path + ".") for path in paths)
