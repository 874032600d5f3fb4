"""Overwrite in SQLite's files what was erased."""

import time

from sqlalchemy import func, select

from priorly.service.store.database import Database
from priorly.service.store.sqlite import Sqlite
from priorly.service.store.tables import users

_WAIT_FOR_READERS = 0.02
"""These seconds block writers too, so they are just enough for the reads of ordinary requests to end."""
_WAIT_FOR_WRITERS = 0.25
_MOST_USERS = 100_000
"""Rewriting a larger table would hold up writers for too long."""


class Scrubber:
    """secure_delete zeroes a deleted row, but only in the write-ahead log's newest copy of its page.

    The database file and the log's older copies keep the row until a checkpoint has emptied the log, and none can while
    a reader still sees the row. So this is tried again and again, rather than waited for.
    """

    def __init__(self, database: Database) -> None:
        self._database, self._sqlite = database, Sqlite()
        self._rewritten_after, self._next_rewrite = 0, 0.0
        # The process before this one may have ended between an erasure and its checkpoint.
        self._emptied_after: int | None = None

    def step(self) -> None:
        """Do what is due and can be done now. Raises `Unavailable` while a long write goes on."""
        erasures = self._database.erasures
        if self._emptied_after != erasures and not self._empty_log(erasures):
            return
        if self._rewritten_after != erasures and time.monotonic() >= self._next_rewrite:
            self._rewrite_users()
            self._rewritten_after, self._emptied_after = erasures, None
            self._empty_log(erasures)

    def _empty_log(self, erasures: int) -> bool:
        with self._database.reading() as connection:
            self._sqlite.copy_log(connection)
        with self._database.writers_turn(_WAIT_FOR_WRITERS) as connection:
            if is_empty := self._sqlite.empty_log(connection, wait=_WAIT_FOR_READERS):
                self._emptied_after = erasures
        return is_empty

    def _rewrite_users(self) -> None:
        with self._database.writers_turn(_WAIT_FOR_WRITERS) as connection:
            began = time.monotonic()
            if connection.execute(select(func.count()).select_from(users)).scalar_one() <= _MOST_USERS:
                self._sqlite.rewrite(connection, users, wait=_WAIT_FOR_WRITERS)
        # However often users are erased or merged, this takes at most a twentieth of the writers' time.
        self._next_rewrite = began + 20 * (time.monotonic() - began)
