"""`online-sgd serve` as real processes, on a state folder that the test fills."""

import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest

from online_sgd import Model
from online_sgd.services.history import history
from online_sgd.services.state import State
from tests.fixtures.service import online_sgd, wait_until
from tests.fixtures.shop import ADAM, visits

QUESTION = {"x": visits(1, seed=1)[0]["x"]}


class Teacher:
    """Saves a model that has learned a little more each time, and notes what it would answer."""

    def __init__(self, state):
        self.state, self.answers = state, {}
        self._model, self._records = Model(**ADAM), iter(visits(2000))

    def save(self, count=5):
        for _ in range(count):
            self._model.learn_one(**next(self._records))
        self.state.save(self._model, {"line": self._model.examples})
        self.answers[self._model.examples] = json.loads(self._model.answer(json.dumps(QUESTION).encode()))
        return history(self.state.folder)[-1]


@pytest.fixture
def teacher(tmp_path):
    with State(tmp_path / "state") as state:
        yield Teacher(state)


@pytest.fixture
def serve(service, teacher):
    return lambda *flags, **options: service(
        "serve", "--state", teacher.state.folder, "--poll-seconds", 0.005, *flags, **options
    )


def freeze(process):
    """The signal takes a moment, in which a thread could still accept a connection and never answer it."""
    process.suspend()
    wait_until(lambda: all(psutil.Process(t.id).status() == psutil.STATUS_STOPPED for t in process.threads()))


def test_two_workers_go_through_100_swaps_under_load_and_fail_no_request(serve, teacher, promtool):
    teacher.save()
    replica, done = serve("--workers", 2), threading.Event()

    def client(keeps_alive):
        replies = []
        headers = {} if keeps_alive else {"connection": "close"}
        with httpx.Client(base_url=replica.url, headers=headers, timeout=60, trust_env=False) as http:
            while not done.is_set():
                replies.append(http.post("/predict", json=QUESTION).raise_for_status().json())
        return replies

    with ThreadPoolExecutor(3) as pool:
        clients = [pool.submit(client, keeps_alive) for keeps_alive in (True, False, False)]
        try:
            for _ in range(100):
                number = teacher.save().number
                replica.wait_until(lambda n=number: replica.metric("online_sgd_replica_checkpoint") == n)
        finally:
            done.set()
    replies = [reply for future in clients for reply in future.result()]
    assert all(reply == teacher.answers[reply["examples"]] for reply in replies)
    assert len({reply["examples"] for reply in replies}) > 50
    one_connection = [reply["examples"] for reply in clients[0].result()]
    assert one_connection == sorted(one_connection)

    # With the other stopped, each worker in turn answers, and must know of both's requests.
    first = psutil.Process(replica.process.pid)
    [second] = [child for child in first.children() if "spawn_main" in " ".join(child.cmdline())]
    replica.http.headers["connection"] = "close"
    replica.model()
    for asked, resting in enumerate([first, second], 1):
        replica.wait_until(lambda: all(replica.model()["checkpoint"] == 101 for _ in range(5)))
        freeze(resting)
        replica.predict(QUESTION)
        assert replica.metric("online_sgd_predict_seconds_count") == len(replies) + asked
        resting.resume()
    assert replica.metric("online_sgd_replica_swaps_total") == 100
    assert replica.metric("online_sgd_examples_total") is None
    promtool("check", "metrics", stdin=replica.http.get("/metrics").text)

    second.kill()
    assert replica.wait() == 1
    assert "a worker has died" in replica.log


def test_no_worker_outlives_the_first(serve, teacher):
    teacher.save()
    replica = serve("--workers", 2)
    replica.kill()
    wait_until(lambda: replica.status("/healthz") is None)


def test_it_waits_for_a_model_and_then_keeps_the_last_good_one(serve, teacher):
    replica = serve(ready=False)
    replica.wait_for_log("no checkpoint in")
    good = teacher.save(300)
    replica.wait_until(lambda: replica.status("/readyz") == 200)
    assert replica.http.post("/learn", json=visits(1)).status_code == 403

    good.path.with_name("00000002-20300101T000000Z-999.safetensors").write_bytes(good.path.read_bytes()[:-9])
    replica.wait_until(lambda: replica.metric("online_sgd_replica_following") == 0)
    assert "00000002" in replica.model()["problems"][0]
    assert replica.predict(QUESTION) == teacher.answers[300]
    age = replica.metric("online_sgd_replica_model_age_seconds")
    assert 0 < age < replica.metric("online_sgd_replica_model_age_seconds") < 600

    # What requests lack is still known after a swap.
    replica.predict([{"x": {"unheard of": 1}}] * 100)
    teacher.save()
    assert replica.wait_for_examples(305)["positions"] == {"line": 305}
    replica.wait_until(lambda: not replica.model()["problems"])
    assert replica.metric("online_sgd_mismatch_ratio", kind="unknown") > 0.5

    teacher.state.set_aside("undone", after=good.path)
    replica.wait_until(lambda: replica.predict(QUESTION) == teacher.answers[300])
    shutil.rmtree(teacher.state.folder / "checkpoints")
    replica.wait_until(lambda: replica.model()["problems"])
    assert replica.predict(QUESTION) == teacher.answers[300]
    assert replica.stop() == 0


def test_a_pin_that_names_no_checkpoint_is_refused(teacher):
    teacher.save()
    done = online_sgd("serve", "--state", teacher.state.folder, "--checkpoint", 7, "--port", 0)
    assert done.returncode == 1
    assert "no checkpoint 7" in done.stderr
    assert "it has: 1" in done.stderr
