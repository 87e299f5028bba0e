"""`run`, `inspect`, `rollback` and `demo` as real processes, on a followed file and the embedded log."""

import json
import resource
import shlex
import sys

import psutil
import pytest

from online_sgd.services.history import history
from online_sgd.services.state import State, load
from tests.fixtures import service as fixture
from tests.fixtures.service import online_sgd
from tests.fixtures.shop import ADAM_FLAGS, as_lines, digest, trained, visits

RECORDS = visits(600)


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def file(tmp_path):
    return tmp_path / "records.jsonl"


@pytest.fixture
def follow(service, state, file):
    def start(*flags, **options):
        return service("run", *ADAM_FLAGS, "--state", state, "--file", file, *flags, **options)

    return start


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


def test_what_got_a_202_survives_a_kill_and_is_learned_once(service, state):
    running = service("run", *ADAM_FLAGS, "--state", state, "--checkpoint-seconds", 0.05)
    running.learn(RECORDS[:200])
    running.wait_for_checkpoint(200)
    running.learn(RECORDS[200:400])
    running.restart()
    running.learn(RECORDS[400:])
    summary = running.wait_for_examples(600)
    assert summary["digest"] == digest(trained(RECORDS))
    assert running.metric("online_sgd_examples_total") <= 400

    running.wait_for_checkpoint(600)
    inspected = json.loads(online_sgd("inspect", "--state", state, "--json").stdout)
    assert all(inspected[key] == summary[key] for key in ("digest", "metrics", "weights", "settings"))
    assert inspected["positions"]["line"] == 600

    saved = history(state)
    second = online_sgd("run", "--state", state, "--port", 0)
    assert (second.returncode, "another learner" in second.stderr) == (1, True)
    assert running.stop() == 0
    assert history(state) == saved, "nothing is written while nothing changes"


def test_sigterm_saves_first_when_busy_and_when_idle(follow, state, file):
    file.write_bytes(as_lines(RECORDS) * 500)
    running = follow("--checkpoint-seconds", 3600)
    seen = running.wait_for_examples(1)["examples"]
    assert running.stop() == 0
    saved = load(state)
    assert saved.model.examples == saved.positions["line"] >= seen

    running.start().wait_for_examples(300_000)
    assert running.stop() == 0
    assert load(state).model.examples == 300_000


def test_bad_records_are_skipped_one_by_one_and_a_replaced_file_stops_it(follow, state, file):
    bad = [b'{"x": {"a"', b'{"x": {"\xff": 1}, "y": 1}', b'{"x": 5, "y": 1}', b'{"x": {"a": 1}}', b"null"]
    file.write_bytes(b"".join(line + b"\n" + as_lines(RECORDS[i : i + 1]) for i, line in enumerate(bad)))
    running = follow("--log-format", "json")
    summary = running.wait_until(lambda: (model := running.model())["positions"].get("line") == 10 and model)
    assert (summary["skipped"], summary["digest"]) == (5, digest(trained(RECORDS[:5])))
    assert [skip["place"] for skip in summary["latest_skips"]] == [
        f"{file}, line {n}" for n in (1, 3, 5, 7, 9)
    ]
    assert running.metric("online_sgd_skipped_total") == 5
    assert any(f"{file}, line 5" in json.loads(line)["message"] for line in running.log.splitlines())
    assert "--allow-learn" in running.http.post("/learn", json=RECORDS[0]).json()["detail"]

    file.write_bytes(as_lines(RECORDS[100:]))
    assert running.wait() == 1
    assert "truncated or replaced" in running.log
    assert load(state).model.examples == 5


def test_every_summary_of_a_catch_up_is_the_model_at_its_positions(follow, file):
    def checked_line():
        model = running.model()
        bad = (line := model["positions"].get("line", 0)) // 100
        assert (model["examples"], model["skipped"]) == (line - bad, bad)
        assert [skip["place"] for skip in model["latest_skips"][-1:]] == [f"{file}, line {100 * bad}"][:bad]
        return line

    running = follow()
    for end in range(30_000, 300_001, 30_000):
        append(file, (as_lines(RECORDS[:99]) + b"{\n") * 300)
        while checked_line() < end:
            pass


