"""What one API process holds: its database, executors, keys and view, and its background work."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from functools import partial

from priorly.service.api import metrics
from priorly.service.api.auth import Authenticator
from priorly.service.api.executors import Executors
from priorly.service.api.revisions import RevisionReader, Revisions
from priorly.service.api.shares import Shares
from priorly.service.api.transactions import Transactions
from priorly.service.errors import Unavailable
from priorly.service.scenarios.recorder import ImpressionRecorder
from priorly.service.scenarios.saved import SavedScenarios
from priorly.service.serving import monitor
from priorly.service.serving.refresh import ViewRefresher
from priorly.service.serving.responder import Responder
from priorly.service.settings import Settings
from priorly.service.store import live_errors
from priorly.service.store.database import Database
from priorly.service.store.scrub import Scrubber
from priorly.service.store.write_check import check_writes

log = logging.getLogger(__name__)


class Runtime:
    def __init__(self, settings: Settings, database: Database) -> None:
        self.settings, self.database = settings, database
        self.executors = Executors(settings.max_in_flight, database.pool)
        self.transactions = Transactions(database, self.executors, settings.write_wait)
        self.revisions = RevisionReader(database, self.executors.revisions)
        self.authenticator = Authenticator(self.revisions, self.transactions, settings)
        self.shares = Shares(settings.max_in_flight)
        self.views = ViewRefresher(database, settings)
        self.scenarios, self.recorder = SavedScenarios(), ImpressionRecorder(metrics.LOST_IMPRESSIONS.inc)
        self._to_score: list[monitor.Arrival] = []

    async def responder(self, revisions: Revisions) -> Responder:
        """A responder that is at least as new as `revisions`, for the users that they were read for.

        It also brings `scenarios` up to those revisions.
        """
        if self.scenarios.revision < revisions.shared.scenarios:
            saved = await self.transactions.read(SavedScenarios.read)
            # Another request may have loaded newer ones in the meantime.
            self.scenarios = max(self.scenarios, saved, key=lambda one: one.revision)
        return Responder(
            self.database,
            await self.views.at_least(revisions.shared),
            revisions.users,
            revisions.shared.erased,
            revisions.histories,
        )

    def has_shortlist(self, user: str) -> bool:
        return self.views.latest is not None and self.views.latest.shortlists.has(user)

    def queue_for_live_error(
        self, before: Revisions, rows: Sequence[tuple[str, str, float, float | None]], new: Sequence[int]
    ) -> None:
        """Have the `new` ones of these rows scored by the model that was live `before` they were written."""
        free = monitor.ROOM - sum(len(arrival.items) for arrival in self._to_score)
        if before.shared.model is not None and free > 0:
            self._to_score += monitor.arrivals(before.shared.model, rows, new[:free])

    async def _update_live_error(self) -> None:
        queue, self._to_score = self._to_score, []
        if queue:
            responder = await self.responder(await self.revisions.read([arrival.user for arrival in queue]))
            sums = await self.executors.large_reads.run(monitor.score, responder, queue)
            if sums[0]:
                await self.transactions.write(lambda connection: live_errors.add(connection, *sums))

    async def _refresh_view(self) -> None:
        """Load a new model even while no request comes."""
        await self.views.at_least((await self.revisions.read()).shared)

    async def _forget_erased(self) -> None:
        erased, view = (await self.revisions.read()).shared.erased, self.views.latest
        if view and view.shortlists.is_behind(erased):
            await asyncio.to_thread(view.shortlists.forget_erased, self.database, erased)

    @staticmethod
    async def _repeat(step: Callable[[], Awaitable[object]], pause: float) -> None:
        while True:
            try:
                await step()
            except Unavailable:
                pass  # An outage is logged by the requests that it fails.
            except Exception:
                log.exception("background work failed")
            await asyncio.sleep(pause)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Does the background work while it is open, and closes the executors and the database at its end."""
        steps: list[tuple[Callable[[], Awaitable[object]], float]] = [
            (self._refresh_view, 0.25),
            (self._update_live_error, 2),
            (self._forget_erased, 5),
            (partial(asyncio.to_thread, self.recorder.flush, self.database, 1), 0.5),
            (partial(asyncio.to_thread, check_writes, self.database), 1),
        ]
        if self.database.file:
            steps.append((partial(asyncio.to_thread, Scrubber(self.database).step), 0.25))
        tasks = [asyncio.create_task(self._repeat(step, pause)) for step, pause in steps]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            try:
                self.recorder.flush(self.database, 2)
            except Unavailable as error:
                log.warning("the last impressions were not written: %s", error)
            self.executors.close()
            self.database.close()
