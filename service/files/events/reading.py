"""Read and check a table of ratings and interactions."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from priorly.model.data import InteractionKind, Scale
from priorly.model.data.ids import check_id
from priorly.model.data.text import quoted
from priorly.service.files.bad_rows import BadRows
from priorly.service.files.cells.spooled import Mask, Spooled, either
from priorly.service.files.cells.text import is_missing, notes_on_ids
from priorly.service.files.events import kinds, scales
from priorly.service.files.events.batches import Batches
from priorly.service.files.events.columns import EventColumns
from priorly.service.files.events.encoded import EncodedColumn
from priorly.service.files.events.merges import check_for_merges
from priorly.service.files.events.products import ItemColumn, StoredProducts
from priorly.service.files.events.users import has_guests, read_users, with_guests
from priorly.service.files.formats.reader import TableReader
from priorly.service.files.layouts import names
from priorly.service.files.layouts.layout import Layout
from priorly.service.files.layouts.words import CANCELLED, RATING, SKIP
from priorly.service.files.options import ImportOptions


@dataclass(frozen=True)
class Destination:
    """What reading needs to know of the service that the rows are for."""

    scale: Scale
    now: float
    has_ratings: bool = True
    products: StoredProducts | None = None


@dataclass(frozen=True)
class ParsedEvents:
    ratings: Batches
    interactions: Batches
    left_out: dict[str, int]
    """The number of rows by reason: unrated, unapproved, cancelled and ignored."""
    bad_rows: BadRows
    notes: list[str]
    ahead: Batches
    """The ratings whose local time lies ahead of UTC: see `TimeColumn.finish`."""


def read_events(
    table: TableReader,
    layout: Layout,
    options: ImportOptions,
    destination: Destination,
    advance: Callable[[float], None],
) -> ParsedEvents:
    columns, notes = EventColumns(table, layout, options, advance), list[str]()
    bad_rows = columns.bad_rows
    users, item_column = read_users(columns), ItemColumn(columns, destination.products)
    items = item_column.ids
    rows = _SortedRows(columns, users, items, notes)

    guests = rows.kept & ~users.where(bool) & has_guests(layout)
    users.convert(rows.kept & ~guests, lambda text: _check_id(text, "user"), bad_rows)
    items.convert(rows.kept, lambda text: _check_id(text, "item"), bad_rows)
    values = scales.read_ratings(
        columns, rows.ratings, rows.is_rating, destination.scale, destination.has_ratings, notes
    )
    seconds, is_ahead = _read_times(columns, rows.kept, destination.now)
    notes += check_for_merges(columns, users, items, rows.kept & ~guests & bad_rows.good)
    if (guests := guests & bad_rows.good).any():
        users = with_guests(columns, users, guests, items, seconds)
        notes.append(f"Rows that name no user ({guests.count():,}) went to a new guest for each order or review.")

    good = bad_rows.good
    rated = Batches(rows.is_rating & good, users, items, values, seconds, are_ratings=True)
    interacted = Batches(rows.is_interaction & good, users, items, rows.kinds, seconds, rows.amounts, are_ratings=False)
    notes += columns.times.notes + item_column.notes(rows.kept & good)
    notes += notes_on_ids(rated.user_names + interacted.user_names, "user")
    notes += notes_on_ids(rated.item_names + interacted.item_names, "item")
    notes += [*table.notes, rows.layout.note(), *_note_on_times(layout, options)]
    left_out = {reason: (mask & good).count() for reason, mask in rows.left_out.items()}
    ahead = Batches(rows.is_rating & good & is_ahead, users, items, values, seconds, are_ratings=True)
    return ParsedEvents(rated, interacted, left_out, bad_rows, notes, ahead)


class _SortedRows:
    """Sorts the rows into ratings, interactions and those to leave out. An empty row is none of them."""

    def __init__(self, columns: EventColumns, users: EncodedColumn, items: EncodedColumn, notes: list[str]) -> None:
        layout, options = columns.layout, columns.options
        self.layout = _under_one_kind(columns) if options.kind else layout
        meanings = kinds.read_meanings(columns, notes)
        is_review = ~columns.of("rating").where(is_missing)
        self.ratings = EncodedColumn.constant(None, columns.count) if options.kind else columns.of("rating")
        if (says_rating := meanings.where(lambda meaning: meaning == RATING)).any():
            stated = columns.of("rating").or_else(columns.of("value")).or_else(columns.of("amount"))
            self.ratings = self.ratings.replaced(says_rating, stated)

        has_item = items.where(bool)
        self.kept = (
            has_item | is_review | ~columns.of("interaction").where(is_missing) | columns.of("order").where(bool)
        )
        if options.user is None:
            self.kept |= users.where(bool)
        is_rating = ~self.ratings.where(is_missing) & ~scales.is_unrated(columns, self.ratings)
        is_interaction = ~is_rating & ~says_rating & meanings.where(bool)

        self.left_out: dict[str, Mask] = {}
        by_status = kinds.rows_by_status(columns)
        # A log has events that concern no item, and a shop has reviews of itself.
        may_lack_item = is_interaction & ("interaction" in layout.roles and not layout.header.is_own) | layout.is_shop
        self._leave_out("unapproved", by_status["unapproved"] & (is_rating | is_review))
        self._leave_out("cancelled", by_status["cancelled"] & is_interaction)
        self._leave_out("cancelled", meanings.where(lambda meaning: meaning == CANCELLED))
        self._leave_out("ignored", by_status["ignored"] & (is_interaction | layout.is_shop))
        self._leave_out("ignored", meanings.where(lambda meaning: meaning == SKIP))
        self._leave_out("ignored", ~has_item & may_lack_item)
        is_unrated = ~is_rating & ~is_interaction
        columns.bad_rows.add(self.kept & is_unrated & ~has_item, lambda row: "the item is missing")
        self._leave_out("unrated", is_unrated)

        self.kinds = self.amounts = Spooled.full(columns.count, np.nan)
        if is_interaction.any():
            self.kinds = kinds.read_kinds(columns, meanings, self.kept & is_interaction)
        if is_interaction.any() and "amount" in self.layout.roles:
            cells = columns.of("amount" if "amount" in layout.roles else "rating")
            amounts = kinds.read_amounts(columns, cells, self.kept & is_interaction)
            self.amounts, had_none = kinds.drop_empty_amounts(columns, amounts, self.kinds == InteractionKind.CONSUMED)
            self._leave_out("cancelled" if "order" in layout.roles else "ignored", had_none & is_interaction)
        self.is_rating, self.is_interaction = is_rating & self.kept, is_interaction & self.kept

    def _leave_out(self, reason: str, rows: Mask) -> None:
        self.left_out[reason] = (rows & self.kept) | self.left_out.get(reason, False)
        self.kept &= ~rows


def _under_one_kind(columns: EventColumns) -> Layout:
    """When every row is an interaction, what passed for a rating is its amount if it is a count, or is not used."""
    layout = columns.layout
    roles = {role: chosen for role, chosen in layout.columns.items() if role != "rating"}
    if "rating" in layout.roles and "amount" not in {*layout.roles, *layout.named}:
        is_vague = names.is_among(layout.name_of("rating"), names.VAGUE_RATINGS)
        if is_vague or scales.holds_counts(columns.of("rating")):
            roles["amount"] = layout.columns["rating"]
    return replace(layout, columns=roles)


def _read_times(columns: EventColumns, wanted: Mask, now: float) -> tuple[Spooled, Mask]:
    """Epoch seconds, and the rows whose local time lies ahead. A line of an order may leave its time to the first."""
    orders, bad_rows = columns.orders if "time" in columns.layout.roles else None, columns.bad_rows
    if orders:
        wanted = orders.with_first_lines(wanted)
    seconds, ahead = columns.times.finish(wanted & bad_rows.good, bad_rows, now), columns.times.ahead
    if not orders:
        return seconds, ahead
    lacks = seconds.is_nan()
    bad_rows.add(
        wanted & lacks & ~orders.of_first_line(bad_rows.good), lambda row: "the first line of its order is bad"
    )
    return either(lacks, orders.of_first_line(seconds), seconds), either(lacks, orders.of_first_line(ahead), ahead)


def _check_id(text: str | None, role: str) -> float:
    if text is None:
        raise ValueError(f"the {role} is missing")
    try:
        check_id(text)
    except ValueError as error:
        raise ValueError(f"the {role} is not valid: {error}") from None
    return 0


def _note_on_times(layout: Layout, options: ImportOptions) -> list[str]:
    unused = [name for column, name in enumerate(layout.names) if name and column not in layout.used]
    if "time" in layout.roles or layout.own_note or not unused:
        return []
    return [
        f"No times were read. If one of {', '.join(map(quoted, unused[:10]))} holds them, "
        f"name it with {options.flag('columns', 'time=NAME')}."
    ]
