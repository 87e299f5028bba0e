"""The adapter for confluent-kafka."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager
from typing import Any, TypeVar

import confluent_kafka as kafka
from confluent_kafka import KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]

from online_sgd import limits
from online_sgd.errors import Error

from .client import (
    WRITE_TIMEOUTS,
    Fetched,
    Message,
    Moment,
    Offsets,
    Partition,
    RefusedError,
    Topic,
    UnavailableError,
    explain,
    truncated,
)
from .settings import KafkaSettings, reveal

T = TypeVar("T")

UNREADABLE = {
    KafkaError._BAD_COMPRESSION,
    KafkaError._BAD_MSG,
    KafkaError._NOT_IMPLEMENTED,
    KafkaError.INVALID_MSG,
}


def _config(options: KafkaSettings, **callbacks: Any) -> dict[str, Any]:
    config = {
        "bootstrap.servers": options.kafka,
        "client.id": "online-sgd",
        "log_level": 0,  # faults are raised instead
        "reconnect.backoff.max.ms": 1000,
        "socket.keepalive.enable": True,
        "security.protocol": options.kafka_protocol,
        "ssl.ca.location": options.kafka_ca_file,
        "ssl.certificate.location": options.kafka_cert_file,
        "ssl.key.location": options.kafka_key_file,
        "ssl.key.password": reveal(options.kafka_key_password),
        "sasl.mechanism": options.kafka_username and options.kafka_sasl.upper(),
        "sasl.username": options.kafka_username,
        "sasl.password": reveal(options.kafka_password),
    }
    return {key: value for key, value in config.items() if value is not None} | callbacks


def _cause(error: KafkaError) -> str:
    return f"{error.name()}: {error.str()}"


class Admin:
    def __init__(self, options: KafkaSettings) -> None:
        self._options = options
        # Requests only time out. Why they do is told to this callback.
        causes: list[str] = []
        self._causes = causes

        def note(error: KafkaError) -> None:
            if error.code() != KafkaError._ALL_BROKERS_DOWN:
                causes[:] = [_cause(error)]

        self._admin = AdminClient(_config(options, error_cb=note))

    def describe(self, topic: str) -> Topic | None:
        names = kafka.TopicCollection([topic])
        future = self._admin.describe_topics(names, request_timeout=self._options.kafka_timeout)[topic]
        try:
            found = self._result(future)
        except UnavailableError:
            if future.done() and future.exception().args[0].code() == KafkaError.UNKNOWN_TOPIC_OR_PART:  # type: ignore[union-attr]
                return None
            raise
        halves = found.topic_id.get_most_significant_bits(), found.topic_id.get_least_significant_bits()
        digits = "".join(f"{half % 2**64:016x}" for half in halves)
        return Topic(digits if any(halves) else "", len(found.partitions))

    def topics(self) -> list[str]:
        with _explained(self._options):
            return list(self._admin.list_topics(timeout=self._options.kafka_timeout).topics)

    def offsets(self, partitions: Iterable[Partition], moment: Moment) -> Offsets:
        spec = OffsetSpec.for_timestamp(moment) if isinstance(moment, int) else getattr(OffsetSpec, moment)()
        futures = self._admin.list_offsets(
            {TopicPartition(*partition): spec for partition in partitions},
            isolation_level=kafka.IsolationLevel.READ_COMMITTED,
            request_timeout=self._options.kafka_timeout,
        )
        return {(key.topic, key.partition): self._result(future).offset for key, future in futures.items()}

    def commit(self, group: str, offsets: Offsets) -> None:
        request = kafka.ConsumerGroupTopicPartitions(group, _assignment(offsets))
        futures = self._admin.alter_consumer_group_offsets(
            [request], request_timeout=self._options.kafka_timeout
        )
        for partition in self._result(futures[group]).topic_partitions:
            if partition.error:
                raise UnavailableError(_cause(partition.error))

    def close(self) -> None:
        del self._admin  # it has no close, and ends with its last reference

    def _result(self, future: Future[T]) -> T:
        while not wait([future], 0.1).done:
            self._admin.poll(0)
            for cause in self._causes[:]:
                if isinstance(fault := explain(self._options, cause), RefusedError):
                    raise fault
        self._admin.poll(0)
        causes, self._causes[:] = self._causes[:], []
        try:
            return future.result()
        except KafkaException as error:
            raise explain(self._options, "; ".join([_cause(error.args[0]), *causes])) from None


class Reader:
    def __init__(self, options: KafkaSettings, offsets: Offsets) -> None:
        self._options = options
        self._partitions = _assignment(offsets)
        self._consumer = kafka.Consumer(
            _config(options)
            | {
                "group.id": options.group,  # required, but never joined
                "enable.auto.commit": False,
                "enable.auto.offset.store": False,
                "auto.offset.reset": "error",
                "isolation.level": "read_committed",
                "check.crcs": True,
                "fetch.wait.max.ms": 100,
                # What is fetched ahead stays within these, plus one response.
                "queued.min.messages": 20_000,
                "queued.max.messages.kbytes": 16 << 10,
                "fetch.max.bytes": 4 << 20,
                "max.partition.fetch.bytes": 2 << 20,
                "fetch.queue.backoff.ms": 5,
                "receive.message.max.bytes": 2**31 - 1,
            }
        )
        self._consumer.assign(self._partitions)

    def fetch(self, count: int, timeout: float) -> Fetched:
        with _explained(self._options):
            # consume waits for a full batch, so it is only ever allowed to wait for one message.
            messages: list[Any] = self._consumer.consume(count, 0) or self._consumer.consume(1, timeout)
            if any(map(kafka.Message.error, messages)):
                messages = [message for message in messages if self._is_record(message)]
            positions = self._consumer.position(self._partitions)
        return Fetched(
            list(map(kafka.Message.value, messages)),
            lambda index: (messages[index].topic(), messages[index].partition(), messages[index].offset()),
            {(at.topic, at.partition): at.offset for at in positions if at.offset >= 0},
            lambda: (
                [(message.topic(), message.partition()) for message in messages],
                [message.offset() for message in messages],
                [message.timestamp()[1] for message in messages],
            ),
        )

    def pause(self, partition: Partition, paused: bool) -> None:
        with _explained(self._options):
            (self._consumer.pause if paused else self._consumer.resume)([TopicPartition(*partition)])

    def close(self) -> None:
        self._consumer.close()

    def _is_record(self, message: Any) -> bool:
        error = message.error()
        if not error:
            return True
        if error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
            return False  # the group only informs lag tools
        if error.code() == KafkaError._LOG_TRUNCATION:
            raise truncated(self._options, _cause(error))
        if error.code() in UNREADABLE:
            raise Error(f'cannot read topic "{message.topic()}": {_cause(error)}')
        raise KafkaException(error)


class Writer:
    def __init__(self, options: KafkaSettings, topic: str) -> None:
        self._options, self._topic = options, topic
        self._producer = kafka.Producer(
            _config(options)
            | {
                "enable.idempotence": True,
                "linger.ms": 2,
                "queue.buffering.max.messages": 0,  # no limit: callers wait for what they write
                "batch.size": 256 << 10,
                "message.max.bytes": 2 * limits.RECORD_BYTES,
                "delivery.timeout.ms": int(1000 * WRITE_TIMEOUTS * options.kafka_timeout),
            }
        )
        # Asking for the topic creates it, where brokers allow that.
        deadline = time.monotonic() + options.kafka_timeout
        with _explained(options):
            while self._producer.list_topics(topic, options.kafka_timeout).topics[topic].error:
                if time.monotonic() > deadline:
                    break
                time.sleep(0.1)

    def send(self, messages: Sequence[Message]) -> Callable[[], None]:
        outcomes: list[KafkaError | None] = []

        def report(error: KafkaError | None, _: object) -> None:
            outcomes.append(error)

        try:
            for value, headers in messages:
                self._producer.produce(self._topic, value, headers=headers, on_delivery=report)  # type: ignore[arg-type]
        except KafkaException as error:
            raise UnavailableError(_cause(error.args[0])) from None

        def confirm() -> None:
            while len(outcomes) < len(messages):
                self._producer.poll(0.002)  # short, since another thread's poll may take these reports
            for failure in filter(None, outcomes):
                raise UnavailableError(_cause(failure))

        return confirm

    def close(self) -> None:
        self._producer.purge()
        self._producer.poll(0)


def _assignment(offsets: Offsets) -> list[TopicPartition]:
    return [TopicPartition(*partition, offset) for partition, offset in offsets.items()]


@contextmanager
def _explained(options: KafkaSettings) -> Iterator[None]:
    try:
        yield
    except KafkaException as error:
        raise explain(options, _cause(error.args[0])) from None
