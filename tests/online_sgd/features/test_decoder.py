import json
import math
import pickle
import tracemalloc
from collections import Counter

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from online_sgd import limits
from online_sgd.features.batch import REASONS
from online_sgd.features.decoder import Decoder
from online_sgd.settings import Settings
from tests.fixtures.streams import adam, digest, sales

quick = settings(max_examples=150, deadline=None, derandomize=True, database=None)
GOOD = b'{"x": {"a": 1}, "y": 1}'


def decoder(task="regression", **given):
    return Decoder(Settings(task=task, **given))


def features(batch):
    """Each record's features by name, in order, less the intercept."""
    found = []
    for record in batch.records[: batch.count]:
        terms, values = batch.terms[record["term"] :], batch.values[record["value"] :]
        names = (
            batch.text[term["begin"] : term["end"]].tobytes().decode() for term in terms[1 : record["size"]]
        )
        found.append(dict(zip(names, values[1:].tolist(), strict=False)))
    return found


def read(x, **given):
    batch = decoder(**given).objects([{"x": x, "y": 1}])
    assert not batch.rejects
    return features(batch)[0]


def flatten(value, name=""):
    prefix = f"{name}." if name else ""
    if isinstance(value, dict | list):
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from flatten(
                part, name if isinstance(key, int) and isinstance(part, str) else f"{prefix}{key}"
            )
    elif isinstance(value, str):
        if value:
            yield f"{name}={value}", 1.0
    elif value is not None and not math.isnan(value):
        yield name, float(value)


names = st.text('abé<"\\ 😀', min_size=1, max_size=3)
leaves = (
    st.none() | st.booleans() | st.integers(-(2**70), 2**70) | st.floats(-1e100, 1e100) | st.just(math.nan)
)
values = st.recursive(
    leaves | st.text("abé=.\0\n😀", max_size=40),
    lambda inner: st.lists(inner, max_size=20) | st.dictionaries(names, inner, max_size=4),
    max_leaves=25,
)
xs = st.dictionaries(names, values, max_size=5) | st.lists(values, max_size=4)


def reverse(value):
    if isinstance(value, dict):
        return {key: reverse(part) for key, part in reversed(value.items())}
    return list(map(reverse, value)) if isinstance(value, list) else value


@quick
@given(st.lists(xs, min_size=1, max_size=4))
def test_any_json_is_flattened_in_an_order_that_ignores_that_of_its_keys(xs):
    lines = [json.dumps({"x": x, "y": 1}).encode() for x in (*xs, *map(reverse, xs))]
    found = features(decoder().messages(lines))
    assert found[: len(xs)] == [dict(flatten(x)) for x in xs]
    assert [[*x] for x in found[: len(xs)]] == [[*x] for x in found[len(xs) :]]


@quick
@given(
    st.binary(max_size=30)
    | st.fixed_dictionaries({}, optional=dict.fromkeys(("x", "y", "weight"), values)).map(
        lambda record: json.dumps(record).encode()
    ),
    st.sampled_from(["regression", "binary", "multiclass"]),
)
def test_any_message_leaves_its_neighbours_alone(message, task):
    batch = decoder(task).messages([GOOD, message, GOOD])
    assert features(batch)[0] == features(batch)[-1] == {"a": 1}
    assert all(reject.index == 1 and reject.reason in REASONS for reject in batch.rejects)


