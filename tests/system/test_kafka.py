"""`online-sgd run` as a real process, on a real broker, with each client."""

import json
import random
from contextlib import closing

import pytest
from kafka import KafkaProducer
from river import datasets, linear_model, preprocessing

from tests.fixtures.broker import CLIENTS, PASSWORD, USER
from tests.fixtures.service import online_sgd

PHISHING = list(datasets.Phishing())
LINES = [json.dumps({"x": x, "y": y}).encode() for x, y in PHISHING]

# For what the service does with a fault that the source's own tests show on both clients.
either_client = pytest.mark.parametrize("kafka_client", ["auto"])


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def run(service, state, kafka_client):
    def start(address, topic, *flags, **options):
        kafka = ["--kafka", address, "--topic", topic, "--kafka-client", kafka_client]
        model = ["--task", "binary", "--state", state, "--checkpoint-seconds", 0.2]
        return service("run", *kafka, *model, *flags, **options)

    return start


def saved(state):
    return json.loads(online_sgd("inspect", "--state", state, "--json", check=True).stdout)


def test_a_river_data_set_is_learned_once_across_kills(broker, run, state, prometheus):
    train, test = PHISHING[:1000], PHISHING[1000:]
    topic = broker.create_topic(partitions=3)
    producer = KafkaProducer(bootstrap_servers=broker.address)

    def send(start, stop):
        for row in range(start, stop):
            x, y = train[row]
            # A category of its own leaves a trace of each record in the model.
            value = json.dumps({"x": x | {"row": f"r{row}"}, "y": y}).encode()
            producer.send(topic, value, partition=row % 3)
        producer.flush()

    with closing(producer):
        send(0, 300)
        learner = run(broker.address, topic)
        learner.wait_for_checkpoint(300)
        # This process saves its first records, and is killed with the later ones unsaved.
        learner.restart("--checkpoint-seconds", 3600)
        for start in 300, 450:
            send(start, start + 150)
            learner.wait_for_examples(start + 150)
        assert learner.metric("online_sgd_unsaved_examples") >= 150
        learner.restart("--checkpoint-seconds", 0.001)
        for start in range(600, random.Random(0).randrange(700, 900), 10):
            send(start, start + 10)
        learner.restart()
        send(start + 10, 1000)

    learner.wait_for_examples(1000)
    model = learner.wait_until(lambda: not any((model := learner.model())["lag"].values()) and model)
    assert model["positions"]["topics"][topic]["offsets"] == {"0": 334, "1": 333, "2": 333}
    # Each of the 1000 left its trace and 1000 were learned, so none was learned twice.
    assert (model["examples"], model["skipped"]) == (1000, 0)
    replies = learner.predict([{"x": {"row": f"r{row}"}} for row in range(1010)])
    traced = [row for row, reply in enumerate(replies) if reply != replies[-1]]
    assert traced == list(range(1000))

    peer = preprocessing.StandardScaler() | linear_model.LogisticRegression()
    for x, y in train:
        peer.learn_one(x, y)
    replies = learner.predict([{"x": x} for x, _ in test])
    ours = sum(reply["prediction"] == y for reply, (_, y) in zip(replies, test, strict=True))
    assert ours >= sum(peer.predict_one(x) == y for x, y in test) - 0.03 * len(test)

    scraper = prometheus(f"127.0.0.1:{learner.port}")
    [(labels, loss)] = scraper.wait_for("online_sgd_running_loss")
    assert (labels["model"], loss) == ("default", pytest.approx(model["recent"]["log_loss"]))
    assert len(scraper.wait_for("online_sgd_consumer_lag == 0")) == 3
    assert learner.stop() == 0
    assert broker.committed(f"online-sgd.{topic}", topic) == 334


@pytest.fixture(scope="module")
def file_digest(tmp_path_factory):
    path = tmp_path_factory.mktemp("phishing") / "phishing.jsonl"
    path.write_bytes(b"\n".join(LINES))
    return json.loads(online_sgd("learn", path, "--task", "binary", "--json", check=True).stdout)["digest"]


def test_one_partition_gives_the_digest_of_the_file_across_a_change_of_client(
    broker, run, kafka_client, file_digest
):
    topic = broker.create_topic()
    broker.produce(topic, LINES[:700])
    learner = run(broker.address, topic)
    learner.wait_for_examples(700)
    assert learner.stop() == 0
    broker.produce(topic, LINES[700:])
    learner.start("--kafka-client", CLIENTS[1 - CLIENTS.index(kafka_client)])
    assert learner.wait_for_examples(len(LINES))["digest"] == file_digest


