"""Whose row it is: a user's id, or else an email address, or else a guest who is kept apart from all others."""

from collections import Counter
from functools import reduce
from hashlib import sha256

import numpy as np

from priorly.model.data import Bools, Floats
from priorly.service.files.events.columns import EncodedColumn, EventColumns
from priorly.service.files.layouts import names
from priorly.service.files.layouts.layout import Layout
from priorly.service.files.layouts.words import NOBODY, is_placeholder


def read_users(columns: EventColumns) -> EncodedColumn:
    """Blank where the file does not say who it is."""
    layout = columns.layout
    if "user" not in layout.roles:
        return EncodedColumn.constant(columns.options.user, columns.count)
    first, *others = (_without_placeholders(columns, column) for column in layout.columns["user"])
    if others and not layout.is_shop:
        # An id such as 0 can be a real one. It stands for guests if it goes with several addresses or sessions.
        is_shared = others[0].varies_within(first.codes, first.where(is_placeholder))
        guests = {first.texts[code] for code in np.unique(first.codes[is_shared]).tolist()}
        is_email = "email" in names.stem(layout.names[layout.columns["user"][1]])
        first = first.map(lambda text: None if text in guests and (is_email or text != "0") else text)
    return columns.filled_from_order(reduce(EncodedColumn.or_else, others, first))


def _without_placeholders(columns: EventColumns, column: int) -> EncodedColumn:
    layout = columns.layout
    if layout.holds_emails(column):
        return columns[column].map(lambda text: None if _is_nobodys(text) else text.strip().lower())
    if layout.is_shop and names.stem(layout.names[column]).endswith(("id", "user")):
        return columns[column].map(lambda text: None if is_placeholder(text) else text)
    return columns[column]


def _is_nobodys(email: str) -> bool:
    return names.normalise_name(email.partition("@")[0]) in NOBODY or not email.strip(" -")


def has_guests(layout: Layout) -> bool:
    """Whether a row with no user is a guest's. In other files it is a mistake."""
    return "user" in layout.roles and (layout.is_shop or not {"order", "name"}.isdisjoint(layout.roles))


def with_guests(
    columns: EventColumns, users: EncodedColumn, guests: Bools, items: EncodedColumn, times: Floats
) -> EncodedColumn:
    """Give those rows an id for each order or review. It is the same when the file is imported again."""
    orders, display_names, ratings = (columns.of(role) for role in ("order", "name", "rating"))
    earlier, ids = Counter[str](), list[str | None]()
    for row in np.flatnonzero(guests).tolist():
        if not (key := orders[row]):
            key = f"{display_names[row]} {items[row]} {ratings[row]} {times[row]}"
            earlier[key] += 1
            key += f" {earlier[key]}"
        ids.append(f"guest-{sha256(key.encode(errors='replace')).hexdigest()[:16]}")
    return users.replaced(guests, EncodedColumn(np.cumsum(guests, dtype=np.int32) - 1, ids))
