"""Everything that defines a model. Flags, TOML keys and environment variables derive from these fields."""

import difflib
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from . import combinations, limits
from .errors import SettingsError

Names = tuple[str, ...]
Sizes = tuple[Annotated[int, Field(ge=1, le=limits.FEATURES)], ...]
Loss = Literal[
    "squared", "absolute", "huber", "quantile", "one-sided",
    "logistic", "hinge", "exponential", "savage", "tangent", "softmax",
]  # fmt: skip
Optimizer = Literal["auto", "sgd", "momentum", "adagrad", "rmsprop", "adam", "extra-adam", "newton"]
Schedule = Literal["constant", "inverse", "sqrt", "plateau", "armijo", "lipschitz"]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class RecordSettings(Section):
    """How records are read."""

    task: Literal["regression", "binary", "multiclass"] = Field(description="What the label is.")
    target: str | None = Field(None, description="The label's field, in flat records.")
    features: Names = Field((), description="The only fields to learn from.")
    ignore: Names = Field((), description="Fields to leave out.")
    numeric: Names = Field((), description="Fields whose strings are numbers.")
    categorical: Names = Field((), description="Fields whose numbers and dates are categories.")
    text: Names = Field((), description="Fields of free text, to split into words.")
    cross: Names = Field(
        (), max_length=24, description="Pairs of fields, as A:B, whose product is a feature."
    )
    timezone: str = Field("UTC", description="The zone of calendar features, such as Europe/Paris.")
    positive: str | None = Field(None, description="The binary label that means 1; any other means 0.")
    weight: str | None = Field(None, description="The field that holds each record's weight.")
    where: Names = Field((), max_length=32, description="Learn only from records with FIELD=VALUE.")
    id: str | None = Field(None, description="The field that identifies an example. It is not a feature.")
    join_seconds: float | None = Field(None, gt=0, description="How long features wait for their label.")
    default_label: float | None = Field(None, description="The label of an example that gets none in time.")
    time_field: str | None = Field(
        None, description="The field that holds each record's time, for the join. By default, Kafka's."
    )
    silence_seconds: float | None = Field(
        None, gt=0, description="A longer gap in the labels is an outage. By default, --join-seconds."
    )
    join_mb: int = Field(2048, ge=1, le=1 << 17, description="Memory budget of what waits in the join.")
    delay: int = Field(0, ge=0, le=10**7, description="Learn each label so many rows after its features.")

    @field_validator("target", "weight", "id", "time_field", "positive", mode="before")
    @classmethod
    def _text_or_nothing(cls, value: object) -> object:
        return str(value) if isinstance(value, int | float) else value or None

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        from zoneinfo import ZoneInfo

        try:
            ZoneInfo(name)
        except (KeyError, OSError, ValueError):
            raise ValueError(f"{name!r} is not a time zone such as UTC or Europe/Paris") from None
        return name


class MemberSettings(Section):
    """One model and the way it learns. A race varies these."""

    optimizer: Optimizer = Field("auto", description="The update rule; auto weighs several side by side.")
    step: float | None = Field(
        None, gt=0, le=1e12, description="The schedule's α or β. Each optimizer has a default."
    )
    schedule: Schedule | None = Field(
        None, description="How the step decays. By default α/√k, down to a floor."
    )
    step_offset: float = Field(100.0, ge=0, description="The γ of the inverse schedule, β/(k+γ).")
    step_floor: float | None = Field(None, ge=0, description="The least step. 0 when a schedule is named.")
    momentum: float = Field(
        0.9, ge=0, lt=1, description="Decay of the gradient's mean, in momentum and Adam."
    )
    memory: float | None = Field(
        None, ge=0, lt=1, description="Decay of its square: 0.9 in RMSProp, 0.999 in Adam."
    )
    prior: float = Field(1.0, gt=0, le=1e6, description="Newton's variance for a weight not yet seen.")
    drift: float = Field(1e-6, ge=0, le=1e6, description="The variance that Newton adds at each example.")
    tiles: int = Field(0, ge=0, le=1024, description="Give Newton this many random tilings of the features.")
    average: Literal["last", "uniform", "polynomial", "ema"] = Field(
        "ema", description="The average of iterates that is served."
    )
    average_decay: float = Field(0.99, ge=0, lt=1, description="The EMA's decay for each update.")
    average_power: float = Field(
        2.0, ge=0, le=10, description="The β of the polynomial average's weights k^β."
    )
    batch_size: int = Field(1, ge=1, description="Examples whose mean gradient makes one update.")
    l1: float = Field(0.0, ge=0, le=1e12, description="Strength of the penalty ‖w‖₁ on scaled weights.")
    l2: float = Field(0.0, ge=0, le=1e12, description="Strength of the penalty ½‖w‖² on scaled weights.")
    lower: float | None = Field(None, description="The least scaled weight; 0 keeps them non-negative.")
    upper: float | None = Field(None, description="The greatest scaled weight.")
    radius: float | None = Field(None, gt=0, description="The greatest L2 norm of the scaled weights.")
    hidden: Sizes = Field((), max_length=16, description="Sizes of a network's dense hidden layers.")
    conv: Sizes = Field(
        (), max_length=16, description="Filters of each convolution before them. Needs --shape."
    )
    kernel: int = Field(3, ge=1, description="The side of each convolution's window.")
    activation: Literal["relu", "sigmoid", "identity"] = Field("relu", description="After each hidden layer.")


