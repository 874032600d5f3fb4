"""What was found out about a table: where its data starts, and which column is which."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from priorly.model.data.text import quoted
from priorly.service.errors import Invalid
from priorly.service.files.layouts.header import Header
from priorly.service.files.layouts.known_export import KnownExport
from priorly.service.files.layouts.names import normalise_name
from priorly.service.files.layouts.words import StatusRule

_DESCRIBED = {"interaction": "kind", "value": "value", "parent": "parent product"}


class UnrecognisedTable(Invalid):
    """The table does not hold what was looked for. Another in the same file may."""


@dataclass(frozen=True)
class Layout:
    header: Header
    columns: Mapping[str, Sequence[int]]
    """The columns of each role that has any. Where the first is blank, the next serves.

    Beside those that a user can name, `name` is a display name, which helps to tell guests apart, `identifying`
    columns tell apart items with one title, and `value` is the rating in those rows of a log that are ratings.
    """
    export: KnownExport | None = None
    named: frozenset[str] = frozenset()
    """The roles that the user gave a column, or said to have none."""
    statuses: Sequence[tuple[int, StatusRule]] = ()
    """Each rule that applies, with its column."""
    has_header: bool = True
    own_note: str | None = None
    """Stands in for `note`, where the columns are not the file's own."""

    @property
    def start(self) -> int:
        return self.header.start

    @property
    def names(self) -> Sequence[str]:
        return self.header.names

    @cached_property
    def roles(self) -> dict[str, int]:
        """The first column of each role."""
        return {role: columns[0] for role, columns in self.columns.items()}

    @property
    def is_shop(self) -> bool:
        return bool(self.export and self.export.is_shop)

    @property
    def used(self) -> set[int]:
        return {column for columns in self.columns.values() for column in columns} | dict(self.statuses).keys()

    def name_of(self, role: str) -> str:
        return self.names[self.roles[role]] if role in self.roles else ""

    def holds_emails(self, column: int) -> bool:
        """Whether a column of users has email addresses, whose case is ignored unless the user named the column."""
        is_named = "user" in self.named and column == self.roles["user"]
        return "email" in normalise_name(self.names[column]) and not is_named

    def describe(self, column: int) -> str:
        return quoted(self.names[column]) if self.has_header and self.names[column] else f"column {column + 1}"

    def note(self) -> str:
        """Says which column was taken for what."""
        places = [
            f"{_DESCRIBED.get(role, role)} from {' or '.join(map(self.describe, columns))}"
            for role, columns in self.columns.items()
            if role not in ("name", "identifying")
        ]
        if self.statuses:
            places.append(f"status from {' and '.join(map(self.describe, dict(self.statuses)))}")
        source = f"as a file from {self.export.name}: " if self.export else ""
        return self.own_note or f"Read {source}the {', '.join(places)}."
