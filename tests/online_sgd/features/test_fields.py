import random

import pytest

from tests.fixtures.streams import adam, learn, sales


def trained(change=dict, count=20_000, **settings):
    model = adam(**settings)
    learn(model, [{**record, "x": change(record["x"])} for record in sales(count)])
    return model


def renamed(x):
    return {"store" if name == "shop" else name: value for name, value in x.items()}


def quoted(x):
    return {**x, "a": str(round(42 + x["a"]))}


def warnings(model):
    return [line for line in model.warnings() if line.startswith("field")]


@pytest.mark.parametrize("side", ["learn", "predict"])
@pytest.mark.parametrize(
    ("change", "kinds", "names"),
    [(renamed, {"unknown", "missing"}, ["store", "shop"]), (quoted, {"wrong_kind"}, ["a"])],
)
def test_a_changed_schema_is_measured_and_named(side, change, kinds, names):
    model, records = (
        trained(count=100_000),
        [{**record, "x": change(record["x"])} for record in sales(5000, 1)],
    )
    if side == "learn":
        learn(model, records)
    else:
        model.predict_many([record["x"] for record in records])
    shares = {key: share for key, share in model.vitals().mismatch.items() if share > 0.01}
    assert shares == pytest.approx({(side, kind): 1 / 3 for kind in kinds}, abs=0.03)
    assert [line.split("'")[1] for line in warnings(model)] == names


def test_a_leaked_field_is_named():
    model = trained(lambda x: {**x, "refund": 1})
    for record in sales(30):
        model.predict_one(record["x"])
    assert warnings(model) == ["field 'refund' is missing from predictions, but the model learned on it"]


def test_optional_fields_raise_no_alarm():
    rng, model, coverages = random.Random(0), adam(), {"all": 1, "most": 0.8, "some": 0.35, "few": 0.02}

    def draw():
        return {name: rng.random() for name, share in coverages.items() if rng.random() < share} | {
            "id": f"r{rng.random()}"
        }

    for size in [5] * 60 + [500] * 60:
        learn(model, [{"x": draw(), "y": rng.random()} for _ in range(size)])
        model.predict_many([draw() for _ in range(size)])
        assert warnings(model) == []
        assert max(model.vitals().mismatch.values()) < 0.1
    fields = model.summary()["fields"]
    assert {name: fields[name]["coverage"] for name in coverages} == pytest.approx(coverages, abs=0.05)


def test_each_field_has_a_kind():
    model = adam()
    model.learn_one({"n": 1, "b": True, "c": "x", "l": ["x"], "v": [1, 2], "t": "2024-01-01"}, 1)
    kinds = {"n": "number", "b": "boolean", "c": "category", "l": "category", "v": "vector", "t": "time"}
    assert {name: field["kind"] for name, field in model.summary()["fields"].items()} == kinds


def test_decimals_in_strings_get_one_warning():
    def change(x):
        return {**x, "a": f"{x['a']:.1f}", "host": "10.0.0.1"}

    [line] = warnings(trained(change, 500))
    assert "'a'" in line and "--numeric" in line
    assert (
        warnings(trained(change, 500, numeric=["a"]))
        == warnings(trained(change, 500, categorical=["a"]))
        == []
    )
