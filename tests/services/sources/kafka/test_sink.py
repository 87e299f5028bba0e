from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from online_sgd.errors import Error
from online_sgd.services.sources.kafka import sink as sink_module
from online_sgd.services.sources.kafka.sink import LETTER_BYTES, DeadLetters, KafkaSink


def values(broker, topic):
    return [message.value() for message in broker.read(topic)]


def test_appends_from_many_threads_are_each_written_once(broker, options, records):
    topic = broker.create_topic(partitions=2)
    with closing(KafkaSink(options(broker, topic))) as sink, ThreadPoolExecutor(8) as pool:
        list(pool.map(sink.append, [records(start, start + 10) for start in range(0, 400, 10)]))
        assert sorted(values(broker, topic)) == sorted(records(400))


def test_appends_keep_their_order(broker, options, records):
    topic = broker.create_topic()
    with closing(KafkaSink(options(broker, topic))) as sink:
        for start in range(0, 10_000, 1000):
            sink.append(records(start, start + 1000))
        assert values(broker, topic) == records(10_000)


def test_a_message_that_the_broker_refuses_costs_only_its_append(broker, options, records):
    topic = broker.create_topic()
    with closing(KafkaSink(options(broker, topic))) as sink:
        with pytest.raises(Error, match=r"(?i)too.?large"):
            sink.append(records(1, pad=2_000_000))
        sink.append(records(2))
    assert values(broker, topic) == records(2)


def test_a_missing_topic_is_named(broker, options):
    with pytest.raises(Error, match='topic "absent" not found'):
        KafkaSink(options(broker, "absent", kafka_timeout=1)).append([b"{}"])


def test_dead_letters_carry_their_origin_and_reason(broker, options):
    dead = broker.create_topic()
    with closing(DeadLetters(options(broker, "clicks", dead_letter_topic=dead))) as letters:
        letters.send(b"\xff{", "topic clicks partition 1 offset 7", "json", 'field "é\ud800"')
        letters.send(None, "there", "empty", "no value")
        letters.send(b"x" * 3_000_000, "there", "size", "too long")
        letters.flush()
    first, null, large = broker.read(dead)
    assert first.value() == b"\xff{"
    assert dict(first.headers()) == {
        "origin": b"topic clicks partition 1 offset 7",
        "reason": b"json",
        "detail": 'field "é\\ud800"'.encode(),
    }
    assert null.value() is None
    assert (len(large.value()), dict(large.headers())["original-bytes"]) == (LETTER_BYTES, b"3000000")


def test_dead_letters_past_the_backlog_wait_and_none_is_dropped(broker, options, records, monkeypatch):
    monkeypatch.setattr(sink_module, "BACKLOG_BYTES", 100_000)
    dead = broker.create_topic()
    with closing(DeadLetters(options(broker, "clicks", dead_letter_topic=dead))) as letters:
        for value in records(2000):
            letters.send(value, "there", "json", "cut off")
        assert len(broker.read(dead)) >= 1900
        letters.flush()
    assert values(broker, dead) == records(2000)


@pytest.fixture(autouse=True)
def _patient_flush(monkeypatch):
    """A busy machine may take seconds to connect."""
    monkeypatch.setattr(sink_module, "FLUSH_SECONDS", 30)
