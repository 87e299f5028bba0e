"""For a join: the partitions of both topics as one log, in order of time.

A record is let through once no partition can still give an older one. A partition that is read to its
end is idle, and is not waited for; so that it has its chance, every record first waits --settle-seconds.
"""

import time
from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Callable, Iterator
from itertools import accumulate, groupby

import numpy as np

from online_sgd.features.batch import LEARN, SCORE
from online_sgd.features.halves import STAMP

from .client import Fetched, Offsets, Partition, Reader
from .settings import KafkaSettings

HELD_BYTES = 64 << 20  # over all partitions; one with more than its share is paused
LEAST_SHARE = 2 << 20
OVERHEAD = 150  # bytes of Python's own for each message


class Lane:
    """What is fetched from one partition, and not yet let through."""

    def __init__(self, partition: Partition, position: int) -> None:
        self.partition, self.position = partition, position
        self.values: list[bytes | None] = []
        self.offsets: list[int] = []
        self.times: list[int] = []
        self.turns: list[int] = []  # the latest time up to each, since a partition keeps its own order
        self.latest = self.bytes = 0
        self.paused = False

    def add(self, values: list[bytes | None], offsets: list[int], times: list[int]) -> None:
        now = round(1000 * time.time())
        # Some have no timestamp; and one from the future would close every window, then stop the clock.
        if min(times) < 0 or max(times) > now:
            times = [min(at, now) if at >= 0 else self.latest or now for at in times]
        self.values += values
        self.offsets += offsets
        self.times += times
        self.turns += list(accumulate(times, max, initial=self.latest))[1:]
        self.latest = self.turns[-1]
        self.bytes += _weigh(values)

    def drop(self, count: int) -> None:
        self.bytes -= _weigh(self.values[:count])
        del self.values[:count], self.offsets[:count], self.times[:count], self.turns[:count]


def _weigh(values: list[bytes | None]) -> int:
    return sum(map(len, filter(None, values))) + OVERHEAD * len(values)


class Merge:
    """`ends` gives where the partitions end: a new dict each time that the broker has been asked."""

    def __init__(
        self,
        reader: Reader,
        offsets: Offsets,
        ends: Callable[[], Offsets],
        options: KafkaSettings,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._reader, self._ends, self._clock, self._settle = reader, ends, clock, options.settle_seconds
        # At equal times, features come first.
        order = sorted(offsets, key=lambda key: (key[0] != options.topic, key[1]))
        self._lanes = {key: Lane(key, offsets[key]) for key in order}
        sides = [SCORE if name == options.topic else LEARN for name, _ in order]
        self._sides = np.array(sides) * bool(options.label_topic)
        self._share = max(HELD_BYTES // len(order), LEAST_SHARE)
        self._surveys = deque([(clock(), ends())])
        self._settled: Offsets = {}
        self._count = 1
        self._ready: Iterator[Fetched] = iter(())

    def fetch(self, count: int, timeout: float) -> Fetched:
        """As a reader's, with `stamps`."""
        self._count = count
        if ready := next(self._ready, None):
            return ready
        self._gather(self._reader.fetch(count, timeout))
        self._ready = self._release()
        return next(self._ready)

    def _gather(self, fetched: Fetched) -> None:
        partitions, offsets, times = fetched.details()
        start = 0
        for partition, run in groupby(partitions):
            part = slice(start, start := start + len(list(run)))
            self._lanes[partition].add(fetched.values[part], offsets[part], times[part])
        for partition, position in fetched.offsets.items():
            lane = self._lanes[partition]
            lane.position = max(lane.position, position)

    def _unsettled(self, lane: Lane) -> int:
        """The index of its first record that has not been in the log long enough."""
        return bisect_left(lane.offsets, self._settled.get(lane.partition, 0))

    def _barrier(self) -> tuple[float, int]:
        """The earliest time, and lane, at which a record may yet have its turn."""
        surveys = self._surveys
        if (ends := self._ends()) is not surveys[-1][1]:
            surveys.append((self._clock(), ends))
        while len(surveys) > 1 and surveys[0][0] + self._settle <= surveys[-1][0]:
            self._settled = surveys.popleft()[1]
        barrier = np.inf, 0
        for rank, (partition, lane) in enumerate(self._lanes.items()):
            if (unsettled := self._unsettled(lane)) < len(lane.offsets):
                barrier = min(barrier, (lane.turns[unsettled], rank))
            elif lane.position < ends[partition]:
                barrier = min(barrier, (lane.latest, rank))
        return barrier

    def _release(self) -> Iterator[Fetched]:
        """What is before the barrier, in at least one slice."""
        until, last = self._barrier()
        values: list[bytes | None] = []
        columns = [np.zeros((4, 0), np.int64)]
        for rank, lane in enumerate(self._lanes.values()):
            before = bisect_right if rank <= last else bisect_left
            if count := before(lane.turns, until, hi=self._unsettled(lane)):
                values += lane.values[:count]
                columns.append(
                    np.array([lane.turns[:count], lane.times[:count], lane.offsets[:count], [rank] * count])
                )
                lane.drop(count)
            if (paused := lane.bytes > self._share / (1 + lane.paused)) != lane.paused:
                lane.paused = paused
                self._reader.pause(lane.partition, paused)
        table = np.hstack(columns)
        order = np.argsort(table[0], kind="stable")
        while len(order) > self._count:
            chosen, order = order[: self._count], order[self._count :]
            yield self._slice(values, table, chosen)
        # Only now may a position pass the transaction markers after a partition's last record.
        positions = {
            key: lane.offsets[0] if lane.offsets else lane.position for key, lane in self._lanes.items()
        }
        yield self._slice(values, table, order)._replace(offsets=positions)

    def _slice(self, values: list[bytes | None], table: np.ndarray, chosen: np.ndarray) -> Fetched:
        _, times, offsets, ranks = table[:, chosen]
        partitions, stamps = list(self._lanes), np.empty(len(chosen), STAMP)
        stamps["time"], stamps["side"] = times / 1000, self._sides[ranks]
        ends = np.zeros(len(partitions), np.int64)
        np.maximum.at(ends, ranks, offsets + 1)
        return Fetched(
            list(map(values.__getitem__, chosen.tolist())),
            lambda index: (*partitions[int(ranks[index])], int(offsets[index])),
            {partition: end for partition, end in zip(partitions, ends.tolist(), strict=True) if end},
            stamps=stamps,
        )
