"""`where` conditions, answered from one column a feature."""

import operator
import re
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from priorly.model.data import Bools, Ints, Kind
from priorly.service.errors import Invalid
from priorly.service.serving.catalogue import Catalogue
from priorly.service.store import items, state
from priorly.service.store.database import Database
from priorly.service.values import quoted

_COMPARE = {"=": operator.eq, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_OPERATOR = re.compile("!=|<=|>=|=|<|>")


class Condition(NamedTuple):
    name: str
    operator: str
    value: float | str


def parse(text: str, catalogue: Catalogue) -> Condition:
    signs = list(_OPERATOR.finditer(text))
    if not signs:
        raise Invalid(f"The condition {quoted(text)} needs a name, one of = != < <= > >=, and a value: year>=1980.")
    # A feature's name may itself hold such a sign.
    sign = next((sign for sign in signs if text[: sign.start()].strip() in catalogue.features), signs[0])
    before, value = text[: sign.start()], text[sign.end() :]
    if (name := before.strip()) not in catalogue.features:
        known = ", ".join(catalogue.features) or "none"
        raise Invalid(f"No item has had a feature {quoted(name)}. Known features: {known}.")
    kind = catalogue.features[name].kind
    if kind is Kind.LABELS and sign[0] not in ("=", "!="):
        raise Invalid(f"{name!r} is a list of labels: use = for 'contains' and != for 'does not contain'.")
    if kind is not Kind.NUMBER:
        return Condition(name, sign[0], value.lstrip() if before.endswith(" ") else value)
    try:
        if np.isfinite(number := float(value)):
            return Condition(name, sign[0], number)
    except ValueError:
        pass
    raise Invalid(f"{name!r} is a number, and {quoted(value)} is not.")


@dataclass(frozen=True)
class _Column:
    """(item, value) pairs of one feature. A label's value is its number in `labels`, which only grows."""

    revision: int = -1
    ids: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    values: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))
    labels: dict[str, int] = field(default_factory=dict)

    def updated(self, revision: int, name: str, changed: Iterable[items.Item]) -> "_Column":
        replaced, ids, values = [], [], []
        for item in changed:
            replaced.append(item.id)
            held = item.features.get(name, [])
            for value in held if isinstance(held, list) else [held]:
                ids.append(item.id)
                values.append(self.labels.setdefault(value, len(self.labels)) if isinstance(value, str) else value)
        kept = ~np.isin(self.ids, replaced)
        all_ids = np.concatenate([self.ids[kept], np.array(ids, np.int64)])
        return _Column(revision, all_ids, np.concatenate([self.values[kept], np.array(values, float)]), self.labels)

    def matching(self, sign: str, value: float | str) -> Ints:
        compare: Any = _COMPARE[sign]
        if not isinstance(value, str):
            hits: Bools = compare(self.values, value)
        elif sign == "=":
            hits = self.values == self.labels.get(value, -1)
        else:
            hits = np.array([compare(label, value) for label in list(self.labels)], bool)[self.values.astype(np.intp)]
        return self.ids[hits]


class Filters:
    """Reads a feature's column when it is first filtered on, and from then on only the items that change."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._columns: dict[str, _Column] = {}
        self._lock = threading.Lock()

    def passing(self, catalogue: Catalogue, where: Sequence[str]) -> Bools:
        """For each id, whether all conditions hold. An item without the feature passes only `!=`."""
        passes = np.ones(len(catalogue), bool)
        for name, sign, value in [parse(text, catalogue) for text in where]:
            hits = np.zeros(len(catalogue), bool)
            column = self._column(name, catalogue.revision)
            hits[catalogue.known(column.matching("=" if sign == "!=" else sign, value))] = True
            passes &= ~hits if sign == "!=" else hits
        return passes

    def _column(self, name: str, revision: int) -> _Column:
        if (column := self._columns.get(name)) and column.revision >= revision:
            return column
        with self._lock:
            column = self._columns.get(name) or _Column()
            if column.revision < revision:
                with self._database.snapshot() as connection:
                    current = state.stamp(connection).catalogue
                    if column.revision < 0:
                        changed = items.scan(connection)
                    else:
                        ids = [row[0] for row in items.changed_since(connection, column.revision)]
                        changed = items.with_ids(connection, ids)
                    column = self._columns[name] = column.updated(current, name, changed)
            return column
