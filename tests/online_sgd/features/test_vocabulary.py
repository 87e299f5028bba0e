import random

from online_sgd import checkpoint
from tests.fixtures.streams import adam, digest, learn


def test_a_field_new_in_every_record_cannot_take_over():
    rng, model = random.Random(0), adam("binary", memory_mb=1)
    for shops in (["a", "b"],) * 8 + (["a", "b", "late"],):
        chosen = rng.choices(shops, k=20_000)
        learn(
            model,
            [{"x": {"id": f"r{rng.getrandbits(64)}", "shop": shop}, "y": shop != "a"} for shop in chosen],
        )
    assert len(checkpoint.dumps(model, {})) < 1.6 * 2**20  # the metrics' windows come on top of the budget
    assert model.vitals().shared_features == 0
    assert "shop=late" in model.summary()["weights"]
    assert [model.predict_one({"shop": shop}) for shop in ("a", "b", "late")] == [0, 1, 1]


def test_more_regular_names_than_slots_share_them_and_give_way_once_unseen():
    rng, model = random.Random(0), adam(memory_mb=1)
    learn(
        model,
        [{"x": {"user": [f"u{rng.randrange(8000)}" for _ in range(20)]}, "y": 1} for _ in range(10_000)],
    )
    assert model.vitals().shared_features > 0
    learn(model, [{"x": {"new": f"n{k % 2}"}, "y": k % 2} for k in range(40_000)])
    assert {"new=n0", "new=n1"} <= model.summary()["weights"].keys()


def test_predictions_store_no_name():
    model = adam()
    model.learn_one({"a": 1}, 1)
    model.learn_one({"a": 2}, 3)
    before = digest(model)
    assert model.predict_one({"a": 1, "new": 5, "other": "x", "none": None}) == model.predict_one({"a": 1})
    assert digest(model) == before
