"""Checkpoints that releases wrote. Never write these again: add one for a new format, with its migration."""

import hashlib
import json
import lzma
from pathlib import Path

import numpy as np
import pytest

from online_sgd import checkpoint, summary


def fingerprint(model):
    """Of every bit that was learned. Each file holds the one that its writer had."""
    sha = hashlib.sha256()
    for path, (owner, name) in summary.state(model.learner.parts()).items():
        if name != "ledger":
            sha.update(path.encode() + np.asarray(getattr(owner, name)).tobytes())
    return sha.hexdigest()


def numbers(replies):
    return [n for reply in replies for n in reply.get("probabilities", {"": reply["prediction"]}).values()]


@pytest.mark.parametrize("path", sorted(Path(__file__).with_name("released").iterdir()), ids=lambda p: p.name)
def test_a_released_checkpoint_opens_whole_and_goes_on(path):
    model, expected = checkpoint.loads(lzma.decompress(path.read_bytes()))
    body = json.dumps(expected["records"]).encode()
    assert fingerprint(model) == expected["digest"]
    assert numbers(json.loads(model.answer(body))) == pytest.approx(numbers(expected["before"]))
    for record in expected["records"]:
        model.learn_one(record["x"], record["y"])
    assert numbers(json.loads(model.answer(body))) == pytest.approx(numbers(expected["after"]))
