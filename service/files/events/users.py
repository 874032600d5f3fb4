"""Whose row it is: a user's id, or else an email address, or else a guest who is kept apart from all others."""

from collections import Counter
from functools import reduce
from hashlib import sha256

import numpy as np

from priorly.service.files.cells.spooled import Mask, Spooled
from priorly.service.files.events.columns import EventColumns
from priorly.service.files.events.encoded import EncodedColumn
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
        is_shared = others[0].varies_within(first, first.where(is_placeholder))
        guests = {first.texts[code] for code in np.flatnonzero(first.in_use(is_shared)).tolist()}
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
    columns: EventColumns, users: EncodedColumn, guests: Mask, items: EncodedColumn, times: Spooled
) -> EncodedColumn:
    """Give those rows an id for each order or review. It is the same when the file is imported again."""
    columns_read = (*map(columns.of, ("order", "name")), items, columns.of("rating"))
    earlier, codes, numbers = Counter[str](), dict[str, int](), Spooled()
    for number, is_guest in enumerate(guests.blocks()):
        texts = ([column.texts[code] for code in column.codes.block(number)[is_guest]] for column in columns_read)
        block, keys = np.zeros(len(is_guest), np.int32), []
        for order, name, item, rating, time in zip(*texts, times.block(number)[is_guest].tolist(), strict=True):
            if not (key := order):
                key = f"{name} {item} {rating} {time}"
                earlier[key] += 1
                key += f" {earlier[key]}"
            keys.append(key)
        block[is_guest] = [codes.setdefault(key, len(codes)) for key in keys]
        numbers.append(block)
    ids: list[str | None] = [f"guest-{sha256(key.encode(errors='replace')).hexdigest()[:16]}" for key in codes]
    return users.replaced(guests, EncodedColumn(numbers, ids))
