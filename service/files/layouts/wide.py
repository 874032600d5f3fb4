"""A sheet with a row for each person and a column for each item, or the other way round."""

from collections.abc import Iterator

from priorly.model.data.text import quoted
from priorly.service.files.cells.numbers import is_number
from priorly.service.files.cells.text import TOTALS, is_missing
from priorly.service.files.formats.reader import ReshapedTable, Row, TableReader
from priorly.service.files.layouts import names
from priorly.service.files.layouts.finder import named_columns, possible_headers
from priorly.service.files.layouts.header import Header
from priorly.service.files.layouts.layout import Layout, UnrecognisedTable
from priorly.service.files.layouts.recognition import EVENTS, recognise
from priorly.service.files.layouts.words import NO, normalise_word
from priorly.service.files.options import ImportOptions

_PEOPLE = f"{names.EVENT_ROLES['user']} name yourname fullname"
_UNTICKED = NO.split()


class WideTable(ReshapedTable):
    """Has a row for each filled cell: the name of its row, that of its column, its value, and its row's time."""

    def __init__(self, source: TableReader, options: ImportOptions) -> None:
        headers = possible_headers(source, 2)
        # Titles above the header are narrower than it is. Its first cell may be blank.
        widest = max((len(header.names) for header in headers), default=0)
        if not (header := next((header for header in headers if len(header.names) > widest / 2), None)):
            raise UnrecognisedTable(f"{source.name} has no row of names for {options.flag('wide')}.")
        self._is_ticked = options.kind is not None
        self._choose_columns(source, header, options)
        roles = ["item", "user"] if self._is_by_item else ["user", "item"]
        roles += ["amount" if self._is_ticked else "rating", "time"]
        super().__init__(source, header.start, header.names, roles)
        columns = {role: [column] for column, role in enumerate(roles) if role != "time" or self._time is not None}
        self.layout = Layout(Header(self, 1, roles), columns, named=frozenset(roles), own_note=self._note(header))

    def _choose_columns(self, source: TableReader, header: Header, options: ImportOptions) -> None:
        given = named_columns(EVENTS, options)
        named = {
            role: column for role, column in recognise(header, EVENTS, options, given).roles.items() if role in given
        }
        if unknown := [name for role, name in given.items() if name and role not in named]:
            raise UnrecognisedTable(f"{source.name} has no column {quoted(unknown[0])}.")
        times = header.usual("timestamp date time datetime zeitstempel submittedat")
        self._time = named.get("time") if "time" in given else next(iter(times), None)
        own = (column for column, name in enumerate(header.names) if name not in names.BAD_ROW_COLUMNS)
        first = next((column for column in own if column != self._time), 0)
        people, items = header.usual(_PEOPLE), header.usual(names.EVENT_ROLES["item"])
        self._is_by_item = "user" not in named and ("item" in named or (first in items and first not in people))
        if self._is_by_item:
            self._label = named.get("item", first)
        else:
            self._label = named.get("user", next((column for column in people if header.sample(column)), first))

        self._values, self._left_out = dict[int, str](), list[str]()
        described = {*people, *items, *header.usual(names.IDENTIFYING)} if self._is_by_item else set(people)
        for column, name in enumerate(header.names):
            sample = [text for text in header.sample(column) if not is_missing(text)]
            is_prose = sample and not self._is_ticked and not any(map(is_number, sample))
            if column in (self._label, self._time) or not (name or sample):
                continue
            if not name or is_prose or column in described or name.lower() in TOTALS or name in names.BAD_ROW_COLUMNS:
                self._left_out.append(quoted(name) if name else f"column {column + 1}")
            elif name in self._values.values():
                raise UnrecognisedTable(f"{source.name} has two columns named {quoted(name)}. Rename one.")
            else:
                self._values[column] = name

    def _note(self, header: Header) -> str:
        def describe(column: int) -> str:
            return quoted(header.names[column]) if header.names[column] else f"column {column + 1}"

        by_row, by_column = ("item", "a user") if self._is_by_item else ("user", "an item")
        time = "" if self._time is None else f"the time from {describe(self._time)}, "
        left_out = f" Left out: {', '.join(self._left_out[:10])}." if self._left_out else ""
        return (
            f"Read the {by_row} from {describe(self._label)}, {time}"
            f"and {by_column} from the name of each of {len(self._values):,} columns.{left_out}"
        )

    def rows(self, start: int, width: int) -> Iterator[Row]:
        seen = set[str | None]()
        for row in self.source_rows():
            label, time = self.text(row, self._label), self.text(row, self._time)
            cells = {name: text for column, name in self._values.items() if (text := self.text(row, column))}
            if row.fault:
                yield Row(row.line, {}, row.fault)
            elif label and label in seen and cells and not time:
                yield Row(row.line, {}, f"{quoted(label)} has an earlier row too: are they two, with one name?")
            elif (label or "").lower() not in TOTALS:
                seen.add(label)
                for name, text in cells.items():
                    if not self._is_ticked:
                        yield Row(row.line, {0: label, 1: name, 2: text, 3: time})
                    elif not is_missing(text) and normalise_word(text) not in _UNTICKED:
                        yield Row(row.line, {0: label, 1: name, 2: text if is_number(text) else None, 3: time})
