"""The cursors of lists. All that they need travels in them or lies in the database, so they work on any replica.

One that travels is signed, and nothing of it is unpacked before its signature is checked.
"""

import base64
import hashlib
import hmac
import secrets
import zlib
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Annotated

from pydantic import BaseModel, Field

from priorly.model.data import Strategy
from priorly.service import limits
from priorly.service.errors import Expired, Forbidden, Invalid, TooCostly, Unavailable
from priorly.service.schemas.enums import Role
from priorly.service.schemas.lists import ListOptions, ListQuery
from priorly.service.schemas.paging import NOT_A_CURSOR
from priorly.service.schemas.wire import to_json
from priorly.service.store import cursors
from priorly.service.store.database import Database

_LONGEST_PLAIN, _LONGEST_INLINE = 300, 2_000
_LONGEST_STORED = 2**17
"""Only a long `exclude` or `candidates` makes a longer one, and those come by POST, where a cursor has room."""
_SIGNATURE_BYTES = 16
_STORED = "~"
_OPTIONS = frozenset(ListOptions.model_fields)


class _ListCursor(BaseModel):
    """A list's options, and the items shown so far.

    Each page is the top of what has not been shown, so every item comes once whatever happens between pages.
    """

    options: ListOptions
    audience: str
    user_ids: list[int | None]
    gaps: list[Annotated[int, Field(ge=0, lt=2**31)]]
    """Between the sorted ids of the items shown: these compress well."""


class Pager:
    """One page's place in its list: the `query` with the list's options, and the ids of the items `shown` so far."""

    def __init__(
        self, database: Database, query: ListQuery, names: Sequence[str | None], user_ids: list[int | None], role: Role
    ) -> None:
        """`names` and `user_ids` are of whom the list is for. A visitor has neither, and an unknown user no id."""
        self._database, self._user_ids = database, user_ids
        self._audience = hashlib.blake2b("\n".join([name or "" for name in names]).encode(), digest_size=4).hexdigest()
        # A first page writes nothing, and nor does any page for a public key.
        self._may_store = bool(query.cursor) and role is not Role.PUBLIC
        self.query, self.shown = query, list[int]()
        if query.cursor:
            cursor = _decode(database, query.cursor)
            if role is Role.PUBLIC and cursor.audience != self._audience:
                raise Forbidden("cursor: it belongs to a user's list, and a public key gets only a visitor's.")
            _check_same_list(cursor, query, self._audience, user_ids)
            if len(cursor.gaps) >= limits.LIST_DEPTH:
                raise TooCostly(f"cursor: a list can be followed for {limits.LIST_DEPTH:,} entries. Narrow it.")
            self._options = {name: getattr(cursor.options, name) for name in cursor.options.model_fields_set}
            self.query, self.shown = query.model_copy(update=self._options), list(accumulate(cursor.gaps))
            return
        if query.strategy is Strategy.EXPLORE and query.seed is None:
            self.query = query.model_copy(update={"seed": secrets.randbits(32)})
        self._options = {name: getattr(self.query, name) for name in self.query.model_fields_set & _OPTIONS}

    def next_cursor(self, page: Sequence[int], lifetime: float) -> str:
        """The cursor after a page with the items of these ids. A long one is stored for `lifetime` seconds."""
        gaps = [after - before for before, after in pairwise([0, *sorted([*self.shown, *page])])]
        packed = to_json(
            {"options": self._options, "audience": self._audience, "user_ids": self._user_ids, "gaps": gaps}
        )
        if len(packed) > _LONGEST_PLAIN:
            packed = zlib.compress(packed, wbits=9)
        if self._may_store and _LONGEST_INLINE < len(packed) <= _LONGEST_STORED:
            try:
                with self._database.writing(wait=0.5) as connection:
                    owners = [id_ for id_ in self._user_ids if id_ is not None]
                    return _STORED + cursors.add(connection, packed, owners, lifetime)
            except Unavailable:
                pass  # an import holds SQLite's lock: a long cursor is better than a failed read
        return base64.urlsafe_b64encode(_signature(self._database, packed) + packed).decode().rstrip("=")


def stays_inline(cursor: str) -> bool:
    """Whether neither this cursor nor the one after a short page needs the database."""
    return len(cursor) < _LONGEST_INLINE // 2 and not cursor.startswith(_STORED)


def _signature(database: Database, packed: bytes) -> bytes:
    return hashlib.blake2b(packed, key=cursors.signing_key(database), digest_size=_SIGNATURE_BYTES).digest()


def _decode(database: Database, text: str) -> _ListCursor:
    try:
        if text.startswith(_STORED):
            with database.reading() as connection:
                packed = cursors.get(connection, _token(text))
        else:
            signed = base64.urlsafe_b64decode(text + "==")
            packed = signed[_SIGNATURE_BYTES:]
            if not hmac.compare_digest(signed[:_SIGNATURE_BYTES], _signature(database, packed)):
                raise ValueError
        plain = packed if packed.startswith(b"{") else zlib.decompressobj().decompress(packed, limits.BODY_BYTES)
        return _ListCursor.model_validate_json(plain)
    except ValueError, zlib.error:
        raise Invalid(NOT_A_CURSOR) from None


def _token(text: str) -> str:
    if not (text.isascii() and text.isprintable()):
        raise ValueError
    return text.removeprefix(_STORED)


def _check_same_list(cursor: _ListCursor, query: ListQuery, audience: str, user_ids: Sequence[int | None]) -> None:
    if cursor.audience != audience:
        raise Invalid("cursor: it belongs to someone else's list.")
    if any(before not in (None, now) for before, now in zip(cursor.user_ids, user_ids, strict=False)):
        raise Expired("This cursor's user has been erased. Start again from the first page.")
    for name, field in ListOptions.model_fields.items():
        if getattr(query, name) not in (field.get_default(call_default_factory=True), getattr(cursor.options, name)):
            raise Invalid(f"cursor: it belongs to a list with another `{name}`. Leave that out, or start a new list.")
