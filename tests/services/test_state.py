from datetime import timedelta

import pytest

from online_sgd.errors import CheckpointError, Error, SettingsError
from online_sgd.services.history import history
from online_sgd.services.settings import HistoryOptions
from online_sgd.services.state import State, load
from tests.fixtures.shop import ADAM, digest, trained, visits

DAMAGE = {
    "cut short": lambda data: data[: len(data) // 2],
    "emptied": lambda data: b"",
    "one byte changed": lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:],
}


@pytest.fixture
def folder(tmp_path):
    """Checkpoints at 10 and at 20 examples."""
    with State(tmp_path) as state:
        for count in (10, 20):
            state.save(trained(visits(count)), {"line": count})
    return tmp_path


def damage(entry, how="cut short"):
    entry.path.write_bytes(DAMAGE[how](entry.path.read_bytes()))


@pytest.mark.parametrize("how", DAMAGE)
def test_a_damaged_checkpoint_falls_back_loudly_with_its_positions(folder, how, caplog):
    newest = history(folder)[-1]
    damage(newest, how)
    with State(folder) as state:
        model, positions = state.resume({})
    assert (digest(model), positions) == (digest(trained(visits(10))), {"line": 10})
    assert any(line.levelname == "ERROR" and newest.path.name in line.message for line in caplog.records)
    assert (folder / "damaged" / newest.path.name).exists()


def test_with_every_checkpoint_damaged_no_start_is_ever_fresh(folder):
    for entry in history(folder):
        damage(entry)
    for _ in range(2):
        with State(folder) as state, pytest.raises(CheckpointError, match="every checkpoint"):
            state.resume(ADAM)


def test_a_second_writer_is_refused_and_a_reader_is_not(folder):
    with State(folder):
        with pytest.raises(Error, match="another learner"), State(folder):
            pass
        assert load(folder).model.examples == 20
    with State(folder):
        pass


def test_settings_that_do_not_fit_are_refused_and_harmless_ones_apply(folder):
    with State(folder) as state:
        with pytest.raises(SettingsError, match="task"):
            state.resume({"task": "regression"})
        model, _ = state.resume({"step": 0.001, "ignore": ("device",)})
    assert (model.settings.step, model.settings.optimizer, model.examples) == (0.001, "adam", 20)


def test_a_model_that_learned_nothing_may_change_and_reads_its_log_again(tmp_path):
    with State(tmp_path) as state:
        state.save(trained([], **ADAM, target="typo"), {"line": 500})
        model, positions = state.resume({"target": "label"})
    assert (model.settings.target, model.settings.optimizer, positions) == ("label", "adam", {})


def save_every(minutes, count, folder, model, **options):
    times = (minutes * 60 * index for index in range(count))
    with State(folder, HistoryOptions(**options), clock=lambda: next(times)) as state:
        for _ in range(count):
            state.save(model, {})
    return history(folder)


def test_the_history_thins_with_age(tmp_path):
    kept = save_every(20, 72 * 3, tmp_path, trained(visits(5)), keep_recent=2, keep_hourly=3, keep_daily=2)
    assert [f"{entry.time:%d %H:%M}" for entry in kept] == [
        *("02 00:00", "03 00:00"),
        *("03 21:00", "03 22:00", "03 23:00"),
        *("03 23:20", "03 23:40"),
    ]


def test_the_disk_budget_holds_and_the_history_still_reaches_back(tmp_path):
    wide = trained([{"x": {f"f{index}": 1.0 for index in range(1000)}, "y": 1}])
    kept = save_every(60, 48, tmp_path, wide, keep_mb=8)
    assert 2 < len(kept) < 24
    assert sum(entry.path.stat().st_size for entry in kept) <= 8 << 20
    assert [entry.number for entry in kept[-2:]] == [47, 48]
    assert kept[-1].time - kept[0].time > timedelta(days=1)


def test_the_newest_is_the_last_saved_when_the_clock_steps_back(tmp_path):
    times = iter([5000, 100])
    with State(tmp_path, HistoryOptions(), clock=lambda: next(times)) as state:
        state.save(trained([]), {"line": 1})
        state.save(trained([]), {"line": 2})
    assert load(tmp_path).positions == {"line": 2}
