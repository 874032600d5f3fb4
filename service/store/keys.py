"""API keys. Only their hashes are stored."""

import hashlib
import secrets
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, insert, select, update

from priorly.service.errors import NotFound
from priorly.service.schemas.enums import Role
from priorly.service.store.expressions import Now
from priorly.service.store.tables import keys, state


class KeyRow(NamedTuple):
    id: int
    name: str
    role: Role
    created_at: float
    rate_limit: int | None


def new_secret() -> str:
    return "priorly_" + secrets.token_urlsafe(32)


def hash_secret(secret: str) -> str:
    # A key is 256 random bits, so a slow hash would add nothing but its cost to every request.
    return hashlib.sha256(secret.encode()).hexdigest()


def _changed(connection: Connection) -> None:
    connection.execute(update(state).values(keys_revision=state.c.keys_revision + 1))


def create(connection: Connection, name: str, role: Role, rate_limit: int | None = None) -> tuple[KeyRow, str]:
    """Returns the key and its secret. The secret is not stored, so it can be shown only now."""
    secret = new_secret()
    statement = insert(keys).values(
        name=name, role=role.value, hash=hash_secret(secret), created_at=Now(), rate_limit=rate_limit
    )
    id_, created_at = connection.execute(statement.returning(keys.c.id, keys.c.created_at)).one()
    _changed(connection)
    return KeyRow(id_, name, role, created_at, rate_limit), secret


def every(connection: Connection) -> list[KeyRow]:
    return list(by_hash(connection).values())


def by_hash(connection: Connection) -> dict[str, KeyRow]:
    return {row.hash: _key(row) for row in connection.execute(select(keys).order_by(keys.c.id))}


def _key(row: Any) -> KeyRow:
    return KeyRow(row.id, row.name, Role(row.role), row.created_at, row.rate_limit)


def set_rate_limit(connection: Connection, id_: int, rate_limit: int | None) -> KeyRow:
    statement = update(keys).where(keys.c.id == id_).values(rate_limit=rate_limit)
    if (row := connection.execute(statement.returning(keys)).first()) is None:
        raise NotFound(f"There is no key {id_}.")
    _changed(connection)
    return _key(row)


def revoke(connection: Connection, id_: int) -> None:
    if not connection.execute(delete(keys).where(keys.c.id == id_)).rowcount:
        raise NotFound(f"There is no key {id_}.")
    _changed(connection)
