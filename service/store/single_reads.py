"""On PostgreSQL, a limit on how long a query outside a transaction waits for a locked table."""

from typing import Any, Self

from psycopg import ClientCursor, Cursor
from psycopg.pq import TransactionStatus

from priorly.service.store.postgres import NO_JIT
from priorly.service.store.writers_lock import lock_timeout

WAIT = 2.0
"""In seconds. Only a migration or upkeep such as VACUUM FULL locks a table against readers."""


class BoundedCursor(Cursor[Any]):
    """Sends the limit and the query as one message, which the server runs as one transaction.

    That takes no further round trip, and leaves nothing in a session that a pooler would hand to another client.
    """

    def execute(self, query: Any, params: Any = None, **options: Any) -> Self:
        is_alone = self.connection.pgconn.transaction_status == TransactionStatus.IDLE
        if not (is_alone and isinstance(query, str) and query.lstrip().startswith(("SELECT", "WITH"))):
            return super().execute(query, params, **options)
        # A message with several statements cannot have parameters, so the driver quotes the values.
        super().execute(
            f"{NO_JIT}; {lock_timeout(WAIT)}; {ClientCursor(self.connection).mogrify(query, params)}", **options
        )
        while self.nextset():
            pass
        return self
