import json
import pickle
import random
from itertools import pairwise

import pytest

from online_sgd import Model
from online_sgd.features.decoder import Decoder
from online_sgd.services.sources import Delivery
from online_sgd.services.sources.kafka.cursor import Cursor
from online_sgd.services.sources.ray.parcel import ARRAYS, pack
from tests.fixtures.shop import digest


def at(offset):
    return Cursor({"t": "id"}, {("t", 0): offset})


def messages(task, count):
    rng = random.Random(0)

    def record():
        x = {f"n{rng.randrange(9)}": rng.random(), "city": f"c{rng.randrange(40)}", "v": [rng.random(), 2]}
        return {"x": x, "y": f"class {rng.randrange(7)}" if task == "multiclass" else [rng.random(), 1]}

    kinds = [record, record, lambda: [record(), "bad", record()], list, lambda: {"x": {}}]
    return [json.dumps(rng.choice(kinds)()).encode() for _ in range(count)]


def parcel_of(values, settings, every_message):
    decoder, cuts = Decoder(settings), [0, 0, 1, 40, 41, 41, 150, len(values)]
    deliveries = [
        Delivery(
            decoder.messages(values[a:b]), at(b).dump(), lambda i, a=a: f"{a + i}", values[a:b].__getitem__
        )
        for a, b in pairwise(cuts)
    ]
    return pickle.loads(pickle.dumps(pack(deliveries, at(0), every_message))).delivery({})


@pytest.mark.parametrize("task", ["regression", "multiclass"])
def test_a_parcel_teaches_what_one_batch_of_its_messages_does(task):
    values, plain, ours = messages(task, 300), Model(task, optimizer="adam"), Model(task, optimizer="adam")
    whole, delivery = Decoder(plain.settings).messages(values), parcel_of(values, plain.settings, True)
    plain.learn(whole)
    before = [getattr(delivery.batch, name).tobytes() for name in ARRAYS]
    ours.learn(delivery.batch)
    # They may be in Ray's shared memory.
    assert [getattr(delivery.batch, name).tobytes() for name in ARRAYS] == before
    assert (digest(ours), ours.summary()["weights"]) == (digest(plain), plain.summary()["weights"])
    assert [
        (delivery.locate(r.index), delivery.original(r.index), r[1:]) for r in delivery.batch.rejects
    ] == [(str(r.index), values[r.index], r[1:]) for r in whole.rejects]
    assert [delivery.original(i) for i in delivery.batch.messages] == [values[i] for i in whole.messages]


def test_a_message_without_a_note_is_placed_by_its_parcel():
    delivery = parcel_of(messages("regression", 300), Model("regression").settings, False)
    unnoted = {*delivery.batch.messages} - {reject.index for reject in delivery.batch.rejects}
    assert delivery.locate(min(unnoted)) == "topic t partition 0 offsets 0 to 299"
