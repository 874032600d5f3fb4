"""The options of an import or an export, and what an import reports."""

from enum import StrEnum
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from priorly.model.data import FeatureType
from priorly.service.schemas.base import Asked

_Text = Annotated[str | None, Field(max_length=10_000)]
_Types = Annotated[_Text, Field(description="The type of new features, as in `size=label,tags=labels`.")]


class Format(StrEnum):
    JSONL = "jsonl"
    CSV = "csv"
    PARQUET = "parquet"


class Contents(StrEnum):
    """What a file holds. Ratings and interactions go to one route, which takes both."""

    RATINGS = "ratings"
    INTERACTIONS = "interactions"
    ITEMS = "items"
    USERS = "users"


class ExportQuery(Asked):
    format: Format = Format.JSONL


class Upload(Asked):
    filename: str | None = Field(None, max_length=255, description="For messages. The format is told by the content.")
    columns: _Text = Field(None, description="Where they are not recognised, by name or number: `item=SKU,rating=3`.")
    part: _Text = Field(None, description="The file of a zip, or the sheet of a workbook.")
    encoding: _Text = Field(None, description="Such as `cp1250`, where it is not recognised.")
    decimal: Literal["point", "comma"] | None = Field(None, description="The mark, where `1,234` leaves it open.")
    skip_bad: bool = Field(False, description="Leave out bad rows, instead of storing nothing.")
    dry_run: bool = Field(False, description="Check the file and count, but store nothing.")


class RatingsUpload(Upload):
    scale: _Text = Field(None, description="Set the service's scale, as in `1:10`.")
    from_scale: _Text = Field(None, description="The file's scale, as in `1:10`. It is converted to the service's.")
    user: _Text = Field(None, description="Whose ratings these are, if the file has no users.")
    kind: _Text = Field(None, description="Read every row as an interaction of this kind, such as `consumed`.")
    kinds: _Text = Field(None, description="What a column's words mean, as in `buy=consumed,scroll=-`. `-` skips rows.")
    wide: bool = Field(False, description="The file has a row for each person and a column for each item.")
    unrated: _Text = Field(None, description="A value that means no rating, such as `0`.")
    date_format: _Text = Field(None, description="`day-first`, `month-first`, `seconds`, or a pattern: `%d/%m/%Y`.")
    restore: bool = Field(False, description="Also store rows that were deleted, erased, purged or merged lately.")


class ItemsUpload(Upload):
    date_format: _Text = Field(None, description="`day-first`, `month-first`, or a pattern: `%d/%m/%Y`.")
    types: _Types = None
    hide_missing: bool = Field(
        False, description="The file is the whole catalogue: hide what it lacks, until it is back."
    )


class UsersUpload(Upload):
    date_format: _Text = Field(None, description="`day-first`, `month-first`, or a pattern: `%d/%m/%Y`.")
    types: _Types = None
    restore: bool = Field(False, description="Also store users who were erased or merged lately.")


class PreviewUpload(RatingsUpload, ItemsUpload):
    contents: Contents | None = Field(None, description="Told from the columns, unless given.")


class PreviewColumn(BaseModel):
    name: str | None = Field(description="Null where the file has no header.")
    key: str = Field(description="What to call it in `columns`: its name, or else its number.")
    role: str | None = Field(description="A role such as `user` or `title`, or `feature`. Null if it has none.")
    feature: str | None = Field(description="The feature that it becomes.")


class FilePreview(BaseModel):
    contents: Contents
    source: str | None = Field(description="Whose export it is, if it is a known one.", examples=["Shopify"])
    parts: list[str] = Field(description="The files of a zip, or the sheets of a workbook.")
    columns: list[PreviewColumn]
    rows: list[list[str | None]] = Field(description="The first few, with long cells cut short.")
    features: dict[str, FeatureType] = Field(description="The type of each feature, by the first rows.")
    problem: str | None = Field(description="Why an import would refuse these columns, and what to do.")


class Stored(BaseModel):
    created: int
    updated: int
    unchanged: int = Field(description="The same as what was stored, or older than it.")


class Imported(Stored):
    skipped: int = Field(description="All the rows that were left out, for whatever reason.")
    repeated: int = Field(description="Rows that gave way to another row of the same file, or joined it.")
    bad: int = Field(description="Rows that were left out by `skip_bad`.")
    bad_rows: list[str] = Field(description="The first few of them, with line and cause.")
    notes: list[str] = Field(description="Which column was taken for what, and what else was decided.")
    dry_run: bool = Field(description="If true, nothing was stored, and the counts are what would have happened.")


class ItemsImported(Imported):
    hidden: int = Field(description="Items that `hide_missing` newly hid.")
    features: dict[str, str] = Field(description="The type of each feature in the file.")


class RatingsImported(Imported):
    unrated: int = Field(description="Rows with a blank rating, or with the value of `unrated`.")
    unapproved: int = Field(description="Reviews that are spam, or not published.")
    cancelled: int = Field(description="Lines of orders that were cancelled, refunded or returned.")
    ignored: int = Field(description="Rows of a kind that is skipped, with no item, or with a count of 0.")
    deleted: int = Field(description="Rows that were left out since a deletion came after them. See `restore`.")
    interactions: Stored | None = Field(description="If the file had any.")
    items: ItemsImported | None = Field(description="If the file also described items.")


class UsersImported(Stored):
    skipped: int = Field(description="All the rows that were left out, for whatever reason.")
    deleted: int = Field(description="Users who were left out since they were erased or merged lately. See `restore`.")
    bad: int = Field(description="Rows that were left out by `skip_bad`.")
    bad_rows: list[str] = Field(description="The first few of them, with line and cause.")
    features: dict[str, FeatureType] = Field(description="The type of each feature in the file.")
    notes: list[str] = Field(description="Which column was taken for the id, and what else is worth knowing.")
    dry_run: bool = Field(description="If true, nothing was stored, and the counts are what would have happened.")
