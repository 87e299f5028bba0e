import json
import random

import pytest

from online_sgd.features.batch import LEARN, SCORE
from online_sgd.features.decoder import Decoder
from online_sgd.settings import Settings

ODD = (
    None,
    float("nan"),
    1e200,
    True,
    0,
    300,
    -7,
    2.5,
    "2.5",
    "text",
    "",
    "08:30",
    "2024-03-04",
    "2024-no",
    [1],
    {},
    {"a": 1},
)


def contents(batch):
    """Each record's terms, values, labels, class and weight, by message; or why it was refused."""
    found = {reject.index: (reject.reason, reject.detail) for reject in batch.rejects}
    for record in batch.records[: len(batch)]:
        terms = [*batch.terms[record["term"] :][: record["size"]], record["category"]]
        found[int(record["message"])] = (
            [batch.text[term["begin"] : term["end"]].tobytes() for term in terms],
            batch.values[record["value"] :][: record["size"]].tolist(),
            batch.labels[record["label"] :][: record["outputs"]].tolist(),
            record["weight"],
        )
    return found


@pytest.mark.parametrize(
    ("task", "tags"), [("regression", 0), ("binary", 1), ("multiclass", 0), ("binary", 2)]
)
def test_records_that_repeat_a_pattern_read_as_they_do_alone(task, tags):
    rng = random.Random(task)

    def usually(value):
        return rng.choice(ODD) if rng.random() < 0.02 else value

    def category():
        return rng.choice(["FR", "DE", "a much longer name than eight bytes"])

    def message():
        x = {
            "a": usually(rng.random()),
            "a_longer_name": usually(rng.randrange(1000)),
            "c": usually(category()),
        }
        x |= {"code": usually(rng.choice([7, 42, "42", True])), "tags": [usually("new"), "sale"][:tags]}
        x |= {"size": usually(rng.choice(["3", "3", 4]))} if tags else {}
        x |= {"flag": usually(rng.random() < 0.5), "id": usually(str(rng.random())), "v": [usually(1.5), 2]}
        others = {"y": usually(rng.randrange(2)), "weight": usually(rng.random()), "kind": usually("sale")}
        return json.dumps({"x": x, **others}).encode()

    messages = [message() for _ in range(1500)]
    settings = Settings(task=task, ignore=["id"], where=["kind=sale"], categorical=["code"], numeric=["size"])
    alone = {
        index: read
        for index, one in enumerate(messages)
        for read in contents(Decoder(settings).messages([one])).values()
    }
    together = {}
    for first in range(0, len(messages), 5):
        if first % 20 == 0:
            decoder = Decoder(settings)  # which has not yet given up on patterns
        read = contents(decoder.messages(messages[first : first + 5]))
        together |= {first + index: found for index, found in read.items()}
    assert together == alone


def test_a_label_between_flat_examples_does_not_make_labels_of_them():
    decoder = Decoder(Settings(task="binary", target="y", id="id", join_seconds=10))
    example, label = {"id": 1, "a": 2, "y": None}, {"id": 1, "y": 1}
    batch = decoder.objects([example, label, {**example, "y": 1}, label, example])
    assert batch.records["action"].tolist() == [SCORE, LEARN, SCORE | LEARN, LEARN, SCORE]


def test_what_a_pattern_carries_from_batch_to_batch_does_not_grow():
    decoder, x = Decoder(Settings(task="binary")), {"a": 1, "c": "FR"}
    usual, turned = {"x": x, "y": 1}, {"y": 1, "x": x}
    sizes = [len(decoder.objects([usual] * 100 + [turned] * 2).text) for _ in range(20)]
    assert max(sizes) < 2 * sizes[0]
