"""Read columns by name from a dict of arrays or a data frame, knowing no library of frames."""

from collections.abc import Mapping, Sequence
from datetime import date
from decimal import Decimal
from typing import Any, Protocol

import numpy as np

from priorly.model.data import Features, FeatureValue, Floats, ModelError
from priorly.model.data.ids import Id
from priorly.model.data.times import EARLIEST, LARGEST_SECONDS, date_like_rows, epoch_seconds, read_time

_ROLES = ("user", "item", "rating", "kind", "time", "amount")


class Frame(Protocol):
    """A dict of equally long arrays or lists, or a pandas or polars data frame."""

    def __getitem__(self, name: str, /) -> Any: ...

    def __contains__(self, name: str, /) -> bool: ...


def column_names(table: Any) -> list[str]:
    if not isinstance(table, Mapping) and not hasattr(table, "columns"):
        raise ModelError(f"A table is a data frame or a dict of columns, not a {type(table).__name__}.")
    return list(getattr(table, "columns", table))


def check_roles(columns: Mapping[str, str] | None) -> None:
    if unknown := sorted((columns or {}).keys() - set(_ROLES)):
        raise ModelError(f"`columns` names the columns for {', '.join(_ROLES)}; {unknown[0]!r} is none of these.")


def named_column(table: Frame, name: str, role: str) -> Any:
    if name not in (names := column_names(table)):
        raise ModelError(f"There is no column {name!r} among {names}. Name it with columns={{{role!r}: NAME}}.")
    return table[name]


def cells_of(column: Any) -> list[Any]:
    return list(column.to_list() if hasattr(column, "to_list") else column)


def _plain(cell: Any) -> Any:
    """A cell as a Python value, and None however it was missing: NaN, NaT and pandas's NA do not equal themselves."""
    if isinstance(cell, np.datetime64):
        cell = cell.astype("datetime64[us]")
    if isinstance(cell, np.generic | np.ndarray):
        cell = cell.tolist()
    return cell if (cell == cell) is True else None


def check_lengths(*columns: Sequence[Any] | Floats) -> None:
    if len(lengths := {len(column) for column in columns}) > 1:
        raise ModelError(f"The columns must be equally long, but have {min(lengths):,} to {max(lengths):,} rows.")


def read_ids(column: Any, what: str) -> list[Id]:
    """Whole floats count as integers, since a matrix or a column that once had gaps holds them so."""
    if isinstance(column, str):
        raise ModelError(f"Give a list of {what} ids, such as [{column!r}].")
    cells = column.tolist() if isinstance(column, np.ndarray) else cells_of(column)
    if set(map(type, cells)) <= {str, int}:
        return list(cells)
    ids: list[Id] = []
    for row, cell in enumerate(map(_plain, cells)):
        if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
            cell = int(cell)
        if isinstance(cell, bool) or not isinstance(cell, str | int):
            raise ModelError(f"Row {row}: the {what} id must be text or an integer, not {cells[row]!r}.")
        ids.append(cell)
    return ids


def read_numbers(column: Any, what: str = "rating") -> Floats:
    """NaN for an empty cell."""
    try:
        if np.asarray(column).dtype.kind in "OU":
            column = [None if cell == "" else cell for cell in map(_plain, cells_of(column))]
        return np.asarray(column, np.float64).reshape(len(column))
    except (TypeError, ValueError) as error:
        raise ModelError(f"{what.capitalize()}s must be numbers: {error}.") from None


def _time(row: int, cell: Any) -> float:
    try:
        return read_time(cell)
    except ValueError as error:
        raise ModelError(f"Row {row}: the time {cell!r} {error}.") from None


def read_times(column: Any) -> Floats:
    """Epoch seconds, NaN where there is none. A time with no zone is UTC."""
    array = np.asarray(column)
    if array.dtype.kind == "M":
        return np.asarray((array - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
    if array.dtype.kind not in "iuf":
        cells = [_plain(cell) for cell in cells_of(column)]
        if not all(cell is None or type(cell) is float or (type(cell) is int and abs(cell) < 2**63) for cell in cells):
            return np.array([np.nan if cell is None else _time(row, cell) for row, cell in enumerate(cells)])
        array = np.array(cells, np.float64)
    seconds = array.astype(np.float64)
    # The other rows are plain epoch seconds, which need no look one by one.
    doubtful = (seconds < EARLIEST) | (seconds >= LARGEST_SECONDS)
    doubtful[~doubtful] = date_like_rows(seconds[~doubtful])
    for row in np.flatnonzero(doubtful).tolist():
        seconds[row] = _time(row, array[row].item())
    return seconds


def date_columns(table: Frame) -> list[str]:
    """The columns that hold dates, which `read_features` gives as epoch seconds."""
    return [
        str(name)
        for name in column_names(table)
        if any(isinstance(_plain(cell), date) for cell in cells_of(table[name]))
    ]


def _feature(name: str, row: int, cell: Any) -> FeatureValue:
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, str):
        return cell
    if isinstance(cell, int | float | Decimal | date):
        return epoch_seconds(cell) if isinstance(cell, date) else float(cell)
    if isinstance(cell, list | tuple | set):
        return sorted(str(label) for label in map(_plain, cell) if label is not None)
    raise ModelError(f"Row {row}: the feature {name!r} must be a number, a date, text or a list, not {cell!r}.")


def read_features(table: Frame, columns: Mapping[str, str] | None, role: str) -> tuple[list[Id], list[Features]]:
    """The ids of the "item" or "user" of each row, and every other column as a feature. An empty cell is none."""
    check_roles(columns)
    id_column = (columns or {}).get(role, f"{role}_id")
    ids = read_ids(named_column(table, id_column, role), role)
    seen = set()
    for id_ in map(str, ids):
        if id_ in seen:
            raise ModelError(f"The {role} {id_!r} has more than one row in the table of {role}s.")
        seen.add(id_)
    features: list[dict[str, FeatureValue]] = [{} for _ in ids]
    for name in column_names(table):
        if name != id_column:
            check_lengths(ids, cells := cells_of(table[name]))
            for row, cell in enumerate(map(_plain, cells)):
                if cell not in (None, ""):
                    features[row][str(name)] = _feature(name, row, cell)
    return ids, list(features)
