"""The loaded model joined to the catalogue as it is now."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from priorly.model.data import UNKNOWN_ITEM, Bools, Features, FeatureType, Ints, Strategy
from priorly.model.data.cached import hand_on
from priorly.model.data.ids import Id
from priorly.model.lists.columns import ListedLabels, RowColumn
from priorly.model.lists.demand import Demand
from priorly.model.lists.feature_similarity import FeatureSimilarity
from priorly.model.lists.spec import Where
from priorly.model.model import Model
from priorly.model.recommender import Recommender
from priorly.service.schemas.enums import Role
from priorly.service.serving.catalogue import Catalogue, has_purge
from priorly.service.serving.demand import DemandCache
from priorly.service.serving.filters import Filters
from priorly.service.serving.kept_columns import ChangedItem
from priorly.service.serving.live_model import LiveModel
from priorly.service.serving.masks import MOST_LOGGED, RowMasks
from priorly.service.serving.placement import Placement, ReadItems, TrainedRows
from priorly.service.serving.shortlists import ShortlistCache
from priorly.service.store import catalogue_changes, features, items
from priorly.service.store.catalogue_changes import CatalogueChanges
from priorly.service.store.database import Database
from priorly.service.store.items import ItemRow
from priorly.service.store.state import SharedRevisions

_NO_DEMAND = Demand()


@dataclass(eq=False)
class View:
    """The recommender's `ItemIndex` for one revision of the catalogue. It never changes, and its arrays are read-only.

    Nothing that it holds may refer back to it: its arrays' memory is used again only once it has been freed.
    """

    live: LiveModel | None
    catalogue: Catalogue
    placement: Placement
    masks: RowMasks
    step: int
    """Its place in the log of `masks`."""
    filters: Filters
    """Shared by all views."""
    shortlists: ShortlistCache
    """Shared by the views of one model on one scale, until the appended rows are laid out anew."""
    demand: DemandCache
    """Shared by all views."""
    database: Database

    version: int | None = field(init=False)
    """Of the model that answers: None also while the live one was fitted to ratings that the scale no longer holds."""
    model: Model = field(init=False)
    """It has the trained rows, then one for each item that came or changed since."""
    ids: Ints = field(init=False)
    """By row; 0 for a row whose item has moved, or was purged."""
    rows: Ints = field(init=False)
    """By id."""
    listable: Bools = field(init=False)

    def __post_init__(self) -> None:
        placement = self.placement
        self.version, self.model = placement.trained.version, placement.model
        self.ids, self.rows, self.listable = placement.ids.array, placement.rows.array, placement.listable.array

    @property
    def recommender(self) -> Recommender:
        return Recommender(self.model, self, _NO_DEMAND, self._get_by_features)

    def recommender_for(self, strategy: Strategy = Strategy.BEST) -> Recommender:
        """With what a list under this strategy needs to know of everyone's picks, which may have to be read."""
        needs = {"counts": self.version is None, "pace": strategy is Strategy.TRENDING}
        return replace(self.recommender, demand=self.demand.in_rows(self.rows, len(self.ids), **needs))

    def _get_by_features(self) -> FeatureSimilarity:
        return self._by_features

    @cached_property
    def _by_features(self) -> FeatureSimilarity:
        """Made when similar items are first asked for while there is no model."""
        with self.database.snapshot() as connection:
            stored = features.every(connection)
            described = {item.id: item.description(stored) for item in items.scan(connection)}
        kinds = {name: feature.kind for name, feature in stored.items()} | {"title": FeatureType.TEXT}
        return FeatureSimilarity.of([described.get(id_, {}) for id_ in self.ids.tolist()], kinds)

    @property
    def arrivals(self) -> Ints:
        return self.ids

    def rows_of(self, items: Sequence[Id]) -> Ints:
        lookup, size = self.catalogue.ids.get, len(self.rows)
        return self.rows.take([id_ if (id_ := lookup(str(item), 0)) < size else 0 for item in items])

    def ids_at(self, rows: Ints) -> list[str]:
        names = self.catalogue.names
        return [names[id_] for id_ in self.ids[rows].tolist()]

    def names_of(self, ids: Sequence[int]) -> list[str]:
        """It leaves out ids that are newer than the view."""
        names, size = self.catalogue.names, len(self.rows)
        return [names[id_] for id_ in ids if id_ < size]

    def titles_at(self, rows: Ints) -> list[str | None]:
        titles = self.catalogue.titles
        return [titles[id_] for id_ in self.ids[rows].tolist()]

    def passing(self, where: Where, user: Features) -> Bools:
        """What it says of an empty row means nothing."""
        if (found := self.masks.get(where, self.step)) is None:
            return self.masks.compute(where, user, self.catalogue, self.placement, self.step)
        return found if len(found) == len(self.ids) else found[: len(self.ids)]

    def has_passing(self, where: Where) -> bool:
        """Whether `passing`, and the notes on these conditions, need no query and no pass over the catalogue.

        It is never so for a condition on `now` or on a user's feature.
        """
        return self.masks.get(where, self.step) is not None

    @property
    def feature_names(self) -> Collection[str]:
        return self.catalogue.features

    def column(self, feature: str) -> RowColumn:
        return self.masks.row_column(feature, self.catalogue, self.rows, self.step)

    def listed_labels(self, feature: str) -> ListedLabels:
        return self.masks.listed_labels(feature, self.catalogue, self.step)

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
    """The view of the database as it is now. It takes from the previous one all that still holds.

    One thread at a time may call this or `after_few_changes` on a view and those that follow from it.
    """
    with database.snapshot() as connection:
        before, read = previous.catalogue if previous else Catalogue(), partial(items.with_ids, connection)
        changes = catalogue_changes.read(connection, before.revision)
        if previous and previous.live is live and before.scale == changes.scale:
            ids = sorted(row[0] for row in changes.items)
            view = _after(previous, changes, read, list(read(ids)) if len(ids) <= MOST_LOGGED else None)
            if not view.placement.is_sparse:
                return view
            catalogue, trained = view.catalogue, view.placement.trained
            shortlists = previous.shortlists.of_first_rows(len(trained.model))
        else:
            catalogue = before.after(changes)
            trained, shortlists = TrainedRows(live, catalogue), ShortlistCache(cache_bytes)
        placement = Placement.of(trained, catalogue, read)
    filters, demand = (previous.filters, previous.demand) if previous else (Filters(database), DemandCache(database))
    masks = RowMasks(filters, len(placement.model))
    return View(live, catalogue, placement, masks, 0, filters, shortlists, demand, database)


