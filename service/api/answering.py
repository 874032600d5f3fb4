"""How a route has the model answer its request."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fastapi import Response

from priorly.service.api.auth import Caller
from priorly.service.api.budget import WorkBudget
from priorly.service.api.connections import Peer
from priorly.service.api.runtime import Runtime
from priorly.service.api.shares import Admission
from priorly.service.api.workload import (
    ModelRequest,
    RunOn,
    check_size,
    choose_executor,
    is_in_memory,
    is_quick_to_read,
)
from priorly.service.schemas.lists import ListOptions, ListQuery, RowsRequest
from priorly.service.schemas.wire import to_json
from priorly.service.serving.listing import Listing
from priorly.service.serving.pages import Page
from priorly.service.serving.responder import Responder


def _json(body: bytes) -> Response:
    return Response(body, media_type="application/json")


@dataclass(slots=True)
class Answering:
    """For one request."""

    runtime: Runtime
    caller: Caller
    admission: Admission
    peer: Peer

    async def run(
        self, answer: Callable[[Responder], object], request: ModelRequest, users: Sequence[str] = ()
    ) -> Response:
        """Call `answer` on the executor that suits `request`, and make its JSON there too, as that may take as long.

        `users` are all the stored users that the request names, in its path or in its body.
        """
        responder, request = await self._responder(users), self._with_scenario(request, users)
        if len(users) > 1:
            check_size(request, [responder.revisions[user] for user in users if user in responder.revisions])
        return _json(await self._on(self._executor(responder, request, users), lambda: to_json(answer(responder))))

    async def page(self, query: ListQuery, user: str) -> Response:
        """A stored user's list. One that their kept shortlist tells never leaves the event loop."""
        runtime, responder = self.runtime, await self._responder([user])
        resolved, lifetime = runtime.scenarios.resolve(query, user), runtime.settings.cursor_lifetime
        options = resolved[0]

        def plan() -> Page:
            return Page(self.listing(responder), query, [user], has_session=False, resolved=resolved)

        if not is_in_memory(options, responder.view):

            def answer() -> bytes:
                page = plan()
                return to_json(page.answer(page.recall() or page.compute([responder.profile(user)]), lifetime))

            return _json(await self._on(self._executor(responder, options, [user], on_loop=False), answer))
        page = plan()
        if (ranked := page.recall()) is None:
            executor = self._executor(responder, options, [user], on_loop=False)
            is_at_hand = executor is RunOn.READS and is_quick_to_read(responder, user)
            # On the event loop, the history of a local database is read without trading the GIL with other lists.
            group = [responder.profile(user)] if is_at_hand and runtime.database.dialect.in_process else None
            ranked = await self._on(
                RunOn.LISTS if is_at_hand else executor, lambda: page.compute(group or [responder.profile(user)])
            )
        return _json(to_json(page.answer(ranked, lifetime)))

    async def _responder(self, users: Sequence[str]) -> Responder:
        revisions = self.caller.revisions
        if not revisions.asked_for.issuperset(users):
            revisions = await self.runtime.revisions.read(users)
        return await self.runtime.responder(revisions)

    def _executor(
        self, responder: Responder, request: ModelRequest, users: Sequence[str], on_loop: bool = True
    ) -> RunOn:
        rows = [user.ratings + user.interactions if user else 0 for user in map(responder.revisions.get, users)]
        view, is_local = responder.view, on_loop and self.runtime.database.dialect.in_process
        return choose_executor(
            request, rows, len(view.ids), local_database=is_local, has_model=view.version is not None
        )

    async def _on[T](self, executor: RunOn, work: Callable[[], T]) -> T:
        match executor:
            case RunOn.EVENT_LOOP:
                return work()
            case RunOn.LISTS:
                return await self.runtime.executors.lists.run(self._budget().run, work)
            case RunOn.READS:
                return await self.runtime.executors.reads.run(self._budget().run, work)
            case RunOn.LARGE_READS:
                return await self._run_large(work)

    def listing(self, responder: Responder) -> Listing:
        return Listing(responder, self.caller.role, self.runtime.scenarios, self.runtime.recorder)

    def _with_scenario(self, request: ModelRequest, users: Sequence[str]) -> ModelRequest:
        """Its cost depends on its scenario's options too. In a batch, the first user stands for all."""
        resolve, user = self.runtime.scenarios.resolve, next(iter(users), None)
        if isinstance(request, RowsRequest):
            return request.model_copy(update={"rows": [resolve(row, user)[0] for row in request.rows]})
        return resolve(request, user)[0] if isinstance(request, ListOptions) else request

    def _budget(self) -> WorkBudget:
        return WorkBudget(self.runtime.settings.work_timeout, self.peer)

    async def _run_large[T](self, work: Callable[[], T]) -> T:
        budget = self._budget()
        try:
            async with self.admission.usage.large_reads:
                return await self.runtime.executors.large_reads.run(budget.run, work)
        finally:
            self.admission.charge(budget.spent)
