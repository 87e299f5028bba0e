import json
import lzma
import pickle
import random
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import log_loss, roc_auc_score

from online_sgd import Model, checkpoint
from online_sgd.errors import CheckpointError
from online_sgd.features.batch import LEARN, SCORE
from online_sgd.features.decoder import Decoder
from online_sgd.features.halves import STAMP
from online_sgd.join.blocks import BLOCK_BYTES

WINDOW = 10
JOIN = {"optimizer": "adam", "join_seconds": WINDOW, "time_field": "t"}


def clicks(count, rate=0.1, per_second=100, latest=WINDOW, seed=0):
    """Impressions and clicks in order of time. A few clicks are logged before their impression."""
    chance, records = random.Random(seed), []
    for number in range(count):
        now, ad = number / per_second, chance.randrange(20)
        x = {"ad": f"a{ad}", "user": f"u{chance.randrange(5000)}", "bid": chance.random(), "rank": ad % 3}
        records.append({"id": number, "t": now, "x": x})
        if chance.random() < rate * (ad + 0.5) / 10:
            records.append({"id": str(number), "t": now + chance.uniform(-0.5, latest), "y": 1})
    return sorted(records, key=lambda record: record["t"])


def feed(model, records, size=1000):
    decoder = Decoder(model.settings)
    for start in range(0, len(records), size):
        batch = decoder.objects(records[start : start + size])
        assert batch.rejects + model.learn(batch) == []
    return model


def counts(model):
    return {name: count for name, count in model.summary()["join"]["counts"].items() if count}


def rate(model):
    return model.vitals().recent["mean_label"]


def test_a_default_label_learns_in_arrival_order_and_reports_what_was_served():
    records = clicks(6000, latest=1.2 * WINDOW)
    times = {record["id"]: record["t"] for record in records if "x" in record}
    clicked = {int(r["id"]) for r in records if "y" in r and r["t"] - times[int(r["id"])] <= WINDOW}
    joined = feed(Model("binary", default_label=0, **JOIN), records)
    plain, waiting, labels, served = Model("binary", optimizer="adam"), [], [], []
    for record in (record for record in records if "x" in record):
        while waiting and waiting[0][0]["t"] + WINDOW < record["t"]:
            old, probability = waiting.pop(0)
            plain.learner.opening = joined.learner.opening
            plain.learn_one(old["x"], old["id"] in clicked)
            labels.append(old["id"] in clicked)
            served.append(probability)
        waiting.append((record, plain.predict_proba_one(record["x"])[1]))

    summary = joined.summary()
    assert summary["digest"] == plain.summary()["digest"]
    assert summary["metrics"]["log_loss"] == pytest.approx(log_loss(labels, served))
    assert summary["recent"]["roc_auc"] == pytest.approx(roc_auc_score(labels, served), abs=0.005)
    assert summary["join"]["pending"] == len(waiting)
    assert summary["join"]["counts"]["paired"] == sum(labels)
    assert summary["join"]["counts"]["late"] == len(records) - len(times) - len(clicked)


@pytest.mark.parametrize("settings", [{"default_label": 0}, {}, {"default_label": 0, "join_mb": 1}])
def test_batch_ends_checkpoints_and_copies_change_nothing(settings):
    records = clicks(30_000, per_second=1000)
    whole = feed(Model("binary", **JOIN, **settings), records, len(records)).summary()
    model, chance, start = Model("binary", **JOIN, **settings), random.Random(1), 0
    while start < len(records):
        size = chance.choice([1, 7, 500, 4000])
        feed(model, records[start : start + size], size)
        start, original = start + size, model
        model = chance.choice(
            [
                Model.copy,
                lambda m: pickle.loads(pickle.dumps(m)),
                lambda m: checkpoint.loads(checkpoint.dumps(m, {}))[0],
            ]
        )(model)
        feed(original, clicks(50, seed=start))
    assert whole["examples"] > 1000
    assert [model.summary()[key] for key in ("digest", "metrics", "join")] == [
        whole[key] for key in ("digest", "metrics", "join")
    ]


def test_what_waits_in_a_released_checkpoint_is_paired_and_learned():
    """Never write this file again: it is as version 0.1.0 left it."""
    path = Path(__file__).with_name("format1-window.safetensors.xz")
    model, expected = checkpoint.loads(lzma.decompress(path.read_bytes()))
    before = model.examples
    assert counts(feed(model, expected["records"])) == expected["counts"]
    assert model.examples > before
    assert model.summary()["weights"] == pytest.approx(expected["weights"])


