"""What every member promises. A new name in the settings is checked here unasked."""

from typing import Literal, get_args, get_origin

import numpy as np
import pytest
from pydantic import ValidationError

from online_sgd import Model, checkpoint, combinations
from online_sgd.features.decoder import Decoder
from online_sgd.settings import MemberSettings, Settings

COUNT = 3000


def choices(annotation):
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for part in get_args(annotation) for choice in choices(part)]


def accepted(settings):
    try:
        return Settings(**settings)
    except ValidationError:
        return None


def few_combinations():
    """Each compiles for seconds, so each takes as many members not yet covered as go together."""
    fields = {name: choices(field.annotation) for name, field in Settings.model_fields.items()}
    left = [{name: value} for name in ("optimizer", *fields) for value in fields[name] if name != "task"]
    left += [{"batch_size": 3, "radius": 2.0}, {"lower": -2.0, "upper": 2.0}, {"degree": 2}]
    for member in left:
        if "loss" in member:
            member["task"] = next(
                task for task, names in combinations.LOSSES.items() if member["loss"] in names
            )
        if "activation" in member:
            member["hidden"] = (12,)
    left.remove({"optimizer": "auto"})
    yield {"task": "binary", "optimizer": "auto"}
    while left:
        chosen = {}
        for member in left:
            trial = {"task": "regression", "optimizer": "sgd"} | chosen | member
            if not member.keys() & chosen.keys() and accepted(trial):
                chosen |= member
        assert chosen, f"no settings accept {left}"
        left = [member for member in left if not member.items() <= chosen.items()]
        settings = {"task": "regression", "optimizer": "sgd"} | chosen
        penalised = settings | {"l1": 1e-5, "l2": 1e-5}
        yield penalised if accepted(penalised) else settings


@pytest.fixture(params=list(few_combinations()), ids=lambda settings: "-".join(map(str, settings.values())))
def settings(request):
    return request.param


def examples(task):
    """Numbers in awkward units, one that is often absent, and categories and a class that keep coming."""
    random = np.random.default_rng(0)
    for n in range(COUNT):
        a, b, c, noise = random.normal(size=4).tolist()
        x = {"a": a, "b": 1 + 2 * b, "kind": f"k{random.integers(1 + n // 20)}"} | ({"c": c} if c > 0 else {})
        score = a - b + 0.2 * noise
        label = {"regression": 3 + score, "binary": score > 0, "multiclass": int(score > 0) + (score > 1.5)}[
            task
        ]
        yield {"x": x, "y": label}


def decode(settings, records=None):
    return Decoder(Settings(**settings)).objects(records or list(examples(settings["task"])))


def trained(settings, batch=None):
    model = Model(**settings)
    assert not model.learn(batch or decode(settings))
    return model


def digest(model):
    return model.summary()["digest"]


def test_learns_under_its_default_step(settings):
    records = list(examples(settings["task"]))
    predictions = trained(settings).predict_many([record["x"] for record in records])
    labels = np.array([record["y"] for record in records])
    if settings["task"] == "regression":
        # The one-sided loss has no minimum, so it only promises to follow the labels from above.
        above = settings.get("loss") == "one-sided"
        assert (
            (predictions > labels).mean() > 0.95
            if above
            else np.var(predictions - labels) < 0.7 * labels.var()
        )
    else:
        assert (predictions == labels).mean() > 0.8


def test_resumes_exactly_from_a_checkpoint(settings):
    model, batch = Model(**settings), decode(settings)
    for start, stop in [(0, 1), (1, 2), (2, 101), (101, 1234), (1234, 1237), (1237, COUNT)]:
        model.learn(batch, start, stop)
        model, _ = checkpoint.loads(checkpoint.dumps(model, {}))
    assert digest(model) == digest(trained(settings, batch))


def test_is_independent_of_batches_and_of_predictions(settings):
    model = Model(**settings)
    for record in examples(settings["task"]):
        model.predict_one(record["x"] | {"never learned": 1})
        model.learn_one(record["x"], record["y"])
    assert digest(model) == digest(trained(settings))


def test_weight_zero_changes_nothing(settings):
    records = list(examples(settings["task"]))
    mixed = [one for record in records for one in (record, {"x": {"a": 9, "z": 1}, "y": 1, "weight": 0})]
    assert digest(trained(settings, decode(settings, mixed))) == digest(trained(settings))


# A value for each setting that is not a choice of member, and that would otherwise change what is compiled.
OTHER_VALUES = {
    "step": 0.003,
    "step_offset": 5,
    "step_floor": 0.2,
    "momentum": 0.5,
    "memory": 0.5,
    "prior": 0.01,
    "drift": 0.01,
    "tiles": 4,
    "average_decay": 0.5,
    "average_power": 0.5,
    "l1": 0.1,
    "l2": 0.1,
    "quantile": 0.9,
    "huber_delta": 0.1,
    "bandwidth": 2.0,
    "kernel": 2,
    "lower": -0.01,
    "upper": 0.01,
}
SHAPES = {"batch_size": 5, "radius": 0.1, "hidden": (5,), "conv": (2,)}


def test_every_setting_of_a_member_is_tried():
    named = {name for name, field in MemberSettings.model_fields.items() if choices(field.annotation)}
    assert MemberSettings.model_fields.keys() <= named | OTHER_VALUES.keys() | SHAPES.keys()


def test_a_setting_acts_or_is_refused(settings):
    batch = decode(settings)
    usual = trained(settings, batch).learner.serve(batch)
    changes = OTHER_VALUES | {name: value for name, value in SHAPES.items() if name in settings}
    for name, value in changes.items():
        # The teams of auto are other members, each checked here under its own name.
        other_team = settings["optimizer"] == "auto" and name in (
            "l1",
            "l2",
            "lower",
            "upper",
            "average_decay",
        )
        if accepted(settings | {name: value}) and not other_team:
            assert not np.allclose(trained(settings | {name: value}, batch).learner.serve(batch), usual), name
