"""online-sgd, through the interfaces that its users have. Imports are late, so that start-up counts them."""

import io
import json
import time
from contextlib import contextmanager, redirect_stderr, redirect_stdout

from . import load
from .harness import Run, catch_up_rate, check_count, flags, timed


def kafka(**settings):
    @contextmanager
    def contestant(lab, workload):
        def run():
            with lab.service(workload, **lab.kafka(workload), **settings) as service:
                return Run(catch_up_rate(service, workload.count), service.startup)

        yield run

    return contestant


def learn_file(workload, path, **settings):
    from online_sgd.services.cli import main

    command = ["learn", str(path), "--json", *flags(task=workload.task, target="_label", **settings)]
    with redirect_stdout(io.StringIO()) as summary, redirect_stderr(io.StringIO()) as log:
        seconds = timed(main, command)
    if not summary.getvalue():
        raise RuntimeError(log.getvalue())
    check_count(json.loads(summary.getvalue())["examples"], workload)
    return seconds


def learn_many(workload, **settings):
    from online_sgd import Model

    model = Model(task=workload.task, **settings)
    seconds = timed(model.learn_many, *workload.arrays())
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
