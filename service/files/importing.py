"""Import a file: read and check all of it with no lock held, then store it in one transaction."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import IO

from sqlalchemy import Connection

from priorly.model.data import Scale
from priorly.model.data.text import quoted
from priorly.model.numerics.cancellation import checkpoint
from priorly.service.errors import Invalid
from priorly.service.files.events.batches import Batches
from priorly.service.files.events.merges import note_on_repeats
from priorly.service.files.events.products import StoredProducts
from priorly.service.files.events.reading import Destination, ParsedEvents, read_events
from priorly.service.files.events.scales import note_on_new_scale
from priorly.service.files.formats.archives import SourceFile, open_sources
from priorly.service.files.items.columns import collect_cells, collect_table
from priorly.service.files.items.reading import ParsedItems, read_items
from priorly.service.files.layouts.finder import find_layout
from priorly.service.files.layouts.item_exports import SKUS
from priorly.service.files.layouts.known_export import gather
from priorly.service.files.layouts.recognition import EVENTS, ITEMS
from priorly.service.files.layouts.selection import select_table, usually_named
from priorly.service.files.options import ImportOptions
from priorly.service.schemas.files import ItemsImported, RatingsImported, Stored
from priorly.service.store import deletions, events, features, item_writes, items, local_times, state
from priorly.service.store.database import Database
from priorly.service.store.deletion_filter import DeletionFilter
from priorly.service.store.features import FeatureRow

type Progress = Callable[[str, float], None]
"""Called with the stage, and the fraction of it that is done."""
type Advance = Callable[[float], None]


def ignore_progress(stage: str, fraction: float) -> None:
    pass


def import_ratings(
    database: Database, file: IO[bytes], name: str, options: ImportOptions, progress: Progress = ignore_progress
) -> RatingsImported:
    """Import ratings and interactions, and the items that come with them."""
    with database.reading() as connection:
        stored, now = state.count_data(connection), state.now(connection)
        stored_scale, stored_features = state.get_scale(connection), features.every(connection)
    scale, advance = options.new_scale() or stored_scale, partial(progress, "reading")
    destination = Destination(scale, now, stored.ratings > 0, StoredProducts(database))
    with open_sources(file, name) as sources:
        parsed = _read_events(sources, name, options, destination, advance)
        catalogue = _accompanying_items(sources, parsed, options, stored_features, advance)

    done, total = 0, parsed.ratings.rows + parsed.interactions.rows

    def count_stored(rows: int) -> None:
        nonlocal done
        progress("storing", (done := done + rows) / total)

    layout, notes = parsed.bad_rows.layout, parsed.notes
    progress("storing", 0)
    writes = len(parsed.ratings) + len(parsed.interactions) + bool(catalogue)
    user_names = parsed.ratings.user_names + parsed.interactions.user_names
    with (
        transaction(database, options, alone=scale != stored_scale) as connection,
        events.users_first(connection, user_names) if writes > 1 else nullcontext(),
    ):
        if scale != stored_scale:
            state.set_scale(connection, scale)
            notes.append(note_on_new_scale(stored_scale, scale, stored.ratings, options))
        if catalogue and "title" in layout.roles:
            # No purged item may come back through its title.
            kept = set(_items_to_store(connection, parsed.ratings, options))
            catalogue = replace(catalogue, changes=[change for change in catalogue.changes if change.name in kept])
        # Items go first, so that those which the ratings would create count as new.
        described = _store_items(connection, catalogue, options) if catalogue else None
        ratings = _store_events(connection, parsed.ratings, stored.ratings, options, count_stored)
        interactions = _store_events(connection, parsed.interactions, stored.interactions, options, count_stored)
        for batch in parsed.ahead:
            local_times.move_to_present(connection, batch, now)
        if parsed.ratings.rows and (warning := state.warning_on_scale(connection)):
            notes.append(warning)

    notes += note_on_repeats(layout, parsed.ratings, ratings.repeated, are_ratings=True)
    notes += note_on_repeats(layout, parsed.interactions, interactions.repeated, are_ratings=False)
    skipped = parsed.left_out | {
        "repeated": ratings.repeated + interactions.repeated,
        "deleted": ratings.deleted + interactions.deleted,
        "bad": parsed.bad_rows.count,
    }
    if skipped["deleted"]:
        notes.append(
            "Rows were left out since their rating, interaction, user or item was deleted after their time. "
            f"To store them all the same, use {options.flag('restore')}."
        )
    return RatingsImported(
        **_counts(ratings),
        **skipped,
        skipped=sum(skipped.values()),
        bad_rows=[fault.detail for fault in parsed.bad_rows.first()],
        interactions=Stored(**_counts(interactions)) if parsed.interactions.rows else None,
        items=described,
        notes=notes,
        dry_run=options.dry_run,
    )


def import_items(
    database: Database, file: IO[bytes], name: str, options: ImportOptions, progress: Progress = ignore_progress
) -> ItemsImported:
    with database.reading() as connection:
        stored_features = features.every(connection)
    with open_sources(file, name) as sources:
        catalogue = _read_catalogue(sources, name, options, stored_features, partial(progress, "reading"))
    if options.hide_missing and (catalogue.has_nameless_rows or not catalogue.named):
        cause = "has rows whose id cannot be read" if catalogue.named else "has no items"
        raise Invalid(f"{name} {cause}, so {options.flag('hide_missing')} could hide too much. Nothing was stored.")
    progress("storing", 0)
    with transaction(database, options) as connection:
        summary = _store_items(connection, catalogue, options)
    return summary  # noqa: RET504 (a dry run leaves the block by an exception)


def list_bad_rows(
    importer: Callable[[Database, IO[bytes], str, ImportOptions, Progress], object],
    database: Database,
    file: IO[bytes],
    name: str,
    options: ImportOptions,
) -> bytes:
    """The rows that an importer finds bad, as CSV. Nothing is stored."""
    listed: list[bytes] = []

    def keep(pieces: Iterable[bytes]) -> None:
        listed.append(b"".join(pieces))

    def stop_before_storing(stage: str, fraction: float) -> None:
        if stage == "storing":
            raise _RolledBack

    try:
        importer(database, file, name, replace(options, write_bad_rows=keep), stop_before_storing)
    except _RolledBack, Invalid:
        if not listed:
            raise
    return listed[-1]


def read_ratings_file(
    file: IO[bytes], name: str, options: ImportOptions, scale: Scale, now: float, advance: Advance
) -> ParsedEvents:
    """Read and check ratings, without storing them."""
    with open_sources(file, name) as sources:
        return _read_events(sources, name, options, Destination(scale, now), advance)


class _RolledBack(Exception):
    pass


@contextmanager
def transaction(database: Database, options: ImportOptions, *, alone: bool = False) -> Iterator[Connection]:
    """A dry run writes and rolls back, so that its counts and refusals are those of the real one."""
    with suppress(_RolledBack), database.writing(alone=alone) as connection:
        yield connection
        checkpoint()
        if options.dry_run:
            raise _RolledBack


def _read_events(
    sources: Sequence[SourceFile], name: str, options: ImportOptions, destination: Destination, advance: Advance
) -> ParsedEvents:
    table, layout = select_table(sources, name, EVENTS, options)
    parsed = read_events(table, layout, options, destination, advance)
    # A key that first appears far down a JSON file may be one of those that matter.
    if table.names and len(table.names) > len(layout.names):
        final = find_layout(table, EVENTS, options)
        parsed = parsed if final.used == layout.used else read_events(table, final, options, destination, advance)
    parsed.bad_rows.refuse_unless_skipped(parsed.ratings.rows + parsed.interactions.rows)
    return parsed


def _read_catalogue(
    sources: Sequence[SourceFile],
    name: str,
    options: ImportOptions,
    stored_features: Mapping[str, FeatureRow],
    advance: Advance,
) -> ParsedItems:
    layout, item_cells = collect_table(sources, name, ITEMS, options, advance)
    catalogue = read_items(layout, item_cells, options, stored_features)
    catalogue.bad_rows.refuse_unless_skipped(len(catalogue.changes))
    catalogue.notes.extend([*item_cells.table.notes, layout.note()])
    return catalogue


def _accompanying_items(
    sources: Sequence[SourceFile],
    parsed: ParsedEvents,
    options: ImportOptions,
    stored_features: Mapping[str, FeatureRow],
    advance: Advance,
) -> ParsedItems | None:
    """The items that come with ratings: the titles in a known export, or the item file of a zip."""
    table, layout, rated = parsed.bad_rows.table, parsed.bad_rows.layout, parsed.ratings.item_names
    if parsed.bad_rows.count:
        # One file cannot list the bad rows of two tables.
        options = replace(options, write_bad_rows=None)
    if "title" in layout.roles and rated:
        item_cells = collect_cells(table, layout, advance, only=rated)
        catalogue = read_items(replace(layout, statuses=()), item_cells, options, stored_features)
        catalogue.bad_rows.refuse_unless_skipped(len(rated))
        return catalogue
    others = [source.name for source in sources if source.in_zip and source.name != table.name]
    if options.part is None and len(parts := usually_named(others, ITEMS)) == 1:
        options = replace(options, part=parts[0], columns=None, user=None, kinds=None)
        return _read_catalogue(sources, parts[0], options, stored_features, advance)
    return None


def _store_events(
    connection: Connection, batches: Batches, stored: int, options: ImportOptions, advance: events.RowsDone
) -> events.EventWriteResult:
    """`stored` is how many such rows the database has."""
    write = events.write_ratings if batches.are_ratings else events.write_interactions
    origin = events.Origin.RESTORE if options.restore else events.Origin.CLIENT
    outcome = events.EventWriteResult()
    if len(batches) > 1:
        # In one step, the new items are numbered in the order of the file.
        item_writes.ensure(connection, _items_to_store(connection, batches, options))
    is_bulk = len(batches) > 1 and batches.rows >= stored
    with events.bulk_loading(connection, are_ratings=batches.are_ratings) if is_bulk else nullcontext():
        for batch in batches:
            outcome.add(write(connection, batch, origin=origin, advance=advance))
    return outcome


def _items_to_store(connection: Connection, batches: Batches, options: ImportOptions) -> list[str]:
    """The items of the rows that no deletion holds back."""
    if options.restore or not deletions.hasher_if_any(connection):
        return batches.item_names
    passed = (DeletionFilter(batch, are_ratings=batches.are_ratings).apply(connection).batch for batch in batches)
    kept = {name for batch in passed for name in batch.item_names}
    return [name for name in batches.item_names if name in kept]


def _store_items(connection: Connection, catalogue: ParsedItems, options: ImportOptions) -> ItemsImported:
    described, stored_features = catalogue.features, features.every(connection)
    for name in sorted(described.filter_only):
        if name not in stored_features:
            features.put(connection, name, FeatureRow(filter_only=True))
    outcome = item_writes.write(
        connection, catalogue.changes, show_missing=options.hide_missing, kinds=described.kinds, chosen=described.chosen
    )
    return ItemsImported(
        **_counts(outcome),
        skipped=catalogue.repeated + catalogue.bad_rows.count,
        repeated=catalogue.repeated,
        bad=catalogue.bad_rows.count,
        bad_rows=[fault.detail for fault in catalogue.bad_rows.first()],
        hidden=item_writes.hide_all_but(connection, catalogue.named) if options.hide_missing else 0,
        features={
            name: feature.kind.value for name, feature in features.every(connection).items() if name in described.kinds
        },
        notes=catalogue.notes + _note_on_earlier_orders(connection, catalogue),
        dry_run=options.dry_run,
    )


def _note_on_earlier_orders(connection: Connection, catalogue: ParsedItems) -> list[str]:
    if SKUS.name not in catalogue.features.kinds:
        return []
    skus = gather([change.features.get(SKUS.name) or [] for change in catalogue.changes])
    if not (strays := [item.name for item in items.find(connection, list(map(str, skus))).values() if item.is_bare]):
        return []
    return [
        f"SKUs of these products ({len(strays):,}, such as {quoted(strays[0])}) are items of their own, from earlier "
        "orders. Import those orders again for them to count for the products, and purge those items."
    ]


def _counts(outcome: events.EventWriteResult | item_writes.ItemWriteResult) -> dict[str, int]:
    return {"created": outcome.created, "updated": outcome.updated, "unchanged": outcome.unchanged}
