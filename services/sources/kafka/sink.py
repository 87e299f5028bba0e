"""Writing to Kafka: records to the topic, and skipped ones to the dead-letter topic."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import wait
from contextlib import ExitStack, closing, contextmanager
from itertools import islice
from threading import Condition, Lock, Thread

from online_sgd.errors import Error, SettingsError

from .background import CLOSE_SECONDS, background
from .client import WRITE_TIMEOUTS, Message, UnavailableError, Writer, choose, find
from .settings import KafkaSettings

LETTER_BYTES = 900_000  # with its headers, within a broker's default limit
LETTERS_AT_ONCE = 1000
BACKLOG_BYTES = 16 << 20
FLUSH_SECONDS = 2.0


class KafkaSink:
    """Connects at first use, and threads may share it. A write that raises may have been made in part."""

    def __init__(self, options: KafkaSettings, topic: str | None = None) -> None:
        self._client, self._options, self._topic = choose(options), options, topic or str(options.topic)
        self._writer: Writer | None = None
        self._lock = Lock()

    def append(self, values: list[bytes]) -> None:
        self.write([(value, None) for value in values])

    def write(self, messages: Sequence[Message]) -> None:
        """Return once all in-sync replicas hold the messages."""
        self.send(messages)()

    def send(self, messages: Sequence[Message]) -> Callable[[], None]:
        """Begin a `write`, which the call returned finishes."""
        with self._lock:
            writer = self._writer = self._writer or self._connect()
        with self._guard(writer):
            return self._guard(writer)(writer.send(messages))

    @contextmanager
    def _guard(self, writer: Writer) -> Iterator[None]:
        try:
            yield
        except UnavailableError as fault:
            # An idempotent producer may never recover. It closes once other threads have let go of it.
            if self._writer is writer:
                self._writer = None
            where = f'topic "{self._topic}" on {self._options.kafka}'
            raise UnavailableError(f"cannot write to {where}: {fault}") from None

    def close(self) -> None:
        if self._writer:
            wait([background(self._writer.close)], CLOSE_SECONDS)

    def _connect(self) -> Writer:
        # The admin client comes first because it can tell a wrong password from an absent broker.
        with closing(self._client.Admin(self._options)) as admin, ExitStack() as on_failure:
            admin.describe(self._topic)
            writer = on_failure.enter_context(closing(self._client.Writer(self._options, self._topic)))
            find(admin, self._options, self._topic)
            on_failure.pop_all()
        return writer


class DeadLetters:
    """A thread writes each letter as it comes, and tries again until Kafka has it. Threads may share one."""

    def __init__(self, options: KafkaSettings) -> None:
        if not options.dead_letter_topic:
            raise SettingsError("dead letters need --dead-letter-topic NAME")
        self._sink = KafkaSink(options, options.dead_letter_topic)
        self._patience = WRITE_TIMEOUTS * options.kafka_timeout
        self._changed = Condition()
        self._letters: deque[Message] = deque()
        self._bytes = self._written = 0
        self._problem: str | None = None
        self._closed = False
        Thread(target=self._write, name="dead-letters", daemon=True).start()

    def send(self, value: bytes | None, origin: str, reason: str, detail: str) -> None:
        """Waits only when Kafka is far behind, and raises Error if it stays so."""
        fields = {"origin": origin, "reason": reason, "detail": detail[:2000]}
        if value and len(value) > LETTER_BYTES:
            fields["original-bytes"], value = str(len(value)), value[:LETTER_BYTES]
        letter = value, [(name, text.encode(errors="backslashreplace")) for name, text in fields.items()]
        with self._changed:
            self._wait(lambda: self._bytes < BACKLOG_BYTES, self._patience)
            self._letters.append(letter)
            self._bytes += _weight(letter)
            self._changed.notify_all()

    def flush(self) -> None:
        """Return once Kafka holds every letter sent so far. If it raises, the letters are kept."""
        with self._changed:
            goal = self._written + len(self._letters)
            self._wait(lambda: self._written >= goal, FLUSH_SECONDS)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self._sink.close()

    def _wait(self, done: Callable[[], bool], patience: float) -> None:
        """Wait for as long as letters keep leaving."""
        while not done():
            before = self._written
            if not self._changed.wait_for(lambda: self._written > before, patience):  # noqa: B023
                cause = self._problem or "Kafka has not confirmed them yet"
                raise Error(f"{len(self._letters)} dead letters are waiting: {cause}")

    def _write(self) -> None:
        count = LETTERS_AT_ONCE
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._letters or self._closed)
                if self._closed:
                    return
                letters = list(islice(self._letters, count))
            try:
                self._sink.write(letters)
            except Error as fault:
                # One at a time, so that a letter that Kafka refuses does not repeat its neighbours for ever.
                self._problem, count = str(fault), 1
                time.sleep(0.5)
                continue
            count = min(2 * count, LETTERS_AT_ONCE)
            with self._changed:
                self._bytes -= sum(_weight(self._letters.popleft()) for _ in letters)
                self._written += len(letters)
                self._problem = None
                self._changed.notify_all()


def _weight(letter: Message) -> int:
    return len(letter[0] or b"") + 1000  # headers and Python's objects, roughly
