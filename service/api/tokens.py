"""Browser tokens. Nothing is stored for one: it is signed, and checked against its key and its user on each request."""

import base64
import hmac
import math
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

from pydantic_core import from_json, to_json
from sqlalchemy import Connection

from priorly.service.errors import Unauthorized
from priorly.service.store import deletions, state

PREFIX = "priorly-token."


class Claims(NamedTuple):
    key: str
    """The id that `_key_id` gives the key that issued it."""
    user: str
    issued_at: float
    expires_at: float
    endings: float
    """What `_endings` was when it was issued."""


def issue(connection: Connection, key_hash: str, user: str, lifetime: float) -> tuple[str, float]:
    """The token, and when it expires."""
    secret, now = deletions.id_hasher(connection).key, state.now(connection)
    claims = Claims(_key_id(secret, key_hash), user, now, now + lifetime, _endings(connection, user, now))
    payload = _encode(to_json(claims))
    return f"{PREFIX}{payload}.{_signature(secret, key_hash, payload)}", claims.expires_at


def verify(connection: Connection, token: str, key_hashes: Collection[str]) -> tuple[str, str]:
    """The hash of the key that issued a token, and its user. `key_hashes` are those of the keys in force."""
    payload, _, signature = token.removeprefix(PREFIX).partition(".")
    secret = deletions.id_hasher(connection).key
    try:
        claims = Claims(*from_json(base64.urlsafe_b64decode(payload + "==")))
        [key_hash] = [one for one in key_hashes if _key_id(secret, one) == claims.key]
        if not hmac.compare_digest(signature, _signature(secret, key_hash, payload)):
            raise ValueError
    except ValueError, TypeError:
        raise Unauthorized("This token is not known. Its key may have been revoked.") from None
    if claims.expires_at <= state.now(connection):
        raise Unauthorized("This token has expired. Ask your server for a new one.")
    if _endings(connection, claims.user, claims.issued_at) != claims.endings:
        raise Unauthorized("This token's user has been erased, or merged into another.")
    return key_hash, claims.user


def _endings(connection: Connection, user: str, since: float) -> float:
    """A number that changes when the user is erased or merged after `since`.

    It is not always 0 at first, since the record of an earlier erasure can be timed ahead of the clock.
    """
    records = deletions.endings(connection, [user]).get(user, [])
    return math.fsum(record.at for record in records if record.at >= since)


@lru_cache(10_000)
def _key_id(secret: str, key_hash: str) -> str:
    """Unlike the key's own hash, it lets no holder of a token test guesses at the key."""
    return _encode(hmac.digest(secret.encode(), f"key {key_hash}".encode(), "sha256")[:9])


def _signature(secret: str, key_hash: str, payload: str) -> str:
    return _encode(hmac.digest(secret.encode(), f"token {key_hash} {payload}".encode(), "sha256"))


def _encode(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")
