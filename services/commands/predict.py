"""`online-sgd predict`: one line of JSON for each record of a file."""

import sys
from typing import Any

from online_sgd import Model
from online_sgd.errors import Error
from online_sgd.replies import lines

from .. import report, state
from ..files.progress import progress
from ..files.reader import Block, Reader
from ..files.roles import Roles
from ..settings import PredictOptions
from ..skips import Skips


def main(options: PredictOptions) -> None:
    model = state.load(options.state).model
    skips, predicted = Skips(), 0
    with (
        Reader(options.file, options, Roles.of(dict(model.settings), labelled=False)) as reader,
        progress(reader, lambda: f"{predicted:,} predictions", wanted=not sys.stdout.isatty()) as show,
    ):
        for block in filter(None, reader.blocks(model.settings)):
            sys.stdout.buffer.write(lines(replies(model, block, reader.format.unit)))
            sys.stdout.buffer.flush()
            skips.add(block.rejects(), reader.locate)
            predicted += len(block.batch)
            show()
    skips.flush()
    report.Warnings().check(model)
    if skips.counts and not predicted:
        raise Error(f"all {skips.counts.total()} records are bad, such as {skips.latest[0]}")


def replies(model: Model, block: Block, unit: str) -> list[Any]:
    """A bad record's reply is an error, so that the nth reply always answers the nth record."""
    answers: list[Any] = model.predict(block.batch)
    if not (rejects := block.rejects()):
        return answers
    batch = block.batch
    items = batch.records["item"][: len(batch)].tolist()
    order = [(block.places[message], item) for message, item in zip(batch.messages, items, strict=True)]
    order += [(reject.index, reject.item or 0) for reject in rejects]
    answers += [{"error": reject.detail, unit: reject.index} for reject in rejects]
    return [answers[index] for index in sorted(range(len(order)), key=order.__getitem__)]
