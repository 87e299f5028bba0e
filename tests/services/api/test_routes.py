"""The routes of a real process, on the embedded log."""

import json
import re
import socket
import subprocess
import sys

import pytest

from online_sgd import limits
from tests.fixtures.service import Service
from tests.fixtures.shop import ADAM_FLAGS, digest, trained, visits

GOOD = '{"x": {"a": 1}, "y": 1}'


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("routes")
    running = Service(["run", *ADAM_FLAGS, "--state", folder / "state", "--name", 'a"b'], folder / "log")
    try:
        yield running.start()
    finally:
        running.kill()


def settled(running):
    """The summary, once the learner has caught up."""
    lines = sum(path.read_bytes().count(b"\n") for path in running.log_path.parent.glob("state/log/*"))
    return running.wait_until(lambda: (now := running.model())["positions"].get("line", 0) == lines and now)


def log_size(running):
    return sum(path.stat().st_size for path in running.log_path.parent.glob("state/log/*"))


def test_learning_predicting_and_watching(service, tmp_path):
    running = service("run", *ADAM_FLAGS, "--state", tmp_path / "state")
    assert running.predict({"x": {"price": 1}})["examples"] == 0

    records = visits(1000)
    reply = running.http.post("/learn", content=json.dumps(records[0], indent=2))
    assert (reply.status_code, reply.json()) == (202, {"accepted": 1})
    running.learn(records[1:])
    summary, oracle = running.wait_for_examples(1000), trained(records)
    assert summary["digest"] == digest(oracle)

    questions = [{"x": record["x"]} for record in visits(3, seed=1)]
    replies = running.predict(questions)
    assert [reply["probabilities"]["1"] for reply in replies] == pytest.approx(
        [oracle.predict_proba_one(question["x"])[1] for question in questions]
    )
    assert running.predict(questions[0]) == replies[0]
    assert running.model()["digest"] == summary["digest"]

    assert running.metric("online_sgd_examples_total", model="default") == 1000
    assert running.metric("online_sgd_loss_total") == pytest.approx(1000 * summary["metrics"]["log_loss"])
    assert running.metric("online_sgd_running_loss") < running.metric("online_sgd_baseline_loss")
    assert running.metric("online_sgd_predict_seconds_count") == 3
    assert running.metric("online_sgd_predict_seconds_bucket", le="+Inf") == 3
    assert running.metric("online_sgd_consumer_lag", partition="0") == 0


@pytest.mark.parametrize(
    ("body", "named"),
    [
        (b"", "not JSON"),
        (b'{"x": {"a": 1}', "not JSON"),
        (b'{"x": {"\xff": 1}, "y": 1}', "not JSON"),
        ("[1, 2]", "item 0"),
        (f"[{GOOD}, [{GOOD}]]", "item 1"),
        (f'[{GOOD}, {{"x": 5, "y": 1}}]', "item 1"),
        ('{"x": {"a": 1}}', "y"),
        ('{"x": {"a": 1}, "y": 2}', "2"),
        ('{"x": {"a": 1}, "y": 1, "weight": -1}', "weight"),
        pytest.param("[" * 100_000, "nested", id="deep"),
        pytest.param(json.dumps({"x": [1] * (limits.FEATURES + 1), "y": 1}), "features", id="wide"),
        pytest.param(json.dumps({"x": {"n" * (limits.NAME_BYTES + 1): 1}, "y": 1}), "name", id="long name"),
    ],
)
def test_a_bad_record_is_named_and_nothing_is_written(shared, body, named):
    before = log_size(shared)
    reply = shared.http.post("/learn", content=body)
    assert reply.status_code == 422
    assert named in reply.json()["detail"]
    assert log_size(shared) == before


@pytest.mark.parametrize("body", [b"", b"{", b'{"x": 5}', b"\xff", b"[" * 100_000], ids=range(5))
def test_a_bad_question_gets_422(shared, body):
    reply = shared.http.post("/predict", content=body)
    assert reply.status_code == 422
    assert reply.json()["detail"]


@pytest.mark.parametrize("path", ["/predict", "/learn"])
def test_a_body_past_the_limit_gets_413_whether_or_not_it_states_its_length(shared, path):
    pieces = [b" " * (1 << 20)] * 16 + [GOOD.encode()]
    assert shared.http.post(path, content=b"".join(pieces)).status_code == 413
    assert shared.http.post(path, content=iter(pieces)).status_code == 413
    assert shared.http.post(path, content=iter(pieces[-2:])).is_success


