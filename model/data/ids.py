"""The caller's ids, and the row numbers that stand for them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count

import numpy as np

from priorly.model.data.text import CONTROL_CHARACTER, quoted
from priorly.model.data.types import UNKNOWN_ITEM, Ints

type Id = str | int

ID_LENGTH = 255
"""The most characters in an id."""


def check_id(value: object) -> str:
    """The id as text, or a ValueError. An integer is the id with the same digits."""
    if type(value) is int:
        value = str(value)
    if not isinstance(value, str):
        raise ValueError(f"an id is text or an integer, not {quoted(value)}")
    if not 1 <= len(value) <= ID_LENGTH:
        raise ValueError(f"an id has 1 to {ID_LENGTH} characters, not {len(value)}")
    if CONTROL_CHARACTER.search(value):
        raise ValueError(f"the id {quoted(value)} has a control character, or is not UTF-8")
    if value in (".", ".."):
        raise ValueError("'.' and '..' cannot be ids, since HTTP clients rewrite them in a path")
    return value


@dataclass(frozen=True)
class Ids:
    """One id a row. As in the service, an integer is the id with the same digits: 7 is "7", and not "007"."""

    names: tuple[Id, ...] = ()

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {str(name): row for row, name in enumerate(self.names)}

    def rows(self, names: Sequence[Id]) -> Ints:
        """−1 for an id that is not here."""
        rows = {name: self._rows.get(str(name), UNKNOWN_ITEM) for name in set(names)}
        return np.fromiter(map(rows.__getitem__, names), np.int32, len(names))

    def of(self, rows: Ints) -> list[Id]:
        return [self.names[row] for row in rows.tolist()]

    def extended(self, names: Iterable[Id]) -> Ids:
        """New ids follow in the order of their text, so that the order of a table's rows does not change the model."""
        new = {str(name): name for name in dict.fromkeys(names) if str(name) not in self._rows}
        if not new:
            return self
        texts = sorted(new)
        longer = Ids((*self.names, *map(new.__getitem__, texts)))
        # Copying the look-up table is far quicker than making it anew.
        vars(longer)["_rows"] = self._rows | dict(zip(texts, count(len(self))))
        return longer
