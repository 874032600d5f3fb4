"""Write and read the log of interactions as plain values."""

from collections import defaultdict

from sqlalchemy import select

from priorly.service.store import events, histories, tables
from priorly.service.store.events import Batch


def write(connection, rows, **options):
    """Rows are (user, item, kind, time, amount, list), and may end early."""
    return events.write_interactions(
        connection, Batch.of_interactions([(*row, None, None)[:6] for row in rows]), **options
    )


def log_of(connection, user):
    """A user's log, once it is checked that the summaries and the user's count agree with it."""
    rows = histories.log_page(connection, user, after=None, limit=10_000)
    times = defaultdict(list)
    for row in rows:
        times[row.item, row.kind].append(row.at)
    summaries = histories.interactions_page(connection, user, after=(0, 0), limit=10_000)
    assert {(row.item, row.kind): (row.repeats, row.at) for row in summaries} == {
        key: (len(ats), max((at for at in ats if at is not None), default=None)) for key, ats in times.items()
    }
    assert (connection.scalar(select(tables.users.c.interactions).where(tables.users.c.name == user)) or 0) == len(rows)
    return {(row.item, row.kind, row.at): (row.amount, row.list_id) for row in rows}
