"""JSON Lines. The decoder does the parsing."""

import codecs
from collections.abc import Callable, Iterator
from functools import partial

from online_sgd.errors import Error

from .pieces import Piece
from .text import Text


class JsonLines(Text):
    def pieces(self, start: int) -> Iterator[Callable[[], Piece]]:
        for data, numbers, mark in self.after(start, self.blocks()):
            if numbers.start == 1:
                self._check_start(data)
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
