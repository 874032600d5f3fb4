"""How a route has the model answer its request."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fastapi import Response
from pydantic import BaseModel
from pydantic_core import to_json

from priorly.service.api.auth import Caller
from priorly.service.api.budget import WorkBudget
from priorly.service.api.connections import Peer
from priorly.service.api.runtime import Runtime
from priorly.service.api.shares import Admission
from priorly.service.api.workload import ModelRequest, RunOn, check_size, choose_executor
from priorly.service.schemas.lists import ListOptions, RowsRequest
from priorly.service.serving.listing import Listing
from priorly.service.serving.responder import Responder


@dataclass(frozen=True)
class Answering:
    """For one request."""

    runtime: Runtime
    caller: Caller
    admission: Admission
    peer: Peer

    async def run(
        self, answer: Callable[[Responder], BaseModel], request: ModelRequest, users: Sequence[str] = ()
    ) -> Response:
        """Call `answer` on the executor that suits `request`, and make its JSON there too, as that may take as long.

        `users` are all the stored users that the request names, in its path or in its body.
        """
        runtime, revisions = self.runtime, self.caller.revisions
        if not revisions.asked_for.issuperset(users):
            revisions = await runtime.revisions.read(users)
        responder = await runtime.responder(revisions)
        request = self._with_scenario(request, users)

        def render() -> bytes:
            return to_json(answer(responder))

        if len(users) > 1:
            check_size(request, [revisions.users[user] for user in users if user in revisions.users])
        rows = [user.ratings + user.interactions if user else 0 for user in map(revisions.users.get, users)]
        items, is_local = len(responder.view.ids), runtime.database.dialect.in_process
        match choose_executor(
            request, rows, items, local_database=is_local, has_model=responder.view.version is not None
        ):
            case RunOn.EVENT_LOOP:
                body = render()
            case RunOn.READS:
                body = await runtime.executors.reads.run(self._budget().run, render)
            case RunOn.LARGE_READS:
                body = await self._run_large(render)
        return Response(body, media_type="application/json")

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

    async def _run_large(self, render: Callable[[], bytes]) -> bytes:
        budget = self._budget()
        try:
            async with self.admission.usage.large_reads:
                return await self.runtime.executors.large_reads.run(budget.run, render)
        finally:
            self.admission.charge(budget.spent)
