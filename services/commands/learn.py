"""`online-sgd learn`: one pass over a file."""

import json
import logging
import signal
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from online_sgd import Model
from online_sgd.errors import DivergedError, Error

from .. import report
from ..clock import require_clock
from ..files.curve import Curve
from ..files.ledger import Ledger
from ..files.progress import progress
from ..files.reader import Block, Reader
from ..files.roles import Roles
from ..settings import LearnOptions
from ..skips import Skips
from ..sources import Positions
from ..state import State, new_model

log = logging.getLogger(__name__)


def main(options: LearnOptions) -> None:
    with ExitStack() as stack:
        state = stack.enter_context(State(options.state, options)) if options.state else None
        model, positions = state.resume(options.given) if state else (new_model(options.given), {})
        require_clock(model.settings)
        reader = stack.enter_context(Reader(options.file, options, Roles.of(dict(model.settings))))
        job = Pass(model, reader, state, positions, options)
        job.run()
    summary = model.summary() | {"positions": job.positions()}
    print(json.dumps(summary) if options.as_json else report.describe(summary))
    if job.curve and job.learned:
        job.curve.draw(options.file.name if reader.rereadable else reader.name)
    elif job.curve:
        log.warning("nothing new was learned, so there is no curve to draw")


class Pass:
    def __init__(
        self, model: Model, reader: Reader, state: State | None, positions: Positions, options: LearnOptions
    ) -> None:
        self.curve = Curve(model, options.plot) if options.plot else None
        self.learned = self._accepted = 0
        self._model = model
        self._reader = reader
        self._state = state
        self._options = options
        self._ledger = Ledger(positions, reader, options.as_new)
        self._mark = self._ledger.start
        self._saved = self._mark, model.examples
        self._saved_at = time.monotonic()
        self._skips = Skips()
        self._warnings = report.Warnings()

    def positions(self) -> Positions:
        return self._ledger.positions(self._mark)

    def run(self) -> None:
        try:
            self._follow()
        except DivergedError:
            raise
        except Error:
            self._save()
            raise
        finally:
            self._skips.flush()
        if not self._is_sound():
            raise Error(self._why_nothing())
        self._warnings.check(self._model)
        if self._model.join and (silence := self._model.join.silence()):
            log.warning("%s", silence)

    def _follow(self) -> None:
        with _stop_requests() as stops, progress(self._reader, self._status) as show:
            for block in self._reader.blocks(self._model.settings, self._mark.offset):
                if block:
                    self._learn(block)
                    show()
                if stops:
                    self._save()
                    raise Error(
                        f"stopped by {stops[0].name} after {self.learned} examples; {self._how_to_go_on()}"
                    )
                if time.monotonic() - self._saved_at >= self._options.checkpoint_seconds:
                    self._save()
                    self._warnings.check(self._model)
            self._flush()
            self._save()

    def _flush(self) -> None:
        before = self._model.examples
        self._model.flush()
        self.learned += self._model.examples - before

    def _learn(self, block: Block) -> None:
        before, learn = self._model.examples, (self.curve or self._model).learn
        refused = [reject for due in self._model.due(block.batch) for reject in learn(due)]
        rejects = block.rejects(refused)
        self._skips.add(rejects, self._reader.locate)
        self._model.skipped += len(rejects)
        self.learned += self._model.examples - before
        self._accepted += len(block.batch) - len(refused)
        self._mark = block.mark

    def _status(self) -> str:
        loss = self._model.vitals().recent.get("loss")
        return f"{self.learned:,} examples" + ("" if loss is None else f", loss {loss:.4g}")

    def _is_sound(self) -> bool:
        """Until a record is accepted, the settings may be wrong, and the position must not pass the file."""
        return bool(self._accepted or self._ledger.start.offset)

    def _save(self) -> None:
        if self._state and (self._mark, self._model.examples) != self._saved and self._is_sound():
            self._state.save(self._model, self.positions())
            self._saved = self._mark, self._model.examples
        self._saved_at = time.monotonic()

    def _why_nothing(self) -> str:
        if not self._skips.counts:
            return f"{self._reader.name} holds no records" + " that pass --where" * bool(
                self._model.settings.where
            )
        reason = self._skips.counts.most_common(1)[0][0]
        skip = next((s for s in self._skips.latest if s.reason == reason), self._skips.latest[0])
        return f"nothing was learned: all {self._skips.counts.total()} records are bad, such as {skip}"

    def _how_to_go_on(self) -> str:
        if not self._state:
            return "nothing is saved without --state"
        return "run the same command to resume" if self._reader.rereadable else "they are saved"


@contextmanager
def _stop_requests() -> Iterator[list[signal.Signals]]:
    """Note signals instead of obeying them, since the model and its position agree only between blocks."""
    received: list[signal.Signals] = []
    handlers = {
        number: signal.signal(number, lambda number, _: received.append(signal.Signals(number)))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield received
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
