"""The loaded model joined to the catalogue as it is now."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from priorly.model.data import UNKNOWN_ITEM, Bools, Features, FeatureType, Ints, Strategy
from priorly.model.data.ids import Id
from priorly.model.lists.columns import RowColumn
from priorly.model.lists.feature_similarity import FeatureSimilarity
from priorly.model.lists.spec import Where
from priorly.model.model import Model
from priorly.model.recommender import Recommender
from priorly.service.schemas.enums import Role
from priorly.service.serving.catalogue import Catalogue
from priorly.service.serving.demand import DemandCache
from priorly.service.serving.filters import Filters
from priorly.service.serving.live_model import LiveModel
from priorly.service.serving.shortlists import ShortlistCache
from priorly.service.store import features, items, state
from priorly.service.store.database import Database
from priorly.service.store.state import SharedRevisions


@dataclass(frozen=True, eq=False)
class View:
    """The recommender's `ItemIndex` for one revision of the catalogue.

    `model` has the trained rows, then one for each item that came or changed since. A replaced row is left empty.
    """

    live: LiveModel | None
    version: int | None
    """Of the model that answers: None also while the live one was fitted to ratings that the scale no longer holds."""
    catalogue: Catalogue
    model: Model
    ids: Ints
    """By row; 0 for a row that was replaced, or whose item was purged."""
    editions: Ints
    """By row: the item's edition when it was placed."""
    filters: Filters
    """Shared by all views."""
    shortlists: ShortlistCache
    """Shared by all views of one model on one scale."""
    demand: DemandCache
    """Shared by all views."""
    database: Database

    @property
    def recommender(self) -> Recommender:
        return Recommender(self.model, self, by_features=lambda: self._by_features)

    def recommender_for(self, strategy: Strategy = Strategy.BEST) -> Recommender:
        """With what a list under this strategy needs to know of everyone's picks, which may have to be read."""
        needs = {"counts": self.version is None, "pace": strategy is Strategy.TRENDING}
        return replace(self.recommender, demand=self.demand.in_rows(self.rows, len(self.ids), **needs))

    @cached_property
    def _by_features(self) -> FeatureSimilarity:
        """Made when similar items are first asked for while there is no model."""
        with self.database.snapshot() as connection:
            stored = features.every(connection)
            described = {item.id: item.description(stored) for item in items.scan(connection)}
        kinds = {name: feature.kind for name, feature in stored.items()} | {"title": FeatureType.TEXT}
        return FeatureSimilarity.of([described.get(id_, {}) for id_ in self.ids.tolist()], kinds)

    @cached_property
    def rows(self) -> Ints:
        """By id."""
        rows = np.full(len(self.catalogue), UNKNOWN_ITEM, np.int64)
        rows[self.ids] = np.arange(len(self.ids))
        rows[0] = UNKNOWN_ITEM
        return rows

    @cached_property
    def listable(self) -> Bools:
        return self.catalogue.listable()[self.ids]

    @property
    def arrivals(self) -> Ints:
        return self.ids

    def rows_of(self, items: Sequence[Id]) -> Ints:
        return self.rows[self.catalogue.ids_of(map(str, items))]

    def ids_at(self, rows: Ints) -> list[str]:
        return [self.catalogue.names[id_] for id_ in self.ids[rows].tolist()]

    def names_of(self, ids: Sequence[int]) -> list[str]:
        """It leaves out ids that are newer than the view."""
        return [self.catalogue.names[id_] for id_ in ids if id_ < len(self.catalogue)]

    def titles_at(self, rows: Ints) -> list[str | None]:
        return [self.catalogue.titles[id_] for id_ in self.ids[rows].tolist()]

    def passing(self, where: Where, user: Features) -> Bools:
        if (found := self._passing.get(key := str(where))) is None:
            found = self.filters.passing(self.catalogue, where, user)[self.ids]
            if "user." not in key and "now" not in key.lower() and len(self._passing) < 100:
                self._passing[key] = found
        return found

    def has_passing(self, where: Where) -> bool:
        """Whether `passing`, and the notes on these conditions, are quick and need no query. It is never so for a
        condition on a user's feature."""
        return str(where) in self._passing

    @cached_property
    def _passing(self) -> dict[str, Bools]:
        return {}

    @property
    def feature_names(self) -> Collection[str]:
        return self.catalogue.features

    def column(self, feature: str) -> RowColumn:
        if feature not in self._columns:
            column = self.filters.column(self.catalogue, feature)
            self._columns[feature] = RowColumn(column, self.rows[self.catalogue.known(column.items)], self.listable)
        return self._columns[feature]

    @cached_property
    def _columns(self) -> dict[str, RowColumn]:
        return {}

    def features_at(self, rows: Ints) -> list[Features]:
        """Read from the store."""
        ids = self.ids[rows].tolist()
        with self.database.reading() as connection:
            found = {item.id: item.features for item in items.with_ids(connection, sorted(ids))}
        return [found.get(id_, {}) for id_ in ids]

    def shows(self, item: str, role: Role) -> bool:
        """Whether the item exists for a key with this role."""
        [row] = self.rows_of([item])
        return bool(row != UNKNOWN_ITEM and (role.sees_hidden_items or self.listable[row]))

    @property
    def live_version(self) -> int | None:
        return self.live.version if self.live else None

    def has_data_of(self, shared: SharedRevisions) -> bool:
        return self.catalogue.revision >= shared.catalogue


def build_view(database: Database, live: LiveModel | None, previous: View | None, cache_bytes: int) -> View:
    """The view of the database as it is now. It takes from the previous one all that still holds."""
    with database.snapshot() as connection:
        shared = state.shared_revisions(connection)
        catalogue = (previous.catalogue if previous else Catalogue()).refreshed(connection, shared.catalogue)
        if previous and previous.live is live and previous.catalogue.scale == catalogue.scale:
            version, model, ids, editions = previous.version, previous.model, previous.ids, previous.editions
            shortlists = previous.shortlists
        else:
            version, model, ids, editions = _as_trained(live, catalogue)
            shortlists = ShortlistCache(cache_bytes)

        # What picks have taught about an item outweighs a change of its features until the next training.
        holds = (editions == catalogue.editions[ids]) | (model.ratings.item_counts > 0) | (version is None)
        holds[: model.picks.trained] |= model.picks.counts > 0
        holds &= catalogue.present[ids]
        ids = np.where(holds, ids, 0)
        is_placed = np.zeros(len(catalogue), bool)
        is_placed[ids] = True
        if len(new := np.flatnonzero(catalogue.present & ~is_placed)):
            described = (item.description(catalogue.features) for item in items.with_ids(connection, new))
            model = model.with_items([{}] * len(new) if version is None else list(described))
            ids, editions = np.concatenate([ids, new]), np.concatenate([editions, catalogue.editions[new]])
    filters, demand = (previous.filters, previous.demand) if previous else (Filters(database), DemandCache(database))
    return View(live, version, catalogue, model, ids, editions, filters, shortlists, demand, database)


def _as_trained(live: LiveModel | None, catalogue: Catalogue) -> tuple[int | None, Model, Ints, Ints]:
    """The version, the model, and the id and edition of each of its rows, before any item is appended."""
    if live and (model := live.bundle.model.on_scale(catalogue.scale)) is not None:
        return live.version, model, live.bundle.item_ids, live.bundle.item_editions
    return None, Model.of(catalogue.scale), np.empty(0, np.int64), np.empty(0, np.int64)
