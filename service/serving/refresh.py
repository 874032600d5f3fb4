"""Keep a process's view as new as the revisions that each request has read."""

import asyncio
import logging
import threading
import time

from priorly.service.errors import Unavailable
from priorly.service.serving.live_model import LiveModel, load_live_model
from priorly.service.serving.view import View, after_few_changes, build_view
from priorly.service.settings import Settings
from priorly.service.store.database import Database
from priorly.service.store.state import SharedRevisions

_PATIENCE = 1.0
"""Seconds for which requests wait for a new model. After that the old one answers until the new one is ready."""
_FIRST_PATIENCE = 5.0
"""The same for a process's first model, which loads the compiled code too."""
_PATIENCE_WITH_NO_VIEW = 10.0
"""For each request, while nothing at all can answer it."""
NOT_LOADED = "The model is not loaded yet. The first start of an installation compiles code for it, for about a minute."

log = logging.getLogger(__name__)


class ViewRefresher:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._settings = database, settings
        self.latest: View | None = None
        self._building = asyncio.Lock()
        # A thread goes on when the task that waits for it is cancelled, and so needs a lock of its own.
        self._deriving = threading.Lock()
        self._swap: asyncio.Task[None] | None = None
        self._swap_began = self._retry_at = 0.0

    async def at_least(self, shared: SharedRevisions) -> View:
        if self.latest is None or self.latest.live_version != shared.model:
            await self._follow_model()
        if self.latest is None:
            raise Unavailable(NOT_LOADED)
        if not self.latest.has_data_of(shared):
            async with self._building:
                if not self.latest.has_data_of(shared):
                    self.latest = await self._follow_catalogue(self.latest)
        return self.latest

    async def _follow_catalogue(self, view: View) -> View:
        """A few changes are read from a database within the process at once, since a thread would cost more."""
        is_local = self._database.dialect.in_process
        if is_local and not self._deriving.locked() and (found := self._after_few_changes(view)):
            return found
        return await asyncio.to_thread(lambda: self._after_few_changes(view) or self._build(view.live))

    async def _follow_model(self) -> None:
        if self._swap is None or self._swap.done():
            if time.monotonic() < self._retry_at:
                return
            self._swap, self._swap_began = asyncio.create_task(self._swap_model()), time.monotonic()
        longest = _PATIENCE if self.latest and self.latest.live else _FIRST_PATIENCE
        patience = self._swap_began + longest - time.monotonic() if self.latest else _PATIENCE_WITH_NO_VIEW
        if patience > 0:
            await asyncio.wait([self._swap], timeout=patience)

    async def _swap_model(self) -> None:
        try:
            loaded = self.latest.live if self.latest else None
            live = await asyncio.to_thread(load_live_model, self._database, self._settings, loaded)
            async with self._building:
                if self.latest is None or self.latest.live is not live:
                    self.latest = await asyncio.to_thread(self._build, live)
                    log.info("serving model %s", self.latest.version)
        except Exception as error:
            log.error("the live model could not be loaded: %s", error, exc_info=not isinstance(error, Unavailable))
            self._retry_at = time.monotonic() + 1

    def _after_few_changes(self, view: View) -> View | None:
        with self._deriving:
            return after_few_changes(view)

    def _build(self, live: LiveModel | None) -> View:
        with self._deriving:
            return build_view(self._database, live, self.latest, self._settings.cache_mb * 2**20)
