"""What every request passes through before it is routed. Each class is plain ASGI middleware with one job."""

import random
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable

from starlette.requests import ClientDisconnect
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from priorly.service import logs
from priorly.service.api.metrics import observe_request
from priorly.service.api.problems import answer_error
from priorly.service.errors import Overloaded

_REQUEST_ID = re.compile(rb"[\w.-]{1,64}")
_METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"})
_PROBES = ("/healthz", "/readyz")
_CLIENT_CLOSED_REQUEST = 499


class _HttpMiddleware(ABC):
    """Handles HTTP requests, and passes on everything else, such as the server's start and stop."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    def __call__(self, scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        return (self.handle if scope["type"] == "http" else self.app)(scope, receive, send)

    @abstractmethod
    def handle(self, scope: Scope, receive: Receive, send: Send) -> Awaitable[None]: ...


class RawPathMiddleware(_HttpMiddleware):
    """Has routes match the path as it was sent, so that %2F stays within its id. `PathId` decodes each id."""

    def handle(self, scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        scope["path"] = scope["raw_path"].decode("latin-1")
        return self.app(scope, receive, send)


class PrefixMiddleware(_HttpMiddleware):
    """Serves each path with or without `prefix`, so a proxy need not rewrite it. Links always have the prefix."""

    def __init__(self, app: ASGIApp, prefix: str) -> None:
        super().__init__(app)
        self._prefix = prefix

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"] == self._prefix:  # The dashboard's links are relative, and need the slash.
            return await RedirectResponse(f"{self._prefix}/")(scope, receive, send)
        if not scope["path"].startswith(f"{self._prefix}/"):
            scope["path"] = self._prefix + scope["path"]
        scope["root_path"] = self._prefix
        return await self.app(scope, receive, send)


def _is_probe(scope: Scope) -> bool:
    return scope["path"].removeprefix(scope["root_path"]) in _PROBES


def _request_id(scope: Scope) -> bytes:
    for name, value in scope["headers"]:
        if name == b"x-request-id" and _REQUEST_ID.fullmatch(value):
            return bytes(value)
    return b"%016x" % random.getrandbits(64)


class HeadersMiddleware(_HttpMiddleware):
    """Adds the headers that every response has. One is the request's id, which its log lines carry too."""

    def handle(self, scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        id_ = _request_id(scope)
        logs.request_id.set(id_.decode())

        def send_with_headers(message: Message) -> Awaitable[None]:
            if message["type"] == "http.response.start":
                added = (b"x-request-id", id_), (b"x-content-type-options", b"nosniff")
                message["headers"] = [*message["headers"], *added]
            return send(message)

        return self.app(scope, receive, send_with_headers)


class OutcomeMiddleware(_HttpMiddleware):
    """Answers an uncaught error with a problem document, and records how each request ended in the log and metrics."""

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status = time.perf_counter(), 0

        def send_and_keep_status(message: Message) -> Awaitable[None]:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
            return send(message)

        try:
            await self.app(scope, receive, send_and_keep_status)
        except ClientDisconnect:
            status = _CLIENT_CLOSED_REQUEST
        except Exception as error:
            if status:  # The response has begun, so only a broken connection can tell the client that it is cut short.
                raise
            await answer_error(error)(scope, receive, send_and_keep_status)
        finally:
            _record(scope, status, time.perf_counter() - started)


def _record(scope: Scope, status: int, seconds: float) -> None:
    # The route's template is logged in place of the path, so that no log keeps the id of an erased user.
    route = getattr(scope.get("route"), "path", "other")
    method = scope["method"] if scope["method"] in _METHODS else "other"
    observe_request(method, route, status, seconds)
    if not (status == 200 and _is_probe(scope)):
        logs.log_request(method, route, status, int(seconds * 100_000) / 100)


class InFlightLimitMiddleware(_HttpMiddleware):
    """Refuses a request while `limit` others are being handled. Health probes are never refused.

    At a request's end, it also gives back what the request held of its key's share.
    """

    def __init__(self, app: ASGIApp, limit: int) -> None:
        super().__init__(app)
        self._limit, self._in_flight = limit, 0

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._in_flight >= self._limit and not _is_probe(scope):
            raise Overloaded(f"More than {self._limit:,} requests are in flight. Try again shortly.")
        self._in_flight += 1
        try:
            await self.app(scope, receive, send)
        finally:
            self._in_flight -= 1
            if admission := scope["state"].get("admission"):
                admission.release()