def test_every_source_and_every_batching_gives_one_digest():
    rows = [
        {**record["x"], "n": k if k % 3 else None, "on": k % 2 == 0, "maybe": (None, True, False)[k % 3],
         "at": f"2024-03-{k % 28 + 1:02}T08:00:00Z", "w": (None, 2.0, 0.0, 1.0)[k % 4], "y": record["y"]}
        for k, record in enumerate(sales(200))
    ]  # fmt: skip
    lines = [json.dumps(row).encode() for row in rows]
    table = pa.RecordBatch.from_pylist(rows)
    typed = table.set_column(6, "at", table["at"].cast(pa.timestamp("ns", "UTC")))
    sources = [
        lambda d: [d.objects(rows)],
        lambda d: [d.messages(lines)],
        lambda d: [d.messages([line]) for line in lines],
        lambda d: [d.messages([json.dumps(reverse(rows)).encode()])],
        lambda d: [pickle.loads(pickle.dumps(d.lines(b"\r\n\n".join(lines))))],
        lambda d: [d.table(table[:77]), d.table(table[77:])],
        lambda d: [d.table(typed)],
        lambda d: [d.table(typed.append_column("tags", pa.array([[]] * 200, pa.list_(pa.string()))))],
    ]
    digests = set()
    for source in sources:
        model = adam(target="y", weight="w")
        for batch in source(Decoder(model.settings)):
            assert batch.rejects + model.learn(batch) == []
        assert model.examples == 150
        digests.add(digest(model))
    assert len(digests) == 1


def test_a_pattern_drops_no_field():
    odd = [{"x": {"a": 1, "b": 2}, "y": 1}, {"x": {}, "y": 1}, {"x": [3], "y": 1}]
    batch = decoder().messages([*(json.dumps(record).encode() for record in odd), *[GOOD] * 60])
    assert features(batch)[:4] == [{"a": 1, "b": 2}, {}, {"0": 3}, {"a": 1}]


def record(x, y=1, **more):
    return json.dumps({"x": x, "y": y, **more}).encode()


BAD = {
    "cut off": (GOOD[:-3], "malformed", "not JSON"),
    "not UTF-8": (b'{"x": {"a": "\xff"}, "y": 1}', "malformed", "UTF-8"),
    "a list": (b"[1, 2]", "malformed", "not a record"),
    "x a number": (record(5), "malformed", '"x" is 5'),
    "flat": (b'{"a": 1, "y": 1}', "malformed", "--target"),
    "null": (None, "malformed", "no value"),
    "no label": (record({}, None), "no_label", '"y"'),
    "a word for a label": (record({}, "tall"), "bad_label", "tall"),
    "too many outputs": (record({}, [1] * 20_000), "bad_label", "at most"),
    "an object for a label": (record({}, dict.fromkeys(range(20_000), 1)), "bad_label", '"y"'),
    "1e200": (record({"a": 1e200}), "bad_feature", '"a"'),
    "twice": (record({"a": {"b": 1}, "a.b": 2}), "bad_feature", '"a.b" is given twice'),
    **{f"weight {w}": (record({}, weight=w), "bad_weight", '"weight"') for w in (-1, math.nan, 1e300, [1])},
    "large": (record({"a": "a" * limits.RECORD_BYTES}), "too_large", "bytes"),
    "long name": (record({"a" * 1025: 1}), "too_large", "name"),
    "long names": (record({"a" * 1000: [1] * 20_000}), "too_large", "names"),
    "wide": (record([1] * (limits.FEATURES + 1)), "too_large", "features"),
    **{
        f"{n} deep": (b'{"y":1,"x":' + b"[" * n + b"]" * n + b"}", "too_large", "nested")
        for n in (33, 100_000)
    },
}


@pytest.mark.parametrize("case", BAD)
def test_a_bad_record_is_skipped_with_its_cause(case):
    message, reason, cause = BAD[case]
    batch = decoder().messages([GOOD, message, GOOD])
    assert features(batch) == [{"a": 1}] * 2
    [reject] = batch.rejects
    assert (reject.index, reject.reason) == (1, reason)
    assert cause in reject.detail and len(reject.detail) < 500


def test_a_record_at_the_limits_is_read():
    assert len(read([1] * limits.FEATURES)) == limits.FEATURES
    assert read({"a" * limits.NAME_BYTES: 1}) == {"a" * limits.NAME_BYTES: 1}


