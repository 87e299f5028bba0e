"""The options of each command. Flags, TOML keys and variables all derive from these fields.

A command is one class in COMMANDS and one module in `commands/`. A class's docstring is its help,
and `--help` groups the flags by the class that declares them.
"""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    create_model,
    field_validator,
    model_validator,
)

from online_sgd.settings import Settings
from online_sgd.solvers.settings import SolverSettings

from .files.settings import FileSettings
from .sources import Start
from .sources.kafka.settings import KafkaSettings
from .sources.ray.settings import RaySettings


def _place(*words: str, numbers: bool = False) -> BeforeValidator:
    """Reads one of the words, a time (UTC unless it says otherwise), or perhaps a whole number."""

    def parse(value: object) -> object:
        text = str(value)
        if text in words:
            return text
        if numbers and text.isdecimal():
            return int(text)
        try:
            time = datetime.fromisoformat(text)
        except ValueError:
            choices = ", ".join([*words, "a number"] if numbers else words)
            raise ValueError(f"expected {choices} or a time such as 2026-03-01T12:00:00Z") from None
        return time if time.tzinfo else time.replace(tzinfo=UTC)

    return BeforeValidator(parse)


def _without_secrets(place: str) -> str:
    if "://" in place and ((url := urlsplit(place)).password or url.query):
        raise ValueError("the URL appears in logs, so give the store its credentials in the environment")
    return place


Place = Annotated[str, Field(min_length=1), AfterValidator(_without_secrets)]


class GeneralOptions(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)
    positional: ClassVar[str | None] = None  # the field that is given without a flag

    log_format: Literal["text", "json"] = Field("text", description="Format of the log on standard error.")


class ModelOptions(GeneralOptions):
    """Stands for every field of the library's Settings."""

    # Only what the user gave, since the rest may come from a checkpoint.
    given: dict[str, Any] = Field(default_factory=dict)

    @field_validator("given", mode="before")
    @classmethod
    def _convert(cls, given: dict[str, Any]) -> dict[str, Any]:
        fields: Any = {
            name: (Settings.model_fields[name].annotation, Settings.model_fields[name]) for name in given
        }
        return dict(create_model("Given", __config__=Settings.model_config, **fields)(**given))


class HistoryOptions(GeneralOptions):
    checkpoint_seconds: float = Field(10, gt=0, description="Time between checkpoints, while learning.")
    keep_recent: int = Field(5, ge=2, description="How many of the latest checkpoints to keep.")
    keep_hourly: int = Field(24, ge=0, description="How many hours keep their first checkpoint.")
    keep_daily: int = Field(14, ge=0, description="How many days keep their first checkpoint.")
    keep_mb: int = Field(
        4096, ge=1, description="Disk budget of the checkpoints. The latest two always stay."
    )


class HttpOptions(GeneralOptions):
    host: str = Field("127.0.0.1", description="The address to listen on.")
    port: int = Field(8000, ge=0, le=65535, description="The port to listen on. 0 picks a free one.")
    name: str = Field("default", min_length=1, description="The `model` label of the metrics.")
    token: SecretStr | None = Field(
        None, min_length=1, description="Bearer token for every route but health and metrics."
    )
    allow_hosts: tuple[str, ...] = Field(
        (), description="Other host names by which a proxy reaches loopback."
    )
    ready_examples: int = Field(0, ge=0, description="/readyz fails until the model has learned this many.")
    max_body_mb: int = Field(16, ge=1, description="The largest request body.")


class FileOptions(GeneralOptions, FileSettings):
    positional = "file"

    file: Path = Field(description="JSON Lines, CSV or Parquet; - is standard input.")


class RunOptions(ModelOptions, KafkaSettings, RaySettings, HttpOptions, HistoryOptions):
    """Learn from a topic, a growing file or POST /learn, and serve predictions."""

    state: Path = Field(description="The folder of checkpoints.")
    file: Path | None = Field(None, description="Follow this JSON Lines file instead of a topic.")
    start: Annotated[Start | None, _place("earliest", "latest")] = Field(
        None,
        description="Where to begin a log with no saved position: earliest (the default), latest or a time.",
    )
    allow_learn: bool | None = Field(
        None, description="Let POST /learn append to the log. By default, only to the embedded log."
    )
    publish: Place | None = Field(
        None,
        description="Copy checkpoints to this object store, such as s3://bucket/model, and resume from it.",
    )

    @model_validator(mode="after")
    def _one_log(self) -> Self:
        if self.publish and "://" not in self.publish:
            raise ValueError("--publish takes a URL, such as s3://bucket/model or file:///mnt/model")
        if self.state.parts[:1] and self.state.parts[0].endswith(":"):
            raise ValueError("--state is a folder on this machine; give an object store as --publish")
        if self.ray and not self.kafka:
            raise ValueError("--ray needs --kafka, since only a topic has partitions to share out")
        if "readers" in self.model_fields_set and not self.ray:
            raise ValueError("--readers needs --ray")
        if self.kafka and self.file:
            raise ValueError("give --kafka or --file, not both")
        if self.kafka and not self.topic:
            raise ValueError("--kafka needs --topic")
        if self.allow_learn and self.label_topic:
            raise ValueError("--allow-learn cannot go with --label-topic: POST /learn writes only to --topic")
        if self.given.get("delay"):
            raise ValueError("--delay is for `learn`; the labels of a log come late with --join-seconds")
        if isinstance(self.start, datetime) and not self.kafka:
            raise ValueError("--start takes a time only with --kafka, since lines of a file carry none")
        return self


