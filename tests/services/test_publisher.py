"""Learners that share an object store, against a real S3 server."""

import socket
import threading
from contextlib import ExitStack, suppress

import pytest

from online_sgd.errors import Error, SettingsError
from online_sgd.services.history import history
from online_sgd.services.publisher import Publisher, SupersededError
from online_sgd.services.replica.follower import Follower
from online_sgd.services.settings import HistoryOptions
from online_sgd.services.state import State
from online_sgd.services.store import Store
from tests.fixtures.s3 import SECRET
from tests.fixtures.service import online_sgd
from tests.fixtures.shop import ADAM, ADAM_FLAGS, as_lines, digest, trained, visits

OPTIONS = HistoryOptions(keep_recent=2, keep_hourly=0, keep_daily=0)


class Learner:
    def __init__(self, folder, url):
        self.store = Store(url)
        with State(folder, OPTIONS) as self.state:
            self.publisher = Publisher(self.store, self.state, OPTIONS)
            self.publisher.catch_up()
            self.resumed = self.state.resume(ADAM)[0].examples
            self.publisher.claim()

    def save(self, examples):
        self.state.save(trained(visits(examples)), {"line": examples})
        return self

    def publish(self, examples):
        self.save(examples).publisher.step()
        assert not self.publisher.behind, self.publisher.problem
        return self


@pytest.fixture
def url(s3, monkeypatch):
    for name, value in s3.env.items():
        monkeypatch.setenv(name, value)
    return s3.new_url()


def newest(url):
    return Follower(url).look().model.examples


def test_a_learner_that_was_taken_over_changes_nothing_that_others_see(tmp_path, url):
    old = Learner(tmp_path / "old", url).publish(10)
    new = Learner(tmp_path / "new", url).publish(11)
    before = new.store.entries()
    with pytest.raises(SupersededError):
        old.save(50).publisher.step()
    assert (new.resumed, new.store.entries()) == (10, before)
    # Started again, it goes on from the other's work, and keeps its own aside.
    assert Learner(tmp_path / "old", url).resumed == 11
    assert len(list((tmp_path / "old/superseded").iterdir())) == 2


def test_a_write_that_was_under_way_at_the_takeover_outranks_and_removes_nothing(tmp_path, url):
    old = Learner(tmp_path / "old", url).publish(1).publish(2).publish(3)
    write = old.store.write

    def stalled(*arguments):
        Learner(tmp_path / "new", url).publish(4).publish(5)
        write(*arguments)

    old.store.write = stalled
    with pytest.raises(SupersededError):
        old.save(50).publisher.step()
    assert [entry.examples for entry in Store(url).entries()] == [50, 4, 5]
    assert newest(url) == 5


def test_of_two_learners_that_claim_at_once_exactly_one_goes_on(tmp_path, url, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Store, "claims", lambda _: [])  # neither sees the other
        learners = {count: Learner(tmp_path / str(count), url) for count in (1, 2)}
    survivors = []
    for count, learner in learners.items():
        with suppress(SupersededError):
            learner.publish(count)
            survivors.append(count)
    assert survivors == [newest(url)]


def test_a_restart_keeps_what_was_not_yet_published_and_publishes_a_rollback(tmp_path, url):
    Learner(tmp_path, url).publish(10).save(20)
    learner = Learner(tmp_path, url)
    learner.publisher.step()
    assert (learner.resumed, newest(url)) == (20, 20)
    learner.state.set_aside("undone", after=history(tmp_path)[0].path)
    Learner(tmp_path, url).publisher.step()
    assert newest(url) == 10


def test_a_start_that_was_refused_does_not_later_bring_back_an_old_model(tmp_path, url):
    first = Learner(tmp_path / "first", url).publish(1)
    with State(tmp_path / "second") as state:
        Publisher(Store(url), state, OPTIONS).catch_up()
    first.publish(2)
    assert Learner(tmp_path / "second", url).resumed == 2


