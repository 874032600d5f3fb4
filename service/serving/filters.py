"""The columns that `where` conditions are tested on, kept as fresh as the catalogue."""

import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from priorly.model.data import Bools, Features, ModelError
from priorly.model.lists import conditions
from priorly.model.lists.columns import Column
from priorly.service.errors import Invalid
from priorly.service.serving.catalogue import Catalogue
from priorly.service.store import features, items, state
from priorly.service.store.database import Database


@contextmanager
def explained() -> Iterator[None]:
    """Turns the error of a condition into that of a request."""
    try:
        yield
    except conditions.AmbiguousLabels as error:
        advice = features.how_to_retype(error.name, '"date", "date_format": "day-first"')
        raise Invalid(f'{error} Make it a date with {advice}, or with "month-first".') from None
    except ModelError as error:
        raise Invalid(str(error)) from None


class _Kept(NamedTuple):
    revision: int
    column: Column


class Filters:
    """Reads a feature's column when it is first filtered on, and from then on only the items that change."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._columns: dict[str, _Kept] = {}
        self._lock = threading.Lock()

    def passing(
        self, catalogue: Catalogue, where: Sequence[str | Mapping[str, Any]], user: Features | None = None
    ) -> Bools:
        """For each id, whether all conditions hold."""
        with explained():
            parsed = [conditions.parse(condition, catalogue.features) for condition in where]
            return conditions.passing(
                parsed, lambda name: self._column(name, catalogue), len(catalogue), time.time(), user
            )

    def column(self, catalogue: Catalogue, name: str) -> Column:
        with explained():
            conditions.check_known(name, catalogue.features)
        return self._column(name, catalogue)

    def _column(self, name: str, catalogue: Catalogue) -> Column:
        if (kept := self._columns.get(name)) and kept.revision >= catalogue.revision:
            return kept.column
        with self._lock:
            if (kept := self._columns.get(name)) and kept.revision >= catalogue.revision:
                return kept.column
            with self._database.snapshot() as connection:
                # The type is read with the values, since it may have changed after the caller's catalogue was.
                revision, known = state.shared_revisions(connection).catalogue, features.every(connection)
                kind = known.get(name, catalogue.features[name]).kind
                if kept and kept.column.kind is kind:
                    ids = [row[0] for row in items.changed_since(connection, kept.revision)]
                    column, changed = kept.column, items.with_ids(connection, ids)
                else:
                    column, changed = Column.empty(kind), items.having(connection, name)
                column = column.updated((item.id, item.features.get(name)) for item in changed)
            others = {other: held for other, held in self._columns.items() if other in known}
            self._columns = others | {name: _Kept(revision, column)}
            return column
