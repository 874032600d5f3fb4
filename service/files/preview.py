"""What a file holds, and how each of its columns would be read. Only its first rows are read, and nothing is stored."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import IO, NamedTuple

from priorly.model.data import FeatureType
from priorly.service.errors import Invalid
from priorly.service.files import limits, user_files
from priorly.service.files.cells.text import unescape_cell
from priorly.service.files.formats.archives import SourceFile, open_sources
from priorly.service.files.formats.reader import TableReader
from priorly.service.files.items.columns import collect_cells
from priorly.service.files.items.features import split_type
from priorly.service.files.items.reading import read_items
from priorly.service.files.layouts import names
from priorly.service.files.layouts.finder import nearest_layout
from priorly.service.files.layouts.header import Header
from priorly.service.files.layouts.layout import Layout
from priorly.service.files.layouts.names import is_among, normalise_name
from priorly.service.files.layouts.recognition import EVENTS, ITEMS, USERS, TableKind
from priorly.service.files.layouts.selection import candidate_tables, part_names, select_table
from priorly.service.files.options import ImportOptions
from priorly.service.schemas.files import Contents, FilePreview, PreviewColumn
from priorly.service.store import features, user_features
from priorly.service.store.database import Database


class _Attempt(NamedTuple):
    """A reading of a file. With a `problem`, it is the nearest that was found, and an import would be refused."""

    table: TableReader
    layout: Layout
    problem: str | None = None
    kinds: Mapping[str, FeatureType] = {}


def preview(
    contents: Contents | None, database: Database, file: IO[bytes], name: str, options: ImportOptions
) -> FilePreview:
    """`contents` is told from the columns, unless it is given."""
    with open_sources(file, name) as sources:
        contents = contents or _tell_contents(sources, name, options)
        if contents is Contents.USERS:
            attempt = _with_features(database, sources, name, USERS, options)
        elif contents is Contents.ITEMS:
            attempt = _with_features(database, sources, name, ITEMS, options)
        else:
            attempt = _attempt(sources, name, EVENTS, options)
        return _shown(contents, attempt, part_names(sources, name, options))


def _attempt(sources: Sequence[SourceFile], name: str, kind: TableKind, options: ImportOptions) -> _Attempt:
    try:
        return _Attempt(*select_table(sources, name, kind, options))
    except Invalid as error:
        if not (tables := [table for table in candidate_tables(sources, name, kind, options) if table.head]):
            raise
        table = max(tables, key=lambda table: len(table.head))
        return _Attempt(table, nearest_layout(table, kind, options), str(error))


def _tell_contents(sources: Sequence[SourceFile], name: str, options: ImportOptions) -> Contents:
    events = _attempt(sources, name, EVENTS, options)
    roles, export = events.layout.roles, events.layout.export
    are_interactions = options.kind or ("rating" not in roles and "item" in roles)
    as_events = Contents.INTERACTIONS if are_interactions else Contents.RATINGS
    if not events.problem or export:
        return as_events
    if _describes_people(events.layout):
        return Contents.USERS
    # Ids may be given for a role that items do not have, and then the file is not meant as items.
    with suppress(Invalid):
        _, items = select_table(sources, name, ITEMS, options)
        if items.export or "title" in items.roles or not {"user", "rating"} & roles.keys():
            return Contents.ITEMS
    return as_events


def _describes_people(layout: Layout) -> bool:
    """Whether it has a row for each person, and names no item."""
    header = layout.header
    if header.usual(names.ITEM_IDS, names.ITEM_NOUNS, names.TITLES) or "rating" in layout.roles:
        return False
    if is_among(layout.name_of("user"), names.USER_IDS, names.LOGINS, names.EMAILS):
        ids = header.sample(layout.roles["user"])
        return len(set(ids)) == len(ids) or "item" not in layout.roles
    return bool(header.usual(names.PERSONAL))


def _with_features(
    database: Database, sources: Sequence[SourceFile], name: str, kind: TableKind, options: ImportOptions
) -> _Attempt:
    """A reading of items or of users."""
    table, layout, problem, _ = attempt = _attempt(sources, name, kind, options)
    if problem:
        return attempt
    with database.reading() as connection:
        of_items, of_users = features.every(connection), user_features.kinds(connection)
    try:
        cells = collect_cells(table, layout, lambda done: None, most=limits.TYPED_ROWS)
        if kind is USERS:
            return attempt._replace(kinds=user_files.read_users(layout, cells, options, of_users).kinds)
        return attempt._replace(kinds=read_items(layout, cells, options, of_items).features.kinds)
    except Invalid as error:
        return attempt._replace(problem=str(error))


def _key(header: Header, column: int) -> str:
    """How the option `columns` can name a column."""
    name = header.names[column]
    is_plain = name and name == name.strip() and "," not in name and not name.isdecimal()
    return name if is_plain and header.names.count(name) == 1 else str(column + 1)


def _shown(contents: Contents, attempt: _Attempt, parts: Sequence[str]) -> FilePreview:
    table, layout, problem, kinds = attempt
    rows = layout.header.rows[: limits.PREVIEW_ROWS]
    width = max([len(layout.names), *(column + 1 for row in rows for column in row)])
    header = Header(table, layout.start, [*(layout.names if layout.has_header else ()), *[""] * width][:width])
    roles = dict.fromkeys(dict(layout.statuses), "status")
    roles |= {column: role for role, columns in layout.columns.items() for column in columns}
    spelled = {normalise_name(name): name for name in kinds}

    def described(column: int) -> PreviewColumn:
        name = header.names[column]
        feature = None if column in roles else spelled.get(normalise_name(split_type(name)[0]))
        role = "feature" if feature else roles.get(column)
        return PreviewColumn(name=name or None, key=_key(header, column), role=role, feature=feature)

    def text(cell: str | None) -> str | None:
        return cell and ((unescape_cell(cell) or "") if table.names is None else cell)[: limits.PREVIEW_CHARACTERS]

    return FilePreview(
        contents=contents,
        source=layout.export.name if layout.export else None,
        parts=list(parts),
        columns=list(map(described, range(width))),
        rows=[[text(row.get(column)) for column in range(width)] for row in rows],
        features=dict(kinds),
        problem=problem,
    )
