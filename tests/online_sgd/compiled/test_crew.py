"""Sharing the members between threads changes nothing but the time."""

import multiprocessing
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numba
import numpy as np
import pytest

from online_sgd import Model

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(10_000, 8))
Y = (X[:, 0] * X[:, 1] + X[:, 2] > 0).astype(int)


def outcome(rows=10_000):
    model = Model("binary")
    for start in range(0, len(X), rows):
        model.learn_many(X[start : start + rows], Y[start : start + rows])
    return model.summary()["digest"], model.predict_proba_many(X).tobytes()


@pytest.fixture
def threads(monkeypatch):
    return lambda count: monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", count)


@pytest.fixture
def alone(threads):
    threads(1)
    return outcome()


@pytest.mark.parametrize("count", [2, 3, 64])
@pytest.mark.parametrize("rows", [50, 10_000])
def test_any_number_of_threads_gives_the_same_model(alone, threads, count, rows):
    threads(count)
    assert outcome(rows) == alone


HELP = """
import threading, time, numpy as np
from online_sgd import Model
from online_sgd.features.decoder import Decoder

threading.Thread = None  # under gevent, a helper that was one of these would never give way
model = Model("binary")
batch = Decoder(model.settings).objects([{"x": list(x), "y": 1} for x in np.random.rand(4000, 20).tolist()])
model.learn(batch)
before = time.process_time() - time.thread_time()
for _ in range(100):
    model.learn(batch)
print(time.process_time() - time.thread_time() - before > 0.001)
"""


@pytest.mark.parametrize("count", [1, 2])
def test_other_threads_work_unless_the_variable_forbids_it(count, monkeypatch):
    monkeypatch.setenv("NUMBA_NUM_THREADS", str(count))
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    done = subprocess.run([sys.executable, "-c", HELP], capture_output=True, text=True, timeout=180)
    assert (done.returncode, done.stdout) == (0, f"{count > 1}\n"), done.stderr


def test_models_on_several_threads_take_turns_with_one_crew(alone, threads):
    threads(4)
    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(outcome, [100, 300, 10_000] * 3)) == {alone}


INHERITED = []


def go_on():
    INHERITED[0].learn_many(X[5000:], Y[5000:])
    return INHERITED[0].summary()["digest"], outcome()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_goes_on_without_its_parents_helpers(alone, threads):
    threads(2)
    INHERITED[:] = [Model("binary")]
    INHERITED[0].learn_many(X[:5000], Y[:5000])
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
        assert child.submit(go_on).result(120) == (alone[0], alone)
