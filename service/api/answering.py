"""How a route has the model answer its request."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fastapi import Response
from pydantic import BaseModel
from pydantic_core import to_json

from priorly.service.api.auth import Caller
from priorly.service.api.runtime import Runtime
from priorly.service.api.workload import ModelRequest, RunOn, choose_executor
from priorly.service.serving.responder import Responder


@dataclass(frozen=True)
class Answering:
    """For one request."""

    runtime: Runtime
    caller: Caller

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

        def render() -> bytes:
            return to_json(answer(responder))

        rows = [user.ratings + user.interactions if user else 0 for user in map(revisions.users.get, users)]
        items, is_local = len(responder.view.ids), runtime.database.dialect.in_process
        match choose_executor(
            request, rows, items, local_database=is_local, has_model=responder.view.version is not None
        ):
            case RunOn.EVENT_LOOP:
                body = render()
            case RunOn.READS:
                body = await runtime.executors.reads.run(render)
            case RunOn.LARGE_READS:
                body = await runtime.executors.large_reads.run(render)
        return Response(body, media_type="application/json")
