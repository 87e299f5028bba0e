"""The adapter for kafka-python, through its public API alone."""

import logging
import re
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from operator import attrgetter
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, OffsetAndMetadata, TopicPartition, errors
from kafka.admin import OffsetSpec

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
    tls_context,
    truncated,
)
from .settings import KafkaSettings, reveal

UNREADABLE = (errors.CorruptRecordError, errors.UnsupportedCodecError)

# Faults are raised instead of logged at each retry, and the debug level would print the password.
LOG = logging.getLogger("kafka")
LOG.setLevel(logging.WARNING)
LOG.propagate = False


class _Causes(logging.Handler):
    """A failed connection raises only "Unable to bootstrap". The cause is logged by that client's thread."""

    def __init__(self, client_id: str) -> None:
        super().__init__()
        self._client_id = client_id
        self.causes: dict[str, None] = {}
        self.hang_ups = 0  # by a broker that had already told its version, which leaves only the login

    def emit(self, record: logging.LogRecord) -> None:
        if self._client_id in str(record.threadName) and isinstance(record.args, tuple):
            self.causes |= {str(arg): None for arg in record.args if isinstance(arg, Exception)}
            self.hang_ups += bool(re.search(r"broker_version=\(.*socket disconnected", record.getMessage()))


def _connect(kind: Any, options: KafkaSettings, **config: Any) -> Any:
    client_id = f"online-sgd-{uuid.uuid4().hex[:8]}"
    heard = _Causes(client_id)
    LOG.addHandler(heard)
    try:
        with ExitStack() as on_failure:

            def network(**settings: Any) -> Any:
                # A constructor that raises leaves its thread and sockets behind, unless they are caught here.
                client = kind.DEFAULT_CONFIG["kafka_client"](**settings)
                on_failure.callback(client.close)
                return client

            connected = kind(
                kafka_client=network,
                bootstrap_servers=[address.strip() for address in str(options.kafka).split(",")],
                client_id=client_id,
                bootstrap_timeout_ms=1000 * options.kafka_timeout,
                reconnect_backoff_max_ms=1000,
                security_protocol=options.kafka_protocol,
                ssl_context=tls_context(options) if options.uses_tls else None,
                sasl_mechanism=options.kafka_username and options.kafka_sasl.upper(),
                sasl_plain_username=options.kafka_username,
                sasl_plain_password=reveal(options.kafka_password),
                **config,
            )
            on_failure.pop_all()
            return connected
    except errors.KafkaError as error:
        # The client drops a reply that arrives together with the hang-up, as a refusal usually does.
        if options.kafka_username and heard.hang_ups > 1:
            heard.causes["authentication failed: the broker hung up at each login"] = None
        faults = [explain(options, cause) for cause in [*heard.causes, str(error)]]
        raise max(faults, key=lambda fault: isinstance(fault, RefusedError)) from None
    finally:
        LOG.removeHandler(heard)


class Admin:
    def __init__(self, options: KafkaSettings) -> None:
        self._options = options
        self._admin = _connect(
            KafkaAdminClient, options, request_timeout_ms=int(1000 * options.kafka_timeout)
        )

    def describe(self, topic: str) -> Topic | None:
        with _explained(self._options):
            [found] = self._admin.describe_topics([topic])
            if found["error_code"] == errors.UnknownTopicOrPartitionError.errno:
                return None
            if found["error_code"]:
                raise errors.for_code(found["error_code"])(topic)
        return Topic(str(found.get("topic_id") or "").replace("-", ""), len(found["partitions"]))

    def topics(self) -> list[str]:
        with _explained(self._options):
            return list(self._admin.list_topics())

    def offsets(self, partitions: Iterable[Partition], moment: Moment) -> Offsets:
        spec = moment if isinstance(moment, int) else OffsetSpec[moment.upper()]
        request = {TopicPartition(*partition): spec for partition in partitions}
        with _explained(self._options):
            found = self._admin.list_partition_offsets(request, "read_committed")
        return {(key.topic, key.partition): at.offset for key, at in found.items()}

    def commit(self, group: str, offsets: Offsets) -> None:
        request = {TopicPartition(*key): OffsetAndMetadata(offset, "", -1) for key, offset in offsets.items()}
        with _explained(self._options):
            outcomes = self._admin.alter_group_offsets(group, request)
        for outcome in set(outcomes.values()) - {errors.NoError}:
            raise UnavailableError(outcome.__name__)

    def close(self) -> None:
        self._admin.close()


