"""Lets a caller stop long work, between two of its steps."""

from collections.abc import Callable
from contextvars import ContextVar

check: ContextVar[Callable[[], None]] = ContextVar("check", default=lambda: None)
"""A caller sets this to a function that raises once the work is no longer wanted."""


def checkpoint() -> None:
    """Loops over users, or over batches of items, call this in each round."""
    check.get()()
