"""What a label, a weight or an id says."""

import numpy as np

from .. import limits
from ..compiled.struct import Entry, Struct, method
from .batch import CATEGORY, FLAG, NUMBER
from .names import EMPTY
from .roles import ANSWER, NO, YES, Roles
from .tape import BOOLEAN, MOMENT, STRING
from .text import Text


class Labels(Struct):
    """`read` gives NaN for a label that the task cannot use. The text has room for the token."""

    text: Text
    roles: Roles
    regression: bool
    multiclass: bool

    @method
    def number(self, tape: bytes, kind: int, integer: int, number: float, source: int) -> float:
        """A number, or one written as a string; else NaN."""
        if kind == STRING:
            start = self.text.end
            self.text.spell(tape, kind, integer, number, source)
            number, whole = self.text.number(start)
            return number if whole else np.nan
        return np.nan if kind == MOMENT else number

    @method
    def read(self, record: Entry, tape: bytes, kind: int, integer: int, number: float, source: int) -> float:
        text, start = self.text, self.text.end
        if self.multiclass:
            text.spell(tape, kind, integer, number, source)
            name = record.category
            name.key, name.begin, name.end = text.key(EMPTY, start, text.end), start, text.end
            name.kind = CATEGORY if kind == STRING else FLAG if kind == BOOLEAN else NUMBER
            return 0.0 if text.end - start <= limits.NAME_BYTES and not np.isinf(number) else np.nan
        if not self.regression and (kind == STRING or self.roles.positive):
            text.spell(tape, kind, integer, number, source)
            text.lower(start)
            role = self.roles.of(text.key(ANSWER, start, text.end))
            text.end = start
            if role & (YES | NO) or self.roles.positive:
                return 1.0 if role & YES else 0.0
        number = self.number(tape, kind, integer, number, source)
        if self.regression:
            return number if abs(number) <= limits.MAGNITUDE else np.nan
        return 1.0 if number == 1 else 0.0 if number == 0 or number == -1 else np.nan
