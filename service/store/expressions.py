"""SQL expressions that work on both databases: the clock, and a list of values as one parameter."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic_core import to_json
from sqlalchemy import BigInteger, Double, Text, bindparam, cast, literal_column, select
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.elements import ColumnElement
from sqlalchemy.sql.functions import FunctionElement, GenericFunction
from sqlalchemy.types import TypeEngine


class Now(FunctionElement[float]):
    """The database's clock, in epoch seconds."""

    type = Double()
    inherit_cache = True


@compiles(Now, "sqlite")
def _sqlite_now(*_: Any, **__: Any) -> str:
    return "round((julianday('now') - 2440587.5) * 86400, 3)"


@compiles(Now, "postgresql")
def _postgres_now(*_: Any, **__: Any) -> str:
    return "CAST(extract(epoch FROM clock_timestamp()) AS double precision)"


class _Elements(GenericFunction[str]):
    name = "json_each"
    inherit_cache = True


@compiles(_Elements, "postgresql")
def _postgres_elements(element: _Elements, compiler: SQLCompiler, **options: Any) -> str:
    # The limit drops no value. Without it the planner takes every list for 100 values, and scans a table for one user.
    array = f"CAST({compiler.process(element.clauses, **options)} AS json)"
    return f"(SELECT value FROM json_array_elements_text({array}) LIMIT json_array_length({array}))"


def list_column(type_: TypeEngine[Any], name: str = "listed") -> ColumnElement[Any]:
    """A column of the values that the statement is run with: see `list_parameters`."""
    return cast(_Elements(bindparam(name, "[]", Text)).table_valued("value").c.value, type_)


class _Field(FunctionElement[int]):
    """An element of a JSON array, by its position."""

    inherit_cache = True


@compiles(_Field, "sqlite")
def _sqlite_field(element: _Field, compiler: SQLCompiler, **options: Any) -> str:
    array, position = (compiler.process(clause, **options) for clause in element.clauses)
    return f"json_extract({array}, '$[{position}]')"


@compiles(_Field, "postgresql")
def _postgres_field(element: _Field, compiler: SQLCompiler, **options: Any) -> str:
    array, position = (compiler.process(clause, **options) for clause in element.clauses)
    return f"(CAST({array} AS json) ->> {position})"


def list_columns(width: int) -> list[ColumnElement[int]]:
    """As `list_column`, for a statement that is run with rows of so many whole numbers."""
    row = list_column(Text())
    return [cast(_Field(row, literal_column(str(position))), BigInteger) for position in range(width)]


def in_list(column: ColumnElement[Any]) -> ColumnElement[bool]:
    return column.in_(select(list_column(column.type)))


def list_parameters(values: Sequence[str] | Sequence[int] | NDArray[Any], name: str = "listed") -> dict[str, str]:
    """Bind the values of `list_column` as one JSON text, so that one prebuilt statement serves any number of them."""
    return {name: to_json(values.tolist() if isinstance(values, np.ndarray) else values).decode()}