def exchange(running, pieces):
    """Everything that the service sends until it closes the connection."""
    with socket.create_connection(("127.0.0.1", running.port), timeout=60) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for piece in pieces:
            connection.sendall(piece)
        return connection.makefile("rb").read()


def request(body, *headers, line="POST /predict HTTP/1.1"):
    return "\r\n".join([line, "Host: localhost", f"Content-Length: {len(body)}", *headers, "", body]).encode()


def test_the_short_and_the_long_way_to_a_prediction_agree(shared):
    settled(shared)
    short, long = (shared.http.post("/predict", content=body) for body in (GOOD, iter([GOOD.encode()])))
    assert (short.status_code, short.content, short.headers) == (200, long.content, long.headers)


@pytest.mark.parametrize("size", [1, 1 << 20], ids=["byte by byte", "all at once"])
def test_pipelined_requests_are_answered_in_order(shared, size):
    data = b"".join(
        [
            *(request(GOOD), request("{"), request(GOOD), request("", line="GET /predict HTTP/1.1")),
            *(request(GOOD, "Origin: null"), request(GOOD, "Connection: close")),
        ]
    )
    replies = exchange(shared, (data[start : start + size] for start in range(0, len(data), size)))
    assert re.findall(rb"HTTP/1.1 (\d+)", replies) == [b"200", b"422", b"200", b"405", b"403", b"200"]


def test_older_clients_are_answered(shared):
    assert b'"examples"' in exchange(shared, [request(GOOD, line="POST /predict HTTP/1.0")])
    assert b"100 Continue" in exchange(shared, [request(GOOD, "Expect: 100-continue", "Connection: close")])


def test_names_from_data_stay_text_and_out_of_the_metrics(shared):
    name = '<script>a"b\n'
    shared.learn([{"x": {name: index % 2, "nan": float(index)}, "y": index % 2} for index in range(200)])
    shared.wait_until(lambda: name in shared.model()["weights"])
    assert "script" not in shared.http.get("/metrics").text
    assert {sample.labels["model"] for sample in shared.scrape()} == {'a"b'}


def test_nan_is_accepted_as_absent(shared):
    assert shared.http.post("/learn", content='{"x": {"a": NaN}, "y": 1}').status_code == 202
    assert settled(shared)["skipped"] == 0


def test_another_site_cannot_make_it_learn(shared):
    before = log_size(shared)
    for headers in ({"origin": "https://other.example"}, {"host": "other.example"}):
        for path in ("/learn", "/predict"):
            assert shared.http.post(path, content=GOOD, headers=headers).status_code == 403
    assert log_size(shared) == before


def test_the_reference_needs_no_network(shared):
    page = shared.http.get("/docs").text
    assert "POST /predict" in page
    assert "http" not in page


def test_the_routes_do_what_the_openapi_document_says(shared, tmp_path):
    # No schema can say which labels and features a model takes, so a valid shape may still get 422.
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{shared.url}/openapi.json", "--seed", "1"]
    command += ["--max-examples", "30", "--checks", "all", "--exclude-checks", "positive_data_acceptance"]
    result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "Tested: 6" in result.stdout


def test_a_token_guards_all_but_health_and_metrics_and_is_never_shown(service, tmp_path):
    running = service("run", *ADAM_FLAGS, "--state", tmp_path / "state", env={"ONLINE_SGD_TOKEN": "s3cret"})
    assert [running.status(path) for path in ("/healthz", "/readyz", "/metrics", "/")] == [200] * 4
    for wrong in ({}, {"authorization": "Bearer s3cre"}, {"authorization": "Basic s3cret"}):
        for path in ("/absent", "/model", "/docs", "/openapi.json"):
            assert running.http.get(path, headers=wrong).status_code == 401
        for path in ("/predict", "/learn"):
            assert running.http.post(path, content=GOOD, headers=wrong).status_code == 401

    running.http.headers["authorization"] = "Bearer s3cret"
    running.learn(json.loads(GOOD))
    summary = running.wait_for_examples(1)
    assert running.stop() == 0
    saved = b"".join(path.read_bytes() for path in tmp_path.glob("state/checkpoints/*"))
    assert b"s3cret" not in saved + running.log.encode() + json.dumps(summary).encode()
