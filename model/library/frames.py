"""Read columns by name from a dict of arrays or a data frame, knowing no library of frames."""

from collections.abc import Mapping, Sequence
from datetime import date
from decimal import Decimal
from typing import Any, NamedTuple, Protocol

import numpy as np

from priorly.model.data import Features, FeatureValue, Floats, InteractionKind, Ints, ModelError
from priorly.model.data.ids import Id
from priorly.model.data.times import EARLIEST, LARGEST_SECONDS, date_like_rows, epoch_seconds, read_time

_ROLES = {"user": "user_id", "item": "item_id", "rating": "rating", "kind": "kind", "time": "rated_at"}


class Frame(Protocol):
    """A dict of equally long arrays or lists, or a pandas or polars data frame."""

    def __getitem__(self, name: str, /) -> Any: ...

    def __contains__(self, name: str, /) -> bool: ...


class RatingColumns(NamedTuple):
    users: list[Id]
    items: list[Id]
    values: Floats
    times: Floats


class InteractionColumns(NamedTuple):
    users: list[Id]
    items: list[Id]
    kinds: Ints
    times: Floats


NO_INTERACTIONS = InteractionColumns([], [], np.empty(0, np.int32), np.empty(0))


def _names(table: Any) -> list[str]:
    if not isinstance(table, Mapping) and not hasattr(table, "columns"):
        raise ModelError(f"A table is a data frame or a dict of columns, not a {type(table).__name__}.")
    return list(getattr(table, "columns", table))


def _roles(columns: Mapping[str, str] | None) -> dict[str, str]:
    if unknown := sorted((columns or {}).keys() - _ROLES.keys()):
        raise ModelError(f"`columns` names the columns for {', '.join(_ROLES)}; {unknown[0]!r} is none of these.")
    return _ROLES | dict(columns or {})


def _column(table: Frame, roles: Mapping[str, str], role: str) -> Any:
    if roles[role] not in _names(table):
        raise ModelError(
            f"There is no column {roles[role]!r} among {_names(table)}. Name it with columns={{{role!r}: NAME}}."
        )
    return table[roles[role]]


def _cells(column: Any) -> list[Any]:
    return list(column.to_list() if hasattr(column, "to_list") else column)


def _plain(cell: Any) -> Any:
    """A cell as a Python value, and None however it was missing: NaN, NaT and pandas's NA do not equal themselves."""
    if isinstance(cell, np.datetime64):
        cell = cell.astype("datetime64[us]")
    if isinstance(cell, np.generic | np.ndarray):
        cell = cell.tolist()
    return cell if (cell == cell) is True else None


def _check_lengths(*columns: Sequence[Any] | Floats) -> None:
    if len(lengths := {len(column) for column in columns}) > 1:
        raise ModelError(f"The columns must be equally long, but have {min(lengths):,} to {max(lengths):,} rows.")


def read_ids(column: Any, what: str) -> list[Id]:
    """Whole floats count as integers, since a matrix or a column that once had gaps holds them so."""
    if isinstance(column, str):
        raise ModelError(f"Give a list of {what} ids, such as [{column!r}].")
    cells = column.tolist() if isinstance(column, np.ndarray) else _cells(column)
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


def read_numbers(column: Any) -> Floats:
    try:
        return np.asarray(column, np.float64).reshape(len(column))
    except (TypeError, ValueError) as error:
        raise ModelError(f"Ratings must be numbers: {error}.") from None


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
        cells = [_plain(cell) for cell in _cells(column)]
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


def _read_pairs(table: Frame, columns: Mapping[str, str] | None, time: str) -> tuple[list[Id], list[Id], Floats]:
    """The users, the items and the times. `time` is the usual name of the column of times, which may be absent."""
    roles = _roles({"time": time} | dict(columns or {}))
    users, items = (read_ids(_column(table, roles, role), role) for role in ("user", "item"))
    is_timed = "time" in (columns or {}) or time in table
    return users, items, read_times(_column(table, roles, "time")) if is_timed else np.full(len(users), np.nan)


def read_ratings(table: Frame, columns: Mapping[str, str] | None) -> RatingColumns:
    users, items, times = _read_pairs(table, columns, "rated_at")
    values = read_numbers(_column(table, _roles(columns), "rating"))
    _check_lengths(users, items, values, times)
    return RatingColumns(users, items, values, times)


def read_interactions(table: Frame, columns: Mapping[str, str] | None) -> InteractionColumns:
    users, items, times = _read_pairs(table, columns, "at")
    words = _cells(_column(table, _roles(columns), "kind"))
    _check_lengths(users, items, words, times)
    kinds = {kind.name.lower(): kind for kind in InteractionKind}
    for row, word in enumerate(words):
        if not isinstance(word, str) or word not in kinds:
            raise ModelError(f"Row {row}: the kind is one of {', '.join(kinds)}, not {word!r}.")
    return InteractionColumns(users, items, np.array([kinds[word] for word in words], np.int32), times)


def date_columns(table: Frame) -> list[str]:
    """The columns that hold dates, which `read_items` gives as epoch seconds."""
    return [str(name) for name in _names(table) if any(isinstance(_plain(cell), date) for cell in _cells(table[name]))]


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


def read_items(table: Frame, columns: Mapping[str, str] | None) -> tuple[list[Id], list[Features]]:
    """The ids, and every other column as a feature. An empty cell is a feature that the item lacks."""
    roles = _roles(columns)
    ids = read_ids(_column(table, roles, "item"), "item")
    seen = set()
    for id_ in map(str, ids):
        if id_ in seen:
            raise ModelError(f"The item {id_!r} has more than one row in the table of items.")
        seen.add(id_)
    features: list[dict[str, FeatureValue]] = [{} for _ in ids]
    for name in _names(table):
        if name != roles["item"]:
            _check_lengths(ids, cells := _cells(table[name]))
            for row, cell in enumerate(map(_plain, cells)):
                if cell not in (None, ""):
                    features[row][str(name)] = _feature(name, row, cell)
    return ids, list(features)
