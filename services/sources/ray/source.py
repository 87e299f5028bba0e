"""The learner's side: ask the readers for parcels, and take only those that begin where the model stands."""

import logging
import time
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from online_sgd.errors import Error
from online_sgd.features.decoder import Decoder
from online_sgd.settings import Settings

from .. import Delivery, Positions, Start
from ..kafka.cursor import Cursor
from ..kafka.settings import KafkaSettings
from ..kafka.source import KafkaSource
from .parcel import weight
from .reader import BUILD, Reader, Report, Share

log = logging.getLogger(__name__)

AHEAD = 2  # parcels asked of each reader. A slow learner asks for no more, which is what holds readers back
# Large parcels cost less for each record, but the learner cannot save or stop in the middle of one.
PARCEL_SECONDS = 0.1
SMALLEST_PARCEL, LARGEST_PARCEL = 256 << 10, 24 << 20
RETRY_SECONDS = 0.5
SILENCE_SECONDS = 30
NODE_CHECK_SECONDS = 2
CLOSE_SECONDS = 1.5  # a reader's last commit to the group waits behind its reads

PLACEMENT = {"num_cpus": 1, "max_restarts": -1, "scheduling_strategy": "SPREAD", "enable_task_events": False}
Actor: Any = ray.remote(Reader).options(**PLACEMENT)


class Line:
    """One reader, and the calls to it that are under way, oldest first."""

    def __init__(self, share: Share, settings: Settings) -> None:
        self.share, self.actor = share, Actor.remote(share, settings, BUILD)
        self.calls: deque[Any] = deque()
        self.lag: dict[str, int] = {}
        self.problem: str | None = None
        self.heard = time.monotonic()
        self.rest_until = 0.0

    def ask(self, cursor: Cursor, saved: Cursor | None, wanted: float) -> None:
        if not self.calls:
            if time.monotonic() < self.rest_until:
                return
            self.actor.open.remote(self.share.of(cursor))
        while len(self.calls) < AHEAD:
            self.calls.append(self.actor.read.remote(saved, wanted))

    def receive(self, cursor: Cursor) -> Report | None:
        """The oldest call's report. Unless it follows on from the cursor, the reader is opened anew."""
        name, self.heard = f"reader {self.share.reader}", time.monotonic()
        try:
            report: Report | None = ray.get(self.calls.popleft())
        except RayError as error:
            cause = str(error).strip().splitlines()
            if isinstance(error, RayTaskError) or getattr(error, "actor_init_failed", False):
                advice = "every node needs the learner's online-sgd, and its certificate files"
                raise Error(f"{name} failed: {cause[-1]}; {advice}") from None
            report = None
        if report and (not report.parcel or report.parcel.begin == self.share.of(cursor)):
            self.lag, self.problem = report.lag or self.lag, report.problem
            return report
        if not self.problem:
            log.warning("lost %s; its partitions resume where the model stands", name)
        self.problem = f"waiting for Ray to restart {name}"
        self.calls.clear()
        self.rest_until = self.heard + RETRY_SECONDS
        return None


