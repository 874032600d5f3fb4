"""Answers straight from the database, with no server."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from priorly.model.data import UNKNOWN_ITEM, Features, FeatureType
from priorly.model.data.ids import Ids
from priorly.model.library import FrameRecommender
from priorly.model.library.items import ItemTable
from priorly.model.numerics.threads import one_blas_thread
from priorly.service.errors import Conflict
from priorly.service.scenarios.recorder import ImpressionRecorder
from priorly.service.scenarios.saved import SavedScenarios
from priorly.service.schemas.enums import Role
from priorly.service.schemas.lists import ManyListsRequest
from priorly.service.schemas.wire import ManyListsJson
from priorly.service.serving.listing import Listing
from priorly.service.serving.live_model import load_live_model
from priorly.service.serving.responder import Responder
from priorly.service.serving.view import View, build_view
from priorly.service.settings import Settings
from priorly.service.store import dataset, items, state, user_features, users
from priorly.service.store.database import Database

_USERS_AT_ONCE = 500


def _current_view(database: Database, settings: Settings) -> View:
    return build_view(database, load_live_model(database, settings), None, 0)


class OfflineLists:
    """All from the model and the catalogue as they are when this is made."""

    def __init__(self, database: Database, settings: Settings, options: ManyListsRequest) -> None:
        """The `user_ids` of `options` are ignored."""
        self._database, self._options = database, options
        self._view = _current_view(database, settings)
        with database.snapshot() as connection:
            self._scenarios = SavedScenarios.read(connection)
        self._recorder = ImpressionRecorder(room=math.inf)
        self.model_version = self._view.version
        self.notes: dict[str, None] = {}
        """Those of all lists so far, each once."""

    def of(self, names: Sequence[str]) -> ManyListsJson:
        responder = Responder(self._database, self._view, state.read_revisions(self._database, names)[1])
        request = self._options.model_copy(update={"user_ids": list(names)})
        with one_blas_thread():
            answer = Listing(responder, Role.ADMIN, self._scenarios, self._recorder).batch(request)
        self.notes |= dict.fromkeys(note for one in answer["lists"] for note in one["notes"])
        return answer

    def record(self) -> None:
        """Store a scenario's lists as shown."""
        self._recorder.flush(self._database)

    def of_everyone(self, show: Callable[[str, float], None]) -> Iterator[ManyListsJson]:
        """A few users at a time."""
        with self._database.reading() as connection:
            total, done, after = state.count_data(connection).users, 0, 0
            while page := users.page(connection, after=after, limit=_USERS_AT_ONCE):
                yield self.of([name for _, name, _ in page])
                done, after = done + len(page), page[-1][0]
                show("recommending", done / max(total, done))


def as_library(database: Database, settings: Settings) -> FrameRecommender:
    """The live model, the catalogue and every user's history, as the library's recommender."""
    view = _current_view(database, settings)
    if view.version is None:
        raise Conflict("There is no model to export. Run `priorly train` first.")
    with database.snapshot() as connection:
        stored = dataset.load(connection)
        names = stored.user_names(connection)
        described = dict(user for piece in user_features.scan(connection) for user in piece)
        features: dict[int, Features] = {
            item.id: item.features | ({"title": item.title} if item.title else {}) for item in items.scan(connection)
        }
    types = {name: feature.kind for name, feature in view.catalogue.features.items()} | {"title": FeatureType.TEXT}
    table = ItemTable(
        Ids(tuple(view.ids_at(np.arange(len(view.ids))))),
        [features.get(id_, {}) for id_ in view.ids.tolist()],
        types,
        view.listable,
        view.arrivals,
    )
    rows = view.rows_of(stored.item_names).astype(np.int32)
    ratings, interactions = stored.dataset.ratings, stored.dataset.interactions
    ratings, interactions = (
        replace(ratings, items=rows[ratings.items]),
        replace(interactions, items=rows[interactions.items]),
    )
    return FrameRecommender(
        view.model,
        Ids(tuple(names)),
        table,
        ratings[ratings.items != UNKNOWN_ITEM],
        interactions[interactions.items != UNKNOWN_ITEM],
        {row: described[name] for row, name in enumerate(names) if described[name]},
    )
