"""JSON Lines. The decoder does the parsing."""

import codecs
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import msgspec

from online_sgd.errors import Error

from .doubts import SAMPLE, Doubts
from .origin import Origin
from .pieces import Piece
from .roles import Roles
from .settings import FileSettings
from .text import Text


class JsonLines(Text):
    def __init__(self, origin: Origin, options: FileSettings, roles: Roles) -> None:
        super().__init__(origin, options.encoding)
        self._doubts = Doubts(origin.name, self.unit, roles)

    def pieces(self, start: int) -> Iterator[Callable[[], Piece]]:
        for data, numbers, mark in self.after(start, self.blocks()):
            if numbers.start == 1:
                self._check_start(data)
                self._doubts.check_typed(_first_records(data))
            yield partial(Piece, data, numbers, mark)

    def _check_start(self, data: bytes) -> None:
        """Such files have a few lines that are valid alone, or none, so skipping would hide the cause."""
        if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise Error(f"{self.name} is not UTF-8; give its encoding, such as --encoding utf-16")
        first = data.lstrip().partition(b"\n")[0].strip()
        if first in (b"[", b"{") or (first.startswith(b"[") and first.endswith((b",", b"{"))):
            raise Error(
                f"{self.name} spreads JSON over several lines, but needs one record a line;"
                " convert it with `jq -c '.[]'` if it is one list, or else with `jq -c .`"
            )


def _first_records(data: bytes) -> Iterator[tuple[int, object]]:
    for number, line in enumerate(data.split(b"\n", SAMPLE)[:SAMPLE], 1):
        with suppress(ValueError, RecursionError):  # the decoder reports bad lines
            yield number, msgspec.json.decode(line)
