"""Dictionary encoding of a column of text, so that each distinct text is parsed and checked only once."""

import numpy as np
import polars as pl

from priorly.service.files.cells.spooled import Spooled, SpoolWriter


class CategoryEncoder:
    """Collects a column in chunks, and gives each distinct text an integer code."""

    def __init__(self) -> None:
        self._categories = pl.Categories.random()
        # Polars forgets the codes unless some series has them.
        self._empty = pl.Series(dtype=pl.Categorical(self._categories))
        self._codes = SpoolWriter(np.int32)

    def add(self, texts: pl.Series) -> None:
        is_blank = texts.null_count() == len(texts)
        codes = (texts.head(1) if is_blank else texts).fill_null("").cast(self._empty.dtype).to_physical().to_numpy()
        self._codes.add(np.broadcast_to(codes, len(texts)))

    def finish(self) -> tuple[Spooled, list[str]]:
        """Each row's code, and each code's text. A missing cell is the empty text."""
        return self._codes.finish(), [text or "" for text in self._categories.to_series().to_list()]
