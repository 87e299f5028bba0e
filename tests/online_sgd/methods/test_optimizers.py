import numpy as np
import pytest
from river import optim

from online_sgd import Model
from tests.online_sgd.methods.streams import FEATURES, path, plain, records, served, stream, with_ones

STEP, EPSILON = 0.02, 1e-12


class Adam:
    """River's has ε outside the root, and one count for all the weights."""

    def __init__(self, beta1=0.9, beta2=0.999):
        self.beta1, self.beta2, self.state = beta1, beta2, {}

    def direction(self, j, g):
        m, v, k = self.state.get(j, (0, 0, 0))
        m, v, k = self.beta1 * m + (1 - self.beta1) * g, self.beta2 * v + (1 - self.beta2) * g * g, k + 1
        self.state[j] = m, v, k
        return m / (1 - self.beta1**k) / np.sqrt(v / (1 - self.beta2**k) + EPSILON)

    def step(self, w, gradient):
        for j, g in gradient.items():
            w[j] -= STEP * self.direction(j, g)


class ExtraAdam(Adam):
    """Within the box [-0.3, 0.6], which the intercept may leave."""

    def __init__(self):
        super().__init__()
        self.left = {}

    def step(self, w, gradient):
        for j, g in gradient.items():
            origin = self.left.pop(j) if j in self.left else self.left.setdefault(j, w[j])
            w[j] = np.clip(origin - STEP * self.direction(j, g), *((-0.3, 0.6) if j else (-np.inf, np.inf)))


def iterates(oracle, X, y):
    w, seen = dict.fromkeys(range(FEATURES + 1), 0.0), []
    for x, label in zip(with_ones(X), y, strict=True):
        error = x @ list(w.values()) - label
        oracle.step(w, {j: error * value for j, value in enumerate(x) if value})
        seen.append(list(w.values()))
    return np.array(seen)


CASES = {
    "sgd": ({"optimizer": "sgd"}, lambda: optim.SGD(STEP)),
    "momentum": ({"optimizer": "momentum", "momentum": 0.6}, lambda: optim.Momentum(STEP, rho=0.6)),
    "adagrad": ({"optimizer": "adagrad"}, lambda: optim.AdaGrad(STEP, eps=EPSILON)),
    "rmsprop": ({"optimizer": "rmsprop"}, lambda: optim.RMSProp(STEP, rho=0.9, eps=EPSILON)),
    "sign descent": ({"optimizer": "rmsprop", "memory": 0}, lambda: optim.RMSProp(STEP, rho=0, eps=EPSILON)),
    "adam": ({"optimizer": "adam"}, Adam),
    "adam's decays": ({"optimizer": "adam", "momentum": 0.5, "memory": 0.9}, lambda: Adam(0.5, 0.9)),
    "extra-adam": ({"optimizer": "extra-adam", "lower": -0.3, "upper": 0.6}, ExtraAdam),
}


@pytest.mark.parametrize("present", [1.0, 0.3], ids=["dense", "sparse"])
@pytest.mark.parametrize("case", CASES)
def test_follows_an_independent_implementation(case, present):
    (settings, oracle), (X, y) = CASES[case], stream(present=present)
    np.testing.assert_allclose(path(plain(**settings), X, y), iterates(oracle(), X, y), rtol=0, atol=1e-9)


@pytest.mark.parametrize("present", [1.0, 0.3], ids=["dense", "sparse"])
def test_a_mini_batch_steps_along_its_mean_gradient(present):
    X, y = stream(present=present)
    w, expected = np.zeros(FEATURES + 1), []
    for A, b in zip(with_ones(X).reshape(60, 5, -1), y.reshape(60, 5), strict=True):
        expected += [w] * 4
        expected.append(w := w - STEP * A.T @ (A @ w - b) / 5)
    np.testing.assert_allclose(path(plain(batch_size=5), X, y), expected, atol=1e-12)


def test_a_weight_multiplies_the_gradient():
    X, y = stream()
    heavy, bold = plain(), plain(step=3 * STEP)
    heavy.learn_many(X, y, np.full(len(y), 3.0))
    bold.learn_many(X, y)
    np.testing.assert_allclose(served(heavy), served(bold), atol=1e-12)


def test_several_outputs_are_so_many_models():
    X, y = stream(present=0.5)
    Y = np.column_stack([np.roll(y, k) for k in range(10)])
    together, apart = plain(optimizer="adam"), [plain(optimizer="adam") for _ in Y.T]
    together.learn_many(records(X), Y.tolist())
    for model, column in zip(apart, Y.T, strict=True):
        model.learn_many(records(X), column)
    expected = np.column_stack([model.predict_many(X) for model in apart])
    np.testing.assert_allclose(together.predict_many(X), expected, atol=1e-9)


@pytest.mark.parametrize("features", [3, 20, 1000])
@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
def test_the_default_step_suits_any_number_of_features(optimizer, features):
    random = np.random.default_rng(0)
    X = random.normal(size=(4000, features))
    y = X.sum(1) / np.sqrt(features) + 0.5 * random.normal(size=len(X))
    model = Model("regression", optimizer=optimizer)
    model.learn_many(X, y)
    # The noise alone gives 0.25, and predicting the mean 1.25.
    assert model.summary()["metrics"]["mse"] < (0.33 if features < 1000 else 1.0)
