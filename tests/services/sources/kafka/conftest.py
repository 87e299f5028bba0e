import json
import time

import pytest

from online_sgd.features.decoder import Decoder
from online_sgd.services.sources.kafka.settings import KafkaSettings
from online_sgd.services.sources.kafka.source import KafkaSource
from online_sgd.settings import Settings


class Follower:
    """Polls a source as the consumer loop does, and keeps what it delivers."""

    def __init__(self, options, positions, start):
        self.source = KafkaSource(options, Decoder(Settings(task="regression")), positions, start)
        self.positions = positions
        self.labels, self.places, self.sizes = [], [], []

    def until(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline, f"gave up after {len(self.labels)}: {self.source.problem}"
            if delivery := self.source.poll(0.02):
                indexes = range(len(delivery.batch))
                self.labels += [json.loads(delivery.original(index))["y"] for index in indexes]
                self.places += map(delivery.locate, indexes)
                self.sizes.append(sum(len(delivery.original(index)) for index in indexes))
                self.positions = json.loads(json.dumps(delivery.positions))
        return self

    def read(self, count):
        """The labels so far, once there are at least that many."""
        return self.until(lambda: len(self.labels) >= count).labels

    def connected(self):
        return self.until(lambda: self.source.lag() and self.positions and not self.source.problem)

    def offsets(self):
        [topic] = self.positions["topics"].values()
        return topic["offsets"]


@pytest.fixture
def options(kafka_client):
    def make(broker, topic, **settings):
        return KafkaSettings(
            **{"kafka": broker.address, "topic": topic, "kafka_client": kafka_client} | settings
        )

    return make


@pytest.fixture
def follow(options):
    followers = []

    def make(broker, topic, positions=None, start="earliest", **settings):
        followers.append(Follower(options(broker, topic, **settings), positions, start))
        return followers[-1]

    yield make
    for follower in followers:
        follower.source.close()


@pytest.fixture
def records():
    """Like `range`, but each number is the label of a record."""
    return lambda *bounds, pad=0: [b'{"x": {"a": 1}, %s"y": %d}' % (b" " * pad, y) for y in range(*bounds)]
