"""Which settings go together. One that would do nothing is refused, never ignored."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from . import limits

if TYPE_CHECKING:
    from .settings import Loss, Settings

LOSSES: dict[str, tuple[Loss, ...]] = {
    "regression": ("squared", "absolute", "huber", "quantile", "one-sided"),
    "binary": ("logistic", "hinge", "exponential", "savage", "tangent"),
    "multiclass": ("softmax",),
}
CURVED = ("squared", "huber", "one-sided", "logistic", "exponential", "softmax")  # convex, with a curvature
SMOOTH = ("squared", "huber", "one-sided", "logistic", "savage", "tangent", "softmax")  # a bounded one
STEPS = ("step", "schedule", "step_floor")
PENALTIES = ("l1", "l2", "lower", "upper", "radius")
FIRST_ORDER = (*PENALTIES, "batch_size", "hidden", "conv")


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def changed(settings: Settings, *names: str) -> list[str]:
    """Those of these settings that are not at their default."""
    return [name for name in names if getattr(settings, name) != type(settings).model_fields[name].default]


def check(settings: Settings) -> None:
    for problem in (*_records(settings), *_model(settings), *_member(settings)):
        raise ValueError(problem)
    for runner in settings.race:
        if settings.vary(runner).optimizer == "auto":
            raise ValueError(f"--race {runner!r} names no optimizer")


def _needs(s: Settings, names: str, condition: object, what: str) -> Iterator[str]:
    return (f"{flag(name)} needs {what}" for name in changed(s, *names.split()) if not condition)


def _records(s: Settings) -> Iterator[str]:
    yield from _needs(s, "positive threshold", s.task == "binary", "--task binary")
    yield from _needs(s, "default_label time_field silence_seconds join_mb", s.join_seconds, "--join-seconds")
    yield from _needs(s, "delay", not s.join_seconds, "to go without --join-seconds")
    yield from _needs(s, "default_label", s.task != "multiclass", "--task binary or regression")
    if s.default_label and (
        abs(s.default_label) > limits.MAGNITUDE or (s.task == "binary" and s.default_label != 1)
    ):
        yield f"--default-label {s.default_label:g} is no label of --task {s.task}"
    if s.time_field and s.time_field in (
        *s.features,
        *(name for cross in s.cross for name in cross.split(":")),
    ):
        yield f"--time-field {s.time_field} is no feature, so it cannot be in --features or --cross"
    kinds = [*set(s.numeric), *set(s.categorical), *set(s.text)]
    for name in {name for name in kinds if kinds.count(name) > 1}:
        yield f"{name!r} can be in only one of --numeric, --categorical and --text"
    for name in set(s.features).intersection((s.target, s.weight, s.id)):
        yield f"{name!r} is the label, the weight or the id, so it cannot be in --features"
    for condition in s.where:
        if "=" not in condition[1:]:
            yield f"--where takes FIELD=VALUE, not {condition!r}"
    for cross in s.cross:
        if cross.count(":") != 1 or not all(cross.split(":")):
            yield f"--cross takes two fields as A:B, not {cross!r}"
    for name in (*s.text, *(name for cross in s.cross for name in cross.split(":"))):
        if name in s.ignore or (
            s.features and not any(f"{name}.".startswith(f"{kept}.") for kept in s.features)
        ):
            yield f"--cross and --text need {name!r}, which --features or --ignore leaves out"


def _model(s: Settings) -> Iterator[str]:
    if s.loss_name not in LOSSES[s.task]:
        yield f"--task {s.task} takes --loss {', '.join(LOSSES[s.task])}, not {s.loss}"
    yield from _needs(s, "quantile", s.loss == "quantile", "--loss quantile")
    yield from _needs(s, "huber_delta", s.loss == "huber", "--loss huber")
    yield from _needs(s, "bandwidth", s.fourier, "--fourier")
    yield from _needs(s, "degree pairwise", not s.fourier, "to go without --fourier: choose one feature map")
    yield from _needs(
        s, "degree pairwise fourier cross", not s.shape, "to go without --shape, which fixes the inputs"
    )
    yield from _needs(s, "shape", s.conv or s.race, "--conv")
    if math.prod(s.shape) > limits.FEATURES:
        yield f"--shape has over {limits.FEATURES} inputs"


def _member(s: Settings) -> Iterator[str]:
    if s.lower is not None and s.upper is not None and s.lower > s.upper:
        yield "--lower is above --upper"
    if s.race:  # each runner is checked with what it inherits
        return
    network, optimizer, adam = s.hidden or s.conv, s.optimizer, s.optimizer in ("adam", "extra-adam")
    yield from _needs(
        s, " ".join(STEPS), optimizer != "auto", "--optimizer, since auto chooses its own steps"
    )
    yield from _needs(s, "step_offset", s.schedule == "inverse", "--schedule inverse")
    yield from _needs(
        s, "step_floor", s.schedule not in ("constant", "armijo", "lipschitz"), "a step that decays"
    )
    yield from _needs(
        s, "momentum", adam or optimizer == "momentum", "--optimizer momentum, adam or extra-adam"
    )
    yield from _needs(s, "memory", adam or optimizer == "rmsprop", "--optimizer rmsprop, adam or extra-adam")
    yield from _needs(s, "prior drift tiles", optimizer == "newton", "--optimizer newton")
    yield from _needs(s, "average_decay", s.average == "ema", "--average ema")
    yield from _needs(s, "average_power", s.average == "polynomial", "--average polynomial")
    yield from _needs(s, "activation", network, "--hidden or --conv")
    yield from _needs(s, "kernel", s.conv, "--conv")
    yield from _needs(s, "conv", s.shape, "--shape, the sides of the input")
    yield from _needs(s, "radius", not network, "a linear model")
    yield from _needs(s, "radius", not s.lower and not s.upper, "any --lower or --upper to be 0")
    if (
        s.conv
        and s.shape
        and min(s.shape[: 1 if s.shape[1:2] == (1,) else 2]) <= len(s.conv) * (s.kernel - 1)
    ):
        yield f"--shape is too small for {len(s.conv)} convolutions of --kernel {s.kernel}"
    if optimizer == "newton":
        for name in changed(s, *STEPS, *FIRST_ORDER) + ["average"] * (s.average != "last"):
            yield f"{flag(name)} needs a first-order --optimizer; newton has --prior and --drift"
        if s.loss_name not in CURVED:
            yield f"--optimizer newton needs a convex loss with a curvature, which {s.loss} is not"
    if s.schedule in ("armijo", "lipschitz"):
        if optimizer != "sgd" or network:
            yield f"--schedule {s.schedule} needs --optimizer sgd and a linear model"
        if s.schedule == "lipschitz" and (s.loss_name not in SMOOTH or s.step):
            yield "--schedule lipschitz takes no --step, and needs a loss of bounded curvature"
        if s.schedule == "armijo" and s.batch_size > 1:
            yield "--schedule armijo searches on one example, so it needs --batch-size 1"
