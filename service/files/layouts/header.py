"""A row that may be a table's header, with the first rows below it."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from priorly.service.files.formats.reader import TableReader
from priorly.service.files.layouts.names import OWN_NAMES, normalise_name, stem


class Header:
    def __init__(self, table: TableReader, start: int, names: Sequence[str]) -> None:
        """`start` is the first line of data."""
        self.start, self.names = start, names
        self.rows: list[Mapping[int, str]] = [row.cells for row in table.head if row.line >= start]
        self._objects = table.objects

    @cached_property
    def _normalised(self) -> dict[str, int]:
        return {normalise_name(name): column for column, name in reversed(list(enumerate(self.names)))} | {"": -1}

    @cached_property
    def _stems(self) -> dict[str, list[int]]:
        stems: dict[str, list[int]] = {}
        for column in sorted(range(len(self.names)), key=lambda column: self.names[column] not in OWN_NAMES):
            if column not in self._objects:
                stems.setdefault(stem(self.names[column]), []).append(column)
        return stems

    @property
    def is_own(self) -> bool:
        """Whether it is the header of one of Priorly's own exports, whose cells are to be taken as they are."""
        return "item_id" in self.names and not {"rated_at", "hidden"}.isdisjoint(self.names)

    @property
    def is_own_of_users(self) -> bool:
        """The same for an export of users, in which every feature states its type."""
        return list(self.names[:1]) == ["user_id"] and all(":" in name for name in self.names[1:])

    def find(self, name: str) -> int | None:
        """The column of that name, whatever its case and punctuation."""
        column = self.names.index(name) if name and name in self.names else self._normalised.get(normalise_name(name))
        return None if column == -1 else column

    def find_all(self, names: str) -> list[int]:
        """The columns that `a|b` names."""
        return list(dict.fromkeys(column for name in names.split("|") if (column := self.find(name)) is not None))

    def usual(self, *lists: str) -> list[int]:
        """The columns of single values that have a name from these lists, the likeliest first."""
        return [column for name in " ".join(lists).split() for column in self._stems.get(name, ())]

    def sample(self, column: int) -> list[str]:
        return [row[column] for row in self.rows if column in row]

    def varies(self, column: int, *within: int) -> bool:
        """Whether two of the first rows differ in that column, though they agree in those `within`."""
        rows = [row for row in self.rows if all(other in row for other in (column, *within))]
        keys = [tuple(row[other] for other in within) for row in rows]
        return len({(key, row[column]) for key, row in zip(keys, rows, strict=True)}) > len(set(keys))
