"""Logs that a learner can follow."""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

if TYPE_CHECKING:
    from online_sgd.features.batch import Batch

# Where reading resumes: plain JSON, which a checkpoint stores. "source" says which kind of log it is.
Positions = dict[str, Any]
Start = Literal["earliest", "latest"] | datetime  # where reading begins, when there are none


class Delivery(NamedTuple):
    """The next messages of a log, decoded. The batch is empty when only the positions moved."""

    batch: Batch
    positions: Positions  # just past these messages; never changed afterwards
    locate: Callable[[int], str]  # a message's place in the log, for people, by its index
    original: Callable[[int], bytes | None]  # a message as it arrived, by its index


class Source(Protocol):
    """Built from a decoder and the saved positions, without waiting for the log to be reachable."""

    problem: str | None  # a passing fault, such as an absent broker, that poll keeps retrying
    lost: int  # records passed over in gaps of the log

    def poll(self, timeout: float) -> Delivery | None:
        """A few milliseconds of decoding, as soon as there is any. Raise Error if reading must stop."""

    def lag(self) -> dict[str, int]:
        """What is left to read, by partition. Any thread may ask, and it never blocks."""

    def acknowledge(self, positions: Positions) -> None:
        """Note that a checkpoint now holds these positions. Any thread may call it, and it never blocks."""

    def close(self) -> None: ...


class Sink(Protocol):
    """The writing end of a log."""

    def append(self, values: list[bytes]) -> None:
        """Return once the log holds these messages durably, or raise Error."""

    def close(self) -> None: ...


class DeadLetterBox(Protocol):
    """Where skipped records go."""

    def send(self, value: bytes | None, origin: str, reason: str, detail: str) -> None: ...

    def flush(self) -> None:
        """Return once everything sent so far is stored, or raise Error. Another thread may be sending."""