def test_examples_come_back_whole_from_many_blocks_and_spent_ones_are_freed():
    chance = random.Random(0)
    xs = [
        {"words": [f"{chance.random()}" * 50 for _ in range(8)], "n": chance.choice([-0.0, 1e90, 0.1, 7])}
        for _ in range(9000)
    ]
    xs[5000] = {"wide": list(range(90_000))}
    records = [{"id": number, "t": number / 300, "x": x} for number, x in enumerate(xs)]
    model = Model("regression", **JOIN, default_label=2, silence_seconds=1e9)
    for record in records[::50]:
        record["y"] = 5
    model = checkpoint.loads(checkpoint.dumps(feed(model, records[:6000]), {}))[0]
    feed(model, records[6000:])
    plain = Model("regression", optimizer="adam")
    plain.learn_many(xs[: model.examples], [record.get("y", 2) for record in records[: model.examples]])
    assert model.examples == 5999
    assert model.summary()["digest"] == plain.summary()["digest"]
    assert model.join.schedule.store.first >= 2
    assert sum(map(len, model.join.blocks())) < 3 * BLOCK_BYTES


def test_without_a_default_a_pair_is_learned_at_once_and_the_rest_is_counted():
    model = Model("multiclass", **JOIN)
    feed(model, [{"id": "a", "t": 0, "x": {"n": 1}}, {"id": "b", "t": 1, "y": "cat"}])
    assert model.examples == 0
    feed(model, [{"id": "b", "t": 2, "x": {"n": 2}}, {"id": "a", "t": 3, "y": "dog"}])
    assert list(model.classes) == ["cat", "dog"]
    feed(
        model,
        [
            {"id": "a", "t": 4, "x": {"n": 1}},  # duplicate
            {"id": "a", "t": 4, "y": "eel"},  # duplicate
            {"id": "c", "t": 5, "x": {"n": 3}},  # unlabelled
            {"id": "d", "t": 5, "y": "eel"},  # orphan
            {"id": "e", "t": 16, "x": {"n": 4}, "y": "cat"},
            {"id": "c", "t": 17, "y": "eel"},  # late
        ],
    )
    assert counts(model) == {"paired": 3, "duplicate": 2, "unlabelled": 1, "orphan": 1, "late": 1}
    assert (model.examples, list(model.classes)) == (3, ["cat", "dog"])


def test_overflow_leaves_a_fair_sample():
    records = clicks(150_000, per_second=3000)
    model = feed(Model("binary", default_label=0, join_mb=1, **JOIN), records)
    assert counts(model)["overflow"] > 100_000 > model.examples > 10_000
    assert rate(model) == pytest.approx(0.1, abs=0.01)
    assert model.summary()["join"]["bytes"] <= 1 << 20
    assert "raise --join-mb" in model.warnings()[-1]


def test_a_label_that_found_no_room_does_not_become_a_zero():
    labels = [{"id": number, "t": 0, "y": 1} for number in range(30_000)]
    features = [{"id": number, "t": 1, "x": {"a": 1}} for number in range(30_000)]
    later = [{"id": -1, "t": 50, "x": {"a": 1}, "y": 1}, {"id": -2, "t": 99, "x": {"a": 1}}]
    model = feed(
        Model("binary", default_label=0, join_mb=1, silence_seconds=999, **JOIN), labels + features + later
    )
    assert counts(model).keys() == {"overflow", "paired"}


def test_silent_labels_hold_the_windows_and_a_backlog_finds_its_examples():
    records = clicks(12_000)
    stuck = [record for record in records if "y" in record and record["t"] > 40]
    model = feed(Model("binary", default_label=0, **JOIN), [r for r in records if "x" in r or r["t"] <= 40])
    assert model.summary()["join"]["silent"]
    assert model.summary()["join"]["held_seconds"] == pytest.approx(80, abs=1)
    assert model.examples < 3200
    feed(model, stuck)
    prompt = feed(Model("binary", default_label=0, **JOIN), records)
    assert not model.summary()["join"]["silent"]
    assert model.examples == prompt.examples
    assert counts(model)["paired"] == pytest.approx(counts(prompt)["paired"], abs=2)


def test_examples_whose_labels_were_lost_are_not_learned():
    records = [record for record in clicks(12_000) if "x" in record or not 40 < record["t"] < 80]
    model = feed(Model("binary", default_label=0, **JOIN), records)
    assert counts(model)["silence"] == pytest.approx(5000, abs=200)
    assert rate(model) == pytest.approx(0.1, abs=0.01)


