"""Follow a topic from saved positions, through outages, without ever blocking the learner for long."""

from __future__ import annotations

import time
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from online_sgd.errors import SettingsError

from .. import Delivery, Positions, Start
from .avro import Avro
from .background import CLOSE_SECONDS, background
from .client import Fetched, RefusedError, UnavailableError, choose
from .connection import Connection, survey
from .cursor import Cursor, seek
from .merge import Merge
from .settings import KafkaSettings

if TYPE_CHECKING:
    from online_sgd.features.batch import Batch
    from online_sgd.features.decoder import Decoder

T = TypeVar("T")

# Less costs throughput, and more delays predictions, since the client holds the GIL while it hands them over.
SLICE_BYTES = 768 << 10
SLICE_MESSAGES = 4000
# Clients fetch by name, and would carry their offsets into a recreated topic. Recreating one interrupts
# its records, so those that follow a silence this long are held until the topic's id is confirmed.
SILENCE_SECONDS = 0.1
RETRY_SECONDS = 0.5


def _slice_like(values: list[bytes | None]) -> int:
    """How many messages of this size to fetch at once, or 0 if there is no telling."""
    sample = values[::16]
    size = 1 + sum(map(len, filter(None, sample))) // max(len(sample), 1)
    return min(SLICE_MESSAGES, 1 + SLICE_BYTES // size) if sample else 0


class KafkaSource:
    """`start` applies only when there are no `positions`. `lost` counts offsets passed over in gaps."""

    def __init__(
        self, options: KafkaSettings, decoder: Decoder, positions: Positions | None, start: Start = "earliest"
    ) -> None:
        self.problem: str | None = None
        self.lost = 0
        self._client, self._options, self._decoder, self._start = choose(options), options, decoder, start
        self._cursor = Cursor.load(positions) if positions else None
        if self._cursor and list(self._cursor.ids) != options.topics:
            saved, given = ", ".join(self._cursor.ids), ", ".join(options.topics)
            flags = "--topic and --label-topic" if "," in saved + given else "--topic"
            raise SettingsError(
                f'this state follows topic "{saved}", not "{given}"; correct {flags}, or use another --state'
            )
        self._avro = Avro(options) if options.schema_registry else None
        self._saved = self._cursor
        self._connection: Connection | None = None  # the latest, even once closed
        self._opening: Future[Connection] | None = None
        self._timeout = 0.0
        self._decoding = ThreadPoolExecutor(1, "decode")
        self._deliveries = self._follow()

    def poll(self, timeout: float) -> Delivery | None:
        self._timeout = timeout
        return next(self._deliveries)

    def lag(self) -> dict[str, int]:
        connection, cursor = self._connection, self._cursor
        if not connection or not cursor:
            return {}
        return {
            str(number) if name == self._options.topic else f"{name}:{number}": max(
                0, end - cursor.offsets.get((name, number), 0)
            )
            for (name, number), end in connection.ends.items()
        }

    def acknowledge(self, positions: Positions) -> None:
        if positions.get("source") == "kafka":
            self._saved = Cursor.load(positions)

    def close(self) -> None:
        self._decoding.shutdown()  # since the decoder may go to another source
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
        reader = connection.reader
        if self._decoder.settings.join_seconds:
            fetch = Merge(reader, cursor.offsets, lambda: connection.ends, self._options).fetch
        else:
            fetch = reader.fetch
        # What was fetched last is decoded during the next fetch. If that fails, it is read again.
        ahead = self._begin(Fetched([], [].__getitem__, {}), cursor) if cursor != self._cursor else None
        while not connection.watch.done():
            self.problem = connection.problem
            fetched = fetch(count, 0 if ahead else self._timeout)
            due, ahead = ahead, None
            if (offsets := cursor.offsets | fetched.offsets) != cursor.offsets:
                silent = time.monotonic() > heard + SILENCE_SECONDS
                if silent and not (yield from self._await(background(connection.unchanged))):
                    return
                heard, count = time.monotonic(), _slice_like(fetched.values) or count
                ahead = self._begin(fetched, cursor := Cursor(cursor.ids, offsets))
            if due:
                yield from due
            elif not ahead:
                yield None
        connection.watch.result()

    def _begin(self, fetched: Fetched, cursor: Cursor) -> Iterator[Delivery | None]:
        """Start to decode, and return the rest of the delivery."""
        if self._avro:
            return self._deliver(self._decode_avro(self._avro, fetched), fetched, cursor)
        decoding = self._decoding.submit(self._decoder.messages, fetched.values, fetched.stamps)
        return self._deliver(self._await(decoding), fetched, cursor)

    def _deliver(
        self, decoding: Generator[None, None, Batch], fetched: Fetched, cursor: Cursor
    ) -> Iterator[Delivery | None]:
        batch = yield from decoding
        self._cursor = cursor
        yield Delivery(
            batch,
            cursor.dump(),
            lambda index: "topic {} partition {} offset {}".format(*fetched.origin(index)),
            fetched.values.__getitem__,
        )

    def _decode_avro(self, avro: Avro, fetched: Fetched) -> Generator[None, None, Batch]:
        while True:
            try:
                objects, rejects = yield from self._await(background(partial(avro.read, fetched.values)))
                break
            except UnavailableError as fault:  # the registry's, so the connection to Kafka stays
                self.problem = str(fault)
                yield from self._await(background(lambda: time.sleep(RETRY_SECONDS)))
        batch = self._decoder.objects(objects, fetched.stamps)
        batch.rejects = sorted(batch.rejects + rejects, key=lambda reject: reject.index)
        return batch

    def _await(self, future: Future[T]) -> Generator[None, None, T]:
        while not wait([future], self._timeout).done:
            yield None
        return future.result()


def positions_at(options: KafkaSettings, to: Start | int) -> Positions:
    """The positions of every partition at a time, or at an offset or the nearest that it holds."""
    with closing(choose(options).Admin(options)) as admin:
        return seek(admin, survey(admin, options), to).dump()
