"""What is served for one record, as callers want it."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .model import Model

Reply = dict[str, Any]


def prediction(model: "Model", served: list[float]) -> Any:
    task = model.settings.task
    if task == "binary":
        return int(served[0] > model.settings.threshold)
    if task == "regression":
        return served if len(served) > 1 else served[0]
    return [*model.classes.values(), None][served.index(max(served))]


def reply(model: "Model", served: list[float]) -> Reply:
    """As POST /predict gives it."""
    task, reply = model.settings.task, {"prediction": prediction(model, served)}
    if task == "binary":
        reply["probabilities"] = {"0": 1 - served[0], "1": served[0]}
    elif task == "multiclass":
        reply["probabilities"] = dict(zip(model.classes, served, strict=False))
    elif (radii := model.learner.metrics.radii.tolist())[0]:  # type: ignore[attr-defined]
        intervals = [[centre - radius, centre + radius] for centre, radius in zip(served, radii, strict=True)]
        reply["interval"] = intervals if len(served) > 1 else intervals[0]
    reply["examples"] = model.examples
    return reply
