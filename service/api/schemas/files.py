"""What an import reports, and the formats of an export."""

from enum import StrEnum

from pydantic import BaseModel, Field


class Format(StrEnum):
    JSONL = "jsonl"
    CSV = "csv"
    PARQUET = "parquet"


class Counts(BaseModel):
    created: int
    updated: int
    unchanged: int = Field(description="The same as what was stored, or older than it.")


class Imported(Counts):
    skipped: int = Field(description="All the rows that were left out, for whatever reason.")
    repeated: int = Field(description="Rows that gave way to another row of the same file.")
    bad: int = Field(description="Rows that were left out by `skip_bad`.")
    bad_rows: list[str] = Field(description="The first few of them, with line and cause.")
    notes: list[str] = Field(description="What was decided about the file, such as a rescaling.")
    dry_run: bool = Field(description="If true, nothing was stored, and the counts are what would have happened.")


class ItemsImported(Imported):
    hidden: int = Field(description="Items that `hide_missing` newly hid.")
    features: dict[str, str] = Field(description="The type of each feature in the file.")


class RatingsImported(Imported):
    unrated: int = Field(description="Rows with a blank rating, or with the value of `unrated`.")
    interactions: Counts | None = Field(description="If the file had any.")
    items: ItemsImported | None = Field(description="If the file also described items.")
