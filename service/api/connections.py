"""Deadlines and limits for connections. Uvicorn has a deadline only for the pause between two requests."""

import asyncio
import logging
import resource
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, cast

from cachetools import TTLCache, cached
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from priorly.service import limits
from priorly.service.api.problems import MEDIA_TYPE, answer_error
from priorly.service.errors import PriorlyError, TooLarge, TooSlow

_CHECKS = 4
"""How often within the timeout a connection is looked at. Nothing is timed for each request."""
_MOST_PIPELINED = 100
_LINGER_SECONDS = 5
_OTHER_FILES = 256
"""Open files that are kept free for the database, uploads and models."""

log = logging.getLogger(__name__)


@dataclass
class Peer:
    """The client of one connection. Each of its requests has this as `state.peer`."""

    has_left: bool = False


def raise_open_file_limit() -> None:
    """The usual soft limit, 1,024, is less than the requests that may be in flight need."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = limits.CONNECTIONS + _OTHER_FILES
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted if hard < 0 else min(wanted, hard), hard))


def _most_connections() -> int:
    files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return limits.CONNECTIONS if files < 0 else min(limits.CONNECTIONS, max(files // 2, files - _OTHER_FILES))


@cached(TTLCache(maxsize=16, ttl=10))
def _warn(message: str) -> None:
    """At most once in ten seconds, since a flood of connections must not become a flood of lines."""
    log.warning(message)


class _JoiningTransport:
    """Sends a response's head with the start of its body. Uvicorn writes them apart, which takes two system calls."""

    def __init__(self, transport: asyncio.Transport, close: Callable[[], None]) -> None:
        self._transport, self._head, self._close = transport, b"", close
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        self._flush()
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if self._head or not data.startswith(STATUS_LINE[200]):
            head, self._head = self._head, b""
            self._transport.writelines((head, data))
        else:
            self._head = data
            asyncio.get_running_loop().call_soon(self._flush)

    def close(self) -> None:
        self._flush()
        self._close()

    def _flush(self) -> None:
        head, self._head = self._head, b""
        if head and not self.is_closing():
            self._transport.write(head)


class GuardedProtocol(HttpToolsProtocol):
    """Closes a connection whose client keeps the server waiting for `client_timeout` seconds."""

    client_timeout: ClassVar[float]
    _open: ClassVar[dict[GuardedProtocol, None]] = {}
    """Oldest first."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.transport = cast(asyncio.Transport, _JoiningTransport(transport, lambda: self._close(transport)))
        self._is_lingering = False
        self._peer = Peer()
        self.app_state = self.app_state | {"peer": self._peer}
        self._received = self._head_bytes = self._drains = 0
        self._progress: Any = None
        self._progressed_at = time.monotonic()
        self._timer = self.loop.call_later(self.client_timeout / _CHECKS, self._check)
        self._open[self] = None
        if len(self._open) > _most_connections():
            _warn("There are too many connections, so the oldest that have no request under way are closed.")
            oldest = next(connection for connection in self._open if not connection._is_serving())
            del self._open[oldest]
            oldest.transport.abort()

    def connection_lost(self, exc: Exception | None) -> None:
        self._peer.has_left = True
        self._timer.cancel()
        self._open.pop(self, None)
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        if self._is_lingering:
            return
        self._received += len(data)
        # Headers, and those after a chunked body too, are held in memory until they are complete.
        self._head_bytes += len(data)
        before = self.cycle
        super().data_received(data)
        if self.cycle is not before:
            self._head_bytes = 0
            if len(self.pipeline) > _MOST_PIPELINED:
                self.transport.abort()
        elif self._head_bytes > limits.HEAD_BYTES:
            self._refuse(TooLarge(f"A request's URL and headers have at most {limits.HEAD_BYTES:,} bytes."))

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        super().on_message_complete()
        # Uvicorn leaves this set where the response came before the end of the body.
        self.cycle.more_body = False

    def on_header(self, name: bytes, value: bytes) -> None:
        if len(self.headers) >= limits.HEADERS:
            raise ValueError("too many headers")  # The parser makes a 400 of this.
        super().on_header(name, value)

    def resume_writing(self) -> None:
        self._drains += 1
        super().resume_writing()

    def _close(self, transport: asyncio.Transport) -> None:
        """After an answer that came before the end of the body, go on reading for a while, as RFC 9112 advises.

        To close at once would reset the connection, and the client, or a proxy, would lose the answer.
        """
        cycle = self.cycle
        if self._is_lingering or transport.is_closing() or not (cycle and cycle.response_complete and cycle.more_body):
            transport.close()
        else:
            self._is_lingering = True
            transport.write_eof()
            self.flow.resume_reading()
            self.loop.call_later(_LINGER_SECONDS, transport.close)

    def _is_serving(self) -> bool:
        return bool(self.cycle and not self.cycle.response_complete) or self.transport.get_write_buffer_size() > 0

    def _awaited(self) -> tuple[Any, ...] | None:
        """What the client owes, as a value that changes when it makes progress. None if it owes nothing."""
        cycle = self.cycle
        if unsent := self.transport.get_write_buffer_size():
            return "download", unsent, self._drains
        if cycle is None or cycle.response_complete:
            return None if self.timeout_keep_alive_task else ("head", cycle)
        if cycle.more_body and not (self.flow.read_paused or cycle.waiting_for_100_continue):
            return "body", cycle, self._received // limits.PROGRESS_BYTES
        return None

    def _check(self) -> None:
        progress, now = self._awaited(), time.monotonic()
        if progress is None or progress != self._progress:
            self._progress, self._progressed_at = progress, now
        elif now - self._progressed_at >= self.client_timeout * 0.99:
            _warn(f"A connection was closed, since its {progress[0]} made no progress in {self.client_timeout:g} s.")
            if progress[0] == "body":
                self._refuse(TooSlow(f"The body made no progress for {self.client_timeout:g} seconds."))
            else:
                self.transport.abort()
            return
        self._timer = self.loop.call_later(self.client_timeout / _CHECKS, self._check)

    def _refuse(self, error: PriorlyError) -> None:
        if not self.transport.is_closing() and not (self._is_serving() and self.cycle.response_started):
            body = bytes(answer_error(error).body)
            head = f"content-type: {MEDIA_TYPE}\r\ncontent-length: {len(body)}\r\nconnection: close\r\n\r\n"
            self.transport.write(STATUS_LINE[error.status] + head.encode() + body)
        (self.transport.abort if self.transport.get_write_buffer_size() else self.transport.close)()
