"""Python objects as tape, and one JSON message at a time, with the reason if it cannot be read."""

import json
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import msgspec
import numpy as np

from .. import limits
from .batch import Reject
from .tape import GAP, PADDING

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


def pack_all(values: Sequence[object]) -> tuple[bytes, list[Reject]]:
    pieces, rejects, rest = list[bytes](), [], iter(values)
    while len(pieces) < len(values):
        try:
            pieces.extend(map(pack, rest))
        except FAILURES as error:
            rejects.append(reject(len(pieces), error))
            pieces.append(GAP)
    return b"".join([*pieces, PADDING]), rejects
