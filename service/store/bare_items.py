"""Items with neither a title nor a feature, which may be no more than a mistyped id.

Such a "bare" item is confirmed, for good, once `USERS_NEEDED` users have picked it. Ratings and interactions have no
index by item, so until then its picks are also kept in `first_picks`. A write of any other item does no work here.
"""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import BigInteger, Connection, Integer, cast, delete, func, literal, select, true, union

from priorly.model.data import Bools, Ints, packed_pairs
from priorly.service.store import state
from priorly.service.store.database import shared_step
from priorly.service.store.dialect import dialect_of
from priorly.service.store.expressions import in_list, list_column, list_parameters
from priorly.service.store.records import Query
from priorly.service.store.tables import DISMISSED, confirmed_items, first_picks, interactions, items, ratings

USERS_NEEDED = 3
_CHUNK = 500_000

_IS_BARE = (func.coalesce(items.c.title, "") == "") & (items.c.features == "{}")
_IS_UNCONFIRMED = _IS_BARE & ~select(confirmed_items).where(confirmed_items.c.item == items.c.id).exists()
_NAMED = select(items.c.name, items.c.id, _IS_UNCONFIRMED).where(in_list(items.c.name))
_IS_PICK = interactions.c.kind != DISMISSED
_WITH_ENOUGH = (
    select(first_picks.c.item)
    .where(in_list(first_picks.c.item))
    .group_by(first_picks.c.item)
    .having(func.count() >= USERS_NEEDED)
)


def look_up(connection: Connection, names: Sequence[str]) -> tuple[Ints, Bools]:
    """Each item's id, or 0 if it is not stored, and whether it is or would be bare and unconfirmed."""
    found = {name: (id_, waits) for name, id_, waits in connection.execute(_NAMED, list_parameters(names)).all()}
    ids, is_unconfirmed = np.array([found.get(name, (0, True)) for name in names], np.int32).reshape(-1, 2).T
    return ids, is_unconfirmed.astype(bool)


def changed_since(connection: Connection, revision: int) -> tuple[Sequence[int], Sequence[int]]:
    """The ids of the bare items that changed after a revision of the catalogue, and of those confirmed after it."""
    bare = select(items.c.id).where(items.c.revision > revision, _IS_BARE)
    confirmed = select(confirmed_items.c.item).where(confirmed_items.c.revision > revision)
    return connection.scalars(bare).all(), connection.scalars(confirmed).all()


def count_picks(connection: Connection, item_ids: Ints, is_unconfirmed: Bools, items_: Ints, users: Ints) -> None:
    """Count the picks of a write. `items_` indexes the first two arrays, and `users` has ids, or 0 for no pick."""
    pickers = _first_users(is_unconfirmed, items_, users)
    is_picked, has_enough = pickers[0] > 0, pickers[-1] > 0
    if not is_picked.any():
        return
    keys = packed_pairs(item_ids, pickers)[(pickers > 0) & ~has_enough]
    key = list_column(BigInteger())
    _add_picks(connection, select(cast(key // 2**32, Integer), cast(key % 2**32, Integer)).where(true()), keys)
    confirmation = shared_step(connection, _Confirmation)
    confirmation.counted.update(item_ids[is_picked & ~has_enough].tolist())
    confirmation.certain.update(item_ids[has_enough].tolist())


def _first_users(wanted: Bools, items_: Ints, users: Ints) -> Ints:
    """Distinct users of each wanted item, found without a sort. Its shape is (USERS_NEEDED, items), and 0 is none."""
    found = np.zeros((USERS_NEEDED, len(wanted)), np.int32)
    for start in range(0, len(users), _CHUNK):
        item, user = items_[start : start + _CHUNK], users[start : start + _CHUNK]
        is_open = (wanted & (found[-1] == 0))[item] & (user > 0)
        for place in found:
            item, user = item[is_open], user[is_open]
            is_free = place[item] == 0
            place[item[is_free]] = user[is_free]
            is_open = place[item] != user
    return found


def recount(connection: Connection, ids: Sequence[int]) -> None:
    """Count the picks of items that have just lost their title and features. This reads every rating."""
    if not ids:
        return
    picks = union(
        select(ratings.c.item, ratings.c.user).where(in_list(ratings.c.item)),
        select(interactions.c.item, interactions.c.user).where(in_list(interactions.c.item), _IS_PICK),
    ).subquery()
    numbered = select(picks, func.row_number().over(partition_by=picks.c.item).label("place")).subquery()
    _add_picks(connection, select(numbered.c.item, numbered.c.user).where(numbered.c.place <= USERS_NEEDED), ids)
    shared_step(connection, _Confirmation).counted.update(ids)


def _add_picks(connection: Connection, picks: Query, values: Sequence[int] | Ints) -> None:
    """`picks` needs a WHERE, without which SQLite cannot parse the ON CONFLICT that follows."""
    statement = dialect_of(connection).insert(first_picks).from_select(["item", "user"], picks)
    connection.execute(statement.on_conflict_do_nothing(), list_parameters(values))


class _Confirmation:
    """Confirms the items that are `certain` to have enough users, and those of the `counted` that now have."""

    def __init__(self) -> None:
        self.counted, self.certain = set[int](), set[int]()

    def __call__(self, connection: Connection) -> None:
        # Writers count one at a time, so that the later of two that pick an item together sees both picks.
        state.lock(connection)
        enough = connection.scalars(_WITH_ENOUGH, list_parameters(list(self.counted)))
        if ids := sorted(self.certain.union(enough)):
            revision = literal(state.raise_catalogue_revision(connection), BigInteger)
            rows = select(list_column(Integer()), revision).where(true())
            statement = dialect_of(connection).insert(confirmed_items).from_select(["item", "revision"], rows)
            connection.execute(statement.on_conflict_do_nothing(), list_parameters(ids))
            connection.execute(delete(first_picks).where(in_list(first_picks.c.item)), list_parameters(ids))


def forget_picks(connection: Connection, *, users: Sequence[int] | None = None, item: int | None = None) -> None:
    """Remove the counted picks of some users, an item or both that no longer have a rating or an interaction."""
    statement = delete(first_picks)
    if users is not None:
        statement = statement.where(first_picks.c.user.in_(users))
    if item is not None:
        statement = statement.where(first_picks.c.item == item)
    for table, is_pick in ((ratings, true()), (interactions, _IS_PICK)):
        rows = select(table).where(table.c.user == first_picks.c.user, table.c.item == first_picks.c.item, is_pick)
        statement = statement.where(~rows.exists())
    connection.execute(statement)
