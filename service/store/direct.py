"""Prebuilt statements run straight on a transaction's driver, at a fifth of the cost. They suit frequent writes."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import ClauseElement, Connection

from priorly.service.store.dialect import schema_of

_COMPILED: dict[tuple[ClauseElement, str, str | None], tuple[str, dict[str, Any], Sequence[str] | None]] = {}


def fetch(connection: Connection, statement: ClauseElement, parameters: Mapping[str, Any] = {}) -> list[Any]:
    """Its rows as the driver gives them, in which SQLite has a number for a boolean."""
    text, [arguments] = _bound(connection, statement, [parameters])
    driver: Any = connection.connection.driver_connection
    rows: list[Any] = driver.execute(text, arguments).fetchall()
    return rows


def run(connection: Connection, statement: ClauseElement, rows: Sequence[Mapping[str, Any]]) -> int:
    """Run it once with each row of parameters. Returns how many rows of the table that changed."""
    text, arguments = _bound(connection, statement, rows)
    driver: Any = connection.connection.driver_connection
    cursor = driver.cursor()
    if len(rows) == 1:
        cursor.execute(text, arguments[0])
    else:
        cursor.executemany(text, arguments)
    return int(cursor.rowcount)


def _bound(
    connection: Connection, statement: ClauseElement, rows: Sequence[Mapping[str, Any]]
) -> tuple[str, list[Any]]:
    key = statement, connection.dialect.name, (schema := schema_of(connection))
    if key not in _COMPILED:
        naming: Any = {"schema_translate_map": {None: schema}, "render_schema_translate": True} if schema else {}
        compiled: Any = statement.compile(dialect=connection.dialect, **naming)
        _COMPILED[key] = compiled.string, dict(compiled.params), compiled.positiontup
    text, constants, order = _COMPILED[key]
    named = [{**constants, **row} for row in rows]
    return text, named if order is None else [[row[name] for name in order] for row in named]
