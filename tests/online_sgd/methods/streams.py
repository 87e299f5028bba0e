"""Small streams, and a model's weights in the order of their columns."""

import numpy as np

from online_sgd import Model, summary

FEATURES = 11  # so that a row fills one run of lanes, and part of another


def stream(count=300, present=1.0, seed=0):
    """X, with 0 for an absent feature, and a linear y. The first row has every feature."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(count, FEATURES))
    X[1:] *= random.random((count - 1, FEATURES)) < present
    return X, X @ np.linspace(-1, 1, FEATURES) + 0.5 + 0.3 * random.normal(size=count)


def records(X):
    return [{str(j): value for j, value in enumerate(row) if value} for row in X.tolist()]


def plain(**settings):
    """Least squares by textbook SGD, unless told otherwise."""
    textbook = {"optimizer": "sgd", "schedule": "constant", "step": 0.02, "average": "last", "scale": "none"}
    return Model(**{"task": "regression", **textbook, **settings})


def served(model, features=FEATURES):
    """The intercept, and then each column's weight."""
    weights, _ = summary.weights(model.learner, None)
    return np.array([weights.get(name, 0.0) for name in ("(intercept)", *map(str, range(features)))])


def path(model, X, y):
    """The served weights after each example."""
    weights = []
    for x, label in zip(records(X), y, strict=True):
        model.learn_one(x, label)
        weights.append(served(model))
    return np.array(weights)


def with_ones(X):
    return np.column_stack([np.ones(len(X)), X])
