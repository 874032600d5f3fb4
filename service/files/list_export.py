"""Export users' recommendations."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import polars as pl

from priorly.service.files.writers import to_cell, write_table
from priorly.service.schemas.files import Format
from priorly.service.schemas.wire import UserListJson, to_json

_LISTS = pl.Schema(
    {"user_id": pl.String(), "rank": pl.Int64(), "item_id": pl.String(), "title": pl.String()}
    | dict.fromkeys(("rating", "variance", "noise_variance", "low", "high", "p_like", "score"), pl.Float64())
    | {"user_ratings": pl.Int64(), "item_ratings": pl.Int64(), "basis": pl.String(), "p_pick": pl.Float64()}
    | dict.fromkeys(("list_id", "variant", "features"), pl.String())
)


def export_lists(pages: Iterable[Sequence[UserListJson]], model_version: int | None, format: Format) -> Iterator[bytes]:
    """JSON Lines has a line for each user, and a table has a row for each recommendation."""
    if format is Format.JSONL:
        return (b"".join(_json_line(user_list, model_version) for user_list in page) for page in pages)
    return write_table((_frame(page, format) for page in pages), _LISTS, format)


def _json_line(user_list: UserListJson, model_version: int | None) -> bytes:
    return to_json({"model_version": model_version, **user_list}) + b"\n"


def _frame(page: Sequence[UserListJson], format: Format) -> pl.DataFrame:
    entries = [entry for user_list in page for entry in user_list["recommendations"]]
    places = [(user_list, rank) for user_list in page for rank in range(1, len(user_list["recommendations"]) + 1)]
    columns: dict[str, list[Any]] = {name: [entry.get(name) for entry in entries] for name in _LISTS} | {
        "rank": [rank for _, rank in places],
        "list_id": [user_list["list_id"] for user_list, _ in places],
        "variant": [user_list["variant"] for user_list, _ in places],
    }
    columns["basis"] = list(map(str, columns["basis"]))
    columns["features"] = [held if held is None else to_json(held).decode() for held in columns["features"]]
    for name in ("user_id", "item_id", "title", "variant"):
        columns[name] = [to_cell(text, format) for text in columns[name]]
    return pl.DataFrame(columns, _LISTS)
