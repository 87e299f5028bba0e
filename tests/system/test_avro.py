"""Avro on a real broker, written by confluent-kafka's serializer, with a registry of our own on loopback."""

import base64
import json
import threading
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient, topic_subject_name_strategy
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from online_sgd import Model
from tests.fixtures.service import online_sgd

LOGIN = "reader:hunter2"
FIELDS = {
    "at": {"type": "long", "logicalType": "timestamp-millis"},
    "price": {"type": "bytes", "logicalType": "decimal", "precision": 6, "scale": 2},
    "size": {"type": "enum", "name": "Size", "symbols": ["S", "L"]},
    "coupon": ["null", "string"],
    "sold": "boolean",
}


class Registry(BaseHTTPRequestHandler):
    def do_POST(self):
        schema = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.schemas.append(schema)
        self.reply(200, {"id": len(self.server.schemas), **schema})

    def do_GET(self):
        number = int(self.path.partition("?")[0].removeprefix("/schemas/ids/"))
        if self.headers["Authorization"] != f"Basic {base64.b64encode(LOGIN.encode()).decode()}":
            self.reply(401, {"error_code": 401, "message": "Unauthorized"})
        elif self.server.down:
            self.reply(503, {"error_code": 50003, "message": "No leader"})
        elif number > len(self.server.schemas):
            self.reply(404, {"error_code": 40403, "message": "Schema not found"})
        else:
            self.reply(200, self.server.schemas[number - 1])

    def reply(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def registry():
    with ThreadingHTTPServer(("127.0.0.1", 0), Registry) as server:
        server.schemas, server.down, server.address = [], False, f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def encode(registry, fields, records):
    schema = {"type": "record", "name": "Sale", "fields": [{"name": n, "type": t} for n, t in fields.items()]}
    client = SchemaRegistryClient({"url": f"http://{registry.address}"})
    write = AvroSerializer(
        client, json.dumps(schema), conf={"subject.name.strategy": topic_subject_name_strategy}
    )
    return [write(record, SerializationContext("sales", MessageField.VALUE)) for record in records]


def test_avro_is_learned_as_json_is_through_a_new_schema_and_an_outage(broker, registry, service, tmp_path):
    first = [
        {
            "at": datetime(2026, 3, 1, tzinfo=UTC) + timedelta(hours=number),
            "price": Decimal(100 + number) / 100,
            "size": "SL"[number % 2],
            "coupon": None if number % 3 else "spring",
            "sold": number % 5 == 0,
        }
        for number in range(200)
    ]
    second = [record | {"shop": "north"} for record in first]
    topic, values = broker.create_topic(), encode(registry, FIELDS, first)
    bad = [values[0][:7], b"\0\0\0\0\x63" + values[0][5:], b"\0\0", None]
    broker.produce(topic, [*values, *bad, b'{"size": "S", "sold": true}'])
    learner = service(
        *["run", "--kafka", broker.address, "--topic", topic, "--state", tmp_path / "state"],
        *["--task", "binary", "--optimizer", "adam", "--target", "sold"],
        env={"ONLINE_SGD_SCHEMA_REGISTRY": f"http://{LOGIN}@{registry.address}"},
    )
    skips = [skip["detail"] for skip in learner.wait_for_examples(201)["latest_skips"]]
    for detail, cause in zip(
        skips, ["not Avro of schema 1", "schema 99 is not", "too short", "no value"], strict=True
    ):
        assert cause in detail

    registry.down = True
    broker.produce(topic, encode(registry, FIELDS | {"shop": "string"}, second))
    learner.wait_for_log("cannot get a schema")
    assert (learner.metric("online_sgd_source_up"), learner.model()["examples"]) == (0, 201)
    registry.down = False
    summary = learner.wait_for_examples(401)

    expected = Model("binary", optimizer="adam", target="sold")
    for record in [*first, {"size": "S", "sold": True}, *second]:
        expected.learn_one(json.loads(json.dumps(record, default=_plain)), record["sold"])
    assert (summary["digest"], summary["skipped"]) == (expected.summary()["digest"], 4)
    assert learner.stop() == 0
    assert "hunter2" not in learner.log + json.dumps(summary)


def _plain(value):
    return float(value) if isinstance(value, Decimal) else value.isoformat()


def test_a_registry_that_is_no_url_is_refused_unquoted(broker, tmp_path):
    flags = ["--kafka", broker.address, "--topic", "any", "--task", "binary", "--state", tmp_path]
    refused = online_sgd("run", *flags, "--schema-registry", f"{LOGIN}@127.0.0.1")
    assert (refused.returncode, "must be http" in refused.stderr, "hunter2" in refused.stderr) == (
        2,
        True,
        False,
    )
