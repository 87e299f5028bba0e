"""Impressions and clicks on two topics of a real broker, and on the service's own logs."""

import json
import random
import time

import pytest

from online_sgd import Model
from online_sgd.features.decoder import Decoder
from tests.fixtures.service import online_sgd

WINDOW, RATE, PER_SECOND = 60, 0.02, 200
START = 1_700_000_000
JOIN = ["--task", "binary", "--optimizer", "adam", "--join-seconds", WINDOW, "--default-label", 0]


def traffic(seconds, launch):
    """In order of time. Campaign c10 starts at `launch`, and one click in six misses its window."""
    chance, events = random.Random(0), []
    for number in range(seconds * PER_SECOND):
        at = number * 1000 // PER_SECOND
        campaign = chance.randrange(10 + (at >= 1000 * launch))
        events.append(
            (at, {"id": number, "x": {"campaign": f"c{campaign}", "bid": round(chance.random(), 2)}})
        )
        if chance.random() < 1.2 * RATE:
            events.append((at + chance.randrange(1200 * WINDOW), {"id": number}))
    return sorted((event for event in events if event[0] < 1000 * seconds), key=lambda event: event[0])


def closed(events):
    """How many windows these events close, and how many of them hold a click."""
    shown = {record["id"]: at for at, record in events if "x" in record}
    due = {number for number, at in shown.items() if at + 1000 * WINDOW < events[-1][0]}
    clicks = [(at, record["id"]) for at, record in events if "x" not in record]
    return len(due), sum(number in due and at - shown[number] <= 1000 * WINDOW for at, number in clicks)


def in_one_pass(events):
    """The digest of the library alone, given the events in order, and features first at equal times."""
    model = Model("binary", join_seconds=WINDOW, default_label=0, time_field="at")
    records = [r | {"at": 1000 * START + at} | ({} if "x" in r else {"y": 1}) for at, r in events]
    model.learn(Decoder(model.settings).objects(sorted(records, key=lambda r: (r["at"], "x" not in r))))
    return model.summary()["digest"]


@pytest.fixture
def topics(broker):
    """The clicks' last partition stays empty."""
    config = {"retention.ms": "-1"}
    return broker.create_topic(partitions=3, config=config), broker.create_topic(partitions=3, config=config)


@pytest.fixture
def publish(broker, topics):
    producer = broker.producer()

    def send(events):
        for at, record in events:
            topic, partition = (
                (topics[0], record["id"] % 3) if "x" in record else (topics[1], record["id"] % 2)
            )
            while len(producer) > 90_000:
                producer.poll(0.01)
            producer.produce(topic, json.dumps(record), partition=partition, timestamp=1000 * START + at)
        assert producer.flush(60) == 0

    return send


@pytest.fixture
def run(service, broker, topics, tmp_path):
    def start(name, *flags):
        kafka = ["--kafka", broker.address, "--topic", topics[0], "--label-topic", topics[1]]
        return service("run", *kafka, *JOIN, "--state", tmp_path / name, "--checkpoint-seconds", 0.2, *flags)

    return start


def caught_up(learner, events):
    def done():
        model = learner.model()
        read = sum(sum(topic["offsets"].values()) for topic in model["positions"].get("topics", {}).values())
        return read == len(events) and model

    return learner.wait_until(done)


def until(events, second):
    """Up to an impression, which is what moves the clock."""
    return [
        event
        for event in events
        if event[0] < 1000 * second or (event[0] == 1000 * second and "x" in event[1])
    ]


