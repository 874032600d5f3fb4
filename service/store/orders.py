"""The rest of a list's order, kept for a while for a client that pages far into it."""

import secrets
from collections.abc import Sequence

from sqlalchemy import Connection, delete, insert, literal, select

from priorly.service.errors import Expired
from priorly.service.store.dialect import Now, among
from priorly.service.store.tables import order_users, orders, users

_ROOM = 2**30
"""Bytes. Past this, the oldest orders go early."""


def add(connection: Connection, entries: bytes, user_ids: Sequence[int], lifetime: float) -> str:
    """Store an order, which goes when any of its users is erased. Returns its token."""
    token = secrets.token_urlsafe(16)
    statement = insert(orders).values(token=token, expires_at=Now() + lifetime, entries=entries)
    id_ = connection.execute(statement.returning(orders.c.id)).scalar_one()
    owners = (
        select(literal(id_), users.c.id).where(among(users.c.id, user_ids)).with_for_update(read=True, key_share=True)
    )
    connection.execute(insert(order_users).from_select(["order", "user"], owners))
    connection.execute(delete(orders).where(orders.c.id <= id_ - _ROOM // max(len(entries), 10_000)))
    sweep(connection)
    return token


def get(connection: Connection, token: str) -> bytes:
    entries = connection.scalar(select(orders.c.entries).where(orders.c.token == token, orders.c.expires_at > Now()))
    if entries is None:
        raise Expired("This cursor has expired. Start again from the first page.")
    return bytes(entries)


def sweep(connection: Connection) -> None:
    connection.execute(delete(orders).where(orders.c.expires_at <= Now()))
