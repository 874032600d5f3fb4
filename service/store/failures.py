"""From a driver's error to one sentence that names its cause."""

import sqlite3

from sqlalchemy import exc

from priorly.service.errors import Busy, CannotWrite, Refused, Unavailable

BUSY = "The database is busy with another write, such as an import. Nothing was stored: try again."

_FULL = CannotWrite, "The database's disk is full, so nothing can be stored until there is room."
_DAMAGED = Refused, "The database's file is damaged, or is no SQLite database: restore a backup."
_SQLITE: dict[int, tuple[type[Unavailable], str]] = {
    sqlite3.SQLITE_BUSY: (Busy, BUSY),
    sqlite3.SQLITE_FULL: _FULL,
    sqlite3.SQLITE_IOERR: (CannotWrite, "The database's disk is full, past a quota or failing: nothing can be stored."),
    sqlite3.SQLITE_READONLY: (CannotWrite, "The database is read-only: this user may not write its file or folder."),
    sqlite3.SQLITE_CANTOPEN: (
        Refused,
        "The database's file cannot be opened: check its folder and this user's rights.",
    ),
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: _DAMAGED,
}

READ_ONLY_STATE = "25006"
READ_ONLY = "The database is read-only, as a standby or a host that is out of space would be: nothing can be stored."
_OWN_SCHEMA = "set PRIORLY_DATABASE_SCHEMA to keep Priorly's tables in a schema of their own"
# By SQLSTATE. The server's own message takes the place of {}, where it holds only names of tables and schemas.
_POSTGRES: dict[str, tuple[type[Unavailable], str]] = {
    "40P01": (Busy, BUSY),
    "55P03": (Busy, BUSY),
    "53100": _FULL,
    READ_ONLY_STATE: (CannotWrite, READ_ONLY),
    "42501": (Refused, "The database's user lacks a right ({}): grant it, or connect as the owner."),
    "42P07": (Refused, f"Another program has a table of the same name ({{}}): {_OWN_SCHEMA}."),
    "3F000": (Refused, f"The database's user has no schema to create tables in: {_OWN_SCHEMA}."),
    "57014": (Refused, "The database cancelled a statement ({}): raise `statement_timeout` for Priorly's user."),
    "22P05": (Refused, "The database's encoding cannot hold this text: move to a database in UTF8."),
    "53200": (Unavailable, "The database is out of memory."),
}
# An error while connecting has no SQLSTATE.
_CROWDED = ("too many clients", "too many connections", "connection slots", "no more connections")


def is_crowded(error: BaseException) -> bool:
    """Whether the server refused a connection because it has too many."""
    cause = getattr(error, "orig", None) or error
    return getattr(cause, "sqlstate", None) in (None, "53300") and any(words in str(cause) for words in _CROWDED)


def explain(cause: BaseException) -> Unavailable | None:
    """None for an error that says nothing more than that the database failed."""
    if isinstance(cause, sqlite3.Error):
        known = _SQLITE.get(getattr(cause, "sqlite_errorcode", 0) & 0xFF)
        return known[0](known[1]) if known else None
    if known := _POSTGRES.get(getattr(cause, "sqlstate", None) or ""):
        return known[0](known[1].format(str(cause).partition("\n")[0]))
    if isinstance(cause, exc.TimeoutError):
        return Unavailable("All of this process's connections are in use. Try again, or raise PRIORLY_DATABASE_POOL.")
    if is_crowded(cause):
        return Unavailable("The database allows no more connections. Lower PRIORLY_DATABASE_POOL, or use a pooler.")
    if "password authentication failed" in str(cause):
        return Unavailable("The database refused the user or the password.")
    return None
