import json
import logging
import subprocess
import sys
from datetime import UTC, datetime

import pytest

from online_sgd.services import flags, logs
from online_sgd.services.settings import COMMANDS
from online_sgd.settings import Settings
from tests.fixtures.service import online_sgd


def options(*arguments, **environment):
    return flags.parse([*map(str, arguments)], environment)[1]


def test_flags_win_over_variables_and_variables_over_the_file(tmp_path):
    config = tmp_path / "model.toml"
    config.write_text('state = "s"\nport = 1\nname = "file"\ncheckpoint-seconds = 3\nstep = 0.5\nl2 = 1')
    got = options("run", "--config", config, "--port", 3, ONLINE_SGD_PORT="2", ONLINE_SGD_STEP="0.25")
    assert (got.port, got.name, got.checkpoint_seconds) == (3, "file", 3)
    assert got.given == {"step": 0.25, "l2": 1}


def test_lists_may_be_repeated_or_separated_by_commas(tmp_path):
    config = tmp_path / "model.toml"
    config.write_text('categorical = ["a,b"]')
    got = options(
        *("run", "--state", "s", "--ignore", "a,b", "--ignore", "c"),
        ONLINE_SGD_NUMERIC="d, e",
        ONLINE_SGD_CONFIG=str(config),
    )
    assert got.given == {"ignore": ("a", "b", "c"), "numeric": ("d", "e"), "categorical": ("a,b",)}


def test_one_file_serves_several_commands(tmp_path):
    config = tmp_path / "model.toml"
    config.write_text('state = "s"\nport = 1\ntask = "binary"')
    assert str(options("inspect", "--config", config).state) == "s"


def test_a_misspelt_variable_is_pointed_out():
    names = ["ONLINE_SGD_TOKN", "ONLINE_SGD_TOKEN", "ONLINE_SGD_SERVICE_HOST", "PATH"]
    [warning] = flags.misspelt(dict.fromkeys(names, "1"))
    assert warning.startswith("ONLINE_SGD_TOKN ")
    assert warning.endswith("ONLINE_SGD_TOKEN?")


def test_a_time_without_a_zone_is_utc():
    got = options("run", "--state", "s", "--kafka", "h:1", "--topic", "t", "--start", "2026-03-01T12:00")
    assert got.start == datetime(2026, 3, 1, 12, tzinfo=UTC)


@pytest.mark.parametrize("command", COMMANDS)
def test_no_option_shares_a_name_with_a_setting_of_the_model(command):
    assert not COMMANDS[command].model_fields.keys() & Settings.model_fields.keys()


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["run"], "--state is required"),
        (["learn"], "FILE is required"),
        (["run", "--state", "s", "--step", "-1"], "--step"),
        (["run", "--state", "s", "--optimizer", "magic"], "--optimizer"),
        (["run", "--state", "s", "--start", "soon"], "--start: expected earliest"),
        (["run", "--state", "s", "--kafka", "h:1"], "--kafka needs --topic"),
        (["run", "--state", "s", "--prot", "1"], "--prot"),
        (["run", "--state", "s"], "--task is required"),
        (["run", "--config", "typo.toml"], 'unknown key "optimiser"; did you mean "optimizer"?'),
        (["run", "--config", "absent.toml"], "absent.toml"),
    ],
)
def test_wrong_usage_exits_2_and_names_the_flag(tmp_path, arguments, named):
    (tmp_path / "typo.toml").write_text('optimiser = "adam"')
    result = online_sgd(*arguments, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert named in result.stderr
    assert "Traceback" not in result.stderr


def test_a_secret_is_not_echoed_in_an_error():
    result = online_sgd("run", "--port", "x", env={"ONLINE_SGD_KAFKA_PASSWORD": "hunter2"})
    assert result.returncode == 2
    assert "hunter2" not in result.stderr


def test_help_lists_every_setting_and_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "online_sgd.services", "run", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(f"--{name.replace('_', '-')}" in result.stdout for name in Settings.model_fields)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "pydantic" in imported
    assert not imported & {"numba", "numpy", "fastapi", "kafka", "pyarrow"}


def test_text_from_data_cannot_forge_a_log_line():
    record = logging.makeLogRecord({"msg": "field a\nERROR \x1b[2J\ud800", "levelname": "WARNING"})
    assert logs.TextFormatter().format(record).endswith(r"WARNING field a\nERROR \x1b[2J\ud800")
    assert json.loads(logs.JsonFormatter().format(record))["message"] == record.msg
