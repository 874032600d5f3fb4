"""Import a file: read and check all of it with no lock held, then store it in one transaction."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import IO, TypeAlias

from sqlalchemy import Connection

from priorly.model.data import Scale
from priorly.service.errors import Invalid
from priorly.service.files.catalogue import ItemsRead, gather, read_items
from priorly.service.files.choosing import choose, usually_named
from priorly.service.files.formats.table import Table
from priorly.service.files.layout import ITEMS, RATINGS, Layout, find_layout
from priorly.service.files.options import Options
from priorly.service.files.ratings import RatingsRead, read_ratings
from priorly.service.files.sources import Source, open_sources
from priorly.service.schemas.files import ItemsImported, RatingsImported, Stored
from priorly.service.store import events, features, items, local_times, state
from priorly.service.store.database import Database
from priorly.service.store.features import Feature
from priorly.service.store.screening import Screen

Progress: TypeAlias = Callable[[str, float], None]
"""Told of the stage, and the fraction of it that is done."""


def _quiet(stage: str, fraction: float) -> None:
    pass


class _RolledBack(Exception):
    pass


@contextmanager
def _transaction(database: Database, options: Options, *, alone: bool = False) -> Iterator[Connection]:
    """A dry run writes and rolls back, so that its counts and refusals are those of the real one."""
    with suppress(_RolledBack), database.writing(alone=alone) as connection:
        yield connection
        if options.dry_run:
            raise _RolledBack


def read_ratings_file(
    file: IO[bytes], name: str, options: Options, scale: Scale, now: float, advance: Callable[[float], None]
) -> RatingsRead:
    """Read and check ratings, without storing them."""
    with open_sources(file, name) as sources:
        return _read_ratings(sources, name, options, scale, now, advance)[2]


def _read_ratings(
    sources: Sequence[Source], name: str, options: Options, scale: Scale, now: float, advance: Callable[[float], None]
) -> tuple[Table, Layout, RatingsRead]:
    table, layout = choose(sources, name, RATINGS, options)
    read = read_ratings(table, layout, options, scale, now, advance)
    # A key that first appears far down a JSON file may be one of those that matter.
    if (final := find_layout(table, RATINGS, options)).roles != layout.roles:
        read = read_ratings(table, final, options, scale, now, advance)
    read.faults.refuse_unless_skipped(options, len(read.ratings) + len(read.interactions))
    read.notes.extend([*table.notes, *final.notes(options)])
    return table, final, read


def import_ratings(
    database: Database, file: IO[bytes], name: str, options: Options, progress: Progress = _quiet
) -> RatingsImported:
    with database.reading() as connection:
        stored_scale, now, known = state.get_scale(connection), state.now(connection), features.known(connection)
    scale = options.new_scale() or stored_scale

    def advance(fraction: float) -> None:
        progress("reading", fraction)

    with open_sources(file, name) as sources:
        table, layout, read = _read_ratings(sources, name, options, scale, now, advance)
        catalogue = _items_beside(sources, table, layout, read.ratings.item_names, options, known, advance)

    done, total = 0, len(read.ratings) + len(read.interactions)

    def stored(rows: int) -> None:
        nonlocal done
        progress("storing", (done := done + rows) / total)

    origin = events.Origin.RESTORE if options.restore else events.Origin.CLIENT
    progress("storing", 0)
    with _transaction(database, options, alone=scale != stored_scale) as connection:
        if scale != stored_scale:
            state.set_scale(connection, scale)
        if catalogue and "title" in layout.roles and not options.restore:
            catalogue = _without_deleted(connection, catalogue, read.ratings)
        # Items go first, so that those which the ratings would create count as new.
        described = _store_items(connection, catalogue, options) if catalogue else None
        ratings = events.write_ratings(connection, read.ratings, origin=origin, advance=stored)
        interactions = events.write_interactions(connection, read.interactions, origin=origin, advance=stored)
        local_times.move_to_present(connection, *read.ahead, now)
        warning = state.warning_on_scale(connection) if len(read.ratings) else None

    notes = [*read.notes, warning] if warning else read.notes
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
        skipped=read.unrated + repeated + deleted + read.faults.count,
        unrated=read.unrated,
        deleted=deleted,
        repeated=repeated,
        bad=read.faults.count,
        bad_rows=[fault.detail for fault in read.faults.first()],
        interactions=Stored(**_counts(interactions)) if len(read.interactions) else None,
        items=described,
        notes=notes,
        dry_run=options.dry_run,
    )


def import_items(
    database: Database, file: IO[bytes], name: str, options: Options, progress: Progress = _quiet
) -> ItemsImported:
    with database.reading() as connection:
        known = features.known(connection)
    with open_sources(file, name) as sources:
        catalogue = _read_catalogue(sources, name, options, known, lambda fraction: progress("reading", fraction))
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
    options: Options,
    known: Mapping[str, Feature],
    advance: Callable[[float], None],
) -> ItemsRead:
    table, layout = choose(sources, name, ITEMS, options)
    sheet = gather(table, layout, advance)
    # Only now are all the keys of a JSON file known.
    layout = find_layout(table, ITEMS, options)
    catalogue = read_items(table, layout, sheet, options, known)
    catalogue.faults.refuse_unless_skipped(options, len(catalogue.changes))
    catalogue.notes.extend([*table.notes, *layout.notes(options)])
    return catalogue


def _items_beside(
    sources: Sequence[Source],
    table: Table,
    layout: Layout,
    rated: Sequence[str],
    options: Options,
    known: Mapping[str, Feature],
    advance: Callable[[float], None],
) -> ItemsRead | None:
    """The items that come with ratings: the titles in a known export, or the item file of a zip."""
    if "title" in layout.roles:
        catalogue = read_items(table, layout, gather(table, layout, advance, only=rated), options, known)
        catalogue.faults.refuse_unless_skipped(options, len(rated))
        return catalogue
    others = [source.name for source in sources if source.in_zip and source.name != table.name]
    if options.part is None and len(parts := usually_named(others, ITEMS)) == 1:
        return _read_catalogue(sources, parts[0], replace(options, part=parts[0], columns=None), known, advance)
    return None


def _without_deleted(connection: Connection, catalogue: ItemsRead, ratings: events.Batch) -> ItemsRead:
    """A title in a row of ratings goes with its row, so that it brings no purged item back."""
    kept = set(Screen(ratings, are_ratings=True).apply(connection).batch.item_names)
    return replace(catalogue, changes=[change for change in catalogue.changes if change.name in kept])


def _store_items(connection: Connection, catalogue: ItemsRead, options: Options) -> ItemsImported:
    outcome = items.write(
        connection, catalogue.changes, show_missing=options.hide_missing, kinds=catalogue.kinds, chosen=catalogue.chosen
    )
    repeated = len(catalogue.changes) - sum(_counts(outcome).values())
    return ItemsImported(
        **_counts(outcome),
        skipped=repeated + catalogue.faults.count,
        repeated=repeated,
        bad=catalogue.faults.count,
        bad_rows=[fault.detail for fault in catalogue.faults.first()],
        hidden=items.hide_all_but(connection, catalogue.named) if options.hide_missing else 0,
        features={
            name: feature.kind.value for name, feature in features.known(connection).items() if name in catalogue.kinds
        },
        notes=catalogue.notes,
        dry_run=options.dry_run,
    )


def _counts(outcome: events.Outcome | items.Outcome) -> dict[str, int]:
    return {"created": outcome.created, "updated": outcome.updated, "unchanged": outcome.unchanged}
