"""Where the readers of a topic run."""

from pydantic import BaseModel, Field


class RaySettings(BaseModel):
    ray: str | None = Field(
        None,
        pattern=r"^(local|auto|[^/@\s]+:\d{1,5})$",
        description="Read the topic on Ray: the head's HOST:PORT, auto to find it, or local to start one.",
    )
    readers: int = Field(2, ge=1, le=1024, description="Ray actors that share the partitions, a CPU each.")
