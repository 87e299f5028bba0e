import json
import subprocess

import numpy as np
import pytest

from online_sgd import Model, checkpoint
from online_sgd.errors import BadRecordError, DivergedError, Error, SettingsError
from tests.fixtures.service import online_sgd
from tests.online_sgd.methods.streams import plain, records, served, stream


@pytest.mark.parametrize(
    ("settings", "options", "reason"),
    [
        ({"hidden": (4,)}, {}, "fit solves linear models; with --hidden"),
        ({"l1": 0.1}, {"solver": "gradient"}, "cannot honour --l1"),
        ({"lower": 0}, {"solver": "newton"}, "cannot honour --lower"),
        ({"radius": 1}, {"solver": "saga"}, "--radius ties all"),
        ({"loss": "quantile"}, {"solver": "svrg"}, "use --solver sgd"),
        ({"loss": "absolute"}, {"solver": "newton"}, "needs a convex loss with a curvature"),
        ({}, {"solver": "saga", "snapshot": "random"}, "--snapshot needs --solver svrg"),
        ({}, {"solver": "newton", "solver_step": 1}, "--solver-step needs"),
        ({}, {"sampling": "uniform"}, "--sampling needs"),
        ({"race": ("optimizer=sgd l2=1", "optimizer=sgd")}, {}, "one objective"),
    ],
)
def test_refuses_what_a_solver_cannot_honour(settings, options, reason):
    with pytest.raises(SettingsError, match=reason):
        Model("regression", **settings).fit(*stream(), **options)


def test_a_failed_fit_leaves_the_model_as_it_was():
    (X, y), model = stream(), plain()
    model.learn_many(X, y)
    before = model.summary()
    with pytest.raises(DivergedError):
        model.fit(X, y, solver="gradient", solver_step=100)
    with pytest.raises(BadRecordError, match="row 1"):
        model.fit([[1], [2]], [1, [1, 2]])
    with pytest.raises(Error, match="no example"):
        model.fit([[1]], [1], [0])
    with pytest.raises(SettingsError, match="use --solver saga"):
        model.fit([list(range(5000))], [1], solver="newton")
    assert model.summary() == before


def test_fit_starts_afresh_and_is_repeatable():
    (X, y), used, new = stream(), plain(l2=0.1), plain(l2=0.1)
    used.learn_many(X, -y)
    for model in (used, new):
        model.fit(X, y, solver="saga")
    assert used.summary()["digest"] == new.summary()["digest"]


@pytest.mark.parametrize("solver", ["newton", "saga"])
def test_categories_absent_numbers_and_constants_are_fitted_as_they_are_served(solver):
    X, y = stream(500, present=0.7)
    rows = [x | {"kind": "abc"[n % 3], "same": 4} for n, x in enumerate(records(X * 100))]
    model, y = Model("regression", optimizer="sgd"), 1000 + y + np.arange(500) % 3
    solution = model.fit(rows, y, solver=solver)
    error = np.mean((model.predict_many(rows) - y) ** 2)
    assert solution.converged
    assert error < 0.09
    assert solution.objective == pytest.approx(error / y.var() / 2, rel=0.05)


@pytest.mark.parametrize(
    "settings",
    [{}, {"optimizer": "sgd"}, {"optimizer": "adam"}, {"optimizer": "adagrad", "l1": 0.02}],
    ids=str,
)
def test_the_stream_goes_on_from_a_fit_without_wrecking_it(settings):
    (X, y), model = stream(6000), Model("regression", **settings)
    model.fit(X[:5000], y[:5000])
    fitted, error = served(model), np.mean((model.predict_many(X[5000:]) - y[5000:]) ** 2)
    model, _ = checkpoint.loads(checkpoint.dumps(model, {}))
    for n in range(5000, 6000, 10):
        model.learn_many(X[n : n + 10], y[n : n + 10])
        assert np.abs(served(model) - fitted).max() < 0.1
        assert list(served(model) == 0) == list(fitted == 0)
    assert model.summary()["metrics"]["mse"] < 1.1 * error
    model.learn_many(X, -y)
    assert model.summary()["recent"]["mse"] < y.var()


def test_the_command_saves_a_state_that_learn_goes_on_from(tmp_path):
    X, y = stream(600)
    lines = [json.dumps({"x": x, "y": label}) + "\n" for x, label in zip(records(X), y, strict=True)]
    file, state = tmp_path / "history.jsonl", tmp_path / "state"
    file.write_text("".join([*lines[:500], "{\n", '{"x": {}, "y": [1, 2]}\n']))
    command = (
        "fit",
        file,
        "--task=regression",
        "--optimizer=adam",
        "--solver=saga",
        "--state",
        state,
        "--json",
    )
    result = online_sgd(*command, check=True)
    summary = json.loads(result.stdout)
    assert (summary["examples"], summary["skipped"], summary["fit"]["converged"]) == (500, 2, True)
    assert "line 501" in result.stderr
    assert summary["weights"]["10"] == pytest.approx(1, abs=0.05)

    with pytest.raises(subprocess.CalledProcessError) as refusal:
        online_sgd(*command, check=True)
    assert "already holds a model" in refusal.value.stderr

    with file.open("a") as text:
        text.writelines(lines[500:])
    summary = json.loads(online_sgd("learn", file, "--state", state, "--json", check=True).stdout)
    assert summary["examples"] == 600
    assert summary["metrics"]["mse"] < 0.15
