"""Signs that a column is no id, since it would make one of different people or items."""

import polars as pl

from priorly.model.data.text import quoted
from priorly.service.files.cells.spooled import Mask
from priorly.service.files.events.batches import Batches
from priorly.service.files.events.columns import EventColumns
from priorly.service.files.events.encoded import EncodedColumn
from priorly.service.files.layouts import names
from priorly.service.files.layouts.layout import Layout
from priorly.service.files.layouts.words import NOBODY
from priorly.service.store.events import Batch

_MANY_REPEATS = 0.3
"""The share of a file's rows that must collapse into others for a note to say why."""


def check_for_merges(columns: EventColumns, users: EncodedColumn, items: EncodedColumn, rows: Mask) -> list[str]:
    """Rows whose name or title stands for several are bad. If the user chose that column, there is only a note."""
    layout, notes = columns.layout, list[str]()

    def object_to(role: str, ids: EncodedColumn, merged: Mask, evidence: str, *, is_sure: bool = True) -> None:
        def cause(row: int) -> str:
            return (
                f"in {layout.describe(layout.roles[role])}, {quoted(ids[row])} stands for several {role}s: {evidence}"
            )

        if is_sure and role not in layout.named:
            flag = columns.options.flag("columns", f"{role}=NAME")
            columns.bad_rows.add(
                merged, cause, f"Name a column of ids with {flag}, or name this one to use it as it is."
            )
        elif merged.any():
            notes.append(f"Check whether, {cause(merged.first())}.")

    is_name = names.is_among(layout.name_of("user"), names.DISPLAY_NAMES, names.REVIEW_AUTHORS)
    if is_name or names.is_among(layout.name_of("user"), names.LOGINS):
        for column in layout.columns["user"][1:]:
            if names.is_among(layout.names[column], names.EMAILS):
                emails = columns[column].map(str.lower)
                object_to("user", users, emails.varies_within(users, rows), f"{layout.describe(column)} differs")
    nameless = rows & users.where(
        lambda text: bool(text and text[0] > "9") and names.normalise_name(text or "") in NOBODY
    )
    if "user" in layout.roles and nameless.count() > 1:
        object_to("user", users, nameless, "it is nobody's own name", is_sure=is_name)
    if is_name and "rating" in layout.roles:
        twice = columns.of("rating").varies_within_pairs(users, items, rows)
        object_to("user", users, twice, "it gives one item two ratings", is_sure="time" not in layout.roles)

    for column in layout.columns.get("identifying", ()):
        object_to("item", items, columns[column].varies_within(items, rows), f"{layout.describe(column)} differs")
    if names.is_among(layout.name_of("item"), names.TITLES) and "rating" in layout.roles:
        twice = columns.of("rating").varies_within_pairs(users, items, rows)
        object_to("item", items, twice, "one user gives it two ratings", is_sure="time" not in layout.roles)
    return notes


def note_on_repeats(layout: Layout, batches: Batches, repeated: int, *, are_ratings: bool) -> list[str]:
    """Says what may have been misread, if many rows collapsed into others."""
    if repeated < max(2, _MANY_REPEATS * batches.rows):
        return []
    user, item, count = max(map(_commonest_pair, batches), key=lambda pair: pair[2])
    same = "user and item" if are_ratings else "user, item, kind and time"
    said = [
        f"{repeated:,} of {batches.rows:,} rows have the {same} of another, and count as one with it: the user "
        f"{quoted(user)} has {count:,} rows for the item {quoted(item)}."
    ]
    key = [layout.roles[role] for role in ("user", "item") if role in layout.roles]
    unused = (column for column in range(len(layout.names)) if column not in layout.used)
    if differing := [layout.describe(column) for column in unused if layout.header.varies(column, *key)]:
        said.append(f"Such rows differ in {', '.join(differing[:5])}: is one of those the user, the item or the time?")
    elif are_ratings:
        said.append("Are those columns ids? If each row is a play or a purchase, give the file a kind.")
    elif "time" not in layout.roles:
        said.append("Without times, repeats cannot be told apart.")
    return [" ".join(said)]


def _commonest_pair(batch: Batch) -> tuple[str, str, int]:
    """The user and the item that have the most rows, and how many."""
    pairs = pl.DataFrame({"user": batch.users, "item": batch.items}).group_by("user", "item", maintain_order=True).len()
    user, item, count = pairs.row(pairs["len"].arg_max() or 0)
    return batch.user_names[user], batch.item_names[item], count