class Settings(MemberSettings, RecordSettings):
    loss: Loss | None = Field(None, description="By default squared, logistic or softmax, by task.")
    quantile: float = Field(0.5, gt=0, lt=1, description="What the quantile loss predicts.")
    huber_delta: float = Field(1.0, gt=0, description="Where the Huber loss turns linear, in scaled units.")
    threshold: float = Field(
        0.5, ge=0, le=1, description="The probability above which a binary prediction is 1."
    )
    scale: Literal["robust", "standard", "min-max", "none"] = Field(
        "robust", description="Running scaling of numbers, and of the label in regression."
    )
    degree: int = Field(1, ge=1, le=32, description="Add each number's powers up to this one.")
    pairwise: bool = Field(False, description="Add the product of every two features.")
    fourier: int = Field(
        0, ge=0, le=16384, description="Add this many random features of the Gaussian kernel."
    )
    bandwidth: float = Field(1.0, gt=0, description="The width of that kernel, in scaled units.")
    shape: Sizes = Field(
        (), max_length=3, description="The input vector's length, or height, width and channels."
    )
    race: Names = Field(
        (), max_length=64, description='Settings to weigh side by side, each like "optimizer=sgd step=0.1".'
    )
    seed: int = Field(0, ge=0, lt=2**63, description="Of a network's first weights, and of random features.")
    memory_mb: int = Field(512, ge=1, description="Memory budget of the model.")

    @model_validator(mode="before")
    @classmethod
    def _implied(cls, given: Any) -> Any:
        if isinstance(given, dict):
            if given.get("optimizer") == "newton":
                given = {"average": "last", **given}
            if given.get("join_seconds") and not given.get("id"):
                given = {**given, "id": "id"}
        return given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        combinations.check(self)
        return self

    @classmethod
    def read(cls, given: dict[str, Any]) -> Self:
        """The settings, or a SettingsError that says in one line what is wrong with them."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise SettingsError("; ".join(map(cls._explain, error.errors()))) from None

    @classmethod
    def _explain(cls, problem: Any) -> str:
        name, message = "".join(problem["loc"][:1]), str(problem["msg"]).removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            near = difflib.get_close_matches(name, cls.model_fields, 1)
            return f"{name} is not a setting" + (f": did you mean {near[0]}?" if near else "")
        return f"{name}={problem['input']!r}: {message}" if name else message

    @property
    def loss_name(self) -> Loss:
        return self.loss or combinations.LOSSES[self.task][0]

    def own(self) -> dict[str, Any]:
        """The settings of the model alone, where a subclass has added others."""
        return {name: getattr(self, name) for name in Settings.model_fields}

    def for_python(self) -> "Settings":
        """How `learn_one(x, y)` reads: x is the flat record, in which the special fields are no features."""
        special = {
            self.target,
            self.weight,
            self.id,
            self.time_field,
            *(condition.partition("=")[0] for condition in self.where),
        }
        ignore = (*self.ignore, *filter(None, special))
        plain = dict.fromkeys(("target", "weight", "id", "time_field", "join_seconds"))
        return self.model_copy(update={**plain, "where": (), "ignore": ignore})

    def vary(self, changes: str) -> "Settings":
        """The settings of one runner in a race, such as "optimizer=adam hidden=32x16"."""
        defaults = {name: field.default for name, field in Settings.model_fields.items()}
        varied = {name: value for name, value in self.own().items() if value != defaults[name]}
        for change in changes.split():
            name, _, value = change.replace("-", "_", change.partition("=")[0].count("-")).partition("=")
            if name not in MemberSettings.model_fields:
                known = ", ".join(MemberSettings.model_fields)
                raise ValueError(f"--race cannot vary {name!r}; it takes NAME=VALUE for {known}")
            varied[name] = value.split("x") if name in ("hidden", "conv") else value
        return Settings.read({**varied, "race": ()})
