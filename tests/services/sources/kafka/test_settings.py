import subprocess
import sys

import pytest
from pydantic import ValidationError

from online_sgd.errors import SettingsError
from online_sgd.services.sources.kafka.client import choose
from online_sgd.services.sources.kafka.settings import KafkaSettings

TOPIC = {"kafka": "127.0.0.1:9092", "topic": "clicks"}
LOGIN = {"kafka_username": "me", "kafka_password": "hunter2"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"topic": "clicks"}, "--topic needs --kafka"),
        ({"kafka": "localhost"}, "HOST:PORT"),
        ({"kafka": "sasl://me:hunter2@localhost:9092"}, "HOST:PORT"),
        (TOPIC | {"topic": "two words"}, "topic"),
        (TOPIC | {"dead_letter_topic": "clicks"}, "must differ"),
        (TOPIC | {"kafka_password": "hunter2"}, "--kafka-password needs --kafka-username"),
        (TOPIC | {"kafka_ca_file": "ca.pem", "kafka_tls": False}, "--kafka-tls is off"),
    ],
)
def test_contradictions_are_refused_without_showing_secrets(settings, message):
    with pytest.raises(ValidationError, match=message) as caught:
        KafkaSettings(**settings)
    assert "hunter2" not in str(caught.value)


def test_a_password_travels_encrypted_unless_tls_is_turned_off():
    assert KafkaSettings(**TOPIC).kafka_protocol == "PLAINTEXT"
    assert KafkaSettings(**TOPIC, **LOGIN).kafka_protocol == "SASL_SSL"
    assert KafkaSettings(**TOPIC, **LOGIN, kafka_tls=False).kafka_protocol == "SASL_PLAINTEXT"


def test_an_unreadable_authority_is_refused_before_connecting(tmp_path):
    with pytest.raises(SettingsError, match=r"--kafka-ca-file .*absent\.pem"):
        choose(KafkaSettings(**TOPIC, kafka_ca_file=str(tmp_path / "absent.pem")))


def test_auto_prefers_confluent_kafka_and_does_without_it(monkeypatch):
    assert choose(KafkaSettings(**TOPIC)).__name__.endswith("confluent")
    monkeypatch.setitem(sys.modules, "confluent_kafka", None)
    assert choose(KafkaSettings(**TOPIC)).__name__.endswith("kafka_python")
    with pytest.raises(SettingsError, match=r"online-sgd\[fast\]"):
        choose(KafkaSettings(**TOPIC, kafka_client="confluent-kafka"))


def test_settings_import_no_client():
    code = "import sys, online_sgd.services.sources.kafka.settings; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"kafka", "confluent_kafka"} & set(modules.split())
