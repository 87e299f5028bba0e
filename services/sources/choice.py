"""Which log the options name, and where to begin it."""

from __future__ import annotations

import logging
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, NamedTuple

from online_sgd.errors import SettingsError

from ..clock import require_clock
from . import DeadLetterBox, Positions, Sink, Source, embedded, followed

if TYPE_CHECKING:
    from online_sgd.features.decoder import Decoder

    from ..settings import RunOptions
    from ..state import State

log = logging.getLogger(__name__)

_NAMES = {
    "file": "a file given to `learn` or `fit`",
    "kafka": "a topic (--kafka)",
    followed.KIND: "a followed file (--file)",
    embedded.KIND: "the embedded log",
}


class Log(NamedTuple):
    source: Source
    sink: Sink
    dead_letters: DeadLetterBox | None = None


def open_log(options: RunOptions, state: State, decoder: Decoder, exits: ExitStack) -> Log:
    """Resume the log at the state's positions, or else at --start. `exits` closes it."""
    line = None if options.start == "latest" else 0
    if options.label_topic and not decoder.settings.join_seconds:
        raise SettingsError("--label-topic needs --join-seconds")
    if options.kafka:
        # Importing a client takes time that the other logs need not spend.
        from .kafka.sink import DeadLetters, KafkaSink

        saved = _resumable("kafka", options, state.positions)
        return Log(
            exits.enter_context(closing(_topic(options, decoder, saved, exits))),
            exits.enter_context(closing(KafkaSink(options))),
            exits.enter_context(closing(DeadLetters(options))) if options.dead_letter_topic else None,
        )
    require_clock(decoder.settings)
    if options.file:
        saved = _resumable(followed.KIND, options, state.positions)
        file = followed.FollowedFile(
            options.file, decoder, saved or followed.positions_at(options.file, line)
        )
        return Log(file, file)
    folder = embedded.folder_in(state.folder)
    # An empty log cannot repeat what the model was seeded with, so there is no choice to make.
    seeded = state.positions.get("source", "file") == "file" and not any(
        path.stat().st_size for path in folder.glob("*.jsonl")
    )
    saved = None if seeded else _resumable(embedded.KIND, options, state.positions)
    own = embedded.EmbeddedLog(
        folder, decoder, saved or embedded.positions_at(folder, line), state.oldest_positions
    )
    return Log(own, own)


def _topic(options: RunOptions, decoder: Decoder, saved: Positions | None, exits: ExitStack) -> Source:
    from .kafka.source import KafkaSource
    from .ray.cluster import connected

    start = options.start or "earliest"
    if not options.ray:
        return KafkaSource(options, decoder, saved, start)
    if decoder.settings.join_seconds:
        raise SettingsError(
            "--ray cannot read for a model with --join-seconds: the join takes all partitions in one "
            "order of time, and each reader sees only its own. Leave --ray out"
        )
    exits.enter_context(connected(options, options.state))
    from .ray.source import RaySource

    return RaySource(options, decoder, saved, start, options.readers)


def _resumable(kind: str, options: RunOptions, positions: Positions) -> Positions | None:
    """The saved positions, if they are places in this kind of log."""
    saved = positions.get("source")
    if saved in (kind, None):
        return positions or None
    change = f"the model in {options.state} has learned from {_NAMES.get(saved, saved)}, not {_NAMES[kind]}"
    if options.start is None:
        raise SettingsError(
            f"{change}. To change logs, give --start: earliest learns all of the new one, "
            "even records seen before, and latest only what comes from now on"
        )
    log.warning("%s; beginning the new log at %s", change, options.start)
    return None
