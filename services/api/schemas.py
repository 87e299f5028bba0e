"""The shapes that the OpenAPI document describes. Requests are checked by the decoder, not by these."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from online_sgd.settings import Settings


class Prediction(BaseModel):
    prediction: int | float | str | bool | list[float] | None
    probabilities: dict[str, float] | None = None
    interval: list[float] | list[list[float]] | None = None
    examples: int


class Accepted(BaseModel):
    accepted: int


class Health(BaseModel):
    status: str


class Problem(BaseModel):
    detail: str


class Summary(BaseModel):
    model_config = ConfigDict(extra="allow")

    task: str
    examples: int
    skipped: int
    digest: str
    metrics: dict[str, float | None]
    recent: dict[str, float | None]
    weights: dict[str, Any]
    settings: dict[str, Any]
    positions: dict[str, Any]


def problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    meanings = {
        401: "The token is missing or wrong.",
        403: "The host or origin is refused, or the route is off.",
        413: "The body is too large.",
        422: "A record is bad. The detail names the field.",
        503: "Not now. The detail says why.",
    }
    return {status: {"model": Problem, "description": meanings[status]} for status in statuses}


def records_body(settings: Settings, labelled: bool) -> dict[str, Any]:
    """A request of one record or a list, in the layout that these settings read."""
    features = {"price": 12.5, "country": "FR"}
    label = {settings.target or "y": settings.positive or 1} if labelled else {}
    record: dict[str, Any] = {"type": "object"}
    if not settings.target:
        record["required"] = ["x", *label]
        record["properties"] = {"x": {"type": ["object", "array"]}} | {key: {} for key in label}
    content = {
        "schema": {"anyOf": [record, {"type": "array", "items": record}]},
        "example": (features if settings.target else {"x": features}) | label,
    }
    return {"requestBody": {"required": True, "content": {"application/json": content}}}