class RaySource:
    """To the consumer loop, a KafkaSource. Ray must be connected."""

    def __init__(
        self,
        options: KafkaSettings,
        decoder: Decoder,
        positions: Positions | None,
        start: Start,
        readers: int,
    ) -> None:
        self.problem: str | None = None
        self.lost = 0
        self._options, self._decoder, self._readers = options, decoder, readers
        self._positions = positions
        self._saved = Cursor.load(positions) if positions else None
        self._lines: list[Line] = []
        self._scout = KafkaSource(options, decoder, positions, start)
        self._timeout = 0.0
        self._node_check_due = 0.0
        self._deliveries = self._follow()

    def poll(self, timeout: float) -> Delivery | None:
        self._timeout = timeout
        return next(self._deliveries)

    def lag(self) -> dict[str, int]:
        return {partition: lag for line in self._lines for partition, lag in line.lag.items()}

    def acknowledge(self, positions: Positions) -> None:
        if positions.get("source") == "kafka":
            self._saved = Cursor.load(positions)

    def close(self) -> None:
        self._scout.close()
        if calls := [line.actor.close.remote(self._saved) for line in self._lines]:
            ray.wait(calls, num_returns=len(calls), timeout=CLOSE_SECONDS)

    def _follow(self) -> Iterator[Delivery | None]:
        """Each `yield` ends a poll."""
        while True:
            cursor = yield from self._survey()
            count = min(self._readers, len(cursor.offsets))
            log.info("reading %d partitions with %d readers", len(cursor.offsets), count)
            kafka = {name: getattr(self._options, name) for name in KafkaSettings.model_fields}
            shares = [Share(**kafka, reader=reader, readers=count) for reader in range(count)]
            self._lines = [Line(share, self._decoder.settings) for share in shares]
            yield from self._read(cursor)
            self._lines = []  # Ray ends an actor that nobody refers to
            self._scout = KafkaSource(self._options, self._decoder, self._positions)

    def _survey(self) -> Generator[Delivery | None, None, Cursor]:
        """Settle every partition's start at once. A checkpoint with only some would read the rest from 0."""
        with closing(self._scout) as scout:
            while not scout.lag():
                delivery = scout.poll(self._timeout)
                self.problem = scout.problem
                self._positions = delivery.positions if delivery else self._positions
                yield delivery
        self.lost += scout.lost
        return Cursor.load(self._positions or {})

    def _read(self, cursor: Cursor) -> Iterator[Delivery | None]:
        """Until the topic is another one."""
        turns, wanted = list(self._lines), float(SMALLEST_PARCEL)
        while True:
            for line in turns:
                line.ask(cursor, self._saved, wanted)
            report = None
            if ready := _first_ready(turns, self._timeout):
                # Going to the back of the queue, a fast reader starves no other.
                turns.remove(ready)
                turns.append(ready)
                report = ready.receive(cursor)
            self.problem = next(filter(None, map(_trouble, turns)), None)
            if self.problem:
                self._check_own_node()
            if not report:
                yield None
                continue
            if parcel := report.parcel:
                if parcel.end.ids != cursor.ids:
                    return
                cursor = Cursor(cursor.ids, cursor.offsets | parcel.end.offsets)
                self._positions = cursor.dump()
            if report.lost:
                log.warning("passed over %d offsets that Kafka had deleted (--skip-lost)", report.lost)
                self.lost += report.lost
            delivery, began = parcel and parcel.delivery(cursor.dump()), time.perf_counter()
            yield delivery
            if delivery:
                pace = weight(delivery) / (time.perf_counter() - began)
                wanted = min(max(pace * PARCEL_SECONDS, SMALLEST_PARCEL), LARGEST_PARCEL)
            if report.failure:
                raise report.failure

    def _check_own_node(self) -> None:
        """Without it, no reader is ever heard again, and Ray would leave the learner waiting."""
        if time.monotonic() >= self._node_check_due:
            self._node_check_due = time.monotonic() + NODE_CHECK_SECONDS
            living = {node["NodeID"] for node in ray.nodes() if node["Alive"]}  # type: ignore[no-untyped-call]
            if ray.get_runtime_context().get_node_id() not in living:
                raise Error("the Ray node on this machine has died; start it again, and then the learner")


def _first_ready(lines: list[Line], timeout: float) -> Line | None:
    waiting = {line.calls[0]: line for line in lines if line.calls}
    if not waiting:
        time.sleep(timeout)
        return None
    ready, _ = ray.wait(list(waiting), timeout=timeout)
    return waiting[ready[0]] if ready else None


def _trouble(line: Line) -> str | None:
    silent = time.monotonic() > line.heard + SILENCE_SECONDS
    if silent and line.calls and not ray.wait([line.calls[0]], timeout=0, fetch_local=False)[0]:
        return f"reader {line.share.reader} is not answering; Ray needs a free CPU for each of --readers"
    return line.problem
