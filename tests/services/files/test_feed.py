"""`feed`, on a real broker."""

import json
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from online_sgd import Model
from online_sgd.features.decoder import Decoder
from online_sgd.services.commands import feed
from online_sgd.services.files.csv import Csv
from tests.fixtures.sales import FORMATS, SETTINGS, sales, write


def fed_digest(run, broker, path, *flags, **settings):
    topic = broker.create_topic()
    run("feed", path, "--kafka", broker.address, "--topic", topic, *flags)
    model = Model(**SETTINGS | settings)
    model.learn(Decoder(model.settings).messages([message.value() for message in broker.read(topic)]))
    return model.summary()["digest"]


@pytest.mark.parametrize("kind", FORMATS)
def test_a_fed_file_gives_the_digest_of_learn(run, learn, broker, tmp_path, kind):
    records = sales(300)
    records[5]["price"] = float("inf")
    records[6]["price"] = float("nan")
    path = write(tmp_path / f"a.{kind}", records)
    summary = learn(path, "--categorical", "count")
    assert (summary["examples"], summary["skipped"]) == (299, 1)
    assert fed_digest(run, broker, path, "--categorical", "count", categorical=["count"]) == summary["digest"]


@pytest.mark.parametrize("nested", [False, True])
def test_the_types_of_parquet_mean_the_same_in_a_topic(run, learn, broker, tmp_path, nested):
    moments = [1_700_000_000_123_456_789 + index * 10**13 for index in range(40)]
    columns = {
        "y": pa.array([index % 3 == 0 for index in range(40)]),
        "single": pa.array([index / 7 for index in range(40)], pa.float32()),
        "money": pa.array([Decimal(index * 37) / 100 for index in range(40)]),
        "naive": pa.array(moments, pa.timestamp("ns")),
        "zoned": pa.array(moments, pa.timestamp("ns", "Asia/Tokyo")),
        "day": pa.array(range(19000, 19040), pa.date32()),
        "shop": pa.array(list("ab" * 20)).dictionary_encode(),
    }
    if nested:
        columns["user"] = pa.array([{"age": index, "tags": ["a", "b"][: index % 3]} for index in range(40)])
    pq.write_table(pa.table(columns), path := tmp_path / "a.parquet")
    summary = learn(path)
    assert summary["examples"] == 40
    assert fed_digest(run, broker, path) == summary["digest"]


def test_a_filter_is_said_to_hold_nothing_back(run, broker, tmp_path):
    (path := tmp_path / "a.csv").write_text("a,b\n1,x\n2,y\n")
    run("feed", path, "--kafka", broker.address, "--topic", topic := broker.create_topic(), "--where", "b=x")
    assert ("--where is for the learner" in run.log, len(broker.read(topic))) == (True, 2)


def test_rows_become_plain_objects_and_a_ragged_one_is_reported(run, broker, tmp_path):
    (path := tmp_path / "a.csv").write_text("a,b\n42,x\n1,2,3\n,true\n")
    run("feed", path, "--kafka", broker.address, "--topic", topic := broker.create_topic())
    assert [json.loads(message.value()) for message in broker.read(topic)] == [
        {"a": 42, "b": "x"},
        {"b": True},
    ]
    assert "a.csv line 3" in run.log


def test_what_came_before_a_fault_in_the_file_is_published_in_order(run, broker, tmp_path, monkeypatch):
    monkeypatch.setattr(Csv, "block_bytes", 100)
    (path := tmp_path / "a.csv").write_bytes(b"a\n" + b"".join(b"%d\n" % n for n in range(1000)) + b"\xff\n")
    run("feed", path, "--kafka", broker.address, "--topic", topic := broker.create_topic(), status=1)
    published = [json.loads(message.value())["a"] for message in broker.read(topic)]
    assert published == list(range(len(published))) and len(published) > 950
    assert f"everything up to {path} line {len(published) + 1}," in run.log


def test_the_rate_holds_and_a_stall_is_not_followed_by_a_flood(monkeypatch):
    class Clock:
        now = 1000.0

        def monotonic(self):
            return self.now

        def sleep(self, seconds):
            self.now += seconds

    monkeypatch.setattr(feed, "time", clock := Clock())
    pace = feed.Pace(500)
    for _ in range(2):
        start, sent = clock.now, 0
        for burst in pace.bursts([(1, b"{}")] * 2000):
            assert sent == pytest.approx(500 * (clock.now - start))
            sent += len(burst)
            clock.sleep(0.001)
        assert sent == 2000
        clock.sleep(60)
