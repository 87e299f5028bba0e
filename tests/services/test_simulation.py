"""The real consumer loop, saver and state folder, against a seeded world that fails anywhere.

A seed is one log, followed to its end through crashes, power cuts, a full disk and rotten checkpoints.
Whatever happened, the saved model must be that of learning each good record once, in order.
"""

import errno
import json
import os
import random
import stat
from collections import Counter
from concurrent.futures import Future
from contextlib import suppress
from functools import cache

import pytest

from online_sgd import checkpoint
from online_sgd.errors import Error
from online_sgd.features.decoder import Decoder
from online_sgd.services.consumer import Consumer
from online_sgd.services.history import history
from online_sgd.services.saver import Saver
from online_sgd.services.served import Served
from online_sgd.services.settings import HistoryOptions
from online_sgd.services.sources import Delivery
from online_sgd.services.state import State, load
from tests.fixtures.shop import ADAM, digest, trained, visits

RECORDS = visits(150)
POISON = {offset: (b"{", None, b"\xff")[offset % 3] for offset in range(5, 150, 13)}
LOG = [POISON.get(offset, json.dumps(record).encode()) for offset, record in enumerate(RECORDS)]


@cache
def expected_digest():
    return digest(trained(record for offset, record in enumerate(RECORDS) if offset not in POISON))


class Crash(BaseException):
    pass


class Job(Future):
    """A save that runs when the world chooses, or when someone waits for it."""

    def __init__(self, work):
        super().__init__()
        self.work = work

    def run(self):
        work, self.work = self.work, None
        if work:
            self.set_result(work())

    def result(self, timeout=None):
        self.run()
        return super().result(0)


class Later:
    """The learner's executor, which works when the consumer waits for it."""

    def submit(self, function, *arguments):
        return Job(lambda: function(*arguments))


class World:
    """The clock, the saver's executor, the source and the dead-letter topic."""

    problem, lost = None, 0

    def __init__(self, seed, folder):
        self.rng = random.Random(seed)
        self.folder = folder
        self.now = 0.0
        self.dead = False
        self.crashes = Counter()
        self.letters = set()
        self.acknowledged = 0
        self.rotten = set()
        self.synced_files, self.synced_names = set(), set()

    def boot(self):
        self.dead, self.job, self.unflushed = False, None, []

    def maybe_crash(self, where, chance):
        # Once dead, stay dead: a killed process runs no cleanup.
        if not self.dead and self.rng.random() < chance:
            self.dead = True
            self.crashes[where] += 1
        if self.dead:
            raise Crash

    def clock(self):
        self.now += self.rng.choice((0.0001, 0.002, 0.5))
        if self.job and self.rng.random() < 0.3:
            self.job.run()
        self.maybe_crash("learning", 0.01)
        return self.now

    def submit(self, function, *arguments):
        self.job = Job(lambda: function(*arguments))
        return self.job

    def poll(self, timeout):
        if self.rng.random() < 0.02:
            raise Error("the broker refuses")
        if self.rng.random() < 0.2:
            return None
        start = self.offset
        self.offset = min(start + self.rng.choice((0, 1, 3, 10, 30)), len(LOG))
        values = LOG[start : self.offset]
        locate = lambda index: str(start + index)  # noqa: E731
        return Delivery(self.decoder.messages(values), {"offset": self.offset}, locate, values.__getitem__)

    def acknowledge(self, positions):
        self.maybe_crash("acknowledging", 0.05)
        self.acknowledged = positions["offset"]

    def send(self, value, origin, reason, detail):
        self.unflushed.append((int(origin), value))

    def flush(self):
        self.maybe_crash("flushing letters", 0.05)
        if self.rng.random() < 0.1:
            raise Error("the dead-letter topic is away")
        self.letters.update(self.unflushed)
        self.unflushed = []

    def break_disk(self, patch):
        def fsync(descriptor):
            status = os.fstat(descriptor)
            if stat.S_ISDIR(status.st_mode):
                self.synced_names = {path.name for path in (self.folder / "checkpoints").iterdir()}
            else:
                self.synced_files.add((status.st_ino, status.st_mtime_ns))

        def faulty(name, call):
            def wrapped(*arguments, **keywords):
                self.maybe_crash(f"before {name}", 0.04)
                if name == "fsync" and self.rng.random() < 0.04:
                    raise OSError(errno.ENOSPC, "No space left on device")
                call(*arguments, **keywords)
                self.maybe_crash(f"after {name}", 0.04)

            return wrapped

        for name, call in {"fsync": fsync, "replace": os.replace, "unlink": os.unlink}.items():
            patch.setattr(os, name, faulty(name, call))

    def cut_power(self):
        """What was not synced may be gone, or cut short."""
        for path in sorted((self.folder / "checkpoints").iterdir()):
            status = path.stat()
            if path.name not in self.synced_names and self.rng.random() < 0.5:
                path.unlink()
            elif (status.st_ino, status.st_mtime_ns) not in self.synced_files:
                os.truncate(path, self.rng.randrange(status.st_size + 1))

    def rot(self):
        entries = history(self.folder)
        if len(entries) > 1 and not self.rotten & {entry.path for entry in entries}:
            entries[-1].path.write_bytes(entries[-1].path.read_bytes()[:-1])
            self.rotten = {entries[-1].path}
            self.acknowledged = 0