def after_few_changes(previous: View) -> View | None:
    """As `build_view` for the same model, by one query and at the cost of the changed items alone.

    None if that cannot be: after many changes, a purge, a new scale or a change of the features' names or types, and
    when the appended rows are to be laid out anew.
    """
    before = previous.catalogue
    if previous.placement.is_sparse:
        return None
    if (found := catalogue_changes.read_few(previous.database, before.revision, before.feature_table)) is None:
        return None
    changes, changed = found
    if changes.scale != before.scale or has_purge(changes):
        return None
    by_id = {item.id: item for item in changed}
    return _after(previous, changes, lambda ids: [by_id[id_] for id_ in ids], changed)


def _after(previous: View, changes: CatalogueChanges, read: ReadItems, changed: Sequence[ItemRow] | None) -> View:
    """For the same model and scale. `changed` has the changed items, unless they are too many to log."""
    before, masks = previous.catalogue, previous.masks
    catalogue = before.after(changes)
    ids = np.array(sorted({*(row[0] for row in changes.items), *changes.confirmed}), np.int64)
    placement = previous.placement.after(before, catalogue, ids, read)

    has_moved, has_same_features = placement.ids is not previous.placement.ids, catalogue.features == before.features
    has_same_rules = has_same_features and catalogue.needs_confirmation == before.needs_confirmation
    # Nothing of a purged item may stay in the log.
    if changed is not None and has_same_rules and masks.step == previous.step and not has_purge(changes):
        rows, listable = placement.rows.array, placement.listable.array
        logged = [ChangedItem(one.id, row := rows.item(one.id), one.features, listable.item(row)) for one in changed]
        masks.record(logged, len(listable), has_moved=has_moved)
    else:
        masks = RowMasks(previous.filters, len(placement.model))
    shared = previous.filters, previous.shortlists, previous.demand, previous.database
    view = View(previous.live, catalogue, placement, masks, masks.step, *shared)
    if has_same_features and not has_moved and catalogue.editions is before.editions:
        hand_on(previous, view, "_by_features")
    return view
