"""Each test follows with both clients at once, since a broker takes seconds to come back."""

import threading
from functools import partial

import pytest

from online_sgd.errors import Error
from online_sgd.services.sources.kafka.background import background
from online_sgd.services.sources.kafka.sink import DeadLetters, KafkaSink
from tests.fixtures.broker import CLIENTS
from tests.fixtures.service import wait_until


@pytest.fixture
def kafka_client():
    return "auto"


def follow_with_both(follow, broker, topic):
    return [follow(broker, topic, kafka_client=client, kafka_timeout=1) for client in CLIENTS]


def notice_outage(followers, broker):
    for follower in followers:
        follower.until(lambda source=follower.source: source.problem and broker.address in source.problem)


def test_a_broker_that_is_down_at_start_and_later_killed_is_awaited(own_broker, follow, records):
    topic = own_broker.create_topic(partitions=2)
    own_broker.produce(topic, records(10))
    own_broker.stop()
    followers = follow_with_both(follow, own_broker, topic)
    notice_outage(followers, own_broker)
    own_broker.start()
    for follower in followers:
        follower.read(10)
    own_broker.kill()
    notice_outage(followers, own_broker)
    own_broker.start()
    own_broker.produce(topic, records(10, 20))
    for follower in followers:
        assert sorted(follower.read(20)) == list(range(20))
        follower.connected()


def test_a_frozen_broker_is_reported_and_writes_to_it_fail(own_broker, follow, options, records):
    topic, dead = own_broker.create_topic(), own_broker.create_topic()
    settings = [
        options(own_broker, topic, kafka_client=client, kafka_timeout=0.5, dead_letter_topic=dead)
        for client in CLIENTS
    ]
    sinks, boxes = [KafkaSink(each) for each in settings], [DeadLetters(each) for each in settings]
    for sink in sinks:
        sink.append(records(1))
    followers = [follower.connected() for follower in follow_with_both(follow, own_broker, topic)]
    with own_broker.frozen():
        appends = [background(partial(sink.append, records(1, 2))) for sink in sinks]
        for box in boxes:
            box.send(b"bad", "somewhere", "json", "cut off")
        notice_outage(followers, own_broker)
        for append, box in zip(appends, boxes, strict=True):
            with pytest.raises(Error, match=f'cannot write to topic "{topic}"'):
                append.result()
            with pytest.raises(Error, match="1 dead letters are waiting"):
                box.flush()
    wait_until(lambda: len(own_broker.read(dead)) >= 2)
    for sink, box in zip(sinks, boxes, strict=True):
        sink.append(records(2, 3))
        box.flush()
        sink.close()
        box.close()
    for follower in followers:
        follower.until(lambda labels=follower.labels: labels.count(2) == 2)


def test_retrying_leaves_no_threads_behind(own_broker, follow):
    def client_threads():
        return {thread for thread in threading.enumerate() if thread.name.startswith("kafka-io")}

    before, seen = client_threads(), set()
    with own_broker.frozen():
        follower = follow(own_broker, "any", kafka_client="kafka-python", kafka_timeout=0.5)
        follower.until(lambda: seen.update(client_threads() - before) or len(seen) >= 2)
        follower.source.close()
        wait_until(lambda: not client_threads() & seen)
