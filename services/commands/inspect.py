import json

from .. import state
from ..report import describe
from ..settings import InspectOptions


def main(options: InspectOptions) -> None:
    saved = state.load(options.state)
    summary = saved.model.summary() | {"positions": saved.positions, "checkpoint_time": saved.time or None}
    if options.as_json:
        print(json.dumps(summary))
    else:
        print(f"{describe(summary)}\n\ncheckpoint  {saved.path}\npositions   {json.dumps(saved.positions)}")
