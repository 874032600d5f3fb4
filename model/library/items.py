"""The library's catalogue: the recommender's index of items, held in memory."""

import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from priorly.model.data import Bools, Features, FeatureType, FeatureValue, Ints
from priorly.model.data.features import FeatureConverter, Value, infer_kind
from priorly.model.data.ids import Id, Ids
from priorly.model.lists import conditions
from priorly.model.lists.columns import Column, ListedLabels, RowColumn
from priorly.model.lists.spec import Where


@dataclass(frozen=True, eq=False)
class ItemTable:
    """An `ItemIndex`, with an entry for each row of the model."""

    ids: Ids = field(default_factory=Ids)
    features: Sequence[Features] = ()
    types: Mapping[str, FeatureType] = field(default_factory=dict)
    """Of the features whose type does not follow from their values."""
    listable: Bools = field(default_factory=lambda: np.empty(0, bool))
    arrivals: Ints = field(default_factory=lambda: np.empty(0, np.int64))

    def __len__(self) -> int:
        return len(self.ids)

    def extended(
        self, items: Sequence[Id], features: Sequence[Features] = (), types: Mapping[str, FeatureType] | None = None
    ) -> ItemTable:
        """With a row for each of `items` that is new. The first of them have `features`."""
        ids = self.ids.extended(items)
        if ids is self.ids and not types:
            return self
        rows = ids.rows(items)
        by_row = dict(zip(rows.tolist(), features, strict=False))
        distinct, first_places = np.unique(rows, return_index=True)
        return ItemTable(
            ids,
            [*self.features, *(by_row.get(row, {}) for row in range(len(self), len(ids)))],
            {**(types or {}), **self.types},
            np.append(self.listable, np.ones(len(ids) - len(self), bool)),
            np.append(self.arrivals, self.arrivals.max(initial=0) + 1 + first_places[distinct >= len(self)]),
        )

    def rows_of(self, items: Sequence[Id]) -> Ints:
        return self.ids.rows(items)

    def ids_at(self, rows: Ints) -> list[Id]:
        return self.ids.of(rows)

    def passing(self, where: Where, user: Features) -> Bools:
        parsed = [conditions.parse(condition, self._columns) for condition in where]
        return conditions.passing(parsed, self._column, len(self), time.time(), user)

    @property
    def feature_names(self) -> Collection[str]:
        return self._columns

    def column(self, feature: str) -> RowColumn:
        if feature not in self._row_columns:
            conditions.check_known(feature, self._columns)
            column = self._column(feature)
            self._row_columns[feature] = RowColumn(column, column.items)
        return self._row_columns[feature]

    def listed_labels(self, feature: str) -> ListedLabels:
        if feature not in self._listed_labels:
            column = self._column(feature)
            self._listed_labels[feature] = ListedLabels.of(column, self.listable[column.items])
        return self._listed_labels[feature]

    @cached_property
    def _listed_labels(self) -> dict[str, ListedLabels]:
        return {}

    @cached_property
    def _row_columns(self) -> dict[str, RowColumn]:
        return {}

    @cached_property
    def _columns(self) -> dict[str, Column | None]:
        """By feature. Each is made when a condition first needs it."""
        return dict.fromkeys(sorted({name for item in self.features for name in item}))

    def _column(self, name: str) -> Column:
        if (column := self._columns[name]) is None:
            values = {row: _value(item[name]) for row, item in enumerate(self.features) if name in item}
            type_ = self.types.get(name) or infer_kind(list(values.values()))
            convert = FeatureConverter(name, type_, values.values()).convert
            # A date that came as a date is held as epoch seconds, which a column takes as they are.
            column = self._columns[name] = Column.empty(type_).updated(
                (row, value if type_ is FeatureType.DATE and isinstance(value, float) else convert(value))
                for row, value in values.items()
            )
        return column


def _value(value: FeatureValue) -> Value:
    return value if isinstance(value, str | int | float) else list(value)
