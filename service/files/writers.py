"""Data frames as the bytes of a CSV or Parquet file, a piece at a time."""

import tempfile
from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl
from polars.io.plugins import register_io_source
from pydantic_core import to_json

from priorly.model.data.features import Value
from priorly.service.files.cells.text import escape_cell
from priorly.service.schemas.files import Format


def to_cell(value: Value | None, format: Format) -> Any:
    """A value as a cell of that format holds it, so that an import reads it back unchanged."""
    if value is None or isinstance(value, bool):
        return value
    if format is not Format.CSV:
        return float(value) if isinstance(value, int) else value
    if isinstance(value, list):
        is_plain = value and len(set(value)) == len(value) and not value[0].startswith("[")
        is_plain = is_plain and all(label and label == label.strip() and "|" not in label for label in value)
        value = "|".join(value) if is_plain else to_json(value).decode()
    return escape_cell(value) if isinstance(value, str) else repr(value)


def write_table(frames: Iterable[pl.DataFrame], schema: pl.Schema, format: Format) -> Iterator[bytes]:
    if format is Format.PARQUET:
        yield from write_parquet(frames, schema)
    else:
        yield csv_header(schema)
        yield from (frame.write_csv(include_header=False).encode() for frame in frames)


def csv_header(schema: pl.Schema) -> bytes:
    return pl.DataFrame(schema=list(map(escape_cell, schema))).write_csv().encode()


def write_parquet(frames: Iterable[pl.DataFrame], schema: pl.Schema) -> Iterator[bytes]:
    """Polars writes to a file and cannot be paused, so the pieces go through a temporary one."""
    failure: list[Exception] = []

    def source(*_: object) -> Iterator[pl.DataFrame]:
        try:
            yield from frames
        except Exception as error:  # Polars would wrap it in an error of its own.
            failure.append(error)

    with tempfile.TemporaryFile() as file:
        register_io_source(source, schema=schema).sink_parquet(file)
        if failure:
            raise failure[0]
        file.seek(0)
        yield from iter(lambda: file.read(2**20), b"")
