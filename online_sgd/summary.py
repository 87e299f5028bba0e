"""What a model says about itself."""

import hashlib
import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .compiled.struct import Array, Struct
from .features.batch import CATEGORY, NUMBER, PRESENCE
from .features.names import combine
from .learner import Learner
from .metrics import BASELINE, LOSS
from .trimming import trimmed

if TYPE_CHECKING:
    from .model import Model

LARGEST = 100  # weights in a summary, for each output


@dataclass(frozen=True)
class Vitals:
    """What monitoring shows. The totals are since the model's first example."""

    examples: int
    features: int
    shared_features: int
    step_size: float
    loss_total: float
    baseline_loss_total: float
    drifts: int
    recent: dict[str, float]
    members: dict[str, float]
    mismatch: dict[tuple[str, str], float]
    join: dict[str, Any] | None


def state(parts: dict[str, Struct]) -> dict[str, tuple[Struct, str]]:
    """The owner and the name of each field that a checkpoint holds, by path."""
    return {
        path: (owner, name)
        for prefix, part in parts.items()
        for path, owner, name in part.walk("saved", f"{prefix}.")
    }


def digest(learner: Learner) -> str:
    digest = hashlib.sha256()
    for path, (owner, name) in state(learner.parts()).items():
        if name != "ledger":  # it is not learned yet, and where its cards lie is no part of the model
            array = np.ravel(getattr(owner, name))
            digest.update(f"{path}{len(array)}".encode())
            digest.update(trimmed(array).data)
    return digest.hexdigest()


def classes(learner: Learner) -> dict[str, Any]:
    """Each class's name, and its value as it first came: a string, a number or a boolean."""
    names = learner.encoder.classes
    return {
        names[k]: names[k] if names.kinds[k] == CATEGORY else json.loads(names[k]) for k in range(names.count)
    }


def scaled_weights(learner: Learner) -> tuple[Array, float]:
    """The linear members' weights by slot and output, averaged by their share, and that share in all."""
    slots, first = learner.encoder.vocabulary.names.count, 0
    weights, mass = np.zeros((slots, learner.outputs)), 0.0
    for member in learner.members:
        shares, first = learner.mixture.weights[first : first + member.size], first + member.size
        if (coefficients := member.coefficients(slots)) is not None and not member.diverged:
            weights += np.einsum("m,msk->sk", shares, coefficients)
            mass += float(shares.sum())
    return weights / (mass or 1), mass


def _carriers(learner: Learner, numbers: Array) -> Array:
    """The slot that is 1 whenever each of these is present: its indicator, or else the intercept."""
    names: Any = learner.encoder.vocabulary.names
    names.find_all(slots := np.asarray(combine(names.keys[numbers], PRESENCE)))
    return slots.clip(0)


def weights(learner: Learner, largest: int | None = LARGEST) -> tuple[dict[str, Any], str]:
    """The weights that matter most, in the features' own units, and a line that says what they describe."""
    encoder, (scaled, share) = learner.encoder, scaled_weights(learner)
    if not share or not encoder.born:
        return {}, "a network has no weight for each feature" if encoder.born else "nothing is learned yet"
    centres, spreads = encoder.scaler.frames(len(scaled))
    numbers = encoder.vocabulary.names.kinds[: len(scaled)] == NUMBER
    numbers[0] = False
    own = (
        scaled
        * np.where(numbers, np.divide(1, spreads, np.zeros_like(spreads), where=spreads > 0), 1)[:, None]
    )
    np.subtract.at(own, _carriers(learner, np.flatnonzero(numbers)), centres[numbers, None] * own[numbers])
    centres, spreads = encoder.label_scaler.frames(learner.outputs)
    own *= spreads
    own[0] += centres
    outputs = {}
    for k, output in enumerate(classes(learner) or range(learner.outputs)):
        size = np.abs(scaled[:, k])
        top = (
            np.argpartition(-size, largest)[:largest]
            if largest and len(size) > largest
            else np.arange(len(size))
        )
        slots = sorted({0, *top.tolist()}, key=lambda slot: (slot == 0, -size[slot]))
        outputs[str(output)] = {encoder.vocabulary.name(slot): float(own[slot, k]) for slot in slots}
    many = len(learner.mixture.weights) > 1
    of = (
        f"the mean of the linear members, which carry {share:.0%} of the mixture"
        if many
        else "the served model"
    )
    return outputs if encoder.multiclass or learner.outputs > 1 else outputs["0"], of


def describe(model: "Model") -> dict[str, Any]:
    learner, now = model.learner, vitals(model)
    largest, described = weights(learner)
    losses = learner.mixture.recent_losses() or [now.recent["loss"]]
    return {
        "task": model.settings.task,
        "examples": model.examples,
        "skipped": model.skipped,
        "digest": digest(learner),
        "metrics": learner.metrics.overall(),
        "recent": now.recent,
        "weights": largest,
        "weights_of": described,
        "members": [
            {"name": name, "weight": weight, "loss": loss}
            for (name, weight), loss in zip(now.members.items(), losses, strict=True)
        ],
        "fields": model.fields.describe(),
        "drifts": model.drift.found,
        **({"join": now.join} if now.join else {}),
        "settings": model.settings.model_dump(mode="json"),
    }


def vitals(model: "Model") -> Vitals:
    learner, vocabulary = model.learner, model.learner.encoder.vocabulary
    model.drift.watch(learner.metrics)
    return Vitals(
        examples=model.examples,
        features=vocabulary.names.count - 1,
        shared_features=vocabulary.shared,
        step_size=learner.members[0].step_size(),
        loss_total=float(learner.metrics.totals[LOSS]),
        baseline_loss_total=float(learner.metrics.totals[BASELINE]),
        drifts=model.drift.count,
        recent=learner.metrics.recent(),
        members=dict(zip(learner.runners(), learner.mixture.weights.tolist(), strict=True)),
        mismatch=model.fields.mismatch(),
        join=model.join.status() if model.join else None,
    )
