import random
from datetime import UTC, datetime

import pytest

from online_sgd.errors import Error, SettingsError
from online_sgd.services.sources.kafka import connection
from online_sgd.services.sources.kafka.source import SLICE_BYTES, positions_at
from tests.fixtures.broker import CLIENTS
from tests.fixtures.service import wait_until


def test_reads_every_partition_in_order_and_says_where_each_record_was(broker, follow, records):
    topic = broker.create_topic(partitions=3)
    broker.produce(topic, records(3000))
    follower = follow(broker, topic)
    labels = follower.read(3000)
    for partition in range(3):
        assert [y for y in labels if y % 3 == partition] == list(range(partition, 3000, 3))
    assert follower.places == [f"topic {topic} partition {y % 3} offset {y // 3}" for y in labels]
    assert follower.offsets() == {"0": 1000, "1": 1000, "2": 1000}
    assert follower.source.lag() == {"0": 0, "1": 0, "2": 0}


def test_positions_resume_exactly_from_any_delivery_and_with_the_other_client(
    broker, follow, records, kafka_client
):
    topic = broker.create_topic(partitions=3)
    broker.produce(topic, records(20_000, pad=200))
    rng, labels, positions = random.Random(0), [], None
    turn = CLIENTS.index(kafka_client)
    while len(labels) < 20_000:
        follower = follow(broker, topic, positions, kafka_client=CLIENTS[turn % 2])
        labels += follower.read(min(rng.randrange(1, 6000), 20_000 - len(labels)))
        positions, turn = follower.positions, turn + 1
    assert turn > 4
    assert sorted(labels) == list(range(20_000))


def test_bad_and_null_values_are_rejected_by_index_and_passed(broker, follow):
    topic = broker.create_topic()
    broker.produce(topic, [b"{", None, b"", b'{"x": {}, "y": 1}'])
    source, found = follow(broker, topic).source, []

    def all_read():
        if delivery := source.poll(0.02):
            found.extend(
                (delivery.locate(r.index), delivery.original(r.index)) for r in delivery.batch.rejects
            )
            return delivery.positions["topics"][topic]["offsets"] == {"0": 4}
        return False

    wait_until(all_read)
    assert found == [(f"topic {topic} partition 0 offset {at}", v) for at, v in enumerate([b"{", None, b""])]


def test_large_records_come_a_few_at_a_time(broker, follow, records):
    topic = broker.create_topic()
    broker.produce(topic, records(100, pad=100_000))
    follower = follow(broker, topic)
    assert follower.read(100) == list(range(100))
    assert max(follower.sizes) < 2 * SLICE_BYTES


def test_latest_is_pinned_at_once_and_saved_positions_outrank_it(broker, follow, records):
    topic = broker.create_topic(partitions=2)
    broker.produce(topic, records(10))
    first = follow(broker, topic, start="latest").connected()
    assert (first.labels, first.offsets()) == ([], {"0": 5, "1": 5})
    broker.produce(topic, records(10, 14))
    assert sorted(follow(broker, topic, first.positions, start="latest").read(4)) == [10, 11, 12, 13]


def test_starts_and_skips_to_a_time_or_an_offset(broker, follow, options, records):
    topic = broker.create_topic(partitions=2, config={"retention.ms": -1})
    producer = broker.producer()
    for y, value in enumerate(records(10)):
        producer.produce(topic, value, partition=int(y < 3), timestamp=1000 * (1_700_000_000 + y))
    producer.flush()
    moment = datetime.fromtimestamp(1_700_000_006, UTC)
    assert follow(broker, topic, start=moment).read(4) == [6, 7, 8, 9]
    broker.delete_records(topic, 0, before=2)
    for to, offsets in [(moment, [3, 3]), (5, [5, 3]), (1, [2, 1]), ("earliest", [2, 0]), ("latest", [7, 3])]:
        assert list(positions_at(options(broker, topic), to)["topics"][topic]["offsets"].values()) == offsets
    assert follow(broker, topic, positions_at(options(broker, topic), 5)).read(2) == [8, 9]


def test_a_retention_gap_stops_unless_it_may_be_skipped(broker, follow, records):
    topic = broker.create_topic()
    broker.produce(topic, records(5))
    saved = follow(broker, topic)
    saved.read(5)
    broker.produce(topic, records(5, 20))
    broker.delete_records(topic, 0, before=12)
    with pytest.raises(Error, match=f'offsets 5 to 11 of topic "{topic}" partition 0 .* --skip-lost'):
        follow(broker, topic, saved.positions).read(1)
    skipping = follow(broker, topic, saved.positions, skip_lost=True)
    assert skipping.read(8) == list(range(12, 20))
    assert skipping.source.lost == 7
    assert follow(broker, topic).read(8) == list(range(12, 20))


def test_retention_that_overtakes_a_reader_is_counted(broker, follow, records):
    topic = broker.create_topic()
    broker.produce(topic, records(500, pad=100_000))  # more than a client may fetch ahead
    follower = follow(broker, topic, skip_lost=True)
    follower.read(1)
    broker.delete_records(topic, 0, before=490)
    labels = follower.until(lambda: 499 in follower.labels).labels
    assert labels == [*range(len(labels) - 10), *range(490, 500)]
    assert follower.source.lost == 500 - len(labels) > 0


