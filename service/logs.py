"""Logs: one JSON object a line on standard error. They never hold keys, ratings, or the ids of users."""

import logging
import sys
from contextlib import suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

from pydantic_core import to_json

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


def _line(level: str, message: str, fields: dict[str, Any]) -> str:
    entry = {"time": datetime.now(UTC), "level": level, "message": message, **fields}
    if current := request_id.get():
        entry["request_id"] = current
    return to_json(entry).decode()


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = {"logger": record.name, "process": record.process}
        if record.exc_info:
            fields["traceback"] = self.formatException(record.exc_info)
        return _line(record.levelname.lower(), record.getMessage(), fields)


def configure(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter())
    logging.basicConfig(level=max(logging.WARNING, logging.getLevelName(level.upper())), handlers=[handler], force=True)
    logging.getLogger("priorly").setLevel(level.upper())


_requests = logging.getLogger("priorly.requests")


def log_request(**fields: Any) -> None:
    """Written directly, since the logging module's own work would be a large part of a small request's."""
    if _requests.isEnabledFor(logging.INFO):
        with suppress(OSError):  # A full disk under the log must not fail the request.
            sys.stderr.write(_line("info", "request", fields) + "\n")
