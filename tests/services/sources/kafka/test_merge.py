"""The order of a join's two topics, on a real broker with each client."""

import json
import time
from contextlib import closing

from online_sgd.features.batch import LEARN, SCORE
from online_sgd.features.decoder import Decoder
from online_sgd.services.sources.kafka import merge
from online_sgd.services.sources.kafka.settings import KafkaSettings
from online_sgd.services.sources.kafka.source import KafkaSource
from online_sgd.settings import Settings

DECODING = Settings(task="regression", join_seconds=60)
START = 1_700_000_000_000


def test_partitions_that_run_ahead_are_paused_and_every_position_resumes(broker, kafka_client, monkeypatch):
    monkeypatch.setattr(merge, "HELD_BYTES", 0)
    monkeypatch.setattr(merge, "LEAST_SHARE", 100_000)
    held, add = [], merge.Lane.add
    monkeypatch.setattr(
        merge.Lane, "add", lambda lane, *new: (add(lane, *new), held.append(len(lane.values)))
    )
    views, labels = (broker.create_topic(partitions=2, config={"retention.ms": "-1"}) for _ in range(2))
    # Each partition has a stretch of time to itself, and the labels' second stays empty.
    producer, count = broker.producer(transactional_id=views), 60_000
    producer.init_transactions()
    producer.begin_transaction()
    for number in range(count):
        topic, partition = [(labels, 0), (views, 1), (views, 0)][3 * number // count]
        value = json.dumps({"id": number, "x": {"pad": "." * 200}, "y": 1})
        producer.produce(topic, value, partition=partition, timestamp=START + number)
    producer.commit_transaction()

    options = KafkaSettings(
        kafka=broker.address, topic=views, label_topic=labels, kafka_client=kafka_client, settle_seconds=0
    )
    seen, positions, deadline = [], None, time.monotonic() + 120
    for goal in (25_000, count):
        with closing(KafkaSource(options, Decoder(DECODING), positions)) as source:
            while len(seen) < goal or (goal == count and any(source.lag().values())):
                assert time.monotonic() < deadline
                if delivery := source.poll(0.1):
                    seen += delivery.batch.records[["time", "action"]].tolist()
                    positions = delivery.positions
            assert source.lag().keys() == {"0", "1", f"{labels}:0", f"{labels}:1"}
    assert seen == [((START + n) / 1000, LEARN if n < count // 3 else SCORE) for n in range(count)]
    assert max(held) < 12_000
