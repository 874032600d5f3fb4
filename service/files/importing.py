"""Import a file: read and check all of it with no lock held, then store it in one transaction."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from typing import IO, TypeAlias

from sqlalchemy import Connection

from priorly.model.data import Scale
from priorly.service.errors import Invalid
from priorly.service.files.catalogue import ParsedItems, read_items
from priorly.service.files.formats.reader import TableReader
from priorly.service.files.item_cells import collect_cells
from priorly.service.files.layout import ITEMS, RATINGS, Layout, find_layout
from priorly.service.files.options import ImportOptions
from priorly.service.files.ratings import ParsedRatings, read_ratings
from priorly.service.files.sources import Source, open_sources
from priorly.service.files.table_selection import select_table, usually_named
from priorly.service.schemas.files import ItemsImported, RatingsImported, Stored
from priorly.service.store import events, features, items, local_times, state
from priorly.service.store.database import Database
from priorly.service.store.deletion_filter import DeletionFilter
from priorly.service.store.features import FeatureRow

Progress: TypeAlias = Callable[[str, float], None]
"""Called with the stage, and the fraction of it that is done."""


def _ignore_progress(stage: str, fraction: float) -> None:
    pass


class _RolledBack(Exception):
    pass


@contextmanager
def _transaction(database: Database, options: ImportOptions, *, alone: bool = False) -> Iterator[Connection]:
    """A dry run writes and rolls back, so that its counts and refusals are those of the real one."""
    with suppress(_RolledBack), database.writing(alone=alone) as connection:
        yield connection
        if options.dry_run:
            raise _RolledBack


def read_ratings_file(
    file: IO[bytes], name: str, options: ImportOptions, scale: Scale, now: float, advance: Callable[[float], None]
) -> ParsedRatings:
    """Read and check ratings, without storing them."""
    with open_sources(file, name) as sources:
        return _read_ratings(sources, name, options, scale, now, advance)[2]


def _read_ratings(
    sources: Sequence[Source],
    name: str,
    options: ImportOptions,
    scale: Scale,
    now: float,
    advance: Callable[[float], None],
) -> tuple[TableReader, Layout, ParsedRatings]:
    table, layout = select_table(sources, name, RATINGS, options)
    parsed = read_ratings(table, layout, options, scale, now, advance)
    # A key that first appears far down a JSON file may be one of those that matter.
    if (final := find_layout(table, RATINGS, options)).roles != layout.roles:
        parsed = read_ratings(table, final, options, scale, now, advance)
    parsed.bad_rows.refuse_unless_skipped(options, len(parsed.ratings) + len(parsed.interactions))
    parsed.notes.extend([*table.notes, *final.notes(options)])
    return table, final, parsed


def import_ratings(
    database: Database, file: IO[bytes], name: str, options: ImportOptions, progress: Progress = _ignore_progress
) -> RatingsImported:
    with database.reading() as connection:
        stored_scale, now, stored_features = (
            state.get_scale(connection),
            state.now(connection),
            features.every(connection),
        )
    scale = options.new_scale() or stored_scale

    def advance(fraction: float) -> None:
        progress("reading", fraction)

    with open_sources(file, name) as sources:
        table, layout, parsed = _read_ratings(sources, name, options, scale, now, advance)
        catalogue = _accompanying_items(
            sources, table, layout, parsed.ratings.item_names, options, stored_features, advance
        )

    done, total = 0, len(parsed.ratings) + len(parsed.interactions)

    def stored(rows: int) -> None:
        nonlocal done
        progress("storing", (done := done + rows) / total)

    origin = events.Origin.RESTORE if options.restore else events.Origin.CLIENT
    progress("storing", 0)
    batches = parsed.ratings, parsed.interactions
    is_one_write = not catalogue and not all(map(len, batches))
    with (
        _transaction(database, options, alone=scale != stored_scale) as connection,
        nullcontext() if is_one_write else events.users_first(connection, *batches),
    ):
        if scale != stored_scale:
            state.set_scale(connection, scale)
        if catalogue and "title" in layout.roles and not options.restore:
            catalogue = _without_deleted(connection, catalogue, parsed.ratings)
        # Items go first, so that those which the ratings would create count as new.
        described = _store_items(connection, catalogue, options) if catalogue else None
        ratings = events.write_ratings(connection, parsed.ratings, origin=origin, advance=stored)
        interactions = events.write_interactions(connection, parsed.interactions, origin=origin, advance=stored)
        local_times.move_to_present(connection, parsed.ahead[0], now)
        warning = state.warning_on_scale(connection) if len(parsed.ratings) else None

    notes = [*parsed.notes, warning] if warning else parsed.notes
    if scale != stored_scale:
        notes.append(f"The scale {'would be' if options.dry_run else 'is now'} {scale.low:g} to {scale.high:g}.")
    repeated, deleted = ratings.repeated + interactions.repeated, ratings.deleted + interactions.deleted
    if deleted:
        notes.append(
            "Rows were left out since their rating, interaction, user or item was deleted after their time. "
            f"To store them all the same, use {options.flag('restore')}."
        )
    return RatingsImported(
        **_counts(ratings),
        skipped=parsed.unrated + repeated + deleted + parsed.bad_rows.count,
        unrated=parsed.unrated,
        deleted=deleted,
        repeated=repeated,
        bad=parsed.bad_rows.count,
        bad_rows=[fault.detail for fault in parsed.bad_rows.first()],
        interactions=Stored(**_counts(interactions)) if len(parsed.interactions) else None,
        items=described,
        notes=notes,
        dry_run=options.dry_run,
    )


def import_items(
    database: Database, file: IO[bytes], name: str, options: ImportOptions, progress: Progress = _ignore_progress
) -> ItemsImported:
    with database.reading() as connection:
        stored_features = features.every(connection)
    with open_sources(file, name) as sources:
        catalogue = _read_catalogue(
            sources, name, options, stored_features, lambda fraction: progress("reading", fraction)
        )
    if options.hide_missing and (catalogue.has_nameless_rows or not catalogue.named):
        cause = "has rows whose id cannot be read" if catalogue.named else "has no items"
        raise Invalid(f"{name} {cause}, so {options.flag('hide_missing')} could hide too much. Nothing was stored.")
    progress("storing", 0)
    with _transaction(database, options) as connection:
        summary = _store_items(connection, catalogue, options)
    return summary  # noqa: RET504 (a dry run leaves the block by an exception)


def _read_catalogue(
    sources: Sequence[Source],
    name: str,
    options: ImportOptions,
    stored_features: Mapping[str, FeatureRow],
    advance: Callable[[float], None],
) -> ParsedItems:
    table, layout = select_table(sources, name, ITEMS, options)
    item_cells = collect_cells(table, layout, advance)
    # Only now are all the keys of a JSON file known.
    layout = find_layout(table, ITEMS, options)
    catalogue = read_items(table, layout, item_cells, options, stored_features)
    catalogue.bad_rows.refuse_unless_skipped(options, len(catalogue.changes))
    catalogue.notes.extend([*table.notes, *layout.notes(options)])
    return catalogue


def _accompanying_items(
    sources: Sequence[Source],
    table: TableReader,
    layout: Layout,
    rated: Sequence[str],
    options: ImportOptions,
    stored_features: Mapping[str, FeatureRow],
    advance: Callable[[float], None],
) -> ParsedItems | None:
    """The items that come with ratings: the titles in a known export, or the item file of a zip."""
    if "title" in layout.roles:
        catalogue = read_items(
            table, layout, collect_cells(table, layout, advance, only=rated), options, stored_features
        )
        catalogue.bad_rows.refuse_unless_skipped(options, len(rated))
        return catalogue
    others = [source.name for source in sources if source.in_zip and source.name != table.name]
    if options.part is None and len(parts := usually_named(others, ITEMS)) == 1:
        return _read_catalogue(
            sources, parts[0], replace(options, part=parts[0], columns=None), stored_features, advance
        )
    return None


def _without_deleted(connection: Connection, catalogue: ParsedItems, ratings: events.Batch) -> ParsedItems:
    """Drop the titles of items whose ratings are all held back by deletions, so that no purged item comes back."""
    kept = set(DeletionFilter(ratings, are_ratings=True).apply(connection).batch.item_names)
    return replace(catalogue, changes=[change for change in catalogue.changes if change.name in kept])


def _store_items(connection: Connection, catalogue: ParsedItems, options: ImportOptions) -> ItemsImported:
    outcome = items.write(
        connection, catalogue.changes, show_missing=options.hide_missing, kinds=catalogue.kinds, chosen=catalogue.chosen
    )
    repeated = len(catalogue.changes) - sum(_counts(outcome).values())
    return ItemsImported(
        **_counts(outcome),
        skipped=repeated + catalogue.bad_rows.count,
        repeated=repeated,
        bad=catalogue.bad_rows.count,
        bad_rows=[fault.detail for fault in catalogue.bad_rows.first()],
        hidden=items.hide_all_but(connection, catalogue.named) if options.hide_missing else 0,
        features={
            name: feature.kind.value for name, feature in features.every(connection).items() if name in catalogue.kinds
        },
        notes=catalogue.notes,
        dry_run=options.dry_run,
    )


def _counts(outcome: events.EventWriteResult | items.ItemWriteResult) -> dict[str, int]:
    return {"created": outcome.created, "updated": outcome.updated, "unchanged": outcome.unchanged}
