import pytest

from online_sgd.services.api.access import Access, why_not_learn
from online_sgd.services.settings import HttpOptions


def status(path="/learn", options=None, **headers):
    encoded = {name.encode(): value.encode() for name, value in headers.items()}
    refusal = Access(HttpOptions(**options or {})).refusal(path, encoded)
    return refusal and refusal.status


@pytest.mark.parametrize("host", ["127.0.0.1:8000", "localhost:8000", "LOCALHOST", "[::1]:8000"])
def test_this_machine_and_its_own_pages_may_ask(host):
    assert status(host=host) is None
    assert status(host=host, origin=f"http://{host}") is None


@pytest.mark.parametrize("origin", ["https://other.example", "null", "http://localhost:3000", "http://["])
def test_a_page_of_another_origin_may_not(origin):
    assert status(host="localhost:8000", origin=origin) == 403


@pytest.mark.parametrize(
    "name", ["other.example:8000", "localhost.other.example", "127.0.0.1.other.example", "["]
)
def test_nor_may_a_page_whose_name_was_pointed_at_loopback(name):
    assert status(host=name, origin=f"http://{name}") == 403
    assert status("/model", host=name) == 403


def test_a_proxy_is_allowed_by_name():
    options = {"allow_hosts": ["ml.example"]}
    assert status(options=options, host="ml.example") is None
    assert status(options=options, host="127.0.0.1:8000", origin="https://ml.example") is None


def test_off_loopback_any_name_reaches_the_service_and_learning_needs_a_token():
    assert status("/predict", {"host": "0.0.0.0"}, host="online-sgd:8000") is None
    assert "--token" in why_not_learn(HttpOptions(host="0.0.0.0"), allowed=True)
    assert why_not_learn(HttpOptions(host="0.0.0.0", token="s3cret"), allowed=True) is None
    assert why_not_learn(HttpOptions(), allowed=True) is None
    assert HttpOptions().host == "127.0.0.1"