def test_a_wrong_target_is_named_and_can_be_mended(follow, file):
    file.write_bytes(as_lines(record["x"] | {"bought": record["y"]} for record in RECORDS))
    running = follow("--target", "buy")
    running.wait_for_log("ERROR every one of the last 600 records was skipped")
    assert "buy" in running.model()["problems"][0]
    assert running.stop() == 0
    assert running.start("--target", "bought").wait_for_examples(600)["problems"] == []


def test_it_is_not_ready_until_it_has_learned_enough(follow, file):
    file.write_bytes(as_lines(RECORDS[:99]))
    running = follow("--ready-examples", 100, "--allow-learn", ready=False)
    running.wait_until(lambda: running.status("/healthz") == 200)
    assert running.predict({"x": {}})["examples"] <= 99
    running.wait_for_examples(99)
    assert running.status("/readyz") == 503
    running.learn(RECORDS[99])
    running.wait_until(lambda: running.status("/readyz") == 200)


@pytest.mark.skipif(sys.platform != "linux", reason="limits another process's file size")
def test_a_full_disk_is_reported_and_survived(follow, state, file):
    file.write_bytes(as_lines(RECORDS[:100]))
    running = follow("--checkpoint-seconds", 0.5)
    running.wait_for_checkpoint(100)
    process = psutil.Process(running.process.pid)
    room = process.rlimit(resource.RLIMIT_FSIZE)
    process.rlimit(resource.RLIMIT_FSIZE, (history(state)[-1].path.stat().st_size // 2, room[1]))

    append(file, as_lines(RECORDS[100:200]))
    running.wait_until(lambda: running.metric("online_sgd_checkpoint_failures_total"))
    assert "cannot save" in running.wait_for_examples(200)["problems"][0]
    assert running.predict({"x": {}})["examples"] == 200
    assert load(state).model.examples == 100

    process.rlimit(resource.RLIMIT_FSIZE, room)
    running.wait_until(lambda: not running.model()["problems"])
    assert load(state).model.examples == 200


def test_after_divergence_the_last_checkpoint_is_served(follow, state, file):
    with State(state) as folder:
        folder.save(trained(RECORDS[:100]), {"source": "file"})
    file.write_bytes(as_lines(RECORDS))
    running = follow("--step", 1e12, "--start", "earliest", "--checkpoint-seconds", 3600)
    running.wait_until(lambda: running.metric("online_sgd_diverged") == 1)
    summary = running.model()
    assert "step" in summary["problems"][0]
    assert summary["digest"] == digest(trained(RECORDS[:100]))
    assert running.predict({"x": RECORDS[0]["x"]})["examples"] == 100
    assert running.stop() == 0
    assert load(state).model.examples == 100


def test_the_process_exits_1_when_the_learner_dies(follow, monkeypatch):
    broken = "from online_sgd.services import cli, consumer; consumer.Consumer.step = None; exit(cli.main())"
    monkeypatch.setattr(fixture, "COMMAND", [sys.executable, "-c", broken])
    running = follow(ready=False)
    assert running.wait() == 1
    assert "the learner died" in running.log


def test_a_change_of_log_needs_start(follow, state, file):
    file.write_bytes(as_lines(RECORDS[:100]))
    assert online_sgd("learn", file, *ADAM_FLAGS, "--state", state).returncode == 0
    refused = online_sgd("run", "--state", state, "--kafka", "127.0.0.1:1", "--topic", "t", "--port", 0)
    assert (refused.returncode, "--start" in refused.stderr) == (2, True)

    running = follow("--start", "latest")
    append(file, as_lines(RECORDS[100:]))
    assert running.wait_for_examples(600)["digest"] == digest(trained(RECORDS))
    assert running.stop() == 0
    forgotten = online_sgd("run", "--state", state, "--port", 0)
    assert (forgotten.returncode, "--file" in forgotten.stderr) == (2, True)


@pytest.mark.parametrize("skip", [False, True], ids=["replay", "skip"])
def test_rollback(service, state, skip):
    running = service("run", *ADAM_FLAGS, "--state", state, "--checkpoint-seconds", 0.05)
    running.learn(RECORDS[:200])
    running.wait_for_checkpoint(200)
    good = history(state)[-1].number
    running.learn(RECORDS[200:])
    running.wait_for_checkpoint(600)
    if not skip:
        assert "another learner" in online_sgd("rollback", "--state", state, "--to", good).stderr
        listed = [line.split() for line in online_sgd("rollback", "--state", state).stdout.splitlines()]
        assert [str(good), "200"] in [row[::2] for row in listed]
    assert running.stop() == 0

    if skip:
        for outside in (199, 601):
            assert (
                online_sgd("rollback", "--state", state, "--to", good, "--skip-to", outside).returncode == 1
            )
        assert load(state).model.examples == 600
    result = online_sgd("rollback", "--state", state, "--to", good, *(["--skip-to", 500] if skip else []))
    assert (result.returncode, load(state).model.examples) == (0, 200)
    wanted = RECORDS[:200] + RECORDS[500:] if skip else RECORDS
    assert running.start().wait_for_examples(len(wanted))["digest"] == digest(trained(wanted))


@pytest.mark.parametrize("embedded", [False, True], ids=["followed", "embedded"])
def test_skipping_to_the_earliest_goes_back_only_in_a_log_that_was_replaced(service, state, file, embedded):
    log = [] if embedded else ["--file", file, "--allow-learn"]
    running = service("run", *ADAM_FLAGS, "--state", state, *log)
    running.learn(RECORDS[:100])
    running.wait_for_examples(100)
    assert running.stop() == 0
    skip = ["rollback", "--state", state, "--to", "latest", "--skip-to"]
    online_sgd(*skip, "earliest", check=True)
    assert load(state).positions["line"] == 100

    [path] = state.glob("log/*") if embedded else [file]
    path.unlink()
    assert online_sgd(*skip, 150).returncode == 1
    path.write_bytes(as_lines(RECORDS[100:]))
    online_sgd(*skip, "earliest", check=True)
    assert running.start().wait_for_examples(600)["digest"] == digest(trained(RECORDS))


def test_the_demo_prints_a_curl_line_that_works_and_recovers_from_its_drift(service):
    running = service("demo", "--rate", 2000, "--drift-seconds", 4)
    running.wait_for_log("/model")
    curl = shlex.split(next(line for line in running.log.splitlines() if line.startswith("curl")))
    assert running.http.post(curl[2], content=curl[-1]).json()["prediction"] in (0, 1)
    # With a field left out, asking often would make the demo warn of its own example.
    assert json.loads(curl[-1])["x"].keys() == running.wait_for_examples(100)["fields"].keys()

    def loss():
        return running.metric("online_sgd_running_loss") or 1

    running.wait_until(lambda: loss() < 0.37)
    running.wait_for_log("drift: it is suddenly")
    running.wait_until(lambda: loss() > 0.43)
    running.wait_until(lambda: loss() < 0.37)
    assert running.stop() == 0


def test_the_demo_can_go_through_a_topic(service, broker, state):
    topic = broker.create_topic()
    kafka = ("--kafka", broker.address, "--topic", topic)
    producer = service("demo", *kafka, "--produce-only", ready=False)
    producer.wait_for_log("the stream begins")
    producer.wait_until(lambda: broker.read(topic))
    assert producer.stop() == 0
    produced = len(broker.read(topic))

    running = service("demo", *kafka, "--optimizer", "adam", "--state", state)
    summary = running.wait_for_examples(produced + 100)
    assert (summary["positions"]["source"], summary["skipped"]) == ("kafka", 0)
    assert running.stop() == 0

    positions = load(state).positions
    online_sgd("rollback", "--state", state, "--to", "latest", "--skip-to", 1, *kafka, check=True)
    assert load(state).positions == positions, "skipping never moves back"
