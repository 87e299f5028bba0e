"""yyjson beside Python's own json, and msgspec's reading of the tape."""

import json

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from online_sgd.features.decoder import Decoder
from online_sgd.features.parser import POOL_BYTES, Parser
from online_sgd.features.tape import PADDING
from online_sgd.settings import Settings
from tests.online_sgd.features.test_pattern import contents

REFUSED = "left to the careful reading"
leaves = st.integers(-(2**63), 2**64 - 1) | st.floats(allow_nan=False, allow_infinity=False)
values = st.recursive(
    leaves | st.none() | st.booleans() | st.text(max_size=40),
    lambda inner: st.lists(inner, max_size=20) | st.dictionaries(st.text(max_size=20), inner, max_size=20),
    max_leaves=40,
)


def parse(messages):
    ends = np.cumsum([len(message) for message in messages])
    tape = Parser().tape(b"".join(messages), ends, lambda _: msgspec.msgpack.encode(REFUSED))
    return msgspec.msgpack.decode(b"\xdd" + len(messages).to_bytes(4) + tape[: -len(PADDING)])


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(st.lists(values, min_size=1, max_size=4), st.booleans(), st.sampled_from([None, 1]))
def test_the_tape_holds_what_was_written(values, escaped, indent):
    messages = [json.dumps(value, ensure_ascii=escaped, indent=indent).encode() for value in values]
    assert repr(parse(messages)) == repr(values)


@pytest.mark.parametrize(
    "message",
    [
        *(b"", b" ", b'{"a":', b"1 2", b"[1,]", b"NaN", b"1e999", b'"\xff"', b'"\\ud800"', b"\xef\xbb\xbf1"),
        *(b'{"a":1,"b":{},"a":2}', b'[{"x":{"a long name":[1],"a long n\\u0061me":2}}]', b'{"":1,"":1}'),
        pytest.param(b"[%s1]" % (b"1," * POOL_BYTES), id="large"),
    ],
)
def test_what_is_not_plain_is_left_alone(message):
    assert parse([b"1", message, b"2"]) == [1, REFUSED, 2]


def test_the_densest_json_fits_its_tape():
    assert parse([b"[%s1]" % (b"1," * 50_000), *[b"1"] * 200_000]) == [[1] * 50_001, *[1] * 200_000]


@pytest.mark.parametrize(
    "value", ["-0", "-0.0", "1e-400", "18446744073709551617", "-9223372036854775809", '1,"a":2']
)
def test_odd_values_mean_what_they_do_to_python(value):
    message = (
        f'{{"x": {{"a": {value}}}, "y": 0, "y": 1}}' if "," in value else f'{{"x": {{"a": {value}}}, "y": 1}}'
    )
    decoder = Decoder(Settings(task="regression"))
    expected = json.loads(message, parse_int=lambda digits: float(int(digits)))
    assert repr(contents(decoder.messages([message.encode()]))) == repr(contents(decoder.objects([expected])))
