"""Prebuilt statements run straight on the driver, at a fifth of the cost. They suit frequent reads and writes."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import ClauseElement, Connection, Dialect

from priorly.service.store.postgres import schema_of

_COMPILED: dict[tuple[ClauseElement, str, str | None], tuple[str, dict[str, Any], Sequence[str] | None]] = {}


def bind(
    statement: ClauseElement, dialect: Dialect, schema: str | None, parameters: Mapping[str, Any]
) -> tuple[str, Any]:
    """The statement's text, which is compiled once, and its arguments as the driver takes them."""
    if (key := (statement, dialect.name, schema)) not in _COMPILED:
        naming: Any = {"schema_translate_map": {None: schema}, "render_schema_translate": True} if schema else {}
        compiled: Any = statement.compile(dialect=dialect, **naming)
        _COMPILED[key] = compiled.string, dict(compiled.params), compiled.positiontup
    text, constants, order = _COMPILED[key]
    named = {**constants, **parameters}
    return text, named if order is None else [named[name] for name in order]


def fetch(connection: Connection, statement: ClauseElement, parameters: Mapping[str, Any] = {}) -> list[Any]:
    """Its rows as the driver gives them, in which SQLite has a number for a boolean."""
    driver: Any = connection.connection.driver_connection
    rows: list[Any] = driver.execute(*bind(statement, connection.dialect, schema_of(connection), parameters)).fetchall()
    return rows


def run(connection: Connection, statement: ClauseElement, rows: Sequence[Mapping[str, Any]]) -> int:
    """Run it once with each row of parameters. Returns how many rows of the table that changed."""
    dialect, schema = connection.dialect, schema_of(connection)
    texts, arguments = zip(*(bind(statement, dialect, schema, row) for row in rows), strict=True)
    driver: Any = connection.connection.driver_connection
    cursor = driver.cursor()
    if len(rows) == 1:
        cursor.execute(texts[0], arguments[0])
    else:
        cursor.executemany(texts[0], arguments)
    return int(cursor.rowcount)
