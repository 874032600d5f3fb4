"""Rows of a file whose local time lies ahead of UTC."""

from sqlalchemy import Connection, bindparam, select, update

from priorly.service.store import users
from priorly.service.store.events import Batch
from priorly.service.store.tables import items, ratings


def move_to_present(connection: Connection, batch: Batch, now: float) -> None:
    """Give the time `now` to those of these ratings that were just stored.

    They were written at the earliest time that they can mean, which is the same on every import. So a repeated import
    replaces nothing that has happened since the first. Interactions stay at that time: one that had moved would be
    stored again by the next import.
    """
    revisions = users.lock_existing(connection, batch.user_names)
    item_id = select(items.c.id).where(items.c.name == bindparam("item_name")).scalar_subquery()
    statement = update(ratings).where(
        ratings.c.user == bindparam("user_id"), ratings.c.item == item_id, ratings.c.at == bindparam("earliest")
    )
    rows = [
        {"user_id": found.id, "item_name": batch.item_names[item], "earliest": earliest}
        for user, item, earliest in zip(batch.users.tolist(), batch.items.tolist(), batch.times.tolist(), strict=True)
        if (found := revisions.get(batch.user_names[user]))
    ]
    if rows and connection.execute(statement.values(at=now), rows).rowcount:
        users.changed(connection, [found.id for found in revisions.values()])
