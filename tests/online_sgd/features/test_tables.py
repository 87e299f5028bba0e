"""The tape of a table beside pyarrow's own rows."""

import msgspec
import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from online_sgd.features import tables
from online_sgd.features.tape import PADDING

CELLS = {
    pa.bool_(): st.booleans(),
    pa.int8(): st.integers(-128, 127),
    pa.int64(): st.integers(-(2**63), 2**63 - 1),
    pa.float64(): st.floats(allow_nan=False),
    pa.null(): st.none(),
    pa.string(): st.text(max_size=40),
    pa.large_string(): st.text(max_size=3),
    pa.dictionary(pa.int32(), pa.string()): st.sampled_from(
        ["", "FR", "a name that fills five words of text"]
    ),
}


@st.composite
def columns(draw, rows):
    if draw(st.integers(0, 5)) == 0:
        parts = draw(st.dictionaries(st.text(max_size=12), columns(rows), max_size=2))
        return pa.StructArray.from_arrays(parts.values(), list(parts)) if parts else pa.array([{}] * rows)
    kind = draw(st.sampled_from(list(CELLS)))
    cells = CELLS[kind] | st.none() if draw(st.booleans()) else CELLS[kind]
    return pa.array(draw(st.lists(cells, min_size=rows, max_size=rows)), kind)


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.dictionaries(st.text(max_size=40), columns(12), min_size=1, max_size=4), st.integers(0, 12))
def test_the_tape_holds_the_rows_of_any_slice(columns, first):
    table = pa.record_batch(columns)[first:]
    tape = b"\xdd" + len(table).to_bytes(4) + tables.write(table)[: -len(PADDING)]
    assert msgspec.msgpack.decode(tape) == table.to_pylist()
