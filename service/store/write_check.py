"""Find out whether the database takes writes, for `/readyz` and the status."""

import secrets
from contextlib import suppress

from priorly.service.errors import Unavailable
from priorly.service.store import cursors, trainings
from priorly.service.store.database import Database

_TRIAL_BYTES = 2**16


def check_writes(database: Database) -> None:
    """Bring `database.write_fault` up to date. It tries a write only where there is a doubt."""
    with database.reading() as connection:
        # A worker that cannot write stops renewing its lease.
        is_doubtful = database.dialect.is_read_only(connection) or trainings.is_abandoned(connection)
    if is_doubtful or database.write_fault:
        with suppress(Unavailable):
            with database.writing(wait=1) as connection:
                # It expires at once, and is deleted in the same transaction.
                cursors.add(connection, secrets.token_bytes(_TRIAL_BYTES), [], lifetime=-1)
            database.write_fault = None
