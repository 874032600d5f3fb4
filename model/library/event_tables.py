"""Read tables of ratings, of interactions, or of both mixed, as the service exports them."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from priorly.model.data import Floats, InteractionKind, Interactions, Ints, ModelError, Ratings
from priorly.model.data.ids import Id, Ids
from priorly.model.library import frames
from priorly.model.library.frames import Frame

type Session = Frame | Iterable[Mapping[str, Any]]
"""One person's interactions: a table or rows of `item_id`, `kind` and perhaps `at`."""

_KINDS = {kind.name.lower(): kind for kind in InteractionKind}
_USUAL_NAMES = {
    "user": ("user_id",),
    "item": ("item_id",),
    "rating": ("rating",),
    "kind": ("interaction", "kind"),
    "time": ("rated_at", "at"),
    "amount": ("amount",),
}


class RatingColumns(NamedTuple):
    users: list[Id]
    items: list[Id]
    values: Floats
    times: Floats
    table_rows: list[int] | None = None
    """Where the table holds interactions too."""

    def in_rows(self, users: Ids, items: Ids) -> Ratings:
        return Ratings(users.rows(self.users), items.rows(self.items), self.values, self.times)


class InteractionColumns(NamedTuple):
    users: list[Id]
    items: list[Id]
    kinds: Ints
    times: Floats
    amounts: Floats | None = None

    def in_rows(self, users: Ids, items: Ids) -> Interactions:
        return Interactions(users.rows(self.users), items.rows(self.items), self.kinds, self.times, self.amounts)


NO_RATINGS = RatingColumns([], [], np.empty(0), np.empty(0))
NO_INTERACTIONS = InteractionColumns([], [], np.empty(0, np.int32), np.empty(0))


class _Table:
    """A table's columns by their role. `columns` names those that do not have a usual name."""

    def __init__(self, table: Frame, columns: Mapping[str, str] | None) -> None:
        frames.check_roles(columns)
        self._table, self._given, present = table, columns or {}, frames.column_names(table)
        self._names = {
            role: self._given.get(role) or next((name for name in usual if name in present), usual[-1])
            for role, usual in _USUAL_NAMES.items()
        }
        self.users, self.items = (frames.read_ids(self.column(role), role) for role in ("user", "item"))
        is_timed = "time" in self._given or self.has("time")
        self.times = frames.read_times(self.column("time")) if is_timed else np.full(len(self.users), np.nan)
        frames.check_lengths(self.users, self.items, self.times)

    def has(self, role: str) -> bool:
        return self._names[role] in self._table

    def column(self, role: str) -> Any:
        return frames.named_column(self._table, self._names[role], role)

    def numbers(self, role: str) -> Floats:
        frames.check_lengths(self.users, numbers := frames.read_numbers(self.column(role), role))
        return numbers

    def words(self) -> list[Any]:
        frames.check_lengths(self.users, words := frames.cells_of(self.column("kind")))
        return words

    def interactions(self, rows: list[int], words: list[Any]) -> InteractionColumns:
        for row in rows:
            if not isinstance(words[row], str) or words[row] not in _KINDS:
                raise ModelError(f"Row {row}: the kind is one of {', '.join(_KINDS)}, not {words[row]!r}.")
        amounts = self.numbers("amount")[rows] if self.has("amount") or "amount" in self._given else np.empty(0)
        if len(bad := np.flatnonzero((amounts < 0) | np.isinf(amounts))):
            raise ModelError(f"Row {rows[bad[0]]}: an amount is a number from 0 up, not {amounts[bad[0]]:g}.")
        kinds = np.array([_KINDS[words[row]] for row in rows], np.int32)
        return InteractionColumns(
            *self.pairs(rows), kinds, self.times[rows], None if np.isnan(amounts).all() else amounts
        )

    def pairs(self, rows: list[int]) -> tuple[list[Id], list[Id]]:
        return [self.users[row] for row in rows], [self.items[row] for row in rows]


def read_ratings(table: Frame, columns: Mapping[str, str] | None) -> RatingColumns:
    read = _Table(table, columns)
    return RatingColumns(read.users, read.items, read.numbers("rating"), read.times)


def read_interactions(table: Frame, columns: Mapping[str, str] | None, kind: str | None = None) -> InteractionColumns:
    """`kind` is that of every row, in place of a column."""
    read = _Table(table, columns)
    return read.interactions(list(range(len(read.users))), [kind] * len(read.users) if kind else read.words())


def read_mixed(table: Frame, columns: Mapping[str, str] | None) -> tuple[RatingColumns, InteractionColumns]:
    """A row is an interaction if it has a kind and no rating."""
    read = _Table(table, columns)
    if not read.has("kind"):
        if not read.has("rating") and "rating" not in (columns or {}):
            raise ModelError(
                f"There is no column 'rating' or 'kind' among {frames.column_names(table)}. Name one with "
                "columns={'rating': NAME} or columns={'kind': NAME}, or give every row's kind, as kind='consumed'."
            )
        return RatingColumns(read.users, read.items, read.numbers("rating"), read.times), NO_INTERACTIONS
    words = read.words()
    values = read.numbers("rating") if read.has("rating") else np.full(len(words), np.nan)
    is_rating = np.array([not isinstance(word, str) or word in ("", "rated") for word in words], bool)
    is_rating = (is_rating | ~np.isnan(values)) & read.has("rating")
    rated, others = np.flatnonzero(is_rating).tolist(), np.flatnonzero(~is_rating).tolist()
    return RatingColumns(*read.pairs(rated), values[rated], read.times[rated], rated), read.interactions(others, words)


def read_session(session: Session) -> InteractionColumns:
    table: Any = session
    if isinstance(session, Mapping) or hasattr(session, "columns"):
        by_name = {name: table[name] for name in frames.column_names(table)}
    else:
        rows = list(table)
        if not all(isinstance(row, Mapping) for row in rows):
            raise ModelError("Give interactions as rows such as {'item_id': 'tea', 'kind': 'viewed'}, or as a table.")
        by_name = {name: [row.get(name) for row in rows] for name in ("item_id", "kind", "at", "amount")}
    return read_interactions(by_name | {"user_id": [0] * len(by_name.get("item_id", ()))}, None)
