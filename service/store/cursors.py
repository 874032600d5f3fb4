"""Cursors that have grown too long to travel in a URL, kept for a while."""

import hmac
import secrets
from collections.abc import Sequence
from functools import lru_cache

from sqlalchemy import Connection, delete, insert, literal, select

from priorly.service.errors import Expired
from priorly.service.store.database import Database
from priorly.service.store.expressions import Now
from priorly.service.store.tables import cursor_users, cursors, state, users

_MOST_BYTES = 2**27
"""When the stored cursors take more than about this, the oldest are deleted before they expire."""


@lru_cache(maxsize=1)
def signing_key(database: Database) -> bytes:
    """The same in every process. It is derived from the database's own secret, which never changes."""
    with database.reading() as connection:
        secret: str = connection.execute(select(state.c.hash_key)).scalar_one()
    return hmac.digest(secret.encode(), b"cursors", "sha256")


def add(connection: Connection, content: bytes, user_ids: Sequence[int], lifetime: float) -> str:
    """Store a cursor, which is deleted when any of its users is erased. Returns its token."""
    token = secrets.token_urlsafe(16)
    statement = insert(cursors).values(token=token, expires_at=Now() + lifetime, content=content)
    id_ = connection.execute(statement.returning(cursors.c.id)).scalar_one()
    owners = select(literal(id_), users.c.id).where(users.c.id.in_(user_ids)).with_for_update(read=True, key_share=True)
    connection.execute(insert(cursor_users).from_select(["cursor", "user"], owners))
    connection.execute(delete(cursors).where(cursors.c.id <= id_ - _MOST_BYTES // max(len(content), 10_000)))
    sweep(connection)
    return token


def get(connection: Connection, token: str) -> bytes:
    content = connection.scalar(select(cursors.c.content).where(cursors.c.token == token, cursors.c.expires_at > Now()))
    if content is None:
        raise Expired("This cursor has expired. Start again from the first page.")
    return bytes(content)


def sweep(connection: Connection) -> None:
    connection.execute(delete(cursors).where(cursors.c.expires_at <= Now()))
