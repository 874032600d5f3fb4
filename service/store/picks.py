"""Read a bounded sample of everyone's picks: ratings, and interactions that are no dismissal."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Double, bindparam, cast, null, select

from priorly.model.data import Ints
from priorly.model.lists.demand import PickSample
from priorly.service.store.database import Database
from priorly.service.store.dialect import dialect_of
from priorly.service.store.expressions import in_list, list_parameters
from priorly.service.store.records import Query
from priorly.service.store.tables import DISMISSED, NO_TIME, ratings, users
from priorly.service.store.tables import interaction_log as log

_NEVER = 1e18
_LATEST = [
    select(table.c.user, table.c.item, table.c.at)
    .where(table.c.at < bindparam("before"), *conditions)
    .order_by(table.c.at.desc())
    .limit(bindparam("most"))
    for table, conditions in ((ratings, ()), (log, (log.c.at > NO_TIME, log.c.kind != DISMISSED)))
]
_UNTIMED = [
    select(table.c.user, table.c.item, cast(null(), Double).label("at")).where(*conditions).limit(bindparam("most"))
    for table, conditions in (
        (ratings, (ratings.c.at.is_(None),)),
        (log, (log.c.at == NO_TIME, log.c.kind != DISMISSED)),
    )
]


class StoredPicks:
    """A `PickSource` whose users and items are the stored ids."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def latest(self, before: float, limit: int) -> PickSample:
        return self._read(_LATEST, limit, before=min(float(before), _NEVER))

    def untimed(self, limit: int) -> PickSample:
        return self._read(_UNTIMED, limit)

    def _read(self, queries: Sequence[Query], limit: int, **parameters: Any) -> PickSample:
        with self._database.snapshot() as connection:
            parts = [dialect_of(connection).dump(connection, query, parameters | {"most": limit}) for query in queries]
        return PickSample.joined(*(PickSample(part["user"], part["item"], part["at"]) for part in parts)).take(
            slice(limit)
        )


def user_names(connection: Connection, ids: Ints) -> list[str]:
    """In the order of the ids, without the users who have been erased since."""
    query = select(users.c.id, users.c.name).where(in_list(users.c.id))
    names: dict[int, str] = dict(connection.execute(query, list_parameters(ids)).all())
    return [names[id_] for id_ in ids.tolist() if id_ in names]
