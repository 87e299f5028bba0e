"""`online-sgd feed`: publish a file to a topic."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing

from online_sgd.combinations import flag
from online_sgd.errors import Error

from ..files.messages import messages
from ..files.progress import progress
from ..files.reader import Reader
from ..files.roles import Roles
from ..settings import FeedOptions
from ..sources.kafka.client import UnavailableError
from ..sources.kafka.sink import KafkaSink

log = logging.getLogger(__name__)

BURSTS_PER_SECOND = 50
IN_FLIGHT = 4
# It takes a learner's flags, so that both can be given the same ones. These look as if they would act here.
MISLEADING = "where", "features", "ignore", "label_topic", "schema_registry"

Burst = list[tuple[int, bytes]]  # each message with its place in the file


def main(options: FeedOptions) -> None:
    for name in filter((dict(options) | options.given).get, MISLEADING):
        log.warning("%s is for the learner: feed sends every record whole, as JSON, to --topic", flag(name))
    sent = last = 0
    left_out: list[int] = []
    with (
        Reader(options.file, options, Roles.of(options.given)) as reader,
        closing(KafkaSink(options)) as sink,
        progress(reader, lambda: f"{sent:,} messages") as show,
    ):
        try:
            for burst in _confirmed(sink, _bursts(reader, Pace(options.rate), left_out)):
                sent, last = sent + len(burst), burst[-1][0]
                show()
        except (Error, KeyboardInterrupt):
            if sent:
                log.warning("the topic holds everything up to %s, and perhaps some more", reader.locate(last))
            raise
    if not sent:
        raise Error(f"{reader.name} holds no {'readable ' if left_out else ''}records")
    print(f"published {sent} messages to {options.topic}" + f", left out {len(left_out)}" * bool(left_out))


def _bursts(reader: Reader, pace: "Pace", left_out: list[int]) -> Iterator[Burst]:
    for read in reader.format.pieces(0):
        piece = read()
        for place, why in piece.unreadable.items():
            log.warning("left out %s: %s", reader.locate(place), why)
            left_out.append(place)
        yield from pace.bursts(messages(piece))


def _confirmed(sink: KafkaSink, bursts: Iterator[Burst]) -> Iterator[Burst]:
    """Each burst once the topic holds it. The next few are on their way meanwhile."""
    flying: deque[tuple[Burst, Callable[[], None]]] = deque()

    def land(keep: int) -> Iterator[Burst]:
        while len(flying) > keep:
            burst, confirm = flying.popleft()
            confirm()
            yield burst

    try:
        for burst in bursts:
            flying.append((burst, sink.send([(message, None) for _, message in burst])))
            yield from land(IN_FLIGHT)
    except UnavailableError:
        raise
    except Error:  # the file's fault, so what came before it still counts
        yield from land(0)
        raise
    yield from land(0)


class Pace:
    def __init__(self, rate: float | None) -> None:
        self._rate = rate
        self._due = 0.0

    def bursts(self, messages: Burst) -> Iterator[Burst]:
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
