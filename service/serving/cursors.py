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
from priorly.service.store import cursors
from priorly.service.store.database import Database

_LONGEST_INLINE = 2_000
_LONGEST_STORED = 2**17
"""Only a long `exclude` or `candidates` makes a longer one, and those come by POST, where a cursor has room."""
_SIGNATURE_BYTES = 16
_STORED = "~"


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
    """One page's place in its list: the list's `options`, and the ids of the items `shown` on the pages before it."""

    def __init__(
        self, database: Database, query: ListQuery, names: Sequence[str | None], user_ids: list[int | None], role: Role
    ) -> None:
        """`names` and `user_ids` are of whom the list is for. A visitor has neither, and an unknown user no id."""
        self._database, self._user_ids = database, user_ids
        self._audience = hashlib.sha256("\n".join(name or "" for name in names).encode()).hexdigest()[:8]
        # A first page writes nothing, and nor does any page for a public key.
        self._may_store = bool(query.cursor) and role is not Role.PUBLIC
        self.options, self.shown = _options_of(query), list[int]()
        if query.cursor:
            cursor = _decode(database, query.cursor)
            if role is Role.PUBLIC and cursor.audience != self._audience:
                raise Forbidden("cursor: it belongs to a user's list, and a public key gets only a visitor's.")
            _check_same_list(cursor, query, self._audience, user_ids)
            if len(cursor.gaps) >= limits.LIST_DEPTH:
                raise TooCostly(f"cursor: a list can be followed for {limits.LIST_DEPTH:,} entries. Narrow it.")
            self.options, self.shown = cursor.options, list(accumulate(cursor.gaps))

    def next_cursor(self, page: Sequence[int], lifetime: float) -> str:
        """The cursor after a page with the items of these ids. A long one is stored for `lifetime` seconds."""
        gaps = [after - before for before, after in pairwise([0, *sorted([*self.shown, *page])])]
        cursor = _ListCursor.model_construct(
            options=self.options, audience=self._audience, user_ids=self._user_ids, gaps=gaps
        )
        packed = zlib.compress(cursor.model_dump_json(exclude_unset=True).encode(), wbits=9)
        if self._may_store and _LONGEST_INLINE < len(packed) <= _LONGEST_STORED:
            try:
                with self._database.writing(wait=0.5) as connection:
                    owners = [id_ for id_ in self._user_ids if id_ is not None]
                    return _STORED + cursors.add(connection, packed, owners, lifetime)
            except Unavailable:
                pass  # an import holds SQLite's lock: a long cursor is better than a failed read
        return base64.urlsafe_b64encode(_signature(self._database, packed) + packed).decode().rstrip("=")


def _signature(database: Database, packed: bytes) -> bytes:
    return hmac.digest(cursors.signing_key(database), packed, "sha256")[:_SIGNATURE_BYTES]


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
        return _ListCursor.model_validate_json(zlib.decompressobj().decompress(packed, limits.BODY_BYTES))
    except (ValueError, zlib.error):
        raise Invalid(NOT_A_CURSOR) from None


def _token(text: str) -> str:
    if not (text.isascii() and text.isprintable()):
        raise ValueError
    return text.removeprefix(_STORED)


def _options_of(request: ListOptions) -> ListOptions:
    """The options that were given, with a seed drawn for `explore` if none was given."""
    values = {name: getattr(request, name) for name in ListOptions.model_fields if name in request.model_fields_set}
    if request.strategy is Strategy.EXPLORE and request.seed is None:
        values["seed"] = secrets.randbits(32)
    return ListOptions.model_construct(**values)


def _check_same_list(cursor: _ListCursor, query: ListQuery, audience: str, user_ids: Sequence[int | None]) -> None:
    if cursor.audience != audience:
        raise Invalid("cursor: it belongs to someone else's list.")
    if any(before not in (None, now) for before, now in zip(cursor.user_ids, user_ids, strict=False)):
        raise Expired("This cursor's user has been erased. Start again from the first page.")
    for name, field in ListOptions.model_fields.items():
        if getattr(query, name) not in (field.default, getattr(cursor.options, name)):
            raise Invalid(f"cursor: it belongs to a list with another `{name}`. Leave that out, or start a new list.")