def test_sigterm_with_a_frozen_broker_saves_and_exits(own_broker, run, state):
    topic = own_broker.create_topic()
    learner = run(own_broker.address, topic, "--checkpoint-seconds", 3600, "--kafka-timeout", 60)
    for start in 0, 100:
        own_broker.produce(topic, LINES[start : start + 100])
        learner.wait_for_examples(start + 100)
    with own_broker.frozen():
        assert learner.predict({"x": {}})["examples"] == 200
        # Far less than the 60 s that any question to this broker takes.
        assert learner.stop(timeout=15) == 0
    assert saved(state)["examples"] == 200


@either_client
def test_predictions_go_on_while_the_broker_is_away(own_broker, run):
    topic = own_broker.create_topic()
    own_broker.produce(topic, LINES[:100])
    with own_broker.frozen():
        learner = run(own_broker.address, topic, "--kafka-timeout", 1)
        learner.wait_for_log(f"Kafka at {own_broker.address} is not answering")
        assert learner.metric("online_sgd_source_up") == 0
        assert own_broker.address in learner.model()["problems"][0]
        assert learner.predict({"x": {}})["examples"] == 0
    assert learner.wait_for_examples(100)["examples"] == 100
    learner.wait_until(lambda: learner.metric("online_sgd_source_up") == 1)


def test_no_checkpoint_passes_a_bad_record_until_its_dead_letter_is_written(broker, run, state):
    topic = broker.create_topic()
    dead = f"{topic}.dead"
    bad = {1: b'{"x": {"a"', 3: b"\xff\xfe", 5: None, 7: b'{"x": {"a": 1}, "y": 2}'}
    broker.produce(topic, [bad.get(offset, LINES[offset]) for offset in range(10)])
    learner = run(broker.address, topic, "--dead-letter-topic", dead, "--kafka-timeout", 1)
    assert learner.wait_for_examples(6)["skipped"] == 4
    learner.wait_for_log(f'topic "{dead}" not found')
    learner.kill()
    broker.create_topic(dead)
    learner.start()
    learner.wait_for_checkpoint(6)
    letters = [(dict(letter.headers()), letter.value()) for letter in broker.read(dead)]
    assert [(headers["origin"].decode(), value) for headers, value in letters] == [
        (f"topic {topic} partition 0 offset {offset}", value) for offset, value in bad.items()
    ]
    for headers, _ in letters:
        assert learner.metric("online_sgd_skipped_total", reason=headers["reason"].decode()) >= 1


@either_client
def test_a_gap_stops_the_service_until_it_may_be_skipped(broker, run):
    topic = broker.create_topic()
    broker.produce(topic, LINES[:10])
    learner = run(broker.address, topic)
    learner.wait_for_checkpoint(10)
    learner.kill()
    broker.produce(topic, LINES[10:50])
    broker.delete_records(topic, 0, before=30)
    assert learner.start(ready=False).wait() == 1
    assert f'offsets 10 to 29 of topic "{topic}" partition 0' in learner.log
    assert learner.start("--skip-lost").wait_for_examples(30)["examples"] == 30
    assert learner.metric("online_sgd_lost_records_total") == 20


def test_scram_over_tls_learns_what_is_posted_and_keeps_its_secret(broker, run, state):
    topic = broker.create_topic()
    login = ["--kafka-username", USER, "--kafka-ca-file", broker.ca_file, "--allow-learn"]
    learner = run(broker.sasl_address, topic, *login, env={"ONLINE_SGD_KAFKA_PASSWORD": PASSWORD})
    learner.learn([json.loads(line) for line in LINES[:20]])
    learner.wait_for_checkpoint(20)
    shown = [learner.http.get(path).text for path in ("/model", "/metrics")]
    assert learner.stop() == 0
    learner.env = {"ONLINE_SGD_KAFKA_PASSWORD": f"not-{PASSWORD}"}
    assert learner.start("--kafka-timeout", 3, ready=False).wait() == 1
    assert "refused the user name or password" in learner.log
    shown += [learner.log, *(path.read_text("latin-1") for path in state.rglob("*") if path.is_file())]
    assert not [text for text in shown if PASSWORD in text]


@either_client
def test_rollback_skips_what_was_fed_in_between(broker, run, state, tmp_path):
    topic = broker.create_topic()
    broker.produce(topic, LINES[:10])
    learner = run(broker.address, topic)
    learner.wait_for_examples(10)
    assert learner.stop() == 0
    (tmp_path / "bad.jsonl").write_bytes(b"\n".join(LINES[10:40]))
    online_sgd("feed", tmp_path / "bad.jsonl", "--kafka", broker.address, "--topic", topic, check=True)
    skip = ["--to", "latest", "--skip-to", 35, "--kafka", broker.address]
    online_sgd("rollback", "--state", state, *skip, check=True)
    learner.start()
    learner.wait_until(lambda: learner.model()["positions"]["topics"][topic]["offsets"] == {"0": 40})
    assert learner.model()["examples"] == 15
