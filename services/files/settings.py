"""Options for reading files."""

import io
from typing import Literal

from pydantic import BaseModel, Field, field_validator

Format = Literal["jsonl", "csv", "parquet"]


class FileSettings(BaseModel):
    format: Format | None = Field(None, description="By default, as the file's name or first bytes say.")
    encoding: str = Field("utf-8-sig", description="A text file's encoding, such as cp1252 or utf-16.")
    delimiter: str | None = Field(
        None, description="What separates CSV cells: a character, or tab. By default, as in the header."
    )
    header_line: int | None = Field(
        None, ge=1, description="The CSV line that names the columns, if not the first."
    )
    decimal: Literal[".", ","] | None = Field(
        None, description="The decimal mark in CSV. The other mark, or a space, may then group thousands."
    )
    date_format: str | None = Field(None, description="How a CSV spells dates, such as %d/%m/%Y.")

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str) -> str:
        try:
            io.TextIOWrapper(io.BytesIO(), encoding)
        except LookupError:
            raise ValueError("expected a text encoding, such as utf-8, cp1252 or utf-16") from None
        return encoding

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, delimiter: str | None) -> str | None:
        if delimiter in ("tab", r"\t"):
            return "\t"
        if delimiter is not None and (len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n'):
            raise ValueError("expected one ASCII character, or tab")
        return delimiter
