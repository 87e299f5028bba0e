import logging
import subprocess
from contextlib import closing

import pytest

from online_sgd.errors import Error, SettingsError
from online_sgd.services.sources.kafka import connection
from online_sgd.services.sources.kafka.sink import KafkaSink
from tests.fixtures.broker import PASSWORD, USER, certificate


@pytest.fixture
def login(broker):
    return {
        "kafka": broker.sasl_address,
        "kafka_ca_file": str(broker.ca_file),
        "kafka_username": USER,
        "kafka_password": PASSWORD,
    }


@pytest.mark.parametrize("mechanism", ["scram-sha-512", "scram-sha-256", "plain"])
def test_sasl_over_tls_writes_and_reads(broker, follow, options, records, login, mechanism, caplog):
    caplog.set_level(logging.DEBUG)
    topic = broker.create_topic()
    with closing(KafkaSink(options(broker, topic, kafka_sasl=mechanism, **login))) as sink:
        sink.append(records(5))
    assert follow(broker, topic, kafka_sasl=mechanism, **login).read(5) == list(range(5))
    assert PASSWORD not in caplog.text


def test_mutual_tls_with_an_encrypted_key(broker, follow, records, tmp_path):
    key = tmp_path / "locked.key"
    command = ["openssl", "pkcs8", "-topk8", "-in", broker.key_file, "-out", key, "-passout", "pass:sesame"]
    subprocess.run(command, check=True)
    topic = broker.create_topic()
    broker.produce(topic, records(3))
    settings = {"kafka": broker.tls_address, "kafka_key_file": str(key)}
    settings |= dict.fromkeys(["kafka_ca_file", "kafka_cert_file"], str(broker.ca_file))
    assert follow(broker, topic, kafka_key_password="sesame", **settings).read(3) == [0, 1, 2]
    with pytest.raises(SettingsError, match="--kafka-key-password"):
        follow(broker, topic, **settings)


def test_a_wrong_password_is_named_and_not_shown(broker, follow, options, login, capfd):
    wrong = login | {"kafka_password": "hunter2", "kafka_timeout": 1.5}
    with pytest.raises(Error, match="refused the user name or password") as reading:
        follow(broker, "any", **wrong).read(1)
    with pytest.raises(Error, match="refused the user name or password") as writing:
        KafkaSink(options(broker, "any", **wrong)).append([b"{}"])
    assert "hunter2" not in f"{reading.value} {writing.value} {capfd.readouterr()}"


@pytest.mark.parametrize("fault", ["authority", "host name"])
def test_a_wrong_certificate_is_named(broker, follow, login, fault, tmp_path):
    if fault == "authority":
        login["kafka_ca_file"] = str(certificate(tmp_path, "stranger")[0])
    else:
        login["kafka"] = broker.sasl_address.replace("127.0.0.1", "localhost")
    with pytest.raises(Error, match="TLS certificate was refused"):
        follow(broker, "any", kafka_timeout=1, **login).read(1)


def test_a_missing_client_certificate_is_named(broker, follow):
    settings = {"kafka": broker.tls_address, "kafka_ca_file": str(broker.ca_file), "kafka_timeout": 1}
    with pytest.raises(Error, match="TLS certificate was refused"):
        follow(broker, "any", **settings).read(1)


def test_plain_text_on_a_tls_port_points_at_the_protocol(broker, follow):
    follower = follow(broker, "any", kafka=broker.sasl_address, kafka_timeout=0.5)
    assert "that this port speaks PLAINTEXT" in follower.until(lambda: follower.source.problem).source.problem


def test_a_forbidden_topic_is_named_as_such(broker, follow, login):
    topic = broker.create_topic()
    broker.deny("topic", topic)
    with pytest.raises(Error, match="denied access"):
        follow(broker, topic, **login).read(1)


def test_a_forbidden_group_costs_only_a_warning(broker, follow, records, login, caplog, monkeypatch):
    monkeypatch.setattr(connection, "WATCH_SECONDS", 0.1)
    topic = broker.create_topic()
    broker.deny("group", f"online-sgd.{topic}")
    follower = follow(broker, topic, **login).connected()
    follower.source.acknowledge(follower.positions)
    follower.until(lambda: "cannot commit to group" in caplog.text)
    broker.produce(topic, records(3))
    assert follower.read(3) == [0, 1, 2]
    assert follower.source.problem is None
