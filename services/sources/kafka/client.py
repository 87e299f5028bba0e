"""What a Kafka client must do. Offsets, gaps and retries are decided above this, once for both clients."""

import re
import ssl
from collections.abc import Callable, Iterable, Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import Any, Literal, NamedTuple, Protocol

from online_sgd.errors import Error, SettingsError

from .settings import KafkaSettings, reveal

Partition = tuple[str, int]  # topic, number
Offsets = dict[Partition, int]
Moment = Literal["earliest", "latest"] | int  # milliseconds since 1970
Headers = list[tuple[str, bytes]]
Message = tuple[bytes | None, Headers | None]

# A write may outlast a broker's restart, so it gets this many of the timeouts that a question gets.
WRITE_TIMEOUTS = 6


class UnavailableError(Error):
    """A fault that may pass, so the call is worth making again on a new connection."""


class RefusedError(UnavailableError):
    """Credentials, certificates or permissions that the other side does not accept."""


class Topic(NamedTuple):
    id: str  # in hexadecimal; empty before Kafka 2.8, which has none
    partitions: int
    share: slice = slice(None)  # those of them that are read


class Fetched(NamedTuple):
    values: list[bytes | None]
    origin: Callable[[int], tuple[str, int, int]]  # topic, partition and offset, by index
    offsets: Offsets  # where partitions resume; transaction markers move them without any value
    # Each value's partition, offset and timestamp (in milliseconds, or -1). Only a join pays for these.
    details: Callable[[], tuple[list[Partition], list[int], list[int]]] = lambda: ([], [], [])
    stamps: Any = None  # what a join is told of each value


class Admin(Protocol):
    """Every call may block for the timeout. Threads may share one."""

    def describe(self, topic: str) -> Topic | None: ...

    def topics(self) -> list[str]: ...

    def offsets(self, partitions: Iterable[Partition], moment: Moment) -> Offsets:
        """The first offsets from that moment on, or -1. "latest" stops at an open transaction."""

    def commit(self, group: str, offsets: Offsets) -> None: ...

    def close(self) -> None: ...


class Reader(Protocol):
    def fetch(self, count: int, timeout: float) -> Fetched:
        """Up to `count` committed messages, as soon as there is one. Once it has raised, only close it."""

    def pause(self, partition: Partition, paused: bool) -> None: ...

    def close(self) -> None: ...


class Writer(Protocol):
    """Threads may share one."""

    def send(self, messages: Sequence[Message]) -> Callable[[], None]:
        """Queue them. The call returned waits for all in-sync replicas, and raises if a message failed."""

    def close(self) -> None: ...


class Client(Protocol):
    """An adapter module. Its constructors may block for the timeout."""

    def Admin(self, options: KafkaSettings) -> Admin: ...

    def Reader(self, options: KafkaSettings, offsets: Offsets) -> Reader: ...

    def Writer(self, options: KafkaSettings, topic: str) -> Writer: ...


def choose(options: KafkaSettings) -> Client:
    """The client that the settings ask for, once what can be checked without a broker has been."""
    if not options.kafka or not options.topic:
        raise SettingsError("Kafka needs both --kafka HOST:PORT and --topic NAME")
    if options.uses_tls:
        tls_context(options)
    fast = options.kafka_client != "kafka-python" and find_spec("confluent_kafka")
    if options.kafka_client == "confluent-kafka" and not fast:
        raise SettingsError("confluent-kafka is not installed; pip install 'online-sgd[fast]'")
    return import_module(".confluent" if fast else ".kafka_python", __package__)


def tls_context(options: KafkaSettings) -> ssl.SSLContext:
    flags = f"--kafka-ca-file {options.kafka_ca_file}"
    try:
        context = ssl.create_default_context(cafile=options.kafka_ca_file)
        if options.kafka_cert_file:
            flags = "--kafka-cert-file, --kafka-key-file and --kafka-key-password"
            # With no password at all, OpenSSL would prompt for one.
            password = reveal(options.kafka_key_password) or ""
            context.load_cert_chain(options.kafka_cert_file, options.kafka_key_file, password)
    except OSError as error:
        raise SettingsError(f"cannot load {flags} as PEM: {error.strerror}") from None
    # Python 3.13 turns on strict checks that the other client, and so many private authorities, do without.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


def find(admin: Admin, options: KafkaSettings, name: str) -> Topic:
    if topic := admin.describe(name):
        return topic
    names = sorted(other for other in admin.topics() if not other.startswith("__"))
    listed = ", ".join(names[:20]) + (f" and {len(names) - 20} more" if len(names) > 20 else "")
    raise UnavailableError(f'topic "{name}" not found on {options.kafka}; it has: {listed or "none"}')


def explain(options: KafkaSettings, cause: str) -> UnavailableError:
    """Turn a client's account of a failure into advice. Both tell TLS faults apart only in words."""
    words = cause.lower().replace("_", " ")
    if re.search("certificate (verify|required|unknown|expired)|bad certificate|unknown ca", words):
        advice = "check --kafka-ca-file, --kafka-cert-file and the broker's host name"
        return RefusedError(f"a TLS certificate was refused with {options.kafka}; {advice} ({cause})")
    if re.search("authentication ?failed|unsupported ?sasl ?mechanism", words):
        advice = "check --kafka-username, --kafka-password and --kafka-sasl"
        return RefusedError(f"{options.kafka} refused the user name or password; {advice} ({cause})")
    if re.search("authorization ?failed", words):
        return RefusedError(f"{options.kafka} denied access; check this user's ACLs ({cause})")
    advice = f"check that it runs, and that this port speaks {options.kafka_protocol}"
    return UnavailableError(f"Kafka at {options.kafka} is not answering; {advice} ({cause})")


def truncated(options: KafkaSettings, cause: str) -> Error:
    """A reader has passed the end of its log. Under --skip-lost, a new connection finds where to go on."""
    what = f"a topic on {options.kafka} was cut short, or deleted and recreated, while it was read ({cause})"
    return UnavailableError(what) if options.skip_lost else Error(f"{what}. Pass --skip-lost to go on")
