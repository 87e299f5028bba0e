"""What is served, as callers want it."""

from typing import TYPE_CHECKING, Any

import msgspec

if TYPE_CHECKING:
    from .model import Model

Reply = dict[str, Any]
encode, lines = msgspec.json.Encoder().encode, msgspec.json.Encoder().encode_lines


def prediction(model: "Model", served: list[float]) -> Any:
    settings = model.settings
    if settings.task == "binary":
        return 1 if served[0] > settings.threshold else 0
    if settings.task == "regression":
        return served if len(served) > 1 else served[0]
    return [*model.classes.values(), None][served.index(max(served))]


def build(model: "Model", rows: list[list[float]]) -> list[Reply]:
    """As POST /predict gives them."""
    task, examples, name = model.settings.task, model.examples, "probabilities"
    details: list[Any]
    if task == "binary":
        details = [{"0": 1 - chance, "1": chance} for (chance,) in rows]
    elif task == "multiclass":
        details = [dict(zip(model.classes, served, strict=False)) for served in rows]
    elif (radii := model.learner.metrics.radii.tolist())[0]:  # type: ignore[attr-defined]
        name, details = "interval", [_intervals(served, radii) for served in rows]
    else:
        return [{"prediction": prediction(model, served), "examples": examples} for served in rows]
    return [
        {"prediction": prediction(model, served), name: detail, "examples": examples}
        for served, detail in zip(rows, details, strict=True)
    ]


def _intervals(centres: list[float], radii: list[float]) -> list[Any]:
    intervals = [[centre - radius, centre + radius] for centre, radius in zip(centres, radii, strict=True)]
    return intervals if len(centres) > 1 else intervals[0]
