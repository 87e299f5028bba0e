"""Options for reading files, and for the commands that do."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

Format = Literal["jsonl", "csv", "parquet"]


class FileSettings(BaseModel):
    format: Format | None = Field(None, description="The file's format, if its name does not tell.")
    encoding: str = Field("utf-8", description="A text file's encoding, such as cp1252 or utf-16.")
    delimiter: str | None = Field(
        None,
        pattern=r"^([ -~\t]|tab)$",
        description="What separates CSV cells. By default, as in the header.",
    )
    header_line: int = Field(1, ge=1, description="The CSV line that names the columns.")
    decimal: Literal[".", ","] | None = Field(
        None, description="The decimal mark in CSV. The other mark may then group thousands."
    )
    date_format: str | None = Field(None, description="How a CSV spells dates, such as %d/%m/%Y.")


class LearnSettings(FileSettings):
    plot: Path | None = Field(None, description="Draw the learning curve in this image file.")


class FeedSettings(FileSettings):
    rate: float | None = Field(None, gt=0, description="Records per second. By default, as fast as possible.")
