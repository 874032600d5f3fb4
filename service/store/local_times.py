"""Rows of a file whose local time lies ahead of UTC."""

from sqlalchemy import Connection, Table, bindparam, select, update

from priorly.service.store import users
from priorly.service.store.events import Batch
from priorly.service.store.tables import interactions, items, ratings


def move_to_present(connection: Connection, rated: Batch, interacted: Batch, now: float) -> None:
    """Give the time `now` to those of these rows that were just stored.

    They were written at the earliest time that they can mean, which is the same on every import. So a repeated import
    replaces nothing that has happened since the first.
    """
    for table, batch in ((ratings, rated), (interactions, interacted)):
        if len(batch):
            _move(connection, table, batch, now)


def _move(connection: Connection, table: Table, batch: Batch, now: float) -> None:
    revisions = users.lock_existing(connection, batch.user_names)
    item_id = select(items.c.id).where(items.c.name == bindparam("item_name")).scalar_subquery()
    statement = update(table).where(
        table.c.user == bindparam("user_id"), table.c.item == item_id, table.c.at == bindparam("earliest")
    )
    rows = [
        {"user_id": found.id, "item_name": batch.item_names[item], "earliest": earliest}
        for user, item, earliest in zip(batch.users.tolist(), batch.items.tolist(), batch.times.tolist(), strict=True)
        if (found := revisions.get(batch.user_names[user]))
    ]
    if rows and connection.execute(statement.values(at=now), rows).rowcount:
        users.changed(connection, [found.id for found in revisions.values()])
