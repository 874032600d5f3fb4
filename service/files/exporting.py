"""Export ratings, items or users in pieces. A file is one snapshot of the database, and imports as the same data."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic_core import to_json
from sqlalchemy import Connection

from priorly.model.data import FeatureType, InteractionKind
from priorly.model.data.features import Value
from priorly.service.files.cells.text import escape_cell, unescape_cell
from priorly.service.files.items.features import FeatureColumn, split_type
from priorly.service.files.layouts.names import normalise_name
from priorly.service.files.options import ImportOptions
from priorly.service.files.writers import csv_header, to_cell, write_parquet, write_table
from priorly.service.schemas.files import Format
from priorly.service.store import activity, features, items, user_features, users
from priorly.service.store.database import Database
from priorly.service.store.items import ItemRow

_ITEMS_AT_ONCE = 5_000
_PARQUET_TYPES: dict[FeatureType, pl.DataType] = {
    FeatureType.NUMBER: pl.Float64(),
    FeatureType.LABEL: pl.String(),
    FeatureType.LABELS: pl.List(pl.String),
    FeatureType.TEXT: pl.String(),
    # As text, a day stays a day and a time keeps its zone.
    FeatureType.DATE: pl.String(),
}
_RATINGS = pl.Schema(
    {
        "user_id": pl.String(),
        "item_id": pl.String(),
        "rating": pl.Float64(),
        "rated_at": pl.Datetime("us", "UTC"),
        "interaction": pl.String(),
    }
)


def export_ratings(database: Database, format: Format) -> Iterator[bytes]:
    with database.snapshot() as connection:
        schema = pl.Schema(_RATINGS | {"amount": pl.Float64()}) if activity.has_amounts(connection) else _RATINGS
        frames = _rating_frames(connection, schema, format)
        if format is Format.PARQUET:
            yield from write_parquet(frames, schema)
            return
        if format is Format.CSV:
            yield csv_header(schema)
        for frame in frames:
            frame = frame.with_columns(
                pl.col("rated_at").dt.replace_time_zone(None).dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
            )
            if format is Format.CSV:
                yield frame.write_csv(include_header=False).encode()
            else:
                unused = ["rating"] if frame["interaction"][0] else ["interaction", "amount"]
                yield frame.drop(unused, strict=False).write_ndjson().encode()


def _rating_frames(connection: Connection, schema: pl.Schema, format: Format) -> Iterator[pl.DataFrame]:
    """Each frame holds only ratings or only interactions, and is not empty."""
    user_names, item_names = (_NameLookup(names(connection), format) for names in (users.names, items.names))
    kinds = {kind.value: kind.name.lower() for kind in InteractionKind}
    for rated, interacted in activity.scan(connection):
        for rows in filter(len, (rated, interacted)):
            microseconds = pl.Series(np.round(rows["at"] * 1e6), nan_to_null=True).cast(pl.Int64)
            columns = {
                "user_id": user_names.of(rows["user"]),
                "item_id": item_names.of(rows["item"]),
                "rating": rows["rating"] if rows is rated else None,
                "rated_at": microseconds,
                "interaction": None if rows is rated else pl.Series(rows["kind"]).replace_strict(kinds),
                "amount": None if rows is rated else pl.Series(rows["amount"], nan_to_null=True),
            }
            yield pl.DataFrame(columns).select(schema.names()).cast(schema)


class _NameLookup:
    def __init__(self, names: Mapping[int, str], format: Format) -> None:
        self._ids = np.array(sorted(names))
        texts = (names[id_] for id_ in self._ids.tolist())
        self._texts = pl.Series(list(map(escape_cell, texts) if format is Format.CSV else texts), dtype=pl.String)

    def of(self, ids: NDArray[Any]) -> pl.Series:
        return self._texts.gather(np.searchsorted(self._ids, ids))


def export_items(database: Database, format: Format) -> Iterator[bytes]:
    with database.snapshot() as connection:
        kinds = {name: feature.kind for name, feature in features.every(connection).items() if feature.is_typed}
        marked = _misread_without_type(connection, kinds, format)
        headers = {name: f"{name}:{kind}" if name in marked else name for name, kind in kinds.items()}
        if format is Format.JSONL:
            for batch in _item_batches(connection):
                yield b"".join(_json_line(item, headers) for item in batch)
            return
        batches = (
            [(item.name, item.title, item.hidden, *map(item.features.get, kinds)) for item in batch]
            for batch in _item_batches(connection)
        )
        own = {"item_id": pl.String(), "title": pl.String(), "hidden": pl.Boolean()}
        yield from _write_described(batches, own, {headers[name]: kind for name, kind in kinds.items()}, format)


def export_users(database: Database, format: Format) -> Iterator[bytes]:
    """In a table, each header states its feature's type, as in `age:number`."""
    with database.snapshot() as connection:
        pieces = user_features.scan(connection)
        if format is Format.JSONL:
            for piece in pieces:
                yield b"".join(to_json({"user_id": user, "features": held}) + b"\n" for user, held in piece)
            return
        kinds = user_features.kinds(connection)
        batches = ([(user, *map(held.get, kinds)) for user, held in piece] for piece in pieces)
        headers = {f"{name}:{kind}": kind for name, kind in kinds.items()}
        yield from _write_described(batches, {"user_id": pl.String()}, headers, format)


def _write_described(
    batches: Iterable[Sequence[Sequence[Value | None]]],
    own: Mapping[str, pl.DataType],
    kinds: Mapping[str, FeatureType],
    format: Format,
) -> Iterator[bytes]:
    """A table of items or users: their `own` columns, and then a column for each feature."""
    types = {
        header: _PARQUET_TYPES[kind] if format is Format.PARQUET else pl.String() for header, kind in kinds.items()
    }
    schema = pl.Schema({**own, **types})
    cells = ([[to_cell(value, format) for value in row] for row in batch] for batch in batches)
    return write_table((pl.DataFrame(rows, schema, orient="row") for rows in cells), schema, format)


def _item_batches(connection: Connection) -> Iterator[list[ItemRow]]:
    every = items.scan(connection)
    return iter(lambda: list(islice(every, _ITEMS_AT_ONCE)), [])


def _json_line(item: ItemRow, headers: Mapping[str, str]) -> bytes:
    described = {headers[name]: value for name, value in sorted(item.features.items())}
    return to_json({"item_id": item.name, "title": item.title, "hidden": item.hidden, "features": described}) + b"\n"


def _misread_without_type(connection: Connection, kinds: Mapping[str, FeatureType], format: Format) -> set[str]:
    """The features whose header must state its type, as `size:label` does for 38 and 40, or import would misread it."""
    marked = {name for name in kinds if split_type(name)[1] or name != name.strip()}
    if format is not Format.JSONL:
        # Import matches unmarked names whatever their case, so `Size` and `size` would become one feature.
        spellings = Counter(map(normalise_name, kinds))
        marked |= {name for name in kinds if spellings[normalise_name(name)] > 1}
    for batch in _item_batches(connection):
        columns: dict[str, list[Value]] = defaultdict(list)
        for item in batch:
            for name, value in item.features.items():
                if name not in marked:
                    columns[name].append(value)
        for name, values in columns.items():
            cells = [unescape_cell(to_cell(value, format)) for value in values] if format is Format.CSV else values
            column = FeatureColumn(
                name, cells, None, ImportOptions(), typed=format is not Format.CSV, exact=format is Format.JSONL
            )
            try:
                if column.kind is not kinds[name] or list(map(column.read, cells)) != values:
                    marked.add(name)
            except ValueError:
                marked.add(name)
    return marked