class Reader:
    def __init__(self, options: KafkaSettings, offsets: Offsets) -> None:
        self._options = options
        self._consumer = _connect(
            KafkaConsumer,
            options,
            enable_auto_commit=False,
            auto_offset_reset="none",
            allow_auto_create_topics=False,
            isolation_level="read_committed",
            metrics_enabled=False,
            fetch_max_wait_ms=100,
            fetch_max_bytes=2 << 20,
            max_partition_fetch_bytes=2 << 20,
            # A response is taken whole. The client leaves a half-read partition out of its next request,
            # which then waits on the idle ones.
            max_poll_records=50_000,
        )
        self._partitions = [TopicPartition(*partition) for partition in offsets]
        self._consumer.assign(self._partitions)
        for partition in self._partitions:
            self._consumer.seek(partition, offsets[partition])
        self._left: list[list[Any]] = []  # polled but not yet handed over, a list for each partition
        self._asked = 0.0

    def fetch(self, count: int, timeout: float) -> Fetched:
        offsets: Offsets = {}
        if not self._left:
            with _explained(self._options):
                try:
                    offsets = self._positions()
                    self._left = list(self._consumer.poll(1000 * timeout).values())
                except errors.LogTruncationError as error:
                    raise truncated(self._options, str(error)) from None
                except UNREADABLE as error:
                    raise Error(f'cannot read topic "{self._options.topic}": {error}') from None
        records: list[Any] = []
        while self._left and (room := count - len(records)):
            records += self._left[0][:room]
            del self._left[0][:room]
            offsets[records[-1].topic, records[-1].partition] = records[-1].offset + 1
            if not self._left[0]:
                del self._left[0]
        return Fetched(
            list(map(attrgetter("value"), records)),
            lambda index: (records[index].topic, records[index].partition, records[index].offset),
            offsets,
            lambda: (
                list(map(attrgetter("topic", "partition"), records)),
                list(map(attrgetter("offset"), records)),
                list(map(attrgetter("timestamp"), records)),
            ),
        )

    def pause(self, partition: Partition, paused: bool) -> None:
        (self._consumer.pause if paused else self._consumer.resume)(TopicPartition(*partition))

    def close(self) -> None:
        self._consumer.close(autocommit=False)

    def _positions(self) -> Offsets:
        """Only the client knows of the markers that it has passed, but asking it is slow."""
        if time.monotonic() < self._asked + 0.5 + 0.01 * len(self._partitions):
            return {}
        self._asked = time.monotonic()
        return {(*key,): self._consumer.position(key, timeout_ms=0) for key in self._partitions}


class Writer:
    def __init__(self, options: KafkaSettings, topic: str) -> None:
        self._topic = topic
        timeout = int(1000 * options.kafka_timeout)
        self._patience = WRITE_TIMEOUTS * options.kafka_timeout
        self._producer = _connect(
            KafkaProducer,
            options,
            enable_idempotence=True,
            metrics_enabled=False,
            linger_ms=2,
            batch_size=256 << 10,
            max_request_size=2 * limits.RECORD_BYTES,
            max_block_ms=timeout,
            request_timeout_ms=2 * timeout,
            delivery_timeout_ms=WRITE_TIMEOUTS * timeout,
        )
        # Asking for the topic creates it, where brokers allow that.
        with suppress(errors.KafkaError):
            self._producer.partitions_for(topic)

    def send(self, messages: Sequence[Message]) -> Callable[[], None]:
        with _unavailable():
            futures = [
                # The client wants a key or a value.
                self._producer.send(self._topic, value, b"" if value is None else None, headers)
                for value, headers in messages
            ]

        @_unavailable()
        def confirm() -> None:
            for future in futures:
                if not future.succeeded():
                    future.get(self._patience)

        return confirm

    def close(self) -> None:
        with suppress(errors.KafkaError):
            self._producer.close(timeout=0)


@contextmanager
def _unavailable() -> Iterator[None]:
    try:
        yield
    except errors.KafkaError as error:
        raise UnavailableError(str(error)) from None


@contextmanager
def _explained(options: KafkaSettings) -> Iterator[None]:
    try:
        yield
    except errors.KafkaError as error:
        raise explain(options, str(error)) from None
