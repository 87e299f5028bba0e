"""`online-sgd feed`: publish a file to a topic."""

import logging
import time
from collections.abc import Iterator
from contextlib import closing

from online_sgd.errors import Error

from ..files.messages import messages
from ..files.progress import progress
from ..files.reader import Reader
from ..files.roles import Roles
from ..settings import FeedOptions
from ..sources.kafka.sink import KafkaSink

log = logging.getLogger(__name__)

BURSTS_PER_SECOND = 50


def main(options: FeedOptions) -> None:
    sent = left_out = last = 0
    with (
        Reader(options.file, options, Roles.of(options.given)) as reader,
        closing(KafkaSink(options)) as sink,
        progress(reader, lambda: f"{sent:,} messages") as show,
    ):
        pace = Pace(options.rate)
        try:
            for read in reader.format.pieces(0):
                piece = read()
                for place, why in piece.unreadable.items():
                    log.warning("left out %s: %s", reader.locate(place), why)
                    left_out += 1
                for burst in pace.bursts(messages(piece)):
                    sink.append([message for _, message in burst])
                    sent, last = sent + len(burst), burst[-1][0]
                    show()
        except (Error, KeyboardInterrupt):
            if sent:
                log.warning("the topic holds everything up to %s, and perhaps some more", reader.locate(last))
            raise
    if not sent:
        raise Error(f"{reader.name} holds no {'readable ' if left_out else ''}records")
    print(f"published {sent} messages to {options.topic}" + (f", left out {left_out}" if left_out else ""))


class Pace:
    def __init__(self, rate: float | None) -> None:
        self._rate = rate
        self._due = 0.0

    def bursts(self, messages: list[tuple[int, bytes]]) -> Iterator[list[tuple[int, bytes]]]:
        """Yield the messages in groups, each when it is due."""
        size = max(int(self._rate / BURSTS_PER_SECOND) if self._rate else len(messages), 1)
        for start in range(0, len(messages), size):
            burst = messages[start : start + size]
            if self._rate:
                # A short delay is made up for, but a stall must not be followed by a flood.
                now = time.monotonic()
                self._due = self._due if now - self._due < 0.25 else now
                time.sleep(max(self._due - now, 0))
                self._due += len(burst) / self._rate
            yield burst
