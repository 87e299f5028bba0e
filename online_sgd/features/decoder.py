"""From messages, lines, objects and tables to a Batch."""

import reprlib
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from .. import limits
from ..compiled.struct import Array
from ..errors import BadRecordError
from ..settings import Settings
from . import cells, messages, reader, walk
from .batch import Batch, Reject
from .halves import HalfReader
from .messages import pack
from .parser import Parser
from .tape import GAP, PADDING

# Only the pattern reads what an earlier batch left in these, so a large one is handed over and not copied.
BULKY, LARGE_BYTES = ("terms", "values", "text"), 1 << 16
LABELS = {
    "regression": f"a number up to {limits.MAGNITUDE:g}, or a list of at most {limits.OUTPUTS}",
    "binary": "1 or 0, 1 or -1, true or false, or yes or no (name any other with --positive)",
    "multiclass": f"a number or a string of at most {limits.NAME_BYTES} bytes",
}
PROBLEMS = {
    cells.TOO_MANY: ("too_large", f"the record has over {limits.FEATURES} features"),
    cells.TOO_LONG: (
        "too_large",
        f"the names of the record's features take over {limits.SPELLED_BYTES} bytes",
    ),
    cells.NOT_A_NUMBER: ("bad_feature", "{field} is {value}, not a number"),
    cells.TOO_GREAT: ("bad_feature", f"{{field}} is {{value}}, over the limit of {limits.MAGNITUDE:g}"),
    cells.TWICE: ("bad_feature", "{field} is given twice"),
    walk.NOT_A_RECORD: ("malformed", "{value} is not a record: a JSON object was expected"),
    walk.NO_X: ("malformed", 'no "x" among the fields {fields}: flat records need --target'),
    walk.BAD_X: ("malformed", '"x" is {value}, not an object or a list'),
    walk.TOO_DEEP: ("too_large", f"the record is nested over {limits.DEPTH} deep"),
    walk.LONG_NAME: ("too_large", f"a field's name has over {limits.NAME_BYTES} bytes"),
    walk.NO_LABEL: ("no_label", "the label {target} is missing or null; the fields are {fields}"),
    walk.BAD_LABEL: ("bad_label", "the label {field} is {value}, not {labels}"),
    walk.BAD_WEIGHT: ("bad_weight", f"{{field}} is {{value}}, not a weight from 0 to {limits.WEIGHT:g}"),
    walk.NO_HALF: (
        "malformed",
        "the record has no features and no label {target}; the fields are {fields}",
    ),
    walk.NO_TIME: ("malformed", "the time {time} is missing or null; the fields are {fields}"),
    walk.BAD_TIME: ("malformed", "{field} is {value}, not a past time in ISO 8601 or since 1970"),
    walk.NO_ID: ("malformed", "the id {id} is missing or null; the fields are {fields}"),
}


def _quote(value: object) -> str:
    try:
        text = repr(value) if isinstance(value, float) else msgspec.json.encode(value).decode()
    except messages.FAILURES:  # Python's dicts have keys that JSON's do not
        text = reprlib.repr(value)
    return text if len(text) <= 200 else f"{text[:200]}…"