def test_an_offset_past_the_end_stops(broker, follow, records):
    topic = broker.create_topic()
    broker.produce(topic, records(3))
    saved = follow(broker, topic).connected()
    saved.offsets()["0"] = 9
    with pytest.raises(Error, match="ends at 3, before the saved offset 9"):
        follow(broker, topic, saved.positions).read(1)


def test_old_offsets_are_never_applied_to_a_recreated_topic(broker, follow, records):
    topic = broker.create_topic()
    broker.produce(topic, records(5))
    running = follow(broker, topic)
    running.read(5)
    broker.delete_topic(topic)
    broker.create_topic(topic)
    broker.produce(topic, records(100, 120))
    for follower in running, follow(broker, topic, running.positions):
        with pytest.raises(Error, match="deleted and recreated"):
            follower.read(6)
        assert max(follower.labels, default=0) < 100
    assert follow(broker, topic, running.positions, skip_lost=True).read(20) == list(range(100, 120))


def test_a_topic_that_is_recreated_shorter_under_a_reader_may_be_skipped(
    broker, follow, records, monkeypatch
):
    monkeypatch.setattr(connection, "WATCH_SECONDS", 3600)  # so that the client is the first to notice
    topic = broker.create_topic()
    broker.produce(topic, records(50))
    strict, skipping = follow(broker, topic), follow(broker, topic, skip_lost=True)
    assert strict.read(50) == skipping.read(50)
    broker.delete_topic(topic)
    broker.create_topic(topic)
    broker.produce(topic, records(50, 53))
    assert skipping.read(53) == list(range(53))
    with pytest.raises(Error, match=r"deleted and recreated.* --skip-lost"):
        strict.read(51)


def test_the_positions_of_another_topic_are_refused(broker, follow):
    topic = broker.create_topic()
    with pytest.raises(SettingsError, match=f'follows topic "{topic}", not "other"'):
        follow(broker, "other", follow(broker, topic).connected().positions)


def test_added_partitions_are_read_from_their_start(broker, follow, records):
    topic = broker.create_topic()
    running = follow(broker, topic, start="latest").connected()
    saved = running.positions
    broker.add_partitions(topic, 3)
    broker.produce(topic, records(30))
    assert sorted(running.read(30)) == list(range(30))
    assert sorted(follow(broker, topic, saved, start="latest").read(30)) == list(range(30))


def test_only_committed_records_are_read_and_markers_leave_no_lag(broker, follow, records):
    topic = broker.create_topic()
    producer = broker.producer(transactional_id=topic)
    producer.init_transactions()

    def write(values):
        producer.begin_transaction()
        for value in values:
            producer.produce(topic, value)
        producer.flush()

    write(records(3))
    producer.commit_transaction()
    write(records(100, 105))
    producer.abort_transaction()
    write(records(3, 6))
    follower = follow(broker, topic).connected()
    follower.until(lambda: follower.offsets() == {"0": 10} and follower.source.lag() == {"0": 0})
    assert follower.labels == [0, 1, 2]
    assert follow(broker, topic, start="latest").connected().offsets() == {"0": 10}
    producer.commit_transaction()
    follower.until(lambda: follower.offsets() == {"0": 14})
    assert (follower.labels, follower.source.lag()) == (list(range(6)), {"0": 0})


def test_every_codec_is_read(broker, follow, records):
    topic = broker.create_topic()
    for index, codec in enumerate(["gzip", "snappy", "lz4", "zstd"]):
        broker.produce(topic, records(50 * index, 50 * index + 50, pad=100), compression_type=codec)
    assert follow(broker, topic).read(200) == list(range(200))


def test_lag_grows_while_nothing_is_polled(broker, follow, records):
    topic = broker.create_topic(partitions=2)
    source = follow(broker, topic).connected().source
    broker.produce(topic, records(7))
    wait_until(lambda: source.lag() == {"0": 4, "1": 3})


def test_the_group_is_told_what_was_saved_and_not_what_was_read(broker, follow, records):
    topic = broker.create_topic()
    broker.produce(topic, records(4))
    follower = follow(broker, topic)
    follower.read(4)
    saved = follower.positions
    broker.produce(topic, records(4, 9))
    follower.read(9)
    follower.source.acknowledge(saved)
    wait_until(lambda: broker.committed(f"online-sgd.{topic}", topic) == 4)
    follower.source.acknowledge(follower.positions)
    follower.source.close()
    wait_until(lambda: broker.committed(f"online-sgd.{topic}", topic) == 9)


def test_a_missing_topic_is_named_and_awaited(broker, follow, records, kafka_client):
    broker.create_topic(f"0-{kafka_client}")
    follower = follow(broker, f"clicks-{kafka_client}")
    problem = follower.until(lambda: follower.source.problem).source.problem
    assert problem.startswith(f'topic "clicks-{kafka_client}" not found on {broker.address}; it has: ')
    assert f"0-{kafka_client}" in problem
    broker.produce(broker.create_topic(f"clicks-{kafka_client}"), records(3))
    assert follower.read(3) == [0, 1, 2]
    assert follower.source.problem is None
