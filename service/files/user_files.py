"""Import users' features: a column of ids, and every other column as a feature, read as an item's is."""

from collections.abc import Mapping
from itertools import compress
from typing import IO, NamedTuple

from priorly.model.data import FeatureType
from priorly.model.data.features import Value
from priorly.service.files.bad_rows import BadRows
from priorly.service.files.cells.text import notes_on_ids
from priorly.service.files.formats.archives import open_sources
from priorly.service.files.importing import Progress, ignore_progress, transaction
from priorly.service.files.items.columns import ItemCells, check_for_totals, collect_table, read_ids
from priorly.service.files.items.feature_columns import FeatureFinder
from priorly.service.files.items.feature_values import FeatureValues
from priorly.service.files.items.variants import ProductRows
from priorly.service.files.layouts.layout import Layout
from priorly.service.files.layouts.recognition import USERS
from priorly.service.files.options import ImportOptions
from priorly.service.schemas.files import UsersImported
from priorly.service.store import deletions, user_features, users
from priorly.service.store.database import Database
from priorly.service.store.features import FeatureRow, TypedBy


class ParsedUsers(NamedTuple):
    features: dict[str, dict[str, Value | None]]
    kinds: dict[str, FeatureType]
    bad_rows: BadRows
    notes: list[str]


def import_users(
    database: Database, file: IO[bytes], name: str, options: ImportOptions, progress: Progress = ignore_progress
) -> UsersImported:
    """Merge the file's features into its users'. One that is blank in all of a user's rows is removed."""
    with database.reading() as connection:
        stored_kinds = user_features.kinds(connection)
    with open_sources(file, name) as sources:
        parsed = read_users(*collect_table(sources, name, USERS, options), options, stored_kinds)
        parsed.bad_rows.refuse_unless_skipped(len(parsed.features))
    progress("storing", 0)
    with transaction(database, options) as connection:
        ended = set() if options.restore else set(deletions.endings(connection, list(parsed.features)))
        ended -= users.ids_of(connection, list(ended)).keys()
        changes = {user: given for user, given in parsed.features.items() if user not in ended}
        created, updated = user_features.write(connection, changes, first_kinds=parsed.kinds)
    return UsersImported(
        created=created,
        updated=updated,
        unchanged=len(changes) - created - updated,
        skipped=len(ended) + parsed.bad_rows.count,
        deleted=len(ended),
        bad=parsed.bad_rows.count,
        bad_rows=[fault.detail for fault in parsed.bad_rows.first()],
        features=parsed.kinds,
        notes=parsed.notes,
        dry_run=options.dry_run,
    )


def read_users(
    layout: Layout, cells: ItemCells, options: ImportOptions, stored_kinds: Mapping[str, FeatureType]
) -> ParsedUsers:
    bad_rows, notes = cells.bad_rows(layout, options), list[str]()
    written = dict.fromkeys(range(len(cells.lines))) | cells.first_filled(layout.columns["user"])
    # A shop's customer may have only a telephone number.
    if layout.is_shop and (nameless := sum(id_ is None for id_ in written.values())):
        written = {row: id_ for row, id_ in written.items() if id_ is not None}
        notes.append(f"Customers with no email address were left out: {nameless:,}.")
    ids = read_ids(written, bad_rows)
    if layout.holds_emails(layout.roles["user"]):
        ids = {row: id_.lower() for row, id_ in ids.items()}
    if not layout.header.is_own_of_users:
        check_for_totals(ids, bad_rows, "a user")
    rows = ProductRows(ids, layout, cells)

    finder = FeatureFinder(layout, cells, rows, options)
    stored = {name: FeatureRow(kind, typed_by=TypedBy.VALUES) for name, kind in stored_kinds.items()}
    features = FeatureValues(finder.find({}), stored, bad_rows, lambda name, kind: "remove it from every user")
    described = features.take(rows)
    good = dict(compress(zip(rows.first_rows, described, strict=True), rows.are_good(bad_rows, "user")))
    notes += [*finder.notes, *features.notes, *rows.notes("user"), *notes_on_ids(good, "user")]
    return ParsedUsers(good, features.kinds, bad_rows, [*notes, *cells.table.notes, layout.note()])
