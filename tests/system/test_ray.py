"""`online-sgd run --ray` on real Ray nodes and the real broker."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from ipaddress import ip_address

import psutil
import pytest

from online_sgd.services.history import history
from tests.fixtures.service import free_port, online_sgd, wait_until
from tests.fixtures.shop import ADAM_FLAGS, visits


@pytest.fixture(autouse=True)
def fair_readers(monkeypatch):
    """Ray gives its workers a low priority, so tests that run beside these would starve the readers."""
    monkeypatch.setenv("RAY_worker_niceness", "0")


def test_each_record_is_learned_once_though_a_reader_a_node_and_the_learner_die(
    broker, ray_cluster, service, tmp_path
):
    topic, sent, done = broker.create_topic(partitions=3), 0, threading.Event()

    def produce():
        nonlocal sent
        producer = broker.producer()
        while not done.wait(0.02):
            for row in range(sent, sent + 6):
                # A category of its own leaves a trace of each record in the model.
                value = json.dumps({"x": {"row": f"r{row}"}, "y": row % 2}).encode()
                producer.produce(topic, value, partition=row % 3)
            producer.flush()
            sent += 6

    def offsets():
        return learner.model()["positions"].get("topics", {topic: {"offsets": {}}})[topic]["offsets"]

    def every_partition_moves():
        beyond = sent // 3 + 10
        learner.wait_until(lambda: min(offsets().values(), default=0) > beyond)

    with ThreadPoolExecutor(1) as pool:
        producing = pool.submit(produce)
        try:
            kafka = ["--kafka", broker.address, "--topic", topic, "--ray", ray_cluster.address]
            learner = service(
                "run",
                *ADAM_FLAGS,
                *kafka,
                "--state",
                tmp_path,
                "--checkpoint-seconds",
                3,
                env=ray_cluster.env,
            )
            every_partition_moves()

            [reader] = ray_cluster.readers(ray_cluster.head)
            reader.kill()
            every_partition_moves()

            assert len(ray_cluster.readers(ray_cluster.other)) == 1
            ray_cluster.kill_node(ray_cluster.other)
            learner.wait_until(lambda: learner.metric("online_sgd_source_up") == 0)
            ray_cluster.add_node(1)
            every_partition_moves()
            learner.wait_until(lambda: not learner.model()["problems"])

            learner.wait_until(lambda: learner.metric("online_sgd_unsaved_examples") > 0)
            learner.restart("--readers", 1)
            every_partition_moves()
        finally:
            done.set()
    producing.result()

    learner.wait_until(lambda: offsets() == dict.fromkeys("012", sent // 3))
    # Each left its trace and no more were learned than sent, so none was learned twice.
    assert learner.model()["examples"] == sent
    replies = learner.predict([{"x": {"row": f"r{row}"}} for row in range(sent + 10)])
    assert [row for row, reply in enumerate(replies) if reply != replies[-1]] == list(range(sent))

    ray_cluster.kill_node(ray_cluster.head)
    assert learner.wait() == 1
    assert "the Ray node on this machine has died" in learner.log
    assert history(tmp_path)[-1].examples == sent


def test_local_ray_keeps_to_loopback_and_gives_the_digest_of_a_plain_run(
    broker, service, no_calls_out, tmp_path
):
    topic, letters = broker.create_topic(), broker.create_topic()
    values = [json.dumps(record).encode() for record in visits(6000)]
    values[5500] = b"not JSON"
    broker.produce(topic, values[:100])
    kafka = ["--kafka", broker.address, "--topic", topic]
    run = ["run", *ADAM_FLAGS, *kafka, "--checkpoint-seconds", 0.5, "--state"]
    plain = service(*run, tmp_path / "plain", ready=False)
    learner = service(
        *run, tmp_path / "ray", "--ray", "local", "--dead-letter-topic", letters, env=no_calls_out
    )
    learner.wait_for_log("with 1 readers")
    broker.produce(topic, values[100:])
    plain.wait_until(lambda: plain.status("/readyz") == 200)
    assert learner.wait_for_examples(5999)["digest"] == plain.wait_for_examples(5999)["digest"]
    assert learner.model()["latest_skips"] == plain.model()["latest_skips"] != []

    # A partition that is added later finds a reader.
    broker.add_partitions(topic, 2)
    broker.produce(topic, values[:10], partition=1)
    learner.wait_for_examples(6009)
    learner.wait_until(lambda: broker.committed(f"online-sgd.{topic}", topic) == 6000)

    processes = psutil.Process(learner.process.pid).children(recursive=True)
    addresses = {
        ip_address(end.ip.removeprefix("::ffff:"))
        for process in processes
        for connection in process.net_connections()
        for end in (connection.laddr, connection.raddr)
        if end
    }
    assert addresses
    assert all(address.is_loopback for address in addresses), addresses

    assert learner.stop() == 0
    assert "stopped at 6009 examples, all saved" in learner.log
    assert [letter.value() for letter in broker.read(letters)] == [b"not JSON"]
    wait_until(lambda: not any(map(runs, processes)))


def runs(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--ray", f"127.0.0.1:{free_port()}"], 1, "no Ray head answers"),
        (
            ["--ray", "local", "--id", "id", "--join-seconds", 5],
            2,
            "--ray cannot read for a model with --join",
        ),
        (["--readers", 4], 2, "--readers needs --ray"),
    ],
    ids=["no head", "join", "no ray"],
)
def test_what_cannot_work_is_refused_at_the_start(tmp_path, flags, status, message):
    kafka = ["--kafka", f"127.0.0.1:{free_port()}", "--topic", "t"]
    done = online_sgd("run", *ADAM_FLAGS, *kafka, "--state", tmp_path, "--port", 0, *flags)
    assert (done.returncode, message in done.stderr) == (status, True), done.stderr
