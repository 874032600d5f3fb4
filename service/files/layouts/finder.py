"""Find a table's header, or make one for a table that has none."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

from priorly.model.data.spelled_dates import CLOCK, read_day
from priorly.model.data.text import quoted
from priorly.service.errors import Invalid
from priorly.service.files.cells import numbers
from priorly.service.files.cells.numbers import is_number
from priorly.service.files.cells.text import is_missing, unescape_cell
from priorly.service.files.formats.reader import Row, TableReader
from priorly.service.files.layouts import refusals
from priorly.service.files.layouts.header import Header
from priorly.service.files.layouts.known_export import KnownExport
from priorly.service.files.layouts.layout import Layout
from priorly.service.files.layouts.names import is_among, normalise_name
from priorly.service.files.layouts.recognition import EVENTS, TableKind, recognise
from priorly.service.files.options import ImportOptions


def find_layout(table: TableReader, kind: TableKind, options: ImportOptions) -> Layout:
    return _LayoutFinder(table, kind, options).find()


def nearest_layout(table: TableReader, kind: TableKind, options: ImportOptions) -> Layout:
    """As much of a layout as can be found, though an import may refuse it."""
    finder = _LayoutFinder(table, kind, options)
    layout = finder.best()
    if not finder.missing_roles(layout) or (layout.names and not any(layout.names)):
        return layout
    header = finder.likeliest_header(layout)
    if table.names is None and not layout.roles and any(map(is_number, header.names)):
        return Layout(Header(table, finder.rows[0].line, [""] * len(header.names)), {}, has_header=False)
    return layout if header.start == layout.start else Layout(header, {})


def possible_headers(table: TableReader, least: int = 1) -> list[Header]:
    """The table's own names, or else each of its first rows that has at least so many cells."""
    if table.names is not None:
        return [Header(table, 1, list(table.names))]
    rows = (row for row in table.head if len(row.cells) >= least)
    return [Header(table, row.line + row.height, [unescape_cell(cell) or "" for cell in _cells(row)]) for row in rows]


def named_columns(kind: TableKind, options: ImportOptions) -> dict[str, str]:
    """What `--columns ROLE=NAME,...` says."""

    def role_of(word: str) -> str:
        for role, names in kind.roles.items():
            if normalise_name(word) in (role, *names.split()):
                return role
        flag = options.flag("columns", kind.example)
        raise Invalid(f"{quoted(word)} is not one of {', '.join(kind.roles)}: write {flag}.")

    pairs = (entry.partition("=") for entry in (options.columns or "").split(","))
    return {role_of(role.strip()): name.strip() for role, _, name in pairs} if "=" in (options.columns or "") else {}


def _cells(row: Row) -> list[str]:
    return [row.cells.get(column, "") for column in range(max(row.cells) + 1)]


def _is_time(text: str) -> bool:
    is_date = not all(map(math.isnan, read_day(re.sub(CLOCK, " ", text))))
    return is_date or min(numbers.read(text).values.values(), default=0) >= 1e7


def _heads_wide_sheet(row: Row) -> bool:
    """Whether it is a row of names with a blank corner."""
    last = _cells(row)[-1]
    return len(row.cells) > 1 and 0 not in row.cells and not is_number(last) and not _is_time(last)