def test_an_unrelated_model_is_refused_and_stops_nobody(tmp_path, url):
    first = Learner(tmp_path / "first", url).publish(1)
    with State(tmp_path / "other") as state:
        state.save(trained(visits(9)), {})
    with pytest.raises(SettingsError, match="holds another model"):
        Learner(tmp_path / "other", url)
    first.publish(2)


def test_an_empty_disk_falls_back_past_a_damaged_checkpoint(tmp_path, url, s3):
    store = Learner(tmp_path / "first", url).publish(1).publish(2).publish(3).store
    assert [entry.examples for entry in store.entries()] == [2, 3]
    s3.files.pipe_file(f"{url}/checkpoints/{store.entries()[-1].path}", b"rubbish")
    assert Learner(tmp_path / "second", url).resumed == 2


def test_a_misspelled_bucket_is_named_and_not_created(tmp_path, url, s3):
    with pytest.raises(Error, match=r"s3://modles/a.*bucket"):
        Learner(tmp_path, "s3://modles/a")
    assert not s3.files.exists("modles")


def test_a_shared_folder_serves_as_a_store(tmp_path):
    url = (tmp_path / "shared").as_uri()
    Learner(tmp_path / "first", url).publish(1).publish(2).publish(3)
    assert Learner(tmp_path / "second", url).resumed == 3


@pytest.mark.parametrize(
    ("url", "message"),
    [("bucket/model", "takes a URL"), ("s4://a/b", "not known"), ("s3://key:hunter2@a/b", "environment")],
)
def test_a_bad_url_is_a_usage_error(tmp_path, url, message):
    done = online_sgd("run", *ADAM_FLAGS, "--state", tmp_path, "--publish", url)
    assert (done.returncode, message in done.stderr, "hunter2" in done.stderr) == (2, True, False)


class Cable:
    """A way to the server that can be unplugged."""

    def __init__(self, port):
        self.plugged = True
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self._start(self._accept, port)

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _start(self, *call):
        threading.Thread(target=call[0], args=call[1:], daemon=True).start()

    def _accept(self, port):
        with suppress(OSError):
            while True:
                ends = self._listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                self._start(self._carry, *ends)
                self._start(self._carry, *reversed(ends))

    def _carry(self, source, target):
        with suppress(OSError), source:
            while (data := source.recv(1 << 16)) and self.plugged:
                target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)


def test_the_commands_ride_out_an_outage_and_move_to_an_empty_disk(service, tmp_path, url, s3):
    records, log = visits(300), tmp_path / "log.jsonl"
    with ExitStack() as stack:
        cable = Cable(s3.port)
        stack.callback(cable.close)
        env = {"AWS_ENDPOINT_URL": cable.url}
        run = ["run", "--file", log, "--publish", url, "--checkpoint-seconds", 0.1, "--state"]
        log.write_bytes(as_lines(records[:100]))
        replica = service("serve", "--state", url, "--poll-seconds", 0.1, env=env, ready=False)
        first = service(*run, tmp_path / "first", *ADAM_FLAGS, env=env)
        replica.wait_until(lambda: replica.status("/readyz") == 200)
        served = replica.wait_for_examples(100)["digest"]

        cable.plugged = False
        with log.open("ab") as file:
            file.write(as_lines(records[100:200]))
        first.wait_until(lambda: first.metric("online_sgd_publish_failures_total"))
        first.wait_until(lambda: history(tmp_path / "first")[-1].examples == 200)
        for process in (first, replica):
            assert "cannot use the store" in process.wait_until(lambda p=process: p.model()["problems"])[0]
        assert replica.model()["digest"] == served
        cable.plugged = True
        replica.wait_for_examples(200)

        second = service(*run, tmp_path / "second")
        with log.open("ab") as file:
            file.write(as_lines(records[200:]))
        assert first.wait() == 1
        assert "another learner has taken over" in first.log
        second.wait_for_examples(300)
        assert second.metric("online_sgd_examples_total") == 100
        assert second.stop() == 0
        assert replica.wait_for_examples(300)["digest"] == digest(trained(records))
        assert SECRET not in first.log + second.log + replica.log
