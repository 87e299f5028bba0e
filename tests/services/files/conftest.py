import json
import logging

import pytest

from online_sgd.services import cli
from tests.fixtures.sales import FLAGS


@pytest.fixture
def run(capsys):
    """A command in this process, which spares each test the start of Numba."""

    def run(*arguments, status=0):
        returned = cli.main([*map(str, arguments)])
        out, run.log = capsys.readouterr()
        assert returned == status, run.log
        return [json.loads(line) for line in out.splitlines() if line.startswith("{")]

    handlers = logging.root.handlers[:]
    yield run
    logging.root.handlers[:] = handlers


@pytest.fixture
def learn(run):
    return lambda *arguments: run("learn", *FLAGS, *arguments, "--json")[0]
