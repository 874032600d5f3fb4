"""Saved scenarios."""

from typing import NamedTuple

from sqlalchemy import Connection, delete, func, insert, select, update

from priorly.service import limits
from priorly.service.errors import Invalid, NotFound
from priorly.service.store import state
from priorly.service.store import tables as t
from priorly.service.store.tables import scenarios


class ScenarioRow(NamedTuple):
    name: str
    variants: str
    """As JSON."""
    revision: int
    changed_at: float


def every(connection: Connection) -> list[ScenarioRow]:
    return sorted(ScenarioRow(*row) for row in connection.execute(select(scenarios)))


def _find(connection: Connection, name: str) -> ScenarioRow | None:
    row = connection.execute(select(scenarios).where(scenarios.c.name == name)).first()
    return None if row is None else ScenarioRow(*row)


def get(connection: Connection, name: str) -> ScenarioRow:
    if (row := _find(connection, name)) is None:
        raise NotFound(f"There is no scenario {name!r}.")
    return row


def put(connection: Connection, name: str, variants: str) -> ScenarioRow:
    """The same variants again change nothing, so an experiment goes on."""
    state.lock(connection)
    if (row := _find(connection, name)) and row.variants == variants:
        return row
    if not row and connection.execute(select(func.count()).select_from(scenarios)).scalar_one() >= limits.SCENARIOS:
        raise Invalid(f"There are at most {limits.SCENARIOS:,} scenarios. Delete one first.")
    row = ScenarioRow(name, variants, remove(connection, name), state.now(connection))
    connection.execute(insert(scenarios).values(row._asdict()))
    return row


def remove(connection: Connection, name: str) -> int:
    """Returns the new revision of the scenarios."""
    raised = update(t.state).values(scenarios_revision=t.state.c.scenarios_revision + 1)
    revision: int = connection.execute(raised.returning(t.state.c.scenarios_revision)).scalar_one()
    connection.execute(delete(scenarios).where(scenarios.c.name == name))
    return revision
