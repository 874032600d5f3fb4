"""Import and export users' features: a column of ids, and every other column as a feature."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from typing import IO, Any, NamedTuple

import polars as pl
from pydantic_core import to_json

from priorly.model.data import FeatureType
from priorly.model.data.features import Value
from priorly.model.data.ids import check_id
from priorly.model.data.text import quoted
from priorly.service import limits
from priorly.service.errors import Invalid
from priorly.service.files.bad_rows import counted
from priorly.service.files.cells.text import unescape_cell
from priorly.service.files.formats import open_tables
from priorly.service.files.formats.archives import SourceFile, open_sources
from priorly.service.files.formats.reader import TableReader, as_text
from priorly.service.files.importing import transaction
from priorly.service.files.items.features import FeatureColumn, split_type
from priorly.service.files.layouts.names import USER_IDS, is_among
from priorly.service.files.options import ImportOptions
from priorly.service.files.writers import PARQUET_TYPES, to_cell, write_table
from priorly.service.schemas.files import Format, UsersImported
from priorly.service.schemas.values import check_feature_name
from priorly.service.store import deletions, user_features, users
from priorly.service.store.database import Database


class ParsedUsers(NamedTuple):
    id_header: str
    changes: dict[str, dict[str, Value | None]]
    """The good rows, by user."""
    kinds: dict[str, FeatureType]
    faults: list[str]
    """A sentence for each bad row."""


def import_users(database: Database, file: IO[bytes], name: str, options: ImportOptions) -> UsersImported:
    """Merge the file's features into its users'. A blank cell removes one. Of two rows of a user, the later wins."""
    with database.reading() as connection:
        stored_kinds = user_features.kinds(connection)
    with open_sources(file, name) as sources:
        _, changes, kinds, faults = read_users(tables_of(sources, options), name, options, stored_kinds)
    if faults and not (options.skip_bad and changes):
        shown = "".join(f"\n  {fault}" for fault in faults[: limits.FAULTS_SHOWN])
        raise Invalid(
            f"{name} has {counted(len(faults), 'bad row')}, so nothing was stored.{shown}\n"
            f"Mend the file, or leave such rows out with {options.flag('skip_bad')}."
        )
    with transaction(database, options) as connection:
        ended = set() if options.restore else set(deletions.endings(connection, list(changes)))
        ended -= users.ids_of(connection, list(ended)).keys()
        changes = {user: given for user, given in changes.items() if user not in ended}
        created, updated = user_features.write(connection, changes, first_kinds=kinds)
    return UsersImported(
        created=created,
        updated=updated,
        unchanged=len(changes) - created - updated,
        skipped=len(ended) + len(faults),
        deleted=len(ended),
        bad=len(faults),
        bad_rows=faults[: limits.FAULTS_SHOWN],
        features=kinds,
        dry_run=options.dry_run,
    )


def tables_of(sources: Sequence[SourceFile], options: ImportOptions) -> list[TableReader]:
    """Those that are not empty, or the one that the user named."""
    tables = (table for source in sources for table in open_tables(source.open(), source.name, options))
    return [table for table in tables if table.head and options.part in (None, table.sheet, table.name)]


def read_users(
    tables: Sequence[TableReader],
    file_name: str,
    options: ImportOptions,
    stored_kinds: Mapping[str, FeatureType],
    most: int | None = None,
) -> ParsedUsers:
    """Read all rows of the only table, or the first `most`."""
    if len(tables) != 1:
        raise Invalid(
            f"{file_name} must hold one table of users, not {len(tables)}: name it with {options.flag('part')}."
        )
    [table] = tables
    columns, exact, faults = _columns(table, most)
    id_header = _id_header(list(columns), table, options)
    lines = sorted({line for cells in columns.values() for line in cells})

    def convert(cells: Mapping[int, Any], read: Callable[[Any], Any], name: str) -> Iterator[tuple[int, Any]]:
        for line, cell in cells.items():
            try:
                yield line, read(cell)
            except ValueError as error:
                faults.setdefault(line, f"in {quoted(name)}, {error}")

    ids = dict(
        convert(dict.fromkeys(lines) | columns.pop(id_header), lambda cell: check_id(as_text(cell) or ""), id_header)
    )
    rows: dict[int, dict[str, Value | None]] = {line: {} for line in ids}
    kinds, stated = {}, options.feature_types()
    for header, cells in columns.items():
        name, kind = (header, None) if header in exact else split_type(header)
        try:
            check_feature_name(name)
        except ValueError as error:
            raise Invalid(f"{table.name}: {error}.") from None
        column = FeatureColumn(
            name,
            list(cells.values()),
            stored_kinds.get(name) or stated.get(name) or kind,
            options,
            typed=table.names is not None,
            exact=header in exact or kind is not None,
            separator=table.separator,
        )
        kinds[name] = column.kind
        for line, value in convert(cells, column.read, name):
            rows.get(line, {})[name] = value
    changes: dict[str, dict[str, Value | None]] = defaultdict(dict)
    for line, user in ids.items():
        if line not in faults:
            changes[user] |= rows[line]
    return ParsedUsers(id_header, changes, kinds, [f"{table.unit} {line}: {faults[line]}" for line in sorted(faults)])


def _columns(table: TableReader, most: int | None) -> tuple[dict[str, dict[int, Any]], set[str], dict[int, str]]:
    """The cells by header and line, the headers that came within an object `features`, and the faulty lines."""
    first, is_text = table.head[0], table.names is None
    names = table.names or [first.cells.get(column) or "" for column in range(max(first.cells, default=0) + 1)]
    columns: dict[str, dict[int, Any]] = defaultdict(dict)
    exact, faults = set[str](), {}
    for row in islice(table.rows(first.line + first.height if is_text else first.line, len(names)), most):
        if row.fault:
            faults[row.line] = row.fault
        elif any(cell not in (None, "") for cell in row.cells.values()):
            for column, cell in row.cells.items():
                if not (header := names[column] if column < len(names) else ""):
                    continue
                if header == "features" and isinstance(cell, dict):
                    exact.update(cell)
                    for name, value in cell.items():
                        columns[name][row.line] = value
                else:
                    columns[header][row.line] = (unescape_cell(cell or "") or None) if is_text else cell
    return columns, exact, faults


def _id_header(headers: list[str], table: TableReader, options: ImportOptions) -> str:
    if not headers:
        raise Invalid(f"{table.name} has no row of a user.")
    if options.columns:
        found = [header for header in headers if options.columns == f"user={header}"]
    else:
        found = [header for usual in ("userid", USER_IDS, "user id") for header in headers if is_among(header, usual)]
    if not found:
        raise Invalid(
            f"Name the column of {table.name} that has the users' ids with {options.flag('columns', 'user=NAME')}. "
            f"It has {', '.join(map(quoted, headers[:20]))}."
        )
    return found[0]


def export_users(database: Database, format: Format) -> Iterator[bytes]:
    """In a table, each header states its feature's type, as in `age:number`."""
    with database.snapshot() as connection:
        pieces = user_features.scan(connection)
        if format is Format.JSONL:
            for piece in pieces:
                yield b"".join(to_json({"user_id": user, "features": held}) + b"\n" for user, held in piece)
            return
        kinds = user_features.kinds(connection)
        types = {
            f"{name}:{kind}": PARQUET_TYPES[kind] if format is Format.PARQUET else pl.String()
            for name, kind in kinds.items()
        }
        schema = pl.Schema({"user_id": pl.String()} | types)
        rows = (
            [[to_cell(value, format) for value in (user, *map(held.get, kinds))] for user, held in piece]
            for piece in pieces
        )
        yield from write_table((pl.DataFrame(piece, schema, orient="row") for piece in rows), schema, format)