def test_predictions_stay_near_the_rate_and_a_crash_or_a_catch_up_finds_the_same_pairs(run, publish):
    events, sent = traffic(900, launch=200), 0
    live = run("live", "--optimizer", "auto")
    for second in (90, 190, 230, 270, 330):
        so_far = until(events, second)
        publish(so_far[sent:])
        sent = len(so_far)
        model = caught_up(live, so_far)
        assert (model["examples"], model["join"]["counts"]["paired"]) == closed(so_far)
        assert model["digest"] == in_one_pass(so_far), second
        replies = live.predict([{"x": {"campaign": f"c{number}", "bid": 0.5}} for number in range(11)])
        *old, new = (reply["probabilities"]["1"] for reply in replies)
        assert [sum(old) / 10, new] == pytest.approx([RATE, RATE], abs=0.01), second

    live.kill()
    events = until(events, 899)
    publish(events[sent:])
    live.start()
    live.wait_for_examples(closed(events)[0] // 2)
    resumed = caught_up(live.restart(), events)
    assert (resumed["examples"], resumed["join"]["counts"]["paired"]) == closed(events)
    assert resumed["digest"] == in_one_pass(events)
    assert resumed["join"]["counts"]["late"] > 500
    assert resumed["recent"]["mean_prediction"] == pytest.approx(RATE, abs=0.002)

    fresh = caught_up(run("fresh", "--optimizer", "auto", "--kafka-client", "kafka-python"), events)
    for key in ("digest", "metrics", "join"):
        assert fresh[key] == resumed[key]


def test_silent_labels_are_held_and_reported(run, publish):
    events = until(traffic(400, launch=0), 399)
    stuck = [event for event in events if "x" not in event[1] and event[0] > 150_000]
    flowing = [event for event in events if "x" in event[1] or event[0] <= 150_000]
    publish(flowing)
    learner = run("state")
    model = caught_up(learner, flowing)
    assert model["examples"] < (150 - WINDOW + 5) * PER_SECOND
    assert "labels have fallen silent" in model["problems"][0]
    assert learner.metric("online_sgd_join_silent") == 1
    assert learner.metric("online_sgd_join_pending") == model["join"]["pending"] > 50_000
    learner.wait_for_log("labels have fallen silent")

    publish(stuck)
    model = caught_up(learner, events)
    learner.wait_for_log("labels are coming again")
    assert model["problems"] == []
    assert model["recent"]["mean_label"] == pytest.approx(RATE, abs=0.002)
    assert learner.metric("online_sgd_join_records_total", outcome="paired") > 1200


def test_examples_whose_labels_went_with_their_topic_get_no_default(run, publish, broker, topics):
    publish(events := until(traffic(30, launch=0), 29))
    learner = run("state", "--skip-lost")
    waiting = caught_up(learner, events)["join"]["pending"]
    assert learner.stop() == 0
    broker.delete_topic(topics[1])
    broker.create_topic(topics[1], partitions=3)
    learner.start().wait_until(lambda: learner.model()["join"]["pending"] == 0)
    assert learner.model()["join"]["counts"]["silence"] == waiting > 5000


def test_a_file_is_joined_alike_by_learn_in_two_parts_and_by_run(service, tmp_path):
    events = until(traffic(150, launch=0), 149)
    lines = [
        json.dumps(r | {"at": 1000 * START + at} | ({} if "x" in r else {"y": 1})) + "\n" for at, r in events
    ]
    path, flags = tmp_path / "log.jsonl", [*JOIN, "--time-field", "at"]
    for count in (1000, len(lines)):
        path.write_text("".join(lines[:count]))
        job = online_sgd("learn", path, *flags, "--state", tmp_path / "job", "--json", check=True)
    learned = json.loads(job.stdout)
    assert (learned["examples"], learned["join"]["counts"]["paired"]) == closed(events)
    followed = service("run", "--file", path, *flags, "--state", tmp_path / "run")
    assert followed.wait_for_examples(learned["examples"])["digest"] == learned["digest"]

    # Labels may lie in what is skipped, so the examples that wait for them must get no default.
    assert followed.stop() == 0
    path.write_text("".join(lines * 2))
    online_sgd("rollback", "--state", tmp_path / "run", "--to", "latest", "--skip-to", "latest", check=True)
    elsewhere = service("run", "--state", tmp_path / "job")
    for learner in (followed.start(), elsewhere):
        learner.wait_until(lambda learner=learner: learner.model()["join"]["pending"] == 0)
        assert learner.model()["join"]["counts"]["silence"] == learned["join"]["pending"]

    refused = online_sgd("learn", path, *JOIN)
    assert (refused.returncode, "needs --time-field" in refused.stderr) == (2, True)


def test_the_embedded_log_stamps_its_records_and_keeps_what_waits(service, tmp_path):
    learner = service("run", *JOIN, "--time-field", "at", "--state", tmp_path / "state")
    learner.learn([{"id": "a", "x": {"ad": 1}}, {"id": "b", "x": {"ad": 2}}])
    learner.wait_until(lambda: learner.model()["join"]["pending"] == 2)
    assert learner.model()["join"]["clock_seconds"] == pytest.approx(time.time(), abs=60)
    assert learner.stop() == 0
    learner.start().learn([{"id": "a", "y": 1}, {"id": "c", "x": {}, "at": time.time() + 2 * WINDOW}])
    counts = learner.wait_for_examples(2)["join"]["counts"]
    assert (counts["paired"], counts["defaulted"]) == (1, 1)


def test_a_delay_ends_with_its_file_and_does_not_follow_the_state_into_run(service, tmp_path):
    path, state = tmp_path / "rows.csv", tmp_path / "state"
    path.write_text("a,y\n" + "".join(f"{row % 7},{row % 2}\n" for row in range(300)))
    flags = ["--task", "binary", "--optimizer", "adam", "--target", "y", "--state", state]
    job = online_sgd("learn", path, *flags, "--delay", 500, "--json", check=True)
    assert json.loads(job.stdout)["examples"] == 300
    assert json.loads(job.stdout)["metrics"]["log_loss"] == pytest.approx(0.693, abs=1e-3)
    learner = service("run", *flags)
    learner.learn({"a": 1, "y": 1})
    learner.wait_for_examples(301)
