"""Which of the files of a zip, or of the sheets of a workbook, to read."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from priorly.model.data.text import quoted
from priorly.service.errors import Invalid
from priorly.service.files.formats import open_tables
from priorly.service.files.formats.archives import SourceFile
from priorly.service.files.formats.reader import TableReader
from priorly.service.files.layouts.finder import find_layout
from priorly.service.files.layouts.layout import Layout, UnrecognisedTable
from priorly.service.files.layouts.order_lines import with_order_lines
from priorly.service.files.layouts.recognition import EVENTS, TableKind
from priorly.service.files.layouts.wide import WideTable
from priorly.service.files.options import ImportOptions

_PARTS_TRIED = 20


def usually_named(names: Sequence[str], kind: TableKind) -> list[str]:
    """The parts with a usual name for that kind, in the top-most folder: Letterboxd also has deleted/ratings.csv."""
    paths = {name: PurePosixPath(name.lower()) for name in names}
    usual = [
        name for name, path in paths.items() if {path.name, path.name.partition(".")[0], path.suffix} & set(kind.files)
    ]
    depth = min((len(paths[name].parts) for name in usual), default=0)
    return [name for name in usual if len(paths[name].parts) == depth]


def _is_zip(sources: Sequence[SourceFile]) -> bool:
    return not sources or sources[0].in_zip


def part_names(sources: Sequence[SourceFile], name: str, options: ImportOptions) -> list[str]:
    """The files of a zip, or the sheets of a workbook. Any other file has none."""
    if _is_zip(sources):
        return [source.name for source in sources]
    return [table.sheet for table in open_tables(sources[0].open(), name, options) if table.sheet is not None]


def candidate_tables(
    sources: Sequence[SourceFile], name: str, kind: TableKind, options: ImportOptions
) -> list[TableReader]:
    """The part that the user named, or else those with a usual name, or else all."""
    if _is_zip(sources):
        chosen = _candidate_parts(names := [source.name for source in sources], name, kind, options)
        if len(chosen) > _PARTS_TRIED:
            raise _no_single_part(name, names, kind, options)
        parts = (source for source in sources if source.name in chosen)
        return [table for source in parts for table in open_tables(source.open(), source.name, options)]
    tables = open_tables(sources[0].open(), name, options)
    if names := [table.sheet for table in tables if table.sheet is not None]:
        chosen = _candidate_parts(names, name, kind, options)
        return [table for table in tables if table.sheet in chosen]
    return tables


def select_table(
    sources: Sequence[SourceFile], name: str, kind: TableKind, options: ImportOptions
) -> tuple[TableReader, Layout]:
    found, errors = [], []
    for table in candidate_tables(sources, name, kind, options):
        try:
            found.append(_laid_out(table, kind, options))
        except UnrecognisedTable as error:
            errors.append((len(table.head), error))
    if len(found) == 1:
        return found[0]
    if errors and not found:
        raise max(errors, key=lambda pair: pair[0])[1]
    raise _no_single_part(name, [table.sheet or table.name for table, _ in found], kind, options)


def _laid_out(table: TableReader, kind: TableKind, options: ImportOptions) -> tuple[TableReader, Layout]:
    if kind is EVENTS and options.wide:
        return (wide := WideTable(table, options)), wide.layout
    if kind is EVENTS:
        table = with_order_lines(table)
    return table, find_layout(table, kind, options)


def _candidate_parts(names: Sequence[str], name: str, kind: TableKind, options: ImportOptions) -> Sequence[str]:
    if options.part is None:
        return usually_named(names, kind) or names
    if options.part in names:
        return [options.part]
    if chosen := [part for part in names if PurePosixPath(part.lower()).name == options.part.lower()]:
        return chosen
    raise Invalid(f"{name} has no part {quoted(options.part)}. It has: {_listed(names)}.")


def _no_single_part(name: str, parts: Sequence[str], kind: TableKind, options: ImportOptions) -> Invalid:
    if not parts:
        return Invalid(f"{name} holds no table.")
    return Invalid(
        f"{name} has several parts that may hold {kind.noun}: {_listed(parts)}. "
        f"Choose one with {options.flag('part', 'NAME')}."
    )


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(quoted, names[:_PARTS_TRIED])) + (", ..." if len(names) > _PARTS_TRIED else "")
