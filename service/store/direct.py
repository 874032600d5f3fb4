"""Prebuilt statements run straight on the driver, at a fifth of the cost. They suit frequent reads and writes."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import ClauseElement, Connection, Dialect

from priorly.service.store.postgres import schema_of

type _Compiled = tuple[str, dict[str, Any], Sequence[str] | None]
"""The text, the constants by name, and the order of the arguments where the driver takes them by position."""
_COMPILED: dict[tuple[ClauseElement, str, str | None], _Compiled] = {}


def bind(
    statement: ClauseElement, dialect: Dialect, schema: str | None, parameters: Mapping[str, Any]
) -> tuple[str, Any]:
    """The statement's text, which is compiled once, and its arguments as the driver takes them."""
    text, constants, order = _compiled(statement, dialect, schema)
    named = {**constants, **parameters}
    return text, named if order is None else [named[name] for name in order]


def _compiled(statement: ClauseElement, dialect: Dialect, schema: str | None) -> _Compiled:
    if (key := (statement, dialect.name, schema)) not in _COMPILED:
        naming: Any = {"schema_translate_map": {None: schema}, "render_schema_translate": True} if schema else {}
        compiled: Any = statement.compile(dialect=dialect, **naming)
        _COMPILED[key] = compiled.string, dict(compiled.params), compiled.positiontup
    return _COMPILED[key]


def fetch(connection: Connection, statement: ClauseElement, parameters: Mapping[str, Any] = {}) -> list[Any]:
    """Its rows as the driver gives them, in which SQLite has a number for a boolean."""
    driver: Any = connection.connection.driver_connection
    rows: list[Any] = driver.execute(*bind(statement, connection.dialect, schema_of(connection), parameters)).fetchall()
    return rows


def run(connection: Connection, statement: ClauseElement, parameters: Mapping[str, Any]) -> int:
    """Returns how many rows of the table it changed."""
    driver: Any = connection.connection.driver_connection
    return int(driver.execute(*bind(statement, connection.dialect, schema_of(connection), parameters)).rowcount)


def run_for_each(connection: Connection, statement: ClauseElement, columns: Mapping[str, Sequence[Any]]) -> None:
    """Run it once with each row. There is a column for every parameter."""
    text, _, order = _compiled(statement, connection.dialect, schema_of(connection))
    rows: list[Any] = list(zip(*(columns[name] for name in order or columns), strict=True))
    if order is None:
        rows = [dict(zip(columns, row, strict=True)) for row in rows]
    driver: Any = connection.connection.driver_connection
    if len(rows) == 1:
        driver.execute(text, rows[0])
    else:
        driver.cursor().executemany(text, rows)
