"""The ratings and interactions that an experiment counts as its goal."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, null, select

from priorly.model.data import InteractionKind
from priorly.service.schemas.scenarios import Goal
from priorly.service.store import state
from priorly.service.store.expressions import in_list, list_parameters
from priorly.service.store.tables import interaction_log, ratings, users

_USERS_AT_ONCE = 1_000


class GoalEvent(NamedTuple):
    item: int
    at: float
    list_id: str | None


def scan(connection: Connection, goal: Goal, since: float) -> Iterator[dict[str, list[GoalEvent]]]:
    """By user, some users at a time."""
    list_id: ColumnElement[Any]
    if goal == "liked":
        table, list_id, is_goal = ratings, null(), ratings.c.rating >= state.get_scale(connection).liked
    else:
        table, list_id = interaction_log, interaction_log.c.list_id
        is_goal = table.c.kind == int(InteractionKind[goal.upper()])
    counts = is_goal & (table.c.at >= since)
    ids = connection.scalars(select(table.c.user).where(counts).distinct()).all()
    query = select(users.c.name, table.c.item, table.c.at, list_id).where(
        counts, in_list(table.c.user), users.c.id == table.c.user
    )
    for start in range(0, len(ids), _USERS_AT_ONCE):
        found = defaultdict(list)
        for name, item, at, named in connection.execute(query, list_parameters(ids[start : start + _USERS_AT_ONCE])):
            found[name].append(GoalEvent(item, at, named))
        yield found
