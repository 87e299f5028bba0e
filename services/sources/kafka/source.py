"""Follow a topic from saved positions, through outages, without ever blocking the learner for long."""

from __future__ import annotations

import time
from collections.abc import Generator, Iterator
from concurrent.futures import Future, wait
from contextlib import closing
from typing import TYPE_CHECKING, TypeVar

from online_sgd.errors import SettingsError

from .. import Delivery, Positions
from .background import CLOSE_SECONDS, background
from .client import Fetched, RefusedError, UnavailableError, choose
from .connection import Connection, survey
from .cursor import Cursor, Start, seek
from .settings import KafkaSettings

if TYPE_CHECKING:
    from online_sgd.features.decoder import Decoder

T = TypeVar("T")

# About a millisecond of decoding.
SLICE_BYTES = 256 << 10
SLICE_MESSAGES = 2000
# Clients fetch by name, and would carry their offsets into a recreated topic. Recreating one interrupts
# its records, so those that follow a silence this long are held until the topic's id is confirmed.
SILENCE_SECONDS = 0.1
RETRY_SECONDS = 0.5


class KafkaSource:
    """`start` applies only when there are no `positions`. `lost` counts offsets passed over in gaps."""

    def __init__(
        self, options: KafkaSettings, decoder: Decoder, positions: Positions | None, start: Start = "earliest"
    ) -> None:
        self.problem: str | None = None
        self.lost = 0
        self._client, self._options, self._decoder, self._start = choose(options), options, decoder, start
        self._cursor = Cursor.load(positions) if positions else None
        if self._cursor and self._cursor.ids.keys() != {options.topic}:
            raise SettingsError(
                f'this state follows topic "{", ".join(self._cursor.ids)}", not "{options.topic}"; '
                "correct --topic, or use another --state"
            )
        self._saved = self._cursor
        self._connection: Connection | None = None  # the latest, even once closed
        self._opening: Future[Connection] | None = None
        self._timeout = 0.0
        self._deliveries = self._follow()

    def poll(self, timeout: float) -> Delivery | None:
        self._timeout = timeout
        return next(self._deliveries)

    def lag(self) -> dict[str, int]:
        connection, cursor = self._connection, self._cursor
        if not connection or not cursor:
            return {}
        return {str(key[1]): max(0, end - cursor.offsets.get(key, 0)) for key, end in connection.ends.items()}

    def acknowledge(self, positions: Positions) -> None:
        if positions.get("source") == "kafka":
            self._saved = Cursor.load(positions)

    def close(self) -> None:
        wait([self._hang_up()], CLOSE_SECONDS)

    def _follow(self) -> Iterator[Delivery | None]:
        """Each `yield` ends a poll."""
        while True:
            self._opening = background(self._connect)
            try:
                connection = yield from self._await(self._opening)
                yield from self._read(connection)
            except UnavailableError as fault:
                # Credentials that once worked may be in rotation, and the model is still worth serving.
                if isinstance(fault, RefusedError) and not self._connection:
                    raise
                self.problem = str(fault)
            self._hang_up()
            if self.problem:
                yield from self._await(background(lambda: time.sleep(RETRY_SECONDS)))

    def _connect(self) -> Connection:
        return Connection(self._client, self._options, self._cursor or self._start, lambda: self._saved)

    def _hang_up(self) -> Future[None]:
        opening, self._opening = self._opening, None
        return background(lambda: opening.result().close() if opening else None)

    def _read(self, connection: Connection) -> Iterator[Delivery | None]:
        self._connection = connection
        self.lost += connection.lost
        cursor, count, heard = connection.cursor, 1, 0.0
        if cursor != self._cursor:
            yield self._deliver(Fetched([], [].__getitem__, {}), cursor)
        while not connection.watch.done():
            self.problem = connection.problem
            fetched = connection.reader.fetch(count, self._timeout)
            offsets = cursor.offsets | fetched.offsets
            if offsets == cursor.offsets:
                yield None
                continue
            if time.monotonic() > heard + SILENCE_SECONDS and not (
                yield from self._await(background(connection.unchanged))
            ):
                return
            heard = time.monotonic()
            if sample := fetched.values[::16]:
                size = 1 + sum(map(len, filter(None, sample))) // len(sample)
                count = min(SLICE_MESSAGES, 1 + SLICE_BYTES // size)
            cursor = Cursor(cursor.ids, offsets)
            yield self._deliver(fetched, cursor)
        connection.watch.result()

    def _deliver(self, fetched: Fetched, cursor: Cursor) -> Delivery:
        self._cursor = cursor
        return Delivery(
            self._decoder.messages(fetched.values),
            cursor.dump(),
            lambda index: "topic {} partition {} offset {}".format(*fetched.origin(index)),
            fetched.values.__getitem__,
        )

    def _await(self, future: Future[T]) -> Generator[None, None, T]:
        while not wait([future], self._timeout).done:
            yield None
        return future.result()


def positions_at(options: KafkaSettings, to: Start | int) -> Positions:
    """The positions of every partition at a time, or at an offset or the nearest that it holds."""
    with closing(choose(options).Admin(options)) as admin:
        return seek(admin, survey(admin, options), to).dump()
