"""What every request passes first: its id, the limit on requests in flight, and the log and metrics."""

import random
import re
import time

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from priorly.service import logs
from priorly.service.api.metrics import observe_request
from priorly.service.api.problems import answer_error
from priorly.service.errors import Overloaded

_REQUEST_ID = re.compile(rb"[\w.-]{1,64}")
_METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"})
_PROBES = ("/healthz", "/readyz")


def _request_id(scope: Scope) -> bytes:
    for name, value in scope["headers"]:
        if name == b"x-request-id" and _REQUEST_ID.fullmatch(value):
            return bytes(value)
    return b"%016x" % random.getrandbits(64)


class Gate:
    def __init__(self, app: ASGIApp, max_in_flight: int) -> None:
        self.app, self.max_in_flight, self.in_flight = app, max_in_flight, 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        started, status, id_ = time.perf_counter(), 0, _request_id(scope)
        logs.request_id.set(id_.decode())
        # Routes match the path as it was sent, so that %2F stays within its id. Path parameters decode themselves.
        scope["path"] = scope["raw_path"].decode("latin-1")
        is_probe = scope["path"] in _PROBES

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [
                    *message["headers"],
                    (b"x-request-id", id_),
                    (b"x-content-type-options", b"nosniff"),
                ]
            await send(message)

        self.in_flight += 1
        try:
            if self.in_flight > self.max_in_flight and not is_probe:
                raise Overloaded(f"More than {self.max_in_flight:,} requests are in flight. Try again shortly.")
            await self.app(scope, receive, send_with_id)
        except ClientDisconnect:
            status = 499
        except Exception as error:
            if status:  # the answer has begun, and only a broken connection can tell the client that it is not whole
                raise
            await answer_error(error)(scope, receive, send_with_id)
        finally:
            self.in_flight -= 1
            seconds = time.perf_counter() - started
            # The route's template, not the path: the ids of users must not outlive their erasure in a log.
            route = getattr(scope.get("route"), "path", "other")
            method = scope["method"] if scope["method"] in _METHODS else "other"
            observe_request(method, route, status, seconds)
            if not (is_probe and status == 200):
                logs.log_request(method=method, route=route, status=status, ms=round(seconds * 1000, 2))
        return None
