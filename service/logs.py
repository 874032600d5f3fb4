"""Logs: one JSON object a line on standard error. They never hold keys, ratings, or the ids of users."""

import asyncio
import logging
import sys
from contextlib import suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

import orjson

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)

_AS_A_LINE = orjson.OPT_UTC_Z | orjson.OPT_APPEND_NEWLINE


def _entry(level: str, message: str, fields: dict[str, Any]) -> dict[str, Any]:
    entry = {"time": datetime.now(UTC), "level": level, "message": message, **fields}
    if current := request_id.get():
        entry["request_id"] = current
    return entry


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = {"logger": record.name, "process": record.process}
        if record.exc_info:
            fields["traceback"] = self.formatException(record.exc_info)
        return orjson.dumps(
            _entry(record.levelname.lower(), record.getMessage(), fields), option=orjson.OPT_UTC_Z
        ).decode()


def configure(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter())
    logging.basicConfig(level=max(logging.WARNING, logging.getLevelName(level.upper())), handlers=[handler], force=True)
    logging.getLogger("priorly").setLevel(level.upper())


_requests = logging.getLogger("priorly.requests")


_waiting: list[bytes] = []


def log_request(method: str, route: str, status: int, ms: float) -> None:
    """For the event loop. The lines of one of its turns are written together, and not by the logging module, whose
    work would be a large part of a small request's."""
    if _requests.isEnabledFor(logging.INFO):
        if not _waiting:
            asyncio.get_running_loop().call_soon(_write_waiting)
        fields = {"method": method, "route": route, "status": status, "ms": ms}
        _waiting.append(orjson.dumps(_entry("info", "request", fields), option=_AS_A_LINE))


def _write_waiting() -> None:
    lines = b"".join(_waiting).decode()
    _waiting.clear()
    with suppress(OSError):  # A full disk under the log must not fail anything.
        sys.stderr.write(lines)
