import numpy as np
import pytest

from tests.online_sgd.methods.streams import path, plain, stream

WEIGHTS = {
    "uniform": ({"average": "uniform"}, lambda k: np.ones(len(k))),
    "polynomial": ({"average": "polynomial", "average_power": 2.5}, lambda k: k**2.5),
    "ema": ({"average": "ema"}, lambda k: 0.99 ** (k[-1] - k)),
    # Its common factor underflows, and so starts a new era, every 50 updates.
    "ema across eras": ({"average": "ema", "average_decay": 0.1}, lambda k: 0.1 ** (k[-1] - k)),
    "ema of one": ({"average": "ema", "average_decay": 0}, lambda k: k == k[-1]),
}


@pytest.mark.parametrize("present", [1.0, 0.3, 0.01], ids=["dense", "sparse", "absent for eras"])
@pytest.mark.parametrize("average", WEIGHTS)
def test_equals_the_weighted_average_of_stored_iterates(average, present):
    (settings, weigh), (X, y) = WEIGHTS[average], stream(present=present)
    X[:120, 3] = 0  # a feature that comes late
    iterates = path(plain(), X, y)
    expected = [np.average(iterates[:k], 0, weigh(np.arange(1.0, k + 1))) for k in range(1, len(y) + 1)]
    np.testing.assert_allclose(path(plain(**settings), X, y), expected, rtol=0, atol=1e-9)
