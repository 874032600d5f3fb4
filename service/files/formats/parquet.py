"""Parquet."""

import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from priorly.service.errors import Invalid, TooLarge
from priorly.service.files import limits
from priorly.service.files.formats.reader import ROWS_AT_ONCE, ColumnChunk, Row, TableReader

_CHUNK_ROWS = 10 * ROWS_AT_ONCE
_TRIAL = Path(__file__).with_name("parquet_trial.py")


def _ends_its_reader(file: IO[bytes]) -> bool:
    """Tried in a process of its own, since no handler can catch that."""
    command = [sys.executable, "-P", str(_TRIAL), str(ROWS_AT_ONCE), str(_CHUNK_ROWS)]
    file.flush()
    ended = subprocess.run(command, stdin=file, capture_output=True, check=False).returncode < 0
    file.seek(0)
    return ended


class ParquetReader(TableReader):
    unit = "row"
    names: list[str]

    def __init__(self, file: IO[bytes], name: str) -> None:
        self.name, self._read = name, 0
        if _ends_its_reader(file):
            raise Invalid(f"{name} cannot be read as Parquet. Is it damaged or cut short?")
        with self._reporting_damage():
            self._frame = pl.scan_parquet(file)
            self.names = self._frame.collect_schema().names()
            self._height: int = self._frame.select(pl.len()).collect().item()
        if self._height > limits.RATINGS:
            raise TooLarge(f"{name} has more than {limits.RATINGS:,} rows, which is the limit. Split it.")
        self.check_width(len(self.names))
        self._find_nested(self.names, list(islice(self.rows(1, 0), limits.HEAD_ROWS)))

    @contextmanager
    def _reporting_damage(self) -> Iterator[None]:
        try:
            yield
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, ValueError, OverflowError) as error:
            cause = str(error).partition("\n")[0]
            raise Invalid(f"{self.name} cannot be read as Parquet ({cause}). Is it damaged or cut short?") from None

    def fraction_read(self) -> float:
        return self._read / max(self._height, 1)

    def _batches(self, frame: pl.LazyFrame, size: int) -> Iterator[tuple[int, pl.DataFrame]]:
        for start in range(0, self._height, size):
            with self._reporting_damage():
                batch = frame.slice(start, size).collect()
            self._read = start + batch.height
            yield start + 1, batch

    def rows(self, start: int, width: int) -> Iterator[Row]:
        for first, batch in self._batches(self._frame, ROWS_AT_ONCE):
            with self._reporting_damage():  # Python has no date for some of Parquet's.
                rows = batch.rows()
            for line, cells in enumerate(rows, first):
                yield Row(line, dict(enumerate(cells)))

    def chunks(self, start: int, width: int, columns: Sequence[int]) -> Iterator[ColumnChunk]:
        if self.nested.keys() & columns:
            yield from super().chunks(start, width, columns)
            return
        frame = self._frame.select(pl.nth(column) for column in columns)
        for first, batch in self._batches(frame, _CHUNK_ROWS):
            texts = {column: self._as_text(series) for column, series in zip(columns, batch, strict=True)}
            yield ColumnChunk(np.arange(first, first + batch.height, dtype=np.uint32), texts)

    def _as_text(self, column: pl.Series) -> pl.Series:
        if column.dtype.is_nested():
            raise Invalid(f"The column {column.name!r} of {self.name} holds lists or objects, not single values.")
        with self._reporting_damage():
            if column.dtype.is_float():
                return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
            return column.cast(pl.String)
