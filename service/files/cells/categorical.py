"""Dictionary encoding of a column of text, so that each distinct text is parsed and checked only once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import DTypeLike, NDArray

from priorly.model.data import Ints


class CategoryEncoder:
    """Collects a column in chunks, and gives each distinct text an integer code."""

    def __init__(self) -> None:
        self._categories = pl.Categories.random()
        self._parts: list[pl.Series] = []

    def add(self, texts: pl.Series) -> None:
        dtype = pl.Categorical(self._categories)
        is_blank = texts.null_count() == len(texts)
        self._parts.append(
            pl.repeat("", len(texts), dtype=dtype, eager=True) if is_blank else texts.fill_null("").cast(dtype)
        )

    def finish(self) -> tuple[Ints, list[str]]:
        """Each row's code, and each code's text. A missing cell is the empty text."""
        texts = [text or "" for text in self._categories.to_series().to_list()]
        codes = concatenate_and_free([part.to_physical().to_numpy() for part in self._parts], np.int32)
        self._parts.clear()
        return codes, texts


def concatenate_and_free(parts: list[NDArray[Any]], dtype: DTypeLike) -> NDArray[Any]:
    """The parts as one array. The list is emptied, to free them."""
    whole = np.concatenate([np.empty(0, dtype), *parts], dtype=dtype, casting="unsafe")
    parts.clear()
    return whole


def renumber_used(codes: Ints, names: Sequence[str | None]) -> tuple[Ints, list[str]]:
    """Keep the names in use, each once, in the order in which they first appear."""
    distinct: dict[str, int] = {}
    renumbered = np.zeros(len(names), np.int32)
    used = pl.Series(codes).unique(maintain_order=True).to_list()
    renumbered[used] = [distinct.setdefault(names[code] or "", len(distinct)) for code in used]
    return renumbered[codes], list(distinct)