def test_a_quiet_night_is_no_outage():
    model = feed(Model("binary", default_label=0, **JOIN), clicks(3000, rate=0.05, per_second=0.1))
    assert counts(model).keys() == {"paired", "defaulted"}


def test_ids_that_never_match_are_not_learned_as_zeros():
    records = [record | {"id": f"c{record['id']}"} if "y" in record else record for record in clicks(9000)]
    model = feed(Model("binary", default_label=0, **JOIN), records)
    assert (model.examples, model.summary()["join"]["silent"]) == (0, True)
    assert "--id" in model.warnings()[-1]


def test_features_too_old_to_find_their_label_get_no_default():
    records = [{"id": 1, "t": 0, "y": 1}, {"id": 2, "t": 20, "x": {}}, {"id": 1, "t": 0, "x": {}}]
    assert counts(feed(Model("binary", default_label=0, **JOIN), records)) == {"orphan": 1, "stale": 1}


def test_a_topic_says_which_half_a_record_is():
    model = Model("binary", join_seconds=5, default_label=0, target="click", id="key", where=["site=a"])
    values = [
        {"key": 1, "site": "a", "ad": "x", "click": 0},
        {"key": 2, "site": "b", "ad": "x"},
        {"key": 1, "site": "other", "button": "left"},
        {"key": 3, "click": False},
    ]
    stamps = np.array([(1, SCORE), (2, SCORE), (3, LEARN), (4, LEARN)], STAMP)
    batch = Decoder(model.settings).messages([json.dumps(value).encode() for value in values], stamps)
    assert batch.records[["action", "time"]].tolist() == [(SCORE, 1), (LEARN, 3), (LEARN, 4)]
    assert batch.labels.tolist() == [1, 0]


def test_times_in_every_spelling():
    spellings = [1700000000.5, 1700000000500, "1700000000500000", 1700000000500000000]
    spellings += ["2023-11-14T22:13:20.5Z", "2023-11-14 23:13:20,500+01:00", "2023-11-14T22:13:20.5"]
    bad = ["noon", "12:00", True, "2999-01-01", None]
    decoder = Decoder(Model("binary", **JOIN).settings)
    batch = decoder.objects([{"id": 1, "t": time, "y": 1} for time in spellings + bad])
    assert batch.records["time"].tolist() == pytest.approx([1700000000.5] * len(spellings), abs=1e-4)
    assert ['"t"' in reject.detail for reject in batch.rejects] == [True] * len(bad)
    assert "no features and no label" in decoder.objects([{"id": 1, "t": 1}]).rejects[0].detail
    assert 'the id "id" is missing' in decoder.objects([{"y": 1, "t": 1}]).rejects[0].detail


def test_a_model_seeded_without_a_join_can_take_one_up():
    model = Model("binary", optimizer="adam")
    model.learn_one({"bid": 1}, 1)
    model.reconfigure(default_label=0, **JOIN)
    feed(model, clicks(2000)).reconfigure(join_seconds=5)
    assert model.summary()["join"]["pending"] == 1001
    assert feed(model, clicks(2001)[-200:]).summary()["join"]["pending"] == 501


def test_a_forged_checkpoint_is_refused_or_harmless():
    records, chance, refused = clicks(1500), random.Random(0), 0
    model = feed(Model("binary", default_label=0, **JOIN), records[:1200])
    for _ in range(60):
        twin = model.copy()
        window = twin.join.schedule
        victim = chance.choice([window.store.open[: window.store.end], window.examples.places.view(np.uint8)])
        for _ in range(chance.choice([1, 30])):
            victim[chance.randrange(len(victim))] = chance.randrange(256)
        try:
            loaded = checkpoint.loads(checkpoint.dumps(twin, {}))[0]
        except CheckpointError:
            refused += 1
        else:
            loaded.learn(Decoder(model.settings).objects(records[1200:]))
    assert 10 < refused < 60


def test_a_category_not_yet_learned_is_served_within_twice_the_rate():
    chance = random.Random(0)
    records = [
        {"id": n, "t": n / 500, "x": {"ad": chance.choice("abc")}} | ({"y": 1} if n % 50 == 7 else {})
        for n in range(15_000)
    ]
    model = feed(Model("binary", default_label=0, **JOIN), records)
    assert 0.01 < model.predict_proba_one({"ad": "new"})[1] < 0.04
