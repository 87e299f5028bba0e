"""Return to an earlier checkpoint, and replay the log from there or skip ahead in it."""

import json
from datetime import datetime
from pathlib import Path

from online_sgd.errors import Error, SettingsError

from ..history import Entry, history
from ..report import table
from ..settings import RollbackOptions
from ..sources import Positions, Start, embedded, followed, lines
from ..state import State, read


def main(options: RollbackOptions) -> None:
    entries = history(options.state)
    if not entries:
        raise Error(f"no checkpoint in {options.state}")
    if options.to is None:
        rows = [(str(entry.number), f"{entry.time:%Y-%m-%dT%H:%M:%SZ}", entry.examples) for entry in entries]
        print(table([("checkpoint", "time", "examples"), *rows]))
        return
    with State(options.state) as state:
        entry = _choose(history(options.state), options.to)
        saved = read(entry.path)
        # Whatever can fail comes before the first change.
        skipped = None if options.skip_to is None else _skip(saved.positions, options.skip_to, options)
        state.set_aside("undone", after=entry.path)
        if skipped:
            if saved.model.join and skipped != saved.positions:
                saved.model.join.jump()
            state.save(saved.model, skipped)
    then = f"resume the log at {json.dumps(skipped)}" if skipped else "replay the log from there"
    print(f"Back at checkpoint {entry.number}, with {entry.examples:,} examples. The next run will {then}.")


def _choose(entries: list[Entry], to: int | datetime | str) -> Entry:
    if isinstance(to, datetime):
        entries = [entry for entry in entries if entry.time <= to]
    elif to != "latest":
        entries = [entry for entry in entries if entry.number == to]
    if not entries:
        raise Error(f"--to {to} matches no checkpoint; leave --to out to list them")
    return entries[-1]


def _skip(saved: Positions, to: int | Start, options: RollbackOptions) -> Positions:
    kind = saved.get("source")
    if kind == "kafka":
        return _skip_in_topics(saved, to, options)
    if kind not in (followed.KIND, embedded.KIND):
        raise SettingsError("--skip-to needs a checkpoint of `run`; after `learn`, give `run` its --start")
    if isinstance(to, datetime):
        raise SettingsError("--skip-to takes a time only for a topic; give a number of lines, or latest")
    line = to if isinstance(to, int) else {"earliest": 0, "latest": None}[to]
    folder = embedded.folder_in(options.state)
    path = Path(saved["path"]) if kind == followed.KIND else embedded.segment_path(folder, saved["segment"])
    # Only in a log that was replaced are the earlier lines new ones.
    if line is not None and line < saved["line"] and lines.holds(path, lines.Cursor.of(saved)):
        if to == "earliest":
            return saved
        raise Error(f"--skip-to {to} would learn lines twice: the checkpoint is at {saved['line']}")
    return followed.positions_at(path, line) if kind == followed.KIND else embedded.positions_at(folder, line)


def _skip_in_topics(saved: Positions, to: int | Start, options: RollbackOptions) -> Positions:
    from ..sources.kafka.source import positions_at

    if not options.kafka:
        raise SettingsError("--skip-to needs --kafka, to look up the topic's offsets")
    records, labels, *_ = [*list(saved["topics"]), None]
    topics = {"topic": options.topic or records, "label_topic": options.label_topic or labels}
    wanted = positions_at(options.model_copy(update=topics), to)
    # A partition that is already past the place stays where it is, or its records would be learned twice.
    for name, topic in wanted["topics"].items():
        before = saved["topics"].get(name, {})
        if before.get("id") == topic["id"]:
            for partition, offset in before["offsets"].items():
                topic["offsets"][partition] = max(offset, topic["offsets"].get(partition, 0))
    return wanted
