import numpy as np
import pytest
from river import base, evaluate, metrics

from online_sgd import Model, checkpoint
from online_sgd.errors import BadRecordError


def stream(count=1500):
    random = np.random.default_rng(0)
    for _ in range(count):
        x = {"a": random.normal(), "b": round(random.normal(), 2), "shop": f"s{random.integers(30)}"}
        x |= {"new": bool(random.integers(2))} if random.random() < 0.3 else {}
        yield x, int(x["a"] + random.normal() > 0)


class Prompt(base.Classifier):
    """A model that knows of no delay, for River to delay."""

    def __init__(self):
        self.model = Model("binary", optimizer="adam")

    def learn_one(self, x, y):
        self.model.learn_one(x, y)

    def predict_proba_one(self, x):
        return self.model.predict_proba_one(x)


@pytest.mark.parametrize("delay", [1, 48, 1300, 5000])
def test_the_loss_is_that_of_rivers_progressive_validation(delay):
    prompt = Prompt()
    expected = evaluate.progressive_val_score(stream(), prompt, metrics.LogLoss(), delay=delay)
    model = Model("binary", optimizer="adam", delay=delay)
    model.learn_many(*map(list, zip(*stream(), strict=True)))
    assert model.examples == max(1500 - delay + 1, 0)
    model.flush()
    assert model.summary()["metrics"]["log_loss"] == pytest.approx(expected.get(), rel=1e-9)
    assert model.summary()["digest"] == prompt.model.summary()["digest"]


@pytest.mark.parametrize(
    ("task", "label"), [("multiclass", lambda x: x["shop"][-1]), ("regression", lambda x: [x["a"], 3.0])]
)
def test_classes_and_lists_wait_through_a_checkpoint(task, label):
    prompt, late = Model(task, optimizer="adam"), Model(task, optimizer="adam", delay=100)
    for row, (x, _) in enumerate(stream(400)):
        prompt.learn_one(x, label(x), weight=1 + row % 2)
        late.learn_one(x, label(x), weight=1 + row % 2)
        if row in (50, 250):
            late = checkpoint.loads(checkpoint.dumps(late, {}))[0]
    late.flush()
    assert late.summary()["digest"] == prompt.summary()["digest"]


def test_a_label_refused_in_its_turn_is_not_blamed_on_the_row_at_hand():
    model = Model("regression", optimizer="adam", delay=3)
    model.learn_many([{"a": 1}] * 8, [1, [1, 2], *[1] * 6])
    assert model.skipped == 1
    assert "the label has 2 numbers" in model.warnings()[-1]
    with pytest.raises(BadRecordError, match="row 1"):
        model.learn_many([{"a": 1}] * 2, [1, "x"])
