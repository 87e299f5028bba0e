"""Everything that defines a model. Flags, TOML keys and environment variables derive from these fields."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

Names = tuple[str, ...]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    task: Literal["regression", "binary", "multiclass"] = Field(description="What the label is.")
    target: str | None = Field(None, description="The label's field, in flat records.")
    features: Names = Field((), description="The only fields to learn from.")
    ignore: Names = Field((), description="Fields to leave out.")
    numeric: Names = Field((), description="Fields whose strings are numbers.")
    categorical: Names = Field((), description="Fields whose numbers are categories.")
    positive: str | None = Field(None, description="The binary label that means 1.")
    optimizer: Literal["auto", "sgd", "adagrad", "rmsprop", "adam"] = Field("auto", description="Update rule.")
    step: float | None = Field(None, gt=0, description="The first step. Each optimizer has a default.")
    average: Literal["last", "ema"] = Field("ema", description="The average of iterates that is served.")
    l2: float = Field(0.0, ge=0, description="Strength of the penalty ½‖w‖² on scaled weights.")
    memory_mb: int = Field(512, ge=1, description="Memory budget of the model.")
