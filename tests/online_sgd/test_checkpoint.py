import json
import pickle
import random
import tracemalloc
from contextlib import suppress

import numpy as np
import pytest
import safetensors.numpy

from online_sgd import Model, checkpoint, snapshot, trimming
from online_sgd.errors import CheckpointError, DivergedError, SettingsError
from online_sgd.features.decoder import Decoder
from tests.fixtures.streams import adam, digest, learn, sales


def restless(task, count):
    """Names that grow the vocabulary, are evicted and share slots, in records of any width; late classes."""
    rng = random.Random(0)
    for k, record in enumerate(sales(count)):
        x = {name: value for name, value in record["x"].items() if rng.random() < 0.9}
        x["words"] = [f"w{rng.randrange(5000)}" for _ in range(rng.choice((0, 3, 100)))]
        x["id" if k < count // 3 else f"n{k % 50}"] = f"{k:x}" * 20 if k < count // 3 else k
        labels = {
            "regression": [record["y"], k % 2],
            "binary": record["y"] > 0,
            "multiclass": rng.randrange(2 + k // 40),
        }
        yield {"x": x, "y": labels[task]}


@pytest.mark.parametrize("optimizer", ["auto", "adam"])
@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
@pytest.mark.parametrize("memory_mb", [1, 16])
def test_the_digest_ignores_batches_predictions_and_restarts(task, optimizer, memory_mb):
    records, rng = list(restless(task, 2000)), random.Random(1)
    unbroken, model = (Model(task, optimizer=optimizer, memory_mb=memory_mb) for _ in range(2))
    assert learn(unbroken, records) == []
    batch, at = Decoder(model.settings).objects(records), 0
    while at < len(records):
        size = 1 if at < 4 else rng.choice((1, 2, 40, 150))
        model.predict_one({"v": [1.5] * rng.choice((0, 3000)), **rng.choice(records)["x"]})
        model.learn(batch, at, at := at + size)
        model = rng.choice([Model.copy, lambda m: checkpoint.loads(checkpoint.dumps(m, {}))[0], lambda m: m])(
            model
        )
    assert digest(model) == digest(unbroken)
    assert model.summary()["metrics"] == unbroken.summary()["metrics"]


@pytest.fixture
def model():
    model = adam("multiclass")
    learn(model, list(restless("multiclass", 60)))
    return model


def test_a_model_survives_a_file_and_a_pickle(model, tmp_path):
    model.skipped = 3
    model.save(tmp_path / "model")
    assert (
        Model.load(tmp_path / "model").summary()
        == pickle.loads(pickle.dumps(model)).summary()
        == model.summary()
    )
    assert checkpoint.loads(checkpoint.dumps(model, {"at": [1]}))[1] == {"at": [1]}


@pytest.fixture(scope="module")
def roomy():
    """Its vocabulary has just doubled, and none of its categories is scaled."""
    model = adam("binary")
    model.learn_many(
        [{"user": f"u{k}", "price": k % 7} for k in range(31_000)], [k % 2 for k in range(31_000)]
    )
    return model


def test_spare_slots_stay_out_of_the_file_and_come_back(roomy):
    data, original = checkpoint.dumps(roomy, {}), roomy.copy()
    assert len(data) < sum(array.nbytes for array in snapshot.take(roomy)[1].values()) / 2
    loaded, _ = checkpoint.loads(data)
    for model in (original, loaded):
        model.learn_many([{"user": f"v{k}", f"n{k % 99}": k} for k in range(40_000)], [1] * 40_000)
    assert loaded.summary() == original.summary()


def test_a_cut_under_a_right_checksum_cannot_ask_for_much_memory(roomy):
    header, arrays = unseal(roomy)
    for count in (-1, 0, 10**6, 10**9, 2**70, "x"):
        data = seal({**header, "cuts": header["cuts"] | {"member0.weights.values": count}}, arrays)
        tracemalloc.start()
        loaded = loads_and_runs(data)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert not loaded and peak < 20 * len(data)


@pytest.mark.parametrize("last", [-0.0, 1.0])
@pytest.mark.parametrize("used", [1, 8191, 8192, 8193, 99_999, 100_000])
def test_trimming_loses_no_bit(used, last):
    array = np.zeros(100_000)
    array[used - 1] = last
    arrays, cuts = trimming.trim({"a": array})
    trimming.pad(arrays, cuts)
    assert arrays["a"].tobytes() == array.tobytes()


def test_any_cut_or_changed_byte_is_noticed(model):
    data, rng = checkpoint.dumps(model, {}), random.Random(0)
    for at in (0, 7, 8, len(data) - 1, *rng.sample(range(3000), 100), *rng.sample(range(len(data)), 100)):
        for damaged in (data[:at], data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]):
            with pytest.raises(CheckpointError):
                checkpoint.loads(damaged)


def places(value):
    """Each container in a JSON value, with each of its keys."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def seal(header, arrays):
    arrays = {**arrays, "header": np.frombuffer(json.dumps(header).encode(), np.uint8)}
    return safetensors.numpy.save({**arrays, "checksum": checkpoint._checksum(arrays)})


def unseal(model):
    arrays = safetensors.numpy.load(checkpoint.dumps(model, {}))
    del arrays["checksum"]
    return json.loads(arrays.pop("header").tobytes()), arrays


def loads_and_runs(data):
    try:
        model, _ = checkpoint.loads(data)
    except CheckpointError:
        return False
    with suppress(DivergedError):  # as wrong weights may
        learn(model, list(restless("multiclass", 3)))
    return True


def test_a_wrong_header_under_a_right_checksum_is_refused_or_harmless(model):
    header, arrays = unseal(model)
    outcomes = []
    for holder, key in list(places({**header, "settings": {}})):
        holder = header if key in header and "format" in holder else holder
        right = holder[key]
        for holder[key] in (-1, 0, 10**6, 2**70, "x", None, []):
            outcomes.append(loads_and_runs(seal(header, arrays)))
        holder[key] = right
    assert 0 < sum(outcomes) < len(outcomes) / 2


def test_a_wrong_array_under_a_right_checksum_is_refused_or_harmless(model):
    header, arrays = unseal(model)
    for path, array in arrays.items():
        assert not loads_and_runs(seal(header, {**arrays, path: np.zeros_like(array, np.float16)}))
        if array.size and not path.endswith("text"):
            assert not loads_and_runs(seal(header, {**arrays, path: array[:-1]}))
        if array.dtype.kind in "iu":
            loads_and_runs(seal(header, {**arrays, path: np.full_like(array, np.iinfo(array.dtype).max)}))


@pytest.mark.parametrize(
    "huge",
    [{"hidden": [50_000, 50_000]}, {"fourier": 16_384}, {"race": ["optimizer=adam hidden=50000x50000"]}],
)
def test_loading_allocates_by_no_unchecked_size(model, huge):
    header, arrays = unseal(model)
    data = seal({**header, "settings": header["settings"] | huge}, arrays)
    tracemalloc.start()
    loaded = loads_and_runs(data)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert not loaded and peak < 5 * len(data)


def test_harmless_settings_apply_and_the_rest_keep_their_value(model):
    before = digest(model)
    model.reconfigure(step=0.01, ignore=["a"], task="multiclass", memory_mb=64)
    assert (digest(model), model.settings.step, model.settings.optimizer) == (before, 0.01, "adam")
    assert model.predict_proba_one({"a": 5}) == model.predict_proba_one({})


@pytest.mark.parametrize(
    "given", [{"task": "binary"}, {"optimizer": "sgd", "scale": "none"}, {"l1": 0.1}, {"stepp": 1}]
)
def test_settings_that_do_not_fit_are_named(model, given):
    with pytest.raises(SettingsError) as error:
        model.reconfigure(**given)
    assert all(name in str(error.value) for name in given)
