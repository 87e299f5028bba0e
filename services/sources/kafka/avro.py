"""Avro values, read by confluent-kafka's deserializer with the schemas of a Schema Registry."""

import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote

import msgspec

from online_sgd import limits
from online_sgd.errors import SettingsError
from online_sgd.features import messages
from online_sgd.features.batch import Reject

from .client import UnavailableError
from .settings import KafkaSettings, reveal

SCHEMA_NOT_FOUND = 40403


class Avro:
    def __init__(self, options: KafkaSettings) -> None:
        try:
            from confluent_kafka.schema_registry import SchemaRegistryClient
            from confluent_kafka.schema_registry.avro import AvroDeserializer
        except ImportError:
            raise SettingsError("--schema-registry needs an extra: pip install 'online-sgd[avro]'") from None
        parts = re.fullmatch(r"(https?://)(?:(.*:.*)@)?([^@\s,]+)", reveal(options.schema_registry) or "")
        if not parts:
            raise SettingsError("--schema-registry must be http(s)://[USER:PASSWORD@]HOST[:PORT]")
        self._url = parts[1] + parts[3]  # with no password, for the client's errors as well as ours
        config = {
            "url": self._url,
            "basic.auth.user.info": parts[2] and unquote(parts[2]),
            "ssl.ca.location": options.schema_registry_ca_file,
            "timeout": options.kafka_timeout,
            "max.retries": 0,
        }
        try:
            self._registry = SchemaRegistryClient({k: v for k, v in config.items() if v is not None})
        except OSError as error:
            raise SettingsError(f"cannot load --schema-registry-ca-file as PEM: {error.strerror}") from None
        self._deserialize: Any = AvroDeserializer(self._registry)
        self._known: set[bytes] = set()

    def read(self, values: Sequence[bytes | None]) -> tuple[list[object], list[Reject]]:
        """Each value as an object; a bad one as no records. UnavailableError if the registry fails."""
        objects: list[object] = []
        rejects = []
        for index, value in enumerate(values):
            try:
                objects.append(self._read(value))
            except messages.FAILURES as error:
                objects.append([])
                rejects.append(messages.reject(index, error))
        return objects, rejects

    def _read(self, value: bytes | None) -> object:
        # The other topic of a join may well hold JSON, which never starts with a zero.
        if not value or value[0] or len(value) > limits.RECORD_BYTES:
            return msgspec.Raw(messages.pack_json(value))
        if len(value) <= 5:
            raise ValueError("the message is too short for Schema Registry framing")
        if value[:5] not in self._known:
            self._fetch(int.from_bytes(value[1:5]))
            self._known.add(value[:5])
        try:
            return self._deserialize(value)
        except Exception as error:  # fastavro fails in many ways
            if type(error).__module__.startswith("http") or hasattr(error, "http_status_code"):
                raise self._outage(error) from None  # it was fetching a schema that this one refers to
            raise ValueError(f"not Avro of schema {int.from_bytes(value[1:5])}: {error!r}") from None

    def _fetch(self, number: int) -> None:
        """Only the registry's own word that it has no such schema makes a record bad."""
        try:
            kind = self._registry.get_schema(number).schema_type
        except Exception as error:  # whatever else answers at the URL, or does not
            if getattr(error, "error_code", None) == SCHEMA_NOT_FOUND:
                raise ValueError(f"schema {number} is not in the registry at {self._url}") from None
            raise self._outage(error) from None
        if kind not in (None, "AVRO"):
            raise ValueError(f"schema {number} is {kind}, and only Avro is read")

    def _outage(self, error: Exception) -> UnavailableError:
        cause = str(error)[:200] or repr(error)
        return UnavailableError(f"cannot get a schema from {self._url}; check --schema-registry ({cause})")
