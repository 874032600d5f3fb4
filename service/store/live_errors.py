"""How predictions fared against the ratings that then arrived, by the hour."""

from typing import NamedTuple

from sqlalchemy import Connection, delete, select

from priorly.service.store import state
from priorly.service.store.dialect import dialect_of
from priorly.service.store.tables import live_errors

_HOURS_KEPT = 14 * 24


class HourlyErrors(NamedTuple):
    start: int
    ratings: int
    squared_error: float
    variance: float


def add(connection: Connection, ratings: int, squared_error: float, variance: float) -> None:
    hour = int(state.now(connection)) // 3600 * 3600
    sums = {"ratings": ratings, "squared_error": squared_error, "variance": variance}
    added = {name: live_errors.c[name] + value for name, value in sums.items()}
    statement = dialect_of(connection).insert(live_errors).values(hour=hour, **sums)
    connection.execute(statement.on_conflict_do_update(index_elements=["hour"], set_=added))
    connection.execute(delete(live_errors).where(live_errors.c.hour <= hour - 3600 * _HOURS_KEPT))


def hours(connection: Connection) -> list[HourlyErrors]:
    return [HourlyErrors(*row) for row in connection.execute(select(live_errors).order_by(live_errors.c.hour))]
