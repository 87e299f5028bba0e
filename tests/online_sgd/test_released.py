"""Checkpoints that releases wrote. Never write these again: add one for a new format, with its migration."""

import json
import lzma
from pathlib import Path

import pytest

from online_sgd import checkpoint


def numbers(replies):
    return [n for reply in replies for n in reply.get("probabilities", {"": reply["prediction"]}).values()]


@pytest.mark.parametrize("path", sorted(Path(__file__).with_name("released").iterdir()), ids=lambda p: p.name)
def test_a_released_checkpoint_opens_whole_and_goes_on(path):
    model, expected = checkpoint.loads(lzma.decompress(path.read_bytes()))
    body = json.dumps(expected["records"]).encode()
    assert model.summary()["digest"] == expected["digest"]
    assert numbers(json.loads(model.answer(body))) == pytest.approx(numbers(expected["before"]))
    for record in expected["records"]:
        model.learn_one(record["x"], record["y"])
    assert numbers(json.loads(model.answer(body))) == pytest.approx(numbers(expected["after"]))