class Decoder:
    """Never raises on a bad record: it goes to the batch's `rejects`. Use one decoder for each thread."""

    def __init__(self, settings: Settings, labelled: bool = True) -> None:
        self.settings = settings
        joining = labelled and settings.join_seconds
        self._reader = HalfReader(settings) if joining else reader.Reader(settings, labelled)
        self._batch = Batch(4096)
        self._reader.text.data = self._batch.text

    def messages(self, values: Sequence[bytes | None], stamps: Array | None = None) -> Batch:
        """JSON messages, each a record or a list of them. A join may be given each one's `halves.STAMP`."""
        texts: Any = [value or b"" for value in values] if not all(values) else values
        ends = np.fromiter(map(len, texts), np.int64, len(texts)).cumsum()
        return self._parse(b"".join(texts), ends, lambda index: messages.pack_json(values[index]), stamps)

    def lines(self, block: bytes) -> Batch:
        """Whole lines of JSON Lines, each a message. Blank ones are passed over."""
        bounds = self._parser.bounds(block)

        def pack_line(index: int) -> bytes:
            line = block[bounds[index] : bounds[index + 1]].removesuffix(b"\n")
            return messages.pack_json(line) if line.strip() else GAP

        return self._parse(block, bounds[1:], pack_line)

    def objects(self, values: Sequence[object], stamps: Array | None = None) -> Batch:
        """Messages that are already parsed."""
        tape, rejects = messages.pack_all(values)
        return self._release(rejects + self._read(tape, len(values), stamps))

    def table(self, table: Any) -> Batch:
        """A pyarrow RecordBatch of flat records. Columns may share a name, each null where another is not."""
        from . import tables

        tape = tables.write(table)
        return self._release(self._read(tape, len(table))) if tape else self.objects(tables.rows(table))

    def one(self, value: Any, pack: Callable[[Any], bytes] = pack) -> Batch:
        """One message, or BadRecordError. The batch lasts only until the next call."""
        try:
            tape = pack(value) + PADDING
        except messages.FAILURES as error:
            raise BadRecordError(messages.reject(0, error).detail) from None
        if self._reader.read(tape, 1, self._batch, False) and (rejects := self._read(tape, 1)):
            _, item, _, detail = rejects[0]
            raise BadRecordError(detail if item is None else f"item {item}: {detail}")
        return self._batch

    @property
    def single(self) -> bool:
        """Whether the last message was a record, and not a list of them."""
        return self._reader.item < 0

    @cached_property
    def _parser(self) -> Parser:
        return Parser()

    def _parse(
        self, data: bytes, ends: Array, pack: Callable[[int], bytes], stamps: Array | None = None
    ) -> Batch:
        rejects = []

        def careful(index: int) -> bytes:
            try:
                return pack(index)
            except messages.FAILURES as error:
                rejects.append(messages.reject(index, error))
                return GAP

        tape = self._parser.tape(data, ends, careful)
        return self._release(rejects + self._read(tape, len(ends), stamps))

    def _read(self, tape: Any, count: int, stamps: Array | None = None) -> list[Reject]:
        rejects, resume = [], False
        self._reader.expect(stamps)
        while problem := self._reader.read(tape, count, self._batch, resume):
            resume = True
            if problem == cells.NO_ROOM:
                self._grow()
            else:
                rejects.append(self._explain(problem, tape))
        return rejects

    def _grow(self) -> None:
        """Double the arrays that are nearly full."""
        batch, state = self._batch, self._reader
        record = state.cells.count
        needs = {"records": batch.count, "terms": state.terms + record, "values": state.values + record}
        needs["labels"] = state.outputs + limits.OUTPUTS
        short = [name for name, need in needs.items() if need + 1 >= len(getattr(batch, name))]
        if record == len(state.cells.cells) <= limits.FEATURES:
            state.cells.reserve(min(2 * record, limits.FEATURES + 1))
        elif not short:
            short = ["text"]
        for name in short:
            old = getattr(batch, name)
            setattr(batch, name, np.concatenate([old, np.zeros(len(old), old.dtype)]))
        state.text.data = batch.text

    def _release(self, rejects: list[Reject]) -> Batch:
        scratch, state, batch = self._batch, self._reader, Batch.__new__(Batch)
        used = {
            "records": scratch.count,
            "terms": state.terms,
            "values": state.values,
            "labels": state.outputs,
        }
        for name, size in {**used, "text": state.text.end}.items():
            array = getattr(scratch, name)
            if name in BULKY and array[:size].nbytes > max(LARGE_BYTES, array.nbytes // 4):
                setattr(batch, name, array[:size])
                setattr(scratch, name, np.empty_like(array))
                state.text.data, state.pattern.ready = scratch.text, False  # its terms went with the batch
            else:
                setattr(batch, name, array[:size].view(np.uint8).copy().view(array.dtype))
        batch.count, batch.rejects = scratch.count, sorted(rejects, key=lambda reject: reject.index)
        return batch

    def _explain(self, problem: int, tape: bytes) -> Reject:
        state, settings = self._reader, self.settings
        reason, template = PROBLEMS[problem]
        try:
            value = state.value_at_fault(tape) if "{value}" in template or "{fields}" in template else None
        except messages.FAILURES:  # such as nesting that Python cannot follow
            value = "…"
        detail = template.format(
            field=_quote(
                state.text.data[state.culprit : state.culprit_end].tobytes().decode(errors="replace")
            ),
            value=_quote(value),
            fields=_quote(list(value) if isinstance(value, dict) else []),
            target=_quote(settings.target or "y"),
            id=_quote(settings.id),
            time=_quote(settings.time_field),
            labels=LABELS[settings.task],
        )
        return Reject(state.message, state.item - 1 if state.item > 0 else None, reason, detail)
