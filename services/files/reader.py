"""Any file of records, as decoded batches."""

from __future__ import annotations

import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

from .csv import Csv
from .jsonl import JsonLines
from .origin import Origin
from .parquet import Parquet
from .pieces import Format, Mark, Piece
from .prefetch import prefetch
from .roles import Roles
from .settings import FileSettings

if TYPE_CHECKING:
    from online_sgd.features.batch import Batch, Reject
    from online_sgd.settings import Settings


class Block(NamedTuple):
    batch: Batch
    places: Sequence[int]  # the line or row of each of the batch's messages
    unreadable: list[Reject]  # rows that never reached the decoder, indexed by place
    mark: Mark

    def rejects(self, more: Sequence[Reject] = ()) -> list[Reject]:
        """Every record left out, with `more` of this batch's, in order and indexed by place."""
        placed = [reject._replace(index=self.places[reject.index]) for reject in (*self.batch.rejects, *more)]
        return sorted(placed + self.unreadable, key=lambda reject: (reject.index, reject.item or 0))


class Reader:
    """Use it in a `with`, which closes the file."""

    def __init__(self, path: Path, options: FileSettings, roles: Roles) -> None:
        self._origin = origin = Origin(path)
        self._passes: list[Generator[Block | None, None, None]] = []
        self.name = origin.name
        self.rereadable = origin.rereadable
        self.labelled = roles.labelled
        self.format: Format
        match options.format or origin.format():
            case "jsonl":
                self.format = JsonLines(origin, options, roles)
            case "csv":
                self.format = Csv(origin, options, roles)
            case "parquet":
                self.format = Parquet(origin, roles)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for blocks in self._passes:
            blocks.close()
        self._origin.close()

    def locate(self, place: int) -> str:
        return f"{self.name} {self.format.unit} {place}"

    def blocks(self, settings: Settings, start: int = 0) -> Iterator[Block | None]:
        """Decoded ahead by other threads. None comes now and then while the input is silent."""
        from online_sgd.features.batch import Reject
        from online_sgd.features.decoder import Decoder

        local = threading.local()

        def decode(read: Callable[[], Piece]) -> Block:
            if not hasattr(local, "decoder"):
                local.decoder = Decoder(settings, labelled=self.labelled)
            content, places, mark, unreadable = read()
            batch = (
                local.decoder.lines(content) if isinstance(content, bytes) else local.decoder.table(content)
            )
            return Block(
                batch, places, [Reject(p, None, "malformed", why) for p, why in unreadable.items()], mark
            )

        self._passes.append(prefetch(partial(decode, read) for read in self.format.pieces(start)))
        return self._passes[-1]
