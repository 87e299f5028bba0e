from ..service import Service
from ..settings import RunOptions
from ..state import State


def main(options: RunOptions) -> None:
    with State(options.state, options) as state:
        Service(options, state).run()
