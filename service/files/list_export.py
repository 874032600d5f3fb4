"""Export users' recommendations."""

from collections.abc import Iterable, Iterator, Sequence

import polars as pl
from pydantic_core import to_json

from priorly.service.files.writers import to_cell, write_table
from priorly.service.schemas.files import Format
from priorly.service.schemas.lists import UserList

_LISTS = pl.Schema(
    {"user_id": pl.String(), "rank": pl.Int64(), "item_id": pl.String(), "title": pl.String()}
    | dict.fromkeys(("rating", "variance", "noise_variance", "low", "high", "p_like", "score"), pl.Float64())
    | {"user_ratings": pl.Int64(), "item_ratings": pl.Int64(), "basis": pl.String(), "p_pick": pl.Float64()}
    | dict.fromkeys(("list_id", "variant", "features"), pl.String())
)


def export_lists(pages: Iterable[Sequence[UserList]], model_version: int | None, format: Format) -> Iterator[bytes]:
    """JSON Lines has a line for each user, and a table has a row for each recommendation."""
    if format is Format.JSONL:
        return (b"".join(_json_line(user_list, model_version) for user_list in page) for page in pages)
    return write_table((_frame(page, format) for page in pages), _LISTS, format)


def _json_line(user_list: UserList, model_version: int | None) -> bytes:
    fields = user_list.model_dump(exclude={"recommendations": {"__all__": {"distribution"}}})
    return to_json({"model_version": model_version, **fields}) + b"\n"


def _frame(page: Sequence[UserList], format: Format) -> pl.DataFrame:
    rows = [
        entry.model_dump(mode="json")
        | {name: to_cell(getattr(entry, name), format) for name in ("user_id", "item_id", "title")}
        | {"rank": rank, "list_id": user_list.list_id, "variant": to_cell(user_list.variant, format)}
        | {"features": None if entry.features is None else to_json(entry.features).decode()}
        for user_list in page
        for rank, entry in enumerate(user_list.recommendations, 1)
    ]
    return pl.DataFrame(rows, _LISTS)
