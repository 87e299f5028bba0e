"""Many deliveries as one. Each trip through Ray costs the learner as much as thousands of records."""

from collections.abc import Sequence
from functools import cache
from types import SimpleNamespace
from typing import NamedTuple

import msgspec
import numpy as np

from online_sgd.compiled.struct import Array
from online_sgd.features.batch import Batch, Reject

from .. import Delivery, Positions
from ..kafka.cursor import Cursor

ARRAYS = ("records", "terms", "values", "labels", "text")


class Parcel(NamedTuple):
    arrays: dict[str, Array]  # a Batch's, which would copy them if it were unpickled itself
    rejects: list[Reject]
    begin: Cursor
    end: Cursor
    notes: Array  # in MessagePack, the place and the bytes of the messages that may be asked about

    def delivery(self, positions: Positions) -> Delivery:
        batch = Batch()
        for name, array in self.arrays.items():
            setattr(batch, name, _as_writable(array).view(getattr(batch, name).dtype))
        batch.count, batch.rejects = len(batch.records), self.rejects
        notes = cache(lambda: msgspec.msgpack.decode(self.notes.data))

        def locate(index: int) -> str:
            return str(notes()[index][0]) if index in notes() else self._whereabouts()

        return Delivery(batch, positions, locate, lambda index: notes()[index][1])

    def _whereabouts(self) -> str:
        return " or ".join(
            f"topic {key[0]} partition {key[1]} offsets {first} to {end - 1}"
            for key, end in self.end.offsets.items()
            if (first := self.begin.offsets.get(key, 0)) < end
        )


def _as_writable(array: Array) -> Array:
    """The same memory. Learning only reads it, but is compiled for writable arrays, and Ray's are not."""
    interface = array.__array_interface__ | {"data": (array.ctypes.data, False)}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=array))


def pack(deliveries: Sequence[Delivery], begin: Cursor, every_message: bool) -> Parcel:
    """Notes cover the decoder's rejects, and with `every_message` also whatever the model may refuse."""
    whole = Batch()
    for name in ARRAYS:
        # As bytes, since NumPy copies a structured array a field at a time.
        parts = [getattr(delivery.batch, name).view(np.uint8) for delivery in deliveries]
        setattr(whole, name, np.concatenate(parts).view(getattr(whole, name).dtype))
    notes: dict[int, tuple[str, bytes | None]] = {}
    at, first = dict.fromkeys(ARRAYS, 0), 0
    for delivery in deliveries:
        batch = delivery.batch
        records = whole.records[at["records"] :][: len(batch.records)]
        records["message"] += first
        for field, name in (("term", "terms"), ("value", "values"), ("label", "labels")):
            records[field] += at[name]
        for terms in (records["category"], whole.terms[at["terms"] :][: len(batch.terms)]):
            for field in ("begin", "split", "end"):
                terms[field] += at["text"]
        whole.rejects += [reject._replace(index=first + reject.index) for reject in batch.rejects]
        noted = {reject.index for reject in batch.rejects}
        noted.update(batch.messages.tolist() if every_message else ())
        notes |= {first + index: (delivery.locate(index), delivery.original(index)) for index in noted}
        first += 1 + max([0, *batch.messages[-1:].tolist(), *noted])
        at = {name: size + len(getattr(batch, name)) for name, size in at.items()}
    arrays = {name: getattr(whole, name).view(np.uint8) for name in ARRAYS}
    end = Cursor.load(deliveries[-1].positions)
    return Parcel(arrays, whole.rejects, begin, end, np.frombuffer(msgspec.msgpack.encode(notes), np.uint8))


def weight(delivery: Delivery) -> int:
    """About how many bytes it adds to a parcel."""
    return sum(getattr(delivery.batch, name).nbytes for name in ARRAYS) + 1024 * len(delivery.batch.rejects)