def simulate(seed, folder):
    world = World(seed, folder)
    while True:
        world.boot()
        with State(folder, HistoryOptions(keep_recent=2), lambda: world.now) as state:
            model, positions = state.resume(ADAM)
            world.offset, world.decoder = positions.get("offset", 0), Decoder(model.settings)
            assert world.offset >= world.acknowledged, "an acknowledged checkpoint was lost"
            if world.offset == len(LOG):
                break
            with pytest.MonkeyPatch.context() as patch, suppress(Crash, Error):
                world.break_disk(patch)
                saver = Saver(state, world, world, world, world.rng.choice((1e-9, 1, 5)), world.clock)
                consumer = Consumer(Served(model, world.clock), world, saver, world, world.clock, Later())
                consumer.run(
                    lambda at=consumer: at.positions == {"offset": len(LOG)} or world.rng.random() < 0.02
                )
        if world.rng.random() < 0.5:
            world.cut_power()
        if world.rng.random() < 0.1:
            world.rot()

    model = load(folder).model
    assert (model.examples, model.skipped) == (len(LOG) - len(POISON), len(POISON))
    assert digest(model) == expected_digest()
    assert world.letters == set(POISON.items())
    return world.crashes


@pytest.mark.parametrize("first", range(0, 300, 100))
def test_each_record_is_learned_exactly_once(first, tmp_path):
    crashes = Counter()
    for seed in range(first, first + 100):
        try:
            crashes += simulate(seed, tmp_path / str(seed))
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
    steps = {f"{when} {call}" for when in ("before", "after") for call in ("fsync", "replace", "unlink")}
    assert crashes.keys() == steps | {"learning", "flushing letters", "acknowledging"}


def offsets_before_the_model(patch, step=Consumer.step):
    def planted(self):
        if self._next and self.saver.is_due(self._next.positions):
            self.saver.start(self.served.copy(), self._next.positions)
        step(self)

    patch.setattr(Consumer, "step", planted)


def saving_the_live_model(patch):
    patch.setattr(Served, "copy", lambda self: self.model)


def letters_after_the_checkpoint(patch, save=Saver._save):
    def planted(self, model, positions):
        with suppress(OSError):
            self.state.save(model, positions)
        save(self, model, positions)

    patch.setattr(Saver, "_save", planted)


def writing_without_fsync(patch):
    patch.setattr(checkpoint, "write", lambda path, *data: path.write_bytes(b"".join(data)))


@pytest.mark.parametrize(
    "plant",
    [offsets_before_the_model, saving_the_live_model, letters_after_the_checkpoint, writing_without_fsync],
)
def test_the_simulation_catches_a_planted_bug(plant, tmp_path, monkeypatch):
    plant(monkeypatch)
    with pytest.raises((AssertionError, Error)):
        for seed in range(100):
            simulate(seed, tmp_path / str(seed))