class ServeOptions(HttpOptions):
    """Serve predictions only, following a learner's checkpoints."""

    state: Place = Field(description="A learner's --state folder or --publish URL, or one checkpoint file.")
    checkpoint: int | None = Field(None, ge=1, description="Stay on the checkpoint of this number.")
    workers: int = Field(1, ge=1, le=256, description="Processes that answer requests.")
    poll_seconds: float = Field(1, ge=0.001, le=3600, description="Time between looks for a new checkpoint.")


class DemoOptions(ModelOptions, KafkaSettings, HttpOptions):
    """Run the service on a built-in drifting stream."""

    state: Path | None = Field(None, description="The folder of checkpoints. By default, a temporary one.")
    rate: float = Field(500, gt=0, le=100_000, description="Examples per second.")
    drift_seconds: float = Field(25, gt=0, description="Time between abrupt changes of the stream.")
    produce_only: bool = Field(False, description="Only publish the stream to --kafka, for `run` to learn.")

    @model_validator(mode="after")
    def _somewhere_to_produce(self) -> Self:
        if self.produce_only and not self.kafka:
            raise ValueError("--produce-only needs --kafka")
        return self


class LearnOptions(ModelOptions, FileOptions, HistoryOptions):
    """Learn from a file in one pass. Run again on the same state, it resumes."""

    state: Path | None = Field(None, description="The folder of checkpoints. Without it, nothing is saved.")
    as_json: bool = Field(False, alias="json", description="Print the summary as JSON.")
    as_new: bool = Field(False, description="Learn the file even if it replaced one that the state has read.")
    plot: Path | None = Field(None, description="Draw the learning curve in this PNG, SVG or PDF file.")


class FitOptions(ModelOptions, SolverSettings, FileOptions):
    """Solve for the best linear model of a file, which must fit in memory."""

    state: Path | None = Field(None, description="A new folder of checkpoints. Without it, nothing is saved.")
    as_json: bool = Field(False, alias="json", description="Print the summary as JSON.")


class PredictOptions(FileOptions):
    """Print one prediction for each record of a file."""

    state: Path = Field(description="The folder of checkpoints, or one checkpoint.")


class FeedOptions(KafkaSettings, FileOptions, ModelOptions):
    """Publish a file to a topic."""

    rate: float | None = Field(None, gt=0, description="Messages per second. By default, no limit.")

    @model_validator(mode="after")
    def _somewhere_to_publish(self) -> Self:
        if not (self.kafka and self.topic):
            raise ValueError("--kafka and --topic are required")
        return self


class InspectOptions(GeneralOptions):
    """Describe the model in the latest checkpoint."""

    state: Path = Field(description="The folder of checkpoints, or one checkpoint.")
    as_json: bool = Field(False, alias="json", description="Print what GET /model returns.")


class RollbackOptions(GeneralOptions, KafkaSettings):
    """Return to an earlier checkpoint. Without --to, list them."""

    state: Path = Field(description="The folder of checkpoints. Stop its learner first.")
    to: Annotated[int | datetime | Literal["latest"] | None, _place("latest", numbers=True)] = Field(
        None, description="A checkpoint's number, latest, or a time: the last checkpoint up to it."
    )
    skip_to: Annotated[int | Start | None, _place("earliest", "latest", numbers=True)] = Field(
        None,
        description="Resume the log here instead of replaying it: an offset, a time, earliest or latest.",
    )

    @model_validator(mode="after")
    def _skip_from_somewhere(self) -> Self:
        if self.skip_to is not None and self.to is None:
            raise ValueError("--skip-to needs --to")
        return self


COMMANDS: dict[str, type[GeneralOptions]] = {
    "run": RunOptions,
    "serve": ServeOptions,
    "demo": DemoOptions,
    "learn": LearnOptions,
    "fit": FitOptions,
    "predict": PredictOptions,
    "feed": FeedOptions,
    "inspect": InspectOptions,
    "rollback": RollbackOptions,
}