def test_a_bad_item_costs_only_itself():
    batch = decoder().messages([b"[" + GOOD + b", 7, " + GOOD + b"]"])
    assert (len(batch), batch.rejects[0][:2]) == (2, (0, 1))


@pytest.mark.parametrize(("items", "ignore"), [([1] * 100_000, ["n" * 1000]), ([None] * 100_000, [])])
def test_unused_names_take_no_memory(items, ignore):
    message, reader = record({"n" * 1000: items, "a": 1}), decoder(ignore=ignore)
    reader.messages([GOOD])
    tracemalloc.start()
    batch = reader.messages([message])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert features(batch) == [{"a": 1}]
    assert peak < 10 * len(message)


def test_features_and_ignore_take_dotted_paths():
    x = {"user": {"age": 3, "id": 9, "home": {"zip": 1}}, "b": 2}
    assert read(x, features=["user"], ignore=["user.id"]) == {"user.age": 3, "user.home.zip": 1}
    assert read(x, features=["user.home.zip"]) == {"user.home.zip": 1}
    batch = decoder(target="user.id", ignore=["user"]).objects([x])
    assert (features(batch), batch.labels.tolist()) == ([{"b": 2}], [9])


def test_numeric_and_categorical_override_the_kind():
    assert read({"a": " 3.5 ", "b": ["1", "2e1"]}, numeric=["a", "b"]) == {"a": 3.5, "b.0": 1, "b.1": 20}
    x = {"a": [42, 42.0, "42", 0.5, -(2**63), 2**64 - 1, True, "2024-01-01"]}
    spelled = "42", "0.5", str(-(2**63)), str(2**64 - 1), "true", "2024-01-01"
    assert read(x, categorical=["a"]) == {f"a={text}": 1 for text in spelled}
    assert (
        '"3 kg", not a number' in decoder(numeric=["a"]).messages([record({"a": "3 kg"})]).rejects[0].detail
    )


def test_text_is_split_into_lower_case_words():
    words = "été", "à", "paris", "2", "fois", "7"
    assert read({"t": ["ÉTÉ à Paris—2 fois, paris!", 7]}, text=["t"]) == {f"t={word}": 1 for word in words}


def test_crosses_multiply_every_pair_once():
    x = read(
        {"tags": ["a", "b", "a"], "price": 2.5, "shop": "s"}, cross=["tags:price", "shop:tags", "shop:gone"]
    )
    crossed = {"tags=a*price": 2.5, "tags=b*price": 2.5, "shop=s*tags=a": 1, "shop=s*tags=b": 1}
    assert x == {"tags=a": 1, "tags=b": 1, "price": 2.5, "shop=s": 1, **crossed}


def test_where_needs_one_value_of_every_field_and_hides_the_faults_of_other_records():
    rows = [{"kind": kind, "v": v, "y": "bad" if kind == "c" else 1} for kind in "abc" for v in (1, 2)]
    batch = decoder(target="y", where=["kind=a", "kind=b", "v=1.0"]).objects(rows)
    assert (batch.messages.tolist(), batch.rejects, features(batch)) == ([0, 2], [], [{}, {}])


def labels(ys, **given):
    batch = decoder("binary", **given).objects([{"x": {}, "y": y} for y in ys])
    return batch.labels.tolist(), Counter(reject.reason for reject in batch.rejects)


def test_binary_labels_have_many_spellings():
    assert labels([0, 1, -1, 1.0, False, True, "no", "YES", "False", "true", "-1", "1"]) == ([0, 1] * 6, {})
    assert labels([2, "spam", 0.5, [1]]) == ([], {"bad_label": 4})


@pytest.mark.parametrize(
    ("positive", "label"), [("Spam", "SPAM"), ("Échec", "Échec"), ("1.0", 1), (0, 0.0), (True, True)]
)
def test_positive_names_the_label_that_means_one(positive, label):
    assert labels([label, "ham", 2], positive=positive) == ([1, 0, 0], {})
