"""PostgreSQL's advisory locks: the one that all writers share and a few take alone, and those of names."""

import time
from collections.abc import Mapping
from zlib import crc32

from sqlalchemy import Connection, exc

from priorly.service.errors import Busy
from priorly.service.store.failures import BUSY, explain

_KEY = int.from_bytes(b"priorly")
_NAMES = int.from_bytes(b"name")
_LONG_WRITE = 2
"""Seconds after which a transaction is taken for an import, behind which nobody should queue."""
_FIRST_TURN, _LONGEST_TURN, _PAUSE = 0.1, 1.0, 0.1
_HAS_LONG_WRITER = f"""
    SELECT EXISTS (
        SELECT FROM pg_locks JOIN pg_stat_activity USING (pid)
        WHERE locktype = 'advisory' AND granted AND datname = current_database()
        AND classid = {_KEY >> 32} AND objid = {_KEY & 0xFFFFFFFF}
        AND xact_start < clock_timestamp() - interval '{_LONG_WRITE} s'
    )"""


def lock_timeout(seconds: float) -> str:
    return f"SET LOCAL lock_timeout = {min(max(1, int(seconds * 1000)), 2**31 - 1)}"


def begin_shared(connection: Connection, begin: str, wait: float, row_wait: float) -> None:
    lock = f"SELECT pg_advisory_xact_lock_shared({_KEY})"
    connection.exec_driver_sql(f"{begin}; {lock_timeout(wait)}; {lock}; {lock_timeout(row_wait)}")


def begin_alone(connection: Connection, begin: str, wait: float) -> None:
    """Whoever queues for the lock alone holds up all later writers, so this queues only in short turns."""
    deadline, turn = time.monotonic() + wait, _FIRST_TURN
    while True:
        if not connection.exec_driver_sql(_HAS_LONG_WRITER).scalar():
            try:
                connection.exec_driver_sql(
                    f"{begin}; {lock_timeout(turn)}; SELECT pg_advisory_xact_lock({_KEY}); {lock_timeout(wait)}"
                )
                return
            except exc.OperationalError as error:
                if not isinstance(explain(error.orig or error), Busy):
                    raise
                connection.rollback()
            turn = min(2 * turn, _LONGEST_TURN)
        if time.monotonic() >= deadline:
            raise Busy(BUSY)
        time.sleep(_PAUSE)


def lock_names(connection: Connection, alone: Mapping[str, bool]) -> None:
    """In one order for all writers, so that none can deadlock."""
    keys = sorted((crc32(name.encode()) >> 1, "" if is_alone else "_shared") for name, is_alone in alone.items())
    if keys:
        connection.exec_driver_sql(
            "; ".join(f"SELECT pg_advisory_xact_lock{how}({_NAMES}, {key})" for key, how in keys)
        )
