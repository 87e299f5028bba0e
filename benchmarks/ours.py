"""online-sgd, through the interfaces that its users have. Imports are late, so that start-up counts them."""

import io
import json
import pickle
import tempfile
import time
from contextlib import contextmanager, redirect_stderr, redirect_stdout

from . import load
from .harness import Run, backlog, check_count, flags, timed


def kafka(**settings):
    @contextmanager
    def contestant(lab, workload):
        with backlog(lab, workload, **settings) as (service, rate):
            yield lambda: Run(rate(), service.startup)

    return contestant


def command(name, path, *arguments, **settings):
    """The seconds that a command takes in this process, and what it prints."""
    from online_sgd.services.cli import main

    with (
        tempfile.TemporaryFile("w+") as output,
        redirect_stdout(output),
        redirect_stderr(io.StringIO()) as log,
    ):
        start = time.perf_counter()
        if main([name, str(path), *arguments, *flags(**settings)]):
            raise RuntimeError(log.getvalue())
        seconds = time.perf_counter() - start
        output.seek(0)
        return seconds, output.read()


def learn_file(workload, path, **settings):
    seconds, summary = command("learn", path, "--json", task=workload.task, target="_label", **settings)
    check_count(json.loads(summary)["examples"], workload)
    return seconds


def predict_file(workload, path, **settings):
    with tempfile.TemporaryDirectory(dir=workload.folder) as state:
        learn_file(workload, path, state=state, **settings)
        seconds, predictions = command("predict", path, state=state)
    check_count(predictions.count('"prediction"'), workload)
    return seconds


def feed(workload, path, **settings):
    seconds, report = command("feed", path, target="_label", **settings)
    check_count(int(report.split()[1]), workload)
    return seconds


def save_and_load(workload, path, **settings):
    from online_sgd import Model

    model, path = Model(task=workload.task, **settings), path.with_suffix(".safetensors")
    model.learn_many(*zip(*workload.block(), strict=True))
    return timed(model.save, path) + timed(Model.load, path)


def predict_many(workload, path, **settings):
    from online_sgd import Model

    model, (X, y) = Model(task=workload.task, **settings), pickle.loads(path.read_bytes())
    model.learn_many(X, y)
    return timed(model.predict_proba_many, X)


def learn_many(workload, path, **settings):
    from online_sgd import Model

    model = Model(task=workload.task, **settings)
    seconds = timed(model.learn_many, *pickle.loads(path.read_bytes()))
    check_count(model.examples, workload)
    return seconds


def one_by_one(workload, **settings):
    from online_sgd import Model

    model, examples = Model(task=workload.task, **settings), workload.repeated(workload.block())
    start = time.perf_counter()
    for x, y in examples:
        model.predict_one(x)
        model.learn_one(x, y)
    seconds = time.perf_counter() - start
    check_count(model.examples, workload)
    return seconds


def predict(**settings):
    @contextmanager
    def contestant(lab, workload):
        with lab.service(workload, **settings) as service:
            service.learn([{"x": x, "y": y} for x, y in workload.repeated(workload.block())])
            service.wait_for_examples(workload.count)
            yield lambda: Run(load.saturate(service.url, workload, lab.seconds), service.startup)

    return contestant
