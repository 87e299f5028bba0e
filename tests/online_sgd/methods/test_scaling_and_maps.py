"""What the methods are given, read back from the encoded rows."""

import numpy as np
import pytest
from river import preprocessing
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import PolynomialFeatures

from online_sgd import Model
from tests.online_sgd.methods.streams import plain, records, stream


def encoded(model):
    """The latest example's features, by name."""
    rows, name = model.learner.rows, model.learner.encoder.vocabulary.name
    runs = rows.runs[rows.rows[0]["first"] : rows.rows[0]["last"]].tolist()
    return {name(slot + i): rows.values[offset + i] for slot, size, offset in runs for i in range(size)}


@pytest.mark.parametrize(
    ("scale", "scaler"), [("standard", preprocessing.StandardScaler), ("min-max", preprocessing.MinMaxScaler)]
)
def test_a_scaler_agrees_with_river(scale, scaler):
    X, y = stream(100, present=0.7)
    model, river = plain(scale=scale, step=1e-6), scaler()
    for x, label in zip(records(X * 50 + 1000 * (X != 0)), y, strict=True):
        model.learn_one(x, label)
        assert {name: encoded(model)[name] for name in x} == pytest.approx(river.transform_one(x), abs=1e-9)
        river.learn_one(x)


def test_powers_and_products_agree_with_scikit_learn():
    model, x = plain(degree=2, pairwise=True), [2.0, 3.0, 5.0, 7.0]
    model.learn_one(x, 0)
    assert sorted(encoded(model).values()) == sorted(PolynomialFeatures(2).fit_transform([x])[0])


def test_fourier_features_approach_the_gaussian_kernel():
    model, X = Model("binary", optimizer="adam", fourier=8000, bandwidth=1.5), stream(200)[0][:, :3]
    model.learn_many(X, X[:, 0] > 0)
    scaled, mapped = [], []
    for x in X[:6].tolist():
        model.predict_one(x)
        features = encoded(model)
        scaled.append([features[name] for name in "012"])
        mapped.append([value for name, value in features.items() if "fourier" in name])
    np.testing.assert_allclose(
        np.inner(mapped, mapped) / 8000, rbf_kernel(scaled, gamma=0.5 / 1.5**2), atol=0.04
    )
