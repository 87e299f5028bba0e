"""The actor: a Kafka source on a share of the partitions. It reads only when asked, and saves nothing."""

import gc
import time
from importlib.metadata import version
from typing import NamedTuple

from online_sgd.errors import Error
from online_sgd.features.batch import RECORD
from online_sgd.features.decoder import Decoder
from online_sgd.settings import Settings

from .. import Delivery
from ..kafka.cursor import Cursor
from ..kafka.settings import KafkaSettings
from ..kafka.source import KafkaSource
from .parcel import Parcel, pack, weight

# Compiled code reads a batch without checks, so both ends must lay it out alike.
BUILD = version("online-sgd"), str(RECORD)
READ_SECONDS = 0.25  # the longest that a record waits for its parcel to fill


class Share(KafkaSettings):
    """Every `readers`th partition, those that are added later included."""

    reader: int
    readers: int

    @property
    def share(self) -> slice:
        return slice(self.reader, None, self.readers)

    def of(self, cursor: Cursor) -> Cursor:
        ours = {key: at for key, at in cursor.offsets.items() if key[1] % self.readers == self.reader}
        return Cursor(cursor.ids, ours)


class Report(NamedTuple):
    parcel: Parcel | None
    lag: dict[str, int]
    lost: int
    problem: str | None
    failure: Error | None  # reading must stop, after the parcel


class Reader:
    def __init__(self, share: Share, settings: Settings, build: tuple[str, str]) -> None:
        if build != BUILD:
            raise Error(
                f"this node has another build of online-sgd ({BUILD[0]}) than the learner ({build[0]})"
            )
        self._share, self._decoder = share, Decoder(settings)
        self._source: KafkaSource | None = None
        # Decoding makes many objects and few cycles, so frequent collections only cost time.
        gc.set_threshold(50_000)
        gc.freeze()

    def open(self, cursor: Cursor) -> None:
        self.close(None)
        self._cursor = cursor
        self._source = KafkaSource(self._share, self._decoder, cursor.dump())

    def read(self, saved: Cursor | None, wanted: float) -> Report | None:
        """Up to about `wanted` bytes. None if it is not open, as after Ray has restarted it."""
        if not (source := self._source):
            return None
        self._acknowledge(saved)
        deliveries: list[Delivery] = []
        size, failure, deadline = 0, None, time.monotonic() + READ_SECONDS
        try:
            while size < wanted and (left := deadline - time.monotonic()) > 0:
                if delivery := source.poll(left):
                    deliveries.append(delivery)
                    size += weight(delivery)
                    if Cursor.load(delivery.positions).ids != self._cursor.ids:
                        break
        except Error as error:
            failure = error
        parcel = None
        if deliveries:
            parcel = pack(deliveries, self._cursor, bool(self._share.dead_letter_topic))
            self._cursor = parcel.end
        lost, source.lost = source.lost, 0
        report = Report(parcel, source.lag(), lost, source.problem, failure)
        if failure:
            self.close(None)
        return report

    def close(self, saved: Cursor | None) -> None:
        if self._source:
            self._acknowledge(saved)
            self._source.close()
            self._source = None

    def _acknowledge(self, saved: Cursor | None) -> None:
        if self._source and saved:
            self._source.acknowledge(self._share.of(saved).dump())
