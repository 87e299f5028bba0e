"""What a state has learned from each file. A file is known by its content, whatever its name."""

import logging
from pathlib import Path

from online_sgd.errors import Error

from ..sources import Positions
from .pieces import Mark
from .reader import Reader

log = logging.getLogger(__name__)


class Ledger:
    def __init__(self, positions: Positions, reader: Reader, as_new: bool) -> None:
        """Find where `reader` resumes: after the longest of its beginnings that the state has learned."""
        if positions and positions["source"] != "file":
            raise Error(
                "this state follows a log for `online-sgd run`, and would lose its place there;"
                " add the records to that log, or give another --state"
            )
        self.start = Mark()
        self._files = list(positions.get("files", []))
        self._unit = reader.format.unit
        self._path = str(Path(reader.name).resolve()) if reader.rereadable else None
        if self._path is None:
            if positions:
                log.info("%s cannot be resumed: all of it is learned as new", reader.name)
            return

        alike = [file for file in self._files if file["unit"] == self._unit]
        present = set(reader.format.marks(sorted({file["offset"] for file in alike})))
        known = [file for file in alike if _mark(file) in present]
        namesakes = [file for file in self._files if file["path"] == self._path]
        if namesakes and not any(file in known for file in namesakes) and not as_new:
            raise Error(
                f"{reader.name} was rewritten: it no longer begins with what this state learned from it."
                " If its records are new ones, give --as-new; if it was corrected, use a new --state"
            )
        if known:
            longest = max(known, key=_mark)
            self.start = _mark(longest)
            self._files = [file for file in self._files if not (file in known and file in namesakes)]
            source = "it" if longest["path"] == self._path else longest["path"]
            log.info("%s: passing over what was already learned from %s", reader.name, source)

    def positions(self, mark: Mark) -> Positions:
        here = {"path": self._path, "unit": self._unit, **mark._asdict()}
        return {
            "source": "file",
            "files": [*self._files, here] if self._path and mark.offset else self._files,
        }


def _mark(file: Positions) -> Mark:
    return Mark(file["offset"], file["checksum"])
