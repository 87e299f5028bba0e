"""POST /learn: check every record of a request, then append them all to the log."""

import json
import threading
import time

from online_sgd import limits
from online_sgd.errors import BadRecordError
from online_sgd.features.decoder import Decoder
from online_sgd.settings import Settings

from ..sources import Sink

CHECKED_AT_ONCE = 500  # so that the GIL changes hands often


class Intake:
    def __init__(self, settings: Settings, sink: Sink) -> None:
        self._decoder = Decoder(settings)
        self._decoding = threading.Lock()
        self._sink = sink
        # A record with no time is given one before it is logged, so that a replay sees the same.
        self._time_field = None if "." in (settings.time_field or "") else settings.time_field

    def take(self, body: bytes) -> int:
        """Return how many records the log now holds durably. On BadRecordError it holds none of them."""
        try:
            parsed = json.loads(body)
            records = parsed if isinstance(parsed, list) else [parsed]
            if self._time_field:
                now = {self._time_field: round(time.time(), 3)}
                records = [now | record if isinstance(record, dict) else record for record in records]
            # Each becomes one message and one line, whatever the layout of the request.
            values = [json.dumps(record, separators=(",", ":")).encode() for record in records]
        except ValueError as error:
            raise BadRecordError(f"the body is not JSON: {error}") from None
        except RecursionError:
            raise BadRecordError(f"the body is nested more than {limits.DEPTH} deep") from None
        if fault := self._first_fault(values):
            index, detail = fault
            raise BadRecordError(f"item {index}: {detail}" if isinstance(parsed, list) else detail)
        if values:
            self._sink.append(values)
        return len(values)

    def _first_fault(self, values: list[bytes]) -> tuple[int, str] | None:
        for index, value in enumerate(values):
            if not value.startswith(b"{"):
                return index, "a record must be a JSON object"
        for start in range(0, len(values), CHECKED_AT_ONCE):
            with self._decoding:
                rejects = self._decoder.messages(values[start : start + CHECKED_AT_ONCE]).rejects
            if rejects:
                return min((start + reject.index, reject.detail) for reject in rejects)
        return None
