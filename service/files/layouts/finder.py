"""Where a table's data starts, and which column is which."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from priorly.model.data.spelled_dates import CLOCK, read_day
from priorly.model.data.text import quoted
from priorly.service.errors import Invalid
from priorly.service.files.cells import numbers
from priorly.service.files.cells.text import is_missing, unescape_cell
from priorly.service.files.formats.reader import Row, TableReader
from priorly.service.files.layouts import names as usual_names
from priorly.service.files.layouts.event_exports import ITEM_EXPORTS, RATING_EXPORTS, KnownExport
from priorly.service.files.layouts.names import normalise_name
from priorly.service.files.options import ImportOptions


class UnrecognisedTable(Invalid):
    """The table does not hold what was looked for. Another in the same file may."""


@dataclass(frozen=True)
class TableKind:
    """What a table should hold, ratings or items, and the names by which its columns are recognised."""

    noun: str
    names: Mapping[str, str]
    needed: tuple[str, ...]
    exports: Sequence[KnownExport]
    files: Sequence[str]
    example: str


RATINGS = TableKind(
    "ratings",
    usual_names.RATING_NAMES,
    ("user", "item", "rating"),
    RATING_EXPORTS,
    usual_names.RATING_FILES,
    "user=NAME,item=NAME,rating=NAME,time=NAME",
)
ITEMS = TableKind(
    "items", usual_names.ITEM_NAMES, ("item",), ITEM_EXPORTS, usual_names.ITEM_FILES, "item=NAME,title=NAME"
)


@dataclass(frozen=True)
class Layout:
    start: int
    """The first line of data."""
    names: Sequence[str]
    roles: Mapping[str, int]
    export: KnownExport | None = None
    has_header: bool = True

    def column(self, name: str) -> int | None:
        return _find(self.names, name)

    def notes(self, options: ImportOptions) -> list[str]:
        """Says which columns were taken, unless their names leave no doubt."""
        if self.export or options.columns or all(self.names[column] in _OWN_NAMES for column in self.roles.values()):
            return []
        places = (
            f"{role} from {quoted(self.names[column]) if self.has_header else f'column {column + 1}'}"
            for role, column in self.roles.items()
        )
        return [f"Read the {', '.join(places)}."]


def _stem(name: str) -> str:
    """The normalised name without a remark, as in `Rating (1-5)`, or a type, as in `user_id:token`."""
    return normalise_name(re.sub(r"\s*[(\[（].*|:\w+$", "", name))


def _find(names: Sequence[str], name: str) -> int | None:
    if name in names:
        return names.index(name)
    return next(
        (column for column, other in enumerate(names) if normalise_name(other) == normalise_name(name) != ""), None
    )


def _cells(row: Row) -> list[str]:
    return [row.cells.get(column, "") for column in range(max(row.cells) + 1)]


def _is_number(text: str) -> bool:
    return bool(numbers.read(text).values)


def _is_time(text: str) -> bool:
    is_date = not all(map(math.isnan, read_day(re.sub(CLOCK, " ", text))))
    return is_date or min(numbers.read(text).values.values(), default=0) >= 1e7


def find_layout(table: TableReader, kind: TableKind, options: ImportOptions) -> Layout:
    return _LayoutFinder(table, kind, options).find()


class _LayoutFinder:
    def __init__(self, table: TableReader, kind: TableKind, options: ImportOptions) -> None:
        self.table, self.kind, self.options = table, kind, options
        self.needed = [role for role in kind.needed if role != "user" or options.user is None]
        self.needed = [role for role in self.needed if role != "rating" or options.kind is None]
        self.entries = [entry.strip() for entry in options.columns.split(",")] if options.columns else []
        self.given: dict[str, str] = {}
        if any("=" in entry for entry in self.entries):
            pairs = [entry.partition("=") for entry in self.entries]
            self.given = {self._role(role): name.strip() for role, _, name in pairs}
            self.entries = []
        # Titles and notes above a table have fewer cells than its rows. A comment may be the header, but is no data.
        least = min(max((len(row.cells) for row in table.head), default=0), max(len(self.needed), 2))
        self.candidates = [row for row in table.head if len(row.cells) >= least]
        self.rows = [row for row in self.candidates if not next(iter(row.cells.values())).startswith("# ")]

    def _role(self, word: str) -> str:
        for role, names in self.kind.names.items():
            if normalise_name(word) in (role, *names.split()):
                return role
        flag = self.options.flag("columns", self.kind.example)
        raise Invalid(f"{quoted(word)} is not one of {', '.join(self.kind.names)}: write {flag}.")

    def find(self) -> Layout:
        if self.table.names is not None:
            headers = [(1, list(self.table.names))]
        else:
            headers = [
                (row.line + row.height, [unescape_cell(cell) or "" for cell in _cells(row)]) for row in self.candidates
            ]
        if self.entries:
            return self._checked(self._from_listed_columns(headers))
        layouts = [self._recognise(start, names) for start, names in headers]
        best = max(
            layouts, key=lambda layout: (not self._missing_roles(layout), len(layout.roles)), default=Layout(1, [], {})
        )
        if self.table.names is None and self.rows and (self._missing_roles(best) or self._only_numbered(best)):
            best = self._without_header(best)
        return self._checked(best)

    def _only_numbered(self, layout: Layout) -> bool:
        """Whether the columns were found by their numbers alone, which says nothing of a header."""
        return all(self.given.get(role, "").isdigit() for role in layout.roles)

    def _missing_roles(self, layout: Layout) -> list[str]:
        excused = {"rating"} if "interaction" in layout.roles and "rating" not in self.given else set()
        wanted = dict.fromkeys([*self.needed, *(role for role, name in self.given.items() if name)])
        return [role for role in wanted if role not in layout.roles and role not in excused]

    def _recognise(self, start: int, names: Sequence[str], export: KnownExport | None = None) -> Layout:
        roles = {}
        for role, name in self.given.items():
            column = int(name) - 1 if name.isdecimal() and 0 < int(name) <= len(names) else _find(names, name)
            if column is not None:
                roles[role] = column
        export = export or _export_of(names, self.kind)
        if export and "rating" in roles and roles["rating"] != _find(names, export.roles["rating"]):
            export = None
        for role, name in export.roles.items() if export else ():
            if role not in self.given and (column := _find(names, name)) is not None:
                roles[role] = column
        stems = [_stem(name) for name in names]
        for role, usual in self.kind.names.items():
            if role in roles or role in self.given:
                continue
            free = {stem for column, stem in enumerate(stems) if column not in roles.values()}
            if name := next((name for name in usual.split() if name in free), ""):
                columns = [column for column, stem in enumerate(stems) if stem == name]
                roles[role] = min(columns, key=lambda column: names[column] not in _OWN_NAMES)
        return Layout(start, names, roles, export)

    def _from_listed_columns(self, headers: list[tuple[int, list[str]]]) -> Layout:
        """`--columns a,b,c`: the header's names for each role in turn, or else a name for each column in turn."""
        for start, names in headers:
            if all(_find(names, entry) is not None for entry in self.entries):
                if self._missing_roles(self._recognise(start, self.entries)):
                    roles = [role for role in self.kind.names if role != "user" or "user" in self.needed]
                    self.given = dict(zip(roles, self.entries, strict=False))
                    return self._recognise(start, names)
                break
        names = ["" if entry in ("-", "_") else entry for entry in self.entries]
        if self.table.names is not None or not self.rows:
            return self._recognise(1, names[: len(self.table.names or ())])
        return self._from_first_row(names + [""] * (self._width() - len(names)))

    def _width(self) -> int:
        return max(max(row.cells) + 1 for row in self.rows)

    def _from_first_row(self, names: Sequence[str]) -> Layout:
        """The layout with the names that the user gave. The first row is still skipped if it is a header."""
        first, *others = self.rows
        layout = self._recognise(first.line, names)
        if "rating" in layout.roles:
            cell = first.cells.get(layout.roles["rating"])
            is_header = not is_missing(cell) and not _is_number(cell or "")
        else:
            is_header = any(
                _stem(cell) in " ".join(self.kind.names.values()).split() for cell in first.cells.values()
            ) or any(
                others and not _is_number(cell) and all(_is_number(row.cells.get(column, "")) for row in others)
                for column, cell in first.cells.items()
            )
        if not is_header:
            return layout
        return self._recognise(first.line + first.height, names if any(names) else _cells(first))

    def _without_header(self, best: Layout) -> Layout:
        first, width = self.rows[0], self._width()
        if self.given:
            return self._from_first_row([""] * width) if all(map(str.isdigit, self.given.values())) else best
        joined = (self.table.separator or "").join(_cells(first))
        for export in self.kind.exports:
            if export.header and re.fullmatch(export.first_row, joined):
                return self._recognise(first.line, export.header, export)
        # The usual order is user, item, rating and time; any other is not guessed.
        roles, cells = [*self.needed, "time"], _cells(first)
        if self.kind is not RATINGS or len(best.roles) > 1 or len(cells) < len(self.needed) or len(cells) > len(roles):
            return best
        if self.options.kind:
            return best
        if not _is_number(cells[len(self.needed) - 1]) or (len(cells) == len(roles) and not _is_time(cells[-1])):
            return best
        # A later row may have a time where the first has none. The 5 of a decimal `4,5` does not count as one.
        timed = any(_is_time(row.cells.get(len(self.needed), "")) for row in self.rows)
        # A short row above the first whole one is reported as bad if it has a rating, and otherwise is a heading.
        start = next(row.line for row in self.table.head if _is_number(row.cells.get(len(self.needed) - 1, "")))
        return replace(self._recognise(start, roles if timed else self.needed), has_header=False)

    def _checked(self, layout: Layout) -> Layout:
        table, flag = self.table, self.options.flag
        if lacking := self._missing_roles(layout):
            names = layout.names if len(layout.roles) > 1 or not self.rows or table.names else _cells(self.rows[0])
            found = ", ".join(map(quoted, names[:40])) or "nothing"
            hint = f"Name the columns with {flag('columns', self.kind.example)}; a number counts from the left."
            if lacking == ["rating"]:
                hint = f"If its rows are purchases or views, say so as in {flag('kind', 'consumed')}. {hint}"
            if lacking == ["user"]:
                hint = f"If these are one person's ratings, say whose with {flag('user', 'ID')}. {hint}"
            raise UnrecognisedTable(
                f"{table.name} has no column for the {' or the '.join(lacking)}. Found: {found}. {hint}"
            )
        if layout.export and layout.export.refusal:
            raise UnrecognisedTable(f"{table.name} cannot be used, since {layout.export.refusal}.")
        if len(set(layout.roles.values())) < len(layout.roles):
            raise Invalid(f"{flag('columns')} gives one column two roles.")
        if self.options.user is not None and "user" in layout.roles:
            name = quoted(layout.names[layout.roles["user"]])
            raise Invalid(f"{table.name} names its users in the column {name}, so leave out {flag('user')}.")
        for role, column in layout.roles.items():
            name = layout.names[column]
            rivals = [other for other in layout.names if _stem(other) == _stem(name)]
            if (
                role not in self.given
                and name
                and (rivals.count(name) > 1 or (len(rivals) > 1 and name not in _OWN_NAMES))
            ):
                raise Invalid(
                    f"{table.name} has more than one column like {quoted(name)}. "
                    f"Choose one by its number, as in {flag('columns', f'{role}={column + 1}')}."
                )
        return layout


_OWN_NAMES = frozenset({"user_id", "item_id", "rating", "rated_at", "interaction", "title", "hidden"})
"""The column names that Priorly exports. They win over names that only resemble them."""


def _export_of(names: Sequence[str], kind: TableKind) -> KnownExport | None:
    if "item_id" in names:
        return None
    present = set(map(normalise_name, names))
    for export in kind.exports:
        marks = [*export.marks, *(export.roles[role] for role in kind.needed if role in export.roles)]
        if not export.header and present.issuperset(map(normalise_name, marks)):
            return export
    return None
