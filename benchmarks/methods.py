"""Time SAGA and a network beside scikit-learn's: python -m benchmarks.methods

Both sides start from the same arrays, so our times include decoding and encoding them. Each SAGA gets the
fewest epochs that bring its objective within 1e-6 of the optimum. On sparse data scikit-learn damps its
intercept's step, which costs it many epochs.
"""

import argparse
import time
import warnings
from functools import partial
from statistics import median

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

from online_sgd import Model

GAP, L2, UNITS = 1e-6, 1e-4, 32
PROBLEMS = {  # examples, features, and how many of them an example has
    "small, dense": (2000, 20, None),
    "medium, dense": (20_000, 20, None),
    "large, dense": (200_000, 50, None),
    "small, sparse": (2000, 1000, 20),
    "large, sparse": (200_000, 100_000, 30),
}


def problem(count, features, present=None):
    """Dense features are correlated. Sparse ones are 0 or 1, and follow Zipf's law."""
    random = np.random.default_rng(0)
    if present:
        columns = (features ** random.random(count * present)).astype(np.int32) - 1
        rows = np.arange(count, dtype=np.int32).repeat(present)
        X = sparse.csr_array((np.ones(len(rows)), (rows, columns)), (count, features)).sign()
    else:
        X = random.normal(size=(count, features)) + 0.5 * random.normal(size=(count, 1))
    scores = X @ random.normal(size=features)
    return X, (2 * (scores - scores.mean()) / scores.std() + random.logistic(size=count) > 0).astype(int)


def our_saga(X, y, epochs):
    return Model("binary", optimizer="sgd", scale="none", l2=L2).fit(
        X, y, solver="saga", epochs=epochs, tolerance=0
    )


def their_fit(X, y, epochs, solver="saga"):
    return LogisticRegression(
        C=1 / (L2 * len(y)), solver=solver, max_iter=epochs, tol=1e-13, random_state=0
    ).fit(X, y)


def objective(peer, X, y):
    return np.logaddexp(0, (1 - 2 * y) * peer.decision_function(X)).mean() + L2 * (peer.coef_**2).sum() / 2


def fewest(enough):
    """The least number of epochs that is enough, by bisection."""
    low, high = 0, 8
    while not enough(high):
        low, high = high, 2 * high
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if enough(middle) else (middle, high)
    return high


def saga(name):
    X, y = problem(*PROBLEMS[name])
    goal = objective(their_fit(X, y, 1000, "newton-cg"), X, y) + GAP
    ours = fewest(lambda epochs: our_saga(X, y, epochs).objective <= goal)
    theirs = fewest(lambda epochs: objective(their_fit(X, y, epochs), X, y) <= goal)
    return (
        f"SAGA, {name}: {ours} and {theirs} epochs",
        partial(our_saga, X, y, ours),
        partial(their_fit, X, y, theirs),
        2,
    )


def network():
    X, y = problem(2000, 20)

    def ours():
        model = Model("binary", optimizer="adam", hidden=(UNITS,))
        for x, label in zip(X.tolist(), y.tolist(), strict=True):
            model.learn_one(x, label)

    def theirs():
        peer = MLPClassifier((UNITS,), random_state=0)
        for n in range(len(y)):
            peer.partial_fit(X[n : n + 1], y[n : n + 1], classes=None if n else [0, 1])

    ours()  # compiles
    return f"{UNITS} ReLUs, {len(y):,} examples one at a time", ours, theirs, 20


def main():
    races = {name.replace(", ", "-"): partial(saga, name) for name in PROBLEMS} | {"network": network}
    parser = argparse.ArgumentParser("python -m benchmarks.methods", description=__doc__)
    parser.add_argument("--race", action="append", choices=races, help="By default, all.")
    parser.add_argument("--repeats", type=int, default=3, help="The number of rounds (default 3).")
    parser.add_argument("--cpu", action="store_true", help="Count CPU time, as on a busy machine.")
    options = parser.parse_args()
    clock = time.process_time if options.cpu else time.perf_counter
    warnings.filterwarnings("ignore", ".*converge")

    def seconds(job):
        start = clock()
        job()
        return clock() - start

    print("| Race | Ours (s) | scikit-learn (s) | Ratio | Target |\n| --- | --- | --- | --- | --- |")
    for name in options.race or races:
        title, ours, theirs, target = races[name]()
        rounds = [(seconds(ours), seconds(theirs)) for _ in range(options.repeats)]
        mine, peers = map(median, zip(*rounds, strict=True))
        ratio = median(peer / own for own, peer in rounds)
        verdict = "met" if ratio >= target else "**missed**"
        print(f"| {title} | {mine:.3g} | {peers:.3g} | {ratio:.3g} | {target}, {verdict} |", flush=True)


if __name__ == "__main__":
    main()
