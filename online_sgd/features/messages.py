"""JSON messages and Python objects as tape."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import chain
from typing import Any

import msgspec
import numpy as np

from .. import limits
from .batch import Reject
from .tape import GAP

SAMPLE = 8  # records that must agree on their keys before a template is made of them
PATIENCE = 64  # batches to wait, once keys have varied, before looking again
TEMPLATE_BYTES = 1 << 15  # a Struct finds its fields one by one, which is slow if they are very many
FAILURES = (ValueError, TypeError, OverflowError, RecursionError)


class TooLargeError(ValueError):
    pass


def _plain(value: Any) -> Any:
    """What msgspec does not know, as something that it does."""
    if type(value).__name__ in ("NAType", "NaTType"):  # pandas' missing values
        return None
    if isinstance(value, datetime):  # and its Timestamp
        return value.isoformat()
    if hasattr(value, "items"):  # any mapping, or a row of a data frame
        return dict(value.items())
    if isinstance(value, np.ndarray | np.generic):
        return (value.astype("M8[s]") if value.dtype == "M8[ns]" else value).tolist()
    raise TypeError(f"a value of type {type(value).__name__} is not a number, a string, a list or an object")


pack = msgspec.msgpack.Encoder(enc_hook=_plain, decimal_format="number").encode
parse = msgspec.json.Decoder().decode


def pack_json(message: bytes | None) -> bytes:
    if message is None:
        raise ValueError("the message has no value")
    if len(message) > limits.RECORD_BYTES:
        raise TooLargeError(f"the message has {len(message)} bytes, over the limit of {limits.RECORD_BYTES}")
    try:
        return pack(parse(message))
    except (ValueError, OverflowError):
        if len(message) > 4 and message[0] == 0:
            raise ValueError("the message is in Schema Registry framing: set --schema-registry") from None
        # Python's own json reads more: NaN, which it also writes, and integers past 64 bits.
        return pack(json.loads(message.decode("utf-8-sig"), parse_int=_integer))


def _integer(digits: str) -> int | float:
    return int(digits) if len(digits) <= 20 and -(2**63) <= int(digits) < 2**64 else float(digits)


def reject(index: int, error: Exception) -> Reject:
    if isinstance(error, RecursionError):
        return Reject(index, None, "too_large", f"the record is nested over {limits.DEPTH} deep")
    if isinstance(error, TooLargeError):
        return Reject(index, None, "too_large", str(error))
    cause = {json.JSONDecodeError: "not JSON: ", UnicodeDecodeError: "not UTF-8: "}.get(type(error), "")
    return Reject(index, None, "malformed", f"{cause}{error}")


def pack_all(
    values: Sequence[Any], quick: Callable[[Iterator[Any]], Iterator[bytes]], careful: Callable[[Any], bytes]
) -> tuple[list[bytes], list[Reject]]:
    """Run `quick` over the values with no Python in the loop, and give `careful` the ones it fails on."""
    pieces: list[bytes] = []
    rejects = []
    rest = iter(values)
    while len(pieces) < len(values):
        try:
            pieces.extend(quick(rest))
        except FAILURES:
            try:
                pieces.append(careful(values[len(pieces)]))
            except FAILURES as error:
                rejects.append(reject(len(pieces), error))
                pieces.append(GAP)
    return pieces, rejects


class Parser:
    """Parses into Structs while records keep the same keys, which is half again as fast as into dicts."""

    def __init__(self) -> None:
        self.parse: Callable[[bytes], Any] = parse
        self.wait = 0

    def __call__(self, messages: Sequence[Any], blank: bool) -> tuple[list[bytes], list[Reject]]:
        misses = 0

        def careful(message: bytes | None) -> bytes:
            nonlocal misses
            misses += 1
            if misses > SAMPLE + len(messages) // 16:
                self.parse, self.wait = parse, PATIENCE
            return GAP if blank and message is not None and not message.strip() else pack_json(message)

        if max(map(len, filter(None, messages)), default=0) > limits.RECORD_BYTES:
            return pack_all(messages, lambda rest: map(pack_json, rest), careful)
        if self.parse is parse and len(messages) > 4 * SAMPLE:
            self.wait -= 1
            if self.wait < 0:
                self.wait = PATIENCE
                self._adopt(messages[-SAMPLE:])
        return pack_all(messages, lambda rest: map(pack, map(self.parse, rest)), careful)

    def _adopt(self, sample: Sequence[bytes]) -> None:
        with suppress(*FAILURES):
            shapes = {_shape(parse(message)) for message in sample if message}
            if len(shapes) == 2 and all(shapes):  # as in a join, whose labels are records of another shape
                shapes = {tuple(dict(chain(*sorted(shapes, key=repr))).items())}
            if len(shapes) == 1 and max(map(len, filter(None, sample))) <= TEMPLATE_BYTES:
                self.parse = msgspec.json.Decoder(_template(shapes.pop())).decode


def _shape(value: Any) -> Any:
    return tuple((key, _shape(part)) for key, part in value.items()) if isinstance(value, dict) else None


def _template(shape: Any) -> Any:
    if not shape:
        return Any
    fields = [(f"f{place}", _template(part), msgspec.UNSET) for place, (_, part) in enumerate(shape)]
    names = {f"f{place}": key for place, (key, _) in enumerate(shape)}
    return msgspec.defstruct("Record", fields, rename=names, forbid_unknown_fields=True, gc=False)
