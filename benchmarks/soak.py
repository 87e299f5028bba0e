"""Exactly once under faults: `python -m benchmarks.soak`. Exits 1 unless every check holds.

The model itself is the ledger. Unscaled SGD with a constant step η so small that predictions round to
nothing beside the labels adds exactly η·y to the weight of each record's category. Labels are random whole
numbers, so a category's weight is an exact checksum of which of its records were learned, and how often.
"""

import argparse
import json
import random
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from threading import Event

import httpx
import numpy as np
import psutil
from tqdm import tqdm

from tests.fixtures.broker import CLIENTS, Broker
from tests.fixtures.service import Service

STEP = 2.0**-120
LEDGER = ["--task=regression", "--optimizer=sgd", "--schedule=constant", f"--step={STEP!r}"]
LEDGER += ["--scale=none", "--average=last"]
BUCKETS = 4096
POISON = [b'{"x": {"bucket": "b1"}, "y"', b"\xff\xfe", b'{"x": 5, "y": 1}', b'{"x": {"bucket": "b1"}}', None]
# Kills reset memory, so the records after this share go to one unbroken process, whose memory is judged.
STORM = 0.7
GROWTH = 1.05


class Soak:
    def __init__(self, options, broker, folder):
        self.options, self.broker = options, broker
        self.topic = broker.create_topic("soak", options.partitions)
        self.dead = broker.create_topic("soak.dead")
        rng = np.random.default_rng(options.seed)
        self.labels = rng.integers(1, 2**20, options.records)
        self.poisoned = rng.random(options.records) < options.poison
        self.produced = 0
        self.allowed = 0  # the producer keeps pace with the faults, so that each of them meets traffic
        self.statuses = Counter()
        self.done = Event()
        kafka = [f"--kafka={broker.address}", f"--topic={self.topic}", f"--dead-letter-topic={self.dead}"]
        state = [f"--state={folder / 'state'}", "--checkpoint-seconds=0.5"]
        self.service = Service(["run", *LEDGER, *kafka, *state], folder / "service.log")

    def produce(self):
        """Record i goes to partition i % P, at offset i // P."""
        failures = []
        producer = self.broker.producer(compression_type="lz4", delivery_report_only_error=True)

        def report(error, _):
            failures.append(error)

        while self.produced < self.options.records and not self.done.wait(0.01):
            rows = range(self.produced, min(self.allowed, self.produced + 2000))
            for row, y, bad in zip(
                rows, self.labels[rows].tolist(), self.poisoned[rows].tolist(), strict=True
            ):
                good = b'{"x":{"bucket":"b%d","a":0.%d,"b":-1.5,"c":true},"y":%d}' % (row % BUCKETS, y, y)
                value = POISON[row % len(POISON)] if bad else good
                producer.produce(
                    self.topic, value, partition=row % self.options.partitions, on_delivery=report
                )
            while len(producer) > 50_000 and not self.done.is_set():
                producer.poll(0.01)
            self.produced = rows.stop
        if producer.flush(60) or failures:
            raise RuntimeError(f"the producer failed: {failures[:1]}")

    def predict(self):
        with httpx.Client(base_url=self.service.url, timeout=60, trust_env=False) as http:
            while not self.done.wait(1 / self.options.predictions):
                try:
                    self.statuses[http.post("/predict", json={"x": {"bucket": "b1"}}).status_code] += 1
                except httpx.TransportError:
                    self.statuses["no connection"] += 1

    def release(self, until, seconds):
        """Let records out evenly, and yield as time passes."""
        start, first = time.monotonic(), self.allowed
        while self.allowed < until:
            time.sleep(0.02)
            share = min(1, (time.monotonic() - start) / seconds)
            self.allowed = first + round(share * (until - first))
            if self.service.process.poll() is not None:
                raise RuntimeError(f"the service exited by itself:\n{self.service.log[-4000:]}")
            yield

    def storm(self, pool):
        """The broker restarts in the background, so kills also fall while it is away."""
        options, rng = self.options, random.Random(self.options.seed)
        restart_at = [
            int((index + 0.5) * options.kills / options.restarts) for index in range(options.restarts)
        ]
        restarting = pool.submit(lambda: None)
        for kill in tqdm(range(options.kills), "kill -9"):
            for _ in range(restart_at.count(kill)):
                restarting.result()
                restarting = pool.submit(
                    self.restart_broker, rng.choice([self.broker.stop, self.broker.kill])
                )
            until = int(STORM * options.records * (kill + 1) / options.kills)
            for _ in self.release(until, rng.uniform(0.5, 4)):
                pass
            self.service.kill()
            # Some are killed again before they are ready.
            self.start(rng.choice(CLIENTS), ready=rng.random() < 0.9)
        restarting.result()

    def restart_broker(self, end):
        end()
        self.broker.start()

    def start(self, client, ready=True):
        self.service.start(f"--kafka-client={self.options.client or client}", ready=ready)

    def calm(self):
        """Resident megabytes against records read, until all are."""
        self.service.wait_until(lambda: self.service.status("/readyz") == 200)
        process, memory = psutil.Process(self.service.process.pid), []
        seconds = (self.options.records - self.allowed) / self.options.rate
        for _ in self.release(self.options.records, seconds):
            memory.append(process.memory_info().rss / 2**20)
        self.service.wait_until(lambda: self.read() >= self.options.records, timeout=600)
        return [*memory, process.memory_info().rss / 2**20]

    def read(self):
        topics = self.service.model()["positions"].get("topics", {})
        return sum(sum(topic["offsets"].values()) for topic in topics.values())

    def audit(self, memory):
        """Each check, as its finding and whether that is right."""
        model, good = self.service.model(), np.flatnonzero(~self.poisoned)
        asked = [{"x": {}}, *({"x": {"bucket": f"b{bucket}"}} for bucket in range(BUCKETS))]
        intercept, *sums = (reply["prediction"] / STEP for reply in self.service.predict(asked))
        owed = np.bincount(good % BUCKETS, self.labels[good], BUCKETS)
        wrong = np.count_nonzero(np.subtract(sums, intercept) != owed)
        status = self.service.stop()
        count = self.options.partitions
        bad = {
            f"topic {self.topic} partition {row % count} offset {row // count}"
            for row in np.flatnonzero(self.poisoned)
        }
        letters = [dict(letter.headers())["origin"].decode() for letter in self.broker.read(self.dead)]
        third = -(-len(memory) // 3)
        early, late = np.median(memory[:third]), np.median(memory[-third:])
        answered = self.statuses.keys() - {"no connection"}
        return {
            f"learned {model['examples']:,} of {len(good):,} good records": model["examples"] == len(good),
            f"{wrong} of {BUCKETS} checksums show a record lost or learned twice": wrong == 0,
            f"skipped {model['skipped']:,} of {len(bad):,} poison records": model["skipped"] == len(bad),
            f"{len(letters):,} dead letters name {len(set(letters)):,} records": set(letters) == bad,
            f"predictions by status: {json.dumps(self.statuses)}": answered == {200},
            f"resident: {early:.0f} MB, then {late:.0f} MB; peak {max(memory):.0f} MB": late
            <= GROWTH * early,
            f"exit status {status} on SIGTERM": status == 0,
        }

    def run(self):
        with ThreadPoolExecutor(3) as pool, ExitStack() as stack:
            self.start(CLIENTS[-1], ready=False)
            stack.callback(self.service.kill)
            stack.callback(self.done.set)
            self.service.wait_until(lambda: self.service.status("/readyz") == 200)
            producing, predicting = pool.submit(self.produce), pool.submit(self.predict)
            self.storm(pool)
            memory = self.calm()
            producing.result()
            self.done.set()
            predicting.result()
            return self.audit(memory)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__.splitlines()[0], formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--records", type=int, default=10_000_000, help="messages in all")
    parser.add_argument("--partitions", type=int, default=6, help="of the topic")
    parser.add_argument("--kills", type=int, default=50, help="of the service, with SIGKILL")
    parser.add_argument("--restarts", type=int, default=3, help="of the broker, during the kills")
    parser.add_argument("--poison", type=float, default=0.01, help="the share of bad records")
    parser.add_argument("--predictions", type=float, default=200, help="requests a second, at most")
    parser.add_argument("--rate", type=float, default=50_000, help="records a second after the last kill")
    parser.add_argument("--client", choices=CLIENTS, help="one client; otherwise each start draws its own")
    parser.add_argument("--seed", type=int, default=0, help="of the records and the faults")
    options = parser.parse_args()
    if options.restarts and not options.kills:
        parser.error("--restarts needs at least one kill")
    started = time.monotonic()
    with Broker() as broker, tempfile.TemporaryDirectory(prefix="online-sgd-soak-") as folder:
        findings = Soak(options, broker, Path(folder)).run()
    print(
        f"{options.records:,} records on {options.partitions} partitions, {options.kills} kills and "
        f"{options.restarts} broker restarts in {time.monotonic() - started:.0f} s"
    )
    for finding, right in findings.items():
        print("ok    " if right else "FAILED", finding)
    return 0 if all(findings.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
