"""Cursors. All that they need travels in them or lies in the database, so they work on any replica."""

import base64
import hashlib
import secrets
import zlib
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Field

from priorly.service import limits
from priorly.service.errors import Expired, Forbidden, Invalid, Unavailable
from priorly.service.recommender import Recommender
from priorly.service.schemas.enums import Role, Strategy
from priorly.service.schemas.lists import ListOptions, ListQuery
from priorly.service.schemas.paging import NOT_A_CURSOR
from priorly.service.serving.people import Person
from priorly.service.store import cursors

_LONGEST_INLINE = 2_000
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


def _open(recommender: Recommender, text: str) -> _ListCursor:
    try:
        if text.startswith(_STORED):
            with recommender.database.reading() as connection:
                packed = cursors.get(connection, _token(text))
        else:
            packed = base64.urlsafe_b64decode(text + "==")
        return _ListCursor.model_validate_json(zlib.decompressobj().decompress(packed, limits.BODY_BYTES))
    except (ValueError, zlib.error):
        raise Invalid(NOT_A_CURSOR) from None


def _token(text: str) -> str:
    if not (text.isascii() and text.isprintable()):
        raise ValueError
    return text.removeprefix(_STORED)


def _seal(recommender: Recommender, cursor: _ListCursor, lifetime: float | None) -> str:
    """With a `lifetime`, a long cursor is stored."""
    packed = zlib.compress(cursor.model_dump_json(exclude_defaults=True).encode(), wbits=9)
    if lifetime and len(packed) > _LONGEST_INLINE:
        database = recommender.database
        try:
            with database.writing(wait=0.5) as connection:
                owners = [id_ for id_ in cursor.user_ids if id_ is not None]
                return _STORED + cursors.add(connection, packed, owners, lifetime)
        except Unavailable:
            pass  # an import holds SQLite's lock: a long cursor is better than a failed read
    return base64.urlsafe_b64encode(packed).decode().rstrip("=")


def options_of(request: ListOptions) -> ListOptions:
    """The options alone, with a seed drawn for `explore` if none was given."""
    values = {name: getattr(request, name) for name in ListOptions.model_fields}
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


def list_page(
    recommender: Recommender, group: Sequence[Person], query: ListQuery, role: Role, lifetime: float
) -> dict[str, Any]:
    """One page of recommendations. A first page writes nothing, and nor does any page for a public key."""
    view, is_public = recommender.view, role is Role.PUBLIC
    audience = hashlib.sha256("\n".join(person.name or "" for person in group).encode()).hexdigest()[:8]
    user_ids = [stamp.id if (stamp := recommender.stamps.get(person.name or "")) else None for person in group]
    options, shown = options_of(query), np.empty(0, np.int64)
    if query.cursor:
        cursor = _open(recommender, query.cursor)
        if is_public and cursor.audience != audience:
            raise Forbidden("cursor: it belongs to a user's list, and a public key gets only a visitor's.")
        _check_same_list(cursor, query, audience, user_ids)
        options, shown = cursor.options, np.cumsum(cursor.gaps, dtype=np.int64)

    allowed = recommender.allowed(options.where, options.exclude, options.candidates)
    if len(shown):
        allowed = allowed & ~np.isin(view.ids, shown)
    entries = recommender.recommend(group, allowed, options, query.n + 1, query.at)
    page, next_cursor = entries[: query.n], None
    if len(entries) > query.n:
        ids = sorted([*shown.tolist(), *(view.catalogue.ids[entry["item_id"]] for entry in page)])
        gaps = [after - before for before, after in zip([0, *ids], ids, strict=False)]
        following = _ListCursor.model_construct(options=options, audience=audience, user_ids=user_ids, gaps=gaps)
        next_cursor = _seal(recommender, following, lifetime if query.cursor and not is_public else None)
    return {"recommendations": page, "next_cursor": next_cursor}
