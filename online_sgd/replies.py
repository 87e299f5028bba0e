"""What is served, as callers want it."""

from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import UNSET, UnsetType

if TYPE_CHECKING:
    from .model import Model

encode, lines = msgspec.json.Encoder().encode, msgspec.json.Encoder().encode_lines


class Chances(msgspec.Struct, rename={"no": "0", "yes": "1"}, gc=False):
    no: float
    yes: float


class Reply(msgspec.Struct, gc=False):
    """As POST /predict gives it. Dicts would take longer to make and to write than the prediction."""

    prediction: Any
    probabilities: Chances | dict[str, float] | UnsetType
    interval: list[Any] | UnsetType
    examples: int


def prediction(model: "Model", served: list[float]) -> Any:
    settings = model.settings
    if settings.task == "binary":
        return 1 if served[0] > settings.threshold else 0
    if settings.task == "regression":
        return served if len(served) > 1 else served[0]
    return [*model.classes.values(), None][served.index(max(served))]


def build(model: "Model", rows: list[list[float]]) -> list[Reply]:
    task, examples = model.settings.task, model.examples
    if task == "binary":
        return [Reply(prediction(model, p), Chances(1 - p[0], p[0]), UNSET, examples) for p in rows]
    if task == "multiclass":
        return [
            Reply(prediction(model, p), dict(zip(model.classes, p, strict=False)), UNSET, examples)
            for p in rows
        ]
    radii = model.learner.metrics.radii.tolist()  # type: ignore[attr-defined]
    return [
        Reply(prediction(model, y), UNSET, _intervals(y, radii) if radii[0] else UNSET, examples)
        for y in rows
    ]


def _intervals(centres: list[float], radii: list[float]) -> list[Any]:
    intervals = [[centre - radius, centre + radius] for centre, radius in zip(centres, radii, strict=True)]
    return intervals if len(centres) > 1 else intervals[0]
