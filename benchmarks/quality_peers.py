"""River and Vowpal Wabbit, scored test-then-train with labels `delay` examples late."""

import math
import tempfile
from pathlib import Path

import numpy as np
from river import linear_model, optim, preprocessing
from vowpalwabbit import Workspace

# The first of each is as it comes. The rest are the grid that "tuned" is the best of, in hindsight.
RIVER = (
    None,
    *((optim.SGD, step) for step in (0.0001, 0.001, 0.03, 0.1, 0.3)),
    *((optim.AdaGrad, step) for step in (0.1, 0.5, 2.0)),
)
VW = (
    "",
    *(f"-l {step}" for step in (0.01, 0.05, 0.2, 2, 10, 50, 200)),
    "--sgd --normalized --invariant --power_t 0 -l 0.1",
)


def events(count, delay):
    """The index of each example, and whether it is now scored or learned."""
    for now in range(count + delay):
        if now < count:
            yield now, False
        if now >= delay:
            yield now - delay, True


def loss(task, served, y):
    """`served` is a prediction, the probability of 1, or a dict of probabilities."""
    if task == "regression":
        return min(abs(served - y), 1e100) ** 2 if math.isfinite(served) else math.inf
    chance = served.get(y, 0.0) if task == "multiclass" else served if y else 1 - served
    return -math.log(max(chance, 1e-6))


def river_losses(task, examples, setup=None, delay=0):
    """StandardScaler on the numbers, one-hot categories, and the task's linear model."""
    kind = {
        "regression": linear_model.LinearRegression,
        "binary": linear_model.LogisticRegression,
        "multiclass": linear_model.SoftmaxRegression,
    }[task]
    model = kind(optimizer=setup[0](setup[1])) if setup else kind()
    scaler, losses = preprocessing.StandardScaler(), []
    for index, learning in events(len(examples), delay):
        x, y = examples[index]
        numbers = {name: value for name, value in x.items() if not isinstance(value, str)}
        if learning:
            scaler.learn_one(numbers)
        features = scaler.transform_one(numbers)
        features |= {f"{name}={value}": 1.0 for name, value in x.items() if isinstance(value, str)}
        if learning:
            model.learn_one(features, bool(y) if task == "binary" else y)
        elif task == "regression":
            losses.append(loss(task, model.predict_one(features), y))
        else:
            served = model.predict_proba_one(features)
            losses.append(loss(task, served[True] if task == "binary" else served, y))
    return np.array(losses)


def vw_losses(task, examples, setups=VW, delay=0):
    """For each setup in turn. VW is told the classes in advance, which the others are not."""
    classes = {y: number for number, y in enumerate(dict.fromkeys(y for _, y in examples), 1)}
    mode = {
        "regression": "",
        "binary": "--loss_function logistic --link logistic",
        "multiclass": f"--loss_function logistic --oaa {len(classes)} --probabilities",
    }[task]
    order, lines = list(events(len(examples), delay)), []
    for index, learning in order:
        x, y = examples[index]
        label = classes[y] if task == "multiclass" else 2 * y - 1 if task == "binary" else y
        features = (
            f"{name}={value}" if isinstance(value, str) else f"{name}:{value + 0}"
            for name, value in x.items()
        )
        lines.append(
            f"{label if learning else ''} | {' '.join(text.replace(' ', '_') for text in features)}\n"
        )
    with tempfile.TemporaryDirectory() as folder:
        data, out = Path(folder, "data"), Path(folder, "predictions")
        data.write_text("".join(lines))
        for setup in setups:
            Workspace(f"--quiet -b 22 {mode} {setup} --data {data} --predictions {out}").finish()
            losses = []
            for (index, learning), line in zip(
                order, filter(None, out.read_text().splitlines()), strict=True
            ):
                if not learning:
                    values = [float(part.rpartition(":")[2]) for part in line.split()]
                    served = dict(zip(classes, values, strict=True)) if task == "multiclass" else values[0]
                    losses.append(loss(task, served, examples[index][1]))
            yield np.array(losses)
