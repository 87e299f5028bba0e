import numpy as np
import pytest
from river.datasets import Bananas
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from online_sgd import Model
from tests.online_sgd.methods.streams import plain

NETWORKS = {
    "dense": (5, {"hidden": (9,), "activation": "sigmoid"}),
    "deep": (11, {"hidden": (10, 9, 3), "activation": "sigmoid"}),
    "identity": (5, {"hidden": (3, 2), "activation": "identity"}),
    "signal": (24, {"conv": (4, 3), "shape": (12, 1, 2)}),
    "image": (30, {"conv": (3,), "shape": (5, 6), "kernel": 2}),
    "channels": (90, {"conv": (4, 2), "hidden": (5,), "shape": (6, 5, 3)}),
}


@pytest.mark.parametrize("name", NETWORKS)
def test_the_gradient_agrees_with_finite_differences(name):
    (inputs, settings), random = NETWORKS[name], np.random.default_rng(0)
    model, x, y = plain(step=1.0, **settings), random.normal(size=inputs).tolist(), [0.3, -1.0]
    model.learn_one(x, y)
    weights = model.learner.members[0].weights.values
    weights[:] = start = random.normal(0, 0.5, len(weights))

    def loss(change):
        weights[:] = start + change
        return ((np.array(model.predict_one(x)) - y) ** 2).sum() / 2

    expected = np.array([(loss(h) - loss(-h)) / 2e-6 for h in 1e-6 * np.eye(len(weights))])
    weights[:] = start
    model.learn_one(x, y)
    assert np.count_nonzero(expected) > 20
    np.testing.assert_allclose(start - weights, expected, rtol=1e-5, atol=1e-6)


def test_a_convolution_slides_one_window_over_the_image():
    random = np.random.default_rng(0)
    model, image = plain(conv=(1,), shape=(3, 4), kernel=2), random.normal(size=(3, 4))
    model.learn_one(image.ravel().tolist(), 0.0)
    weights = model.learner.members[0].weights.values
    weights[:] = random.normal(size=len(weights))
    windows = np.lib.stride_tricks.sliding_window_view(image, (2, 2)).reshape(6, 4)
    expected = np.maximum(windows @ weights[:4] + weights[4], 0) @ weights[5:11] + weights[11]
    assert model.predict_one(image.ravel().tolist()) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("settings", "least", "most"),
    [
        ({"optimizer": "adam"}, 0.5, 0.6),
        ({"optimizer": "adam", "fourier": 300, "bandwidth": 0.5}, 0.88, 1),
        ({"optimizer": "adagrad", "hidden": (64, 64, 64), "step": 0.04, "average_decay": 0.996}, 0.88, 1),
    ],
    ids=["linear", "fourier", "network"],
)
def test_bananas_need_more_than_a_line(settings, least, most):
    model = Model("binary", **settings)
    model.learn_many(*zip(*Bananas(), strict=True))
    assert least <= model.summary()["metrics"]["accuracy"] <= most


def test_a_convolutional_network_reads_held_out_digits():
    X, held_X, y, held_y = train_test_split(*load_digits(return_X_y=True), random_state=0)
    model = Model("multiclass", optimizer="adam", conv=(16,), shape=(8, 8))
    for _ in range(3):
        model.learn_many(X, y)
    assert (model.predict_many(held_X) == held_y).mean() >= 0.95
