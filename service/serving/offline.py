"""Lists straight from the database, with no server."""

from collections.abc import Callable, Iterator, Sequence

from threadpoolctl import ThreadpoolController

from priorly.service.recommender import Recommender
from priorly.service.schemas.lists import ListOptions
from priorly.service.serving.entries import Entry
from priorly.service.serving.filters import Filters
from priorly.service.serving.live_model import load_live_model
from priorly.service.serving.view import build_view
from priorly.service.settings import Settings
from priorly.service.store import state, users
from priorly.service.store.database import Database

_USERS_AT_ONCE = 100


class Lists:
    """All from the model and the catalogue as they are when this is made."""

    def __init__(self, database: Database, settings: Settings, options: ListOptions, n: int) -> None:
        self._database, self._options, self._n = database, options, n
        self._view = build_view(database, load_live_model(database, settings), None, 0)
        self._filters, self._threads = Filters(database), ThreadpoolController()
        self.model_version = self._view.version

    def of(self, names: Sequence[str]) -> list[Entry]:
        recommender = Recommender(
            self._database, self._view, self._filters, state.read_stamps(self._database, names)[1]
        )
        with self._threads.limit(limits=1):  # the matrices are too small to gain from more
            lists = list(recommender.recommend_each(names, self._options, self._n, None))
        return [{"model_version": self.model_version, **each} for each in lists]

    def of_everyone(self, show: Callable[[str, float], None]) -> Iterator[list[Entry]]:
        """A few users at a time."""
        with self._database.reading() as connection:
            total, done, after = state.count_data(connection).users, 0, 0
            while page := users.page(connection, after=after, limit=_USERS_AT_ONCE):
                yield self.of([name for _, name, _ in page])
                done, after = done + len(page), page[-1][0]
                show("recommending", done / max(total, done))
