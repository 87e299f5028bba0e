"""`online-sgd fit`: solve a finite file to optimality."""

import json
import logging
from contextlib import ExitStack

from online_sgd.errors import Error
from online_sgd.solvers.fitting import Fitting

from .. import report
from ..files.ledger import Ledger
from ..files.pieces import Mark
from ..files.progress import progress
from ..files.reader import Reader
from ..files.roles import Roles
from ..settings import FitOptions
from ..skips import Skips
from ..state import State, history, new_model

log = logging.getLogger(__name__)


def main(options: FitOptions) -> None:
    model = new_model(options.given)
    fitting = Fitting(model, options)
    with ExitStack() as stack:
        state = stack.enter_context(State(options.state)) if options.state else None
        if state and history(state.folder):
            raise Error(f"{state.folder} already holds a model, and fit starts afresh: give another --state")
        reader = stack.enter_context(Reader(options.file, options, Roles.of(dict(model.settings))))
        ledger = Ledger({}, reader, as_new=False)
        positions = ledger.positions(_read(reader, fitting))
        report.Warnings().check(model)
        with progress(reader) as show:
            solution = fitting.solve(
                lambda epoch, objective: show(f"epoch {epoch}, objective {objective:.9g}")
            )
        if state:
            state.save(model, positions)
    if not solution.converged:
        log.warning("%s; raise --epochs or --tolerance, add --l2, or try another --solver", solution)
    fit = {
        name: getattr(solution, name) for name in ("solver", "converged", "epochs", "objective", "residual")
    }
    summary = model.summary() | {"positions": positions, "fit": fit | solution.constants}
    # No example was scored before it was learned, so there are no metrics to show.
    text = report.describe(summary | {"recent": {}, "metrics": {}})
    print(json.dumps(summary) if options.as_json else f"{solution}\n\n{text}")


def _read(reader: Reader, fitting: Fitting) -> Mark:
    """Add the whole file, and return where it ends."""
    model, skips, end = fitting.model, Skips(), Mark()
    with progress(reader) as show:
        for block in filter(None, reader.blocks(model.settings)):
            rejects, end = block.rejects(fitting.add(block.batch)), block.mark
            skips.add(rejects, reader.locate)
            model.skipped += len(rejects)
            show(f"{model.examples:,} examples")
    skips.flush()
    if not model.examples:
        why = (
            f"all {model.skipped} records are bad, such as {skips.latest[-1]}"
            if model.skipped
            else "no records"
        )
        raise Error(f"nothing to fit in {reader.name}: {why}")
    return end