class _LayoutFinder:
    def __init__(self, table: TableReader, kind: TableKind, options: ImportOptions) -> None:
        self.table, self.kind, self.options = table, kind, options
        supplied = {"user": options.user is not None, "rating": options.kind is not None}
        self.roles = [role for role in kind.roles if not supplied.get(role)]
        self.needed = [role for role in kind.needed if role in self.roles]
        self.given = named_columns(kind, options)
        is_listed = options.columns and not self.given
        self.listed = [entry.strip() for entry in (options.columns or "").split(",")] if is_listed else []
        # Titles and notes above a table have fewer cells than its rows. A comment may be the header, but is no data.
        least = min(max((len(row.cells) for row in table.head), default=0), max(len(self.needed), 2))
        self.headers = possible_headers(table, least)
        rows = (row for row in table.head if len(row.cells) >= least)
        self.rows = [row for row in rows if not next(iter(row.cells.values())).startswith("# ")]

    def best(self) -> Layout:
        return self._from_listed_columns() if self.listed else self._from_best_header()

    def find(self) -> Layout:
        layout = self.best()
        if self.kind is not EVENTS and not self.listed:
            refusals.check_is_of_its_kind(self.table, layout, self.kind, self.options)
        if lacking := self.missing_roles(layout):
            header = self.likeliest_header(layout)
            raise refusals.lacking_columns(self.table, header, layout, self.kind, lacking, self.options)
        refusals.check_layout(self.table, layout, self.kind, self.options)
        return layout

    def likeliest_header(self, layout: Layout) -> Header:
        """Of a layout that lacks columns. One known name may be chance, so then it is the first whole row."""
        if len(layout.roles) >= 2 or not self.rows or self.table.names is not None:
            return layout.header
        row = next(row for row in self.table.head if row is self.rows[0] or _heads_wide_sheet(row))
        return Header(self.table, row.line + row.height, _cells(row))

    def _recognise(self, start: int, names: Sequence[str], export: KnownExport | None = None) -> Layout:
        return recognise(Header(self.table, start, names), self.kind, self.options, self.given, export)

    def missing_roles(self, layout: Layout) -> list[str]:
        needed = [role for role in self.needed if role != "rating" or not {"interaction", "order"} & {*layout.roles}]
        named = [role for role, name in self.given.items() if name and not (role == "status" and layout.statuses)]
        return [role for role in dict.fromkeys(needed + named) if role not in layout.roles]

    def _from_best_header(self) -> Layout:
        # A row of numbers alone can be a header only to columns that the user named.
        headers = (header for header in self.headers if self.given or not all(map(is_number, header.names)))
        layouts = (recognise(header, self.kind, self.options, self.given) for header in headers)
        best = max(
            layouts,
            key=lambda layout: (not self.missing_roles(layout), len(layout.roles)),
            default=Layout(Header(self.table, 1, []), {}),
        )
        # Columns that were found by their numbers alone say nothing of a header.
        only_numbered = all(self.given.get(role, "").isdigit() for role in best.roles)
        if self.table.names is None and self.rows and (self.missing_roles(best) or only_numbered):
            return self._without_header(best) or best
        return best

    def _from_listed_columns(self) -> Layout:
        """`--columns a,b,c`: the header's names for each role in turn, or else a name for each column in turn."""
        for header in self.headers:
            if all(header.find(entry) is not None for entry in self.listed):
                if self.missing_roles(self._recognise(header.start, self.listed)):
                    self.given = dict(zip(self.roles, self.listed, strict=False))
                    return self._recognise(header.start, header.names)
                break
        names = ["" if entry in ("-", "_") else entry for entry in self.listed]
        if self.table.names is not None or not self.rows:
            return self._recognise(1, names[: len(self.table.names or ())])
        return self._from_first_row(names + [""] * (self._width() - len(names)))

    def _width(self) -> int:
        return max(max(row.cells) + 1 for row in self.rows)

    def _has_usual_name(self, row: Row) -> bool:
        kinds = self.kind.roles.get("interaction", "")
        usual = [names for names in self.kind.roles.values() if names != kinds]
        return any(is_among(cell, *usual) for cell in row.cells.values())

    def _from_first_row(self, names: Sequence[str]) -> Layout:
        """The layout with the names that the user gave. The first row is still skipped if it is a header."""
        first, *others = self.rows
        layout = self._recognise(first.line, names)
        if "rating" in layout.roles:
            cell = first.cells.get(layout.roles["rating"])
            is_header = not is_missing(cell) and not is_number(cell or "")
        else:
            is_header = self._has_usual_name(first) or any(
                others and not is_number(cell) and all(is_number(row.cells.get(column, "")) for row in others)
                for column, cell in first.cells.items()
            )
        if not is_header:
            return layout
        return self._recognise(first.line + first.height, names if any(names) else _cells(first))

    def _without_header(self, best: Layout) -> Layout | None:
        first = self.rows[0]
        if self.given:
            return self._from_first_row([""] * self._width()) if all(map(str.isdigit, self.given.values())) else None
        joined = (self.table.separator or "").join(_cells(first))
        for export in self.kind.exports:
            if export.header and re.fullmatch(export.first_row, joined):
                return replace(self._recognise(first.line, export.header, export), has_header=False)
        if self.kind is not EVENTS or len(best.roles) > 1:
            return None
        if any(_heads_wide_sheet(row) for row in self.table.head if row.line <= first.line):
            return None
        layout = self._log_without_header() if self.options.kind else self._ratings_without_header()
        return layout and replace(layout, has_header=False)

    def _ratings_without_header(self) -> Layout | None:
        """The usual order is user, item, rating and time. Any other is not guessed."""
        cells, rating = _cells(self.rows[0]), len(self.needed) - 1
        if len(cells) - rating not in (1, 2) or not is_number(cells[rating]) or _is_time(cells[rating]):
            return None
        if len(cells) > rating + 1 and not _is_time(cells[-1]):
            return None
        # A later row may have a time where the first has none. The 5 of a decimal `4,5` does not count as one.
        timed = any(_is_time(row.cells.get(rating + 1, "")) for row in self.rows)
        # A short row above the first whole one is reported as bad if it has a rating, and otherwise is a heading.
        start = next(row.line for row in self.table.head if is_number(row.cells.get(rating, "")))
        return self._recognise(start, self.needed + ["time"] * timed)

    def _log_without_header(self) -> Layout | None:
        """User and item, then perhaps an amount, then perhaps a time."""
        first = self.rows[0]
        if self._has_usual_name(first) or not any(character.isdigit() for character in "".join(_cells(first))):
            return None
        samples = (
            next((row.cells[column] for row in self.rows if column in row.cells), "")
            for column in range(len(self.needed), self._width())
        )
        rest = ["time" if _is_time(cell) else "amount" if is_number(cell) else "" for cell in samples]
        is_usual = rest in ([], ["time"], ["amount"], ["amount", "time"])
        return self._recognise(first.line, self.needed + rest) if is_usual else None
