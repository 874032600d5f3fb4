from collections import Counter, defaultdict
from uuid import uuid4

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sqlalchemy import select

from priorly.model.data import InteractionKind
from priorly.service.store import event_keys, events, histories, tables
from priorly.service.store.events import Batch

VIEWED, CONSUMED, DISMISSED, WANTED = InteractionKind
ROW = st.tuples(
    st.sampled_from("ab"),
    st.sampled_from("xy"),
    st.sampled_from([VIEWED, WANTED]),
    st.sampled_from([None, -5e9, 0.0, 1_611_914_400.123457]),
    st.sampled_from([None, 0.0, 2.5]),
    st.sampled_from([None, "list-1", "li\\st ü"]),
)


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


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=40)
@given(st.lists(st.lists(ROW, min_size=1, max_size=12), min_size=1, max_size=3))
def test_the_log_ends_as_a_plain_dictionary_would(do, monkeypatch, batches):
    monkeypatch.setattr(event_keys, "_CHUNK", 3)
    prefix, expected = uuid4().hex, {}
    for rows in batches:
        combined, counts = {}, Counter(created=0, updated=0, unchanged=0)
        for *key, amount, list_id in rows:
            total, named = combined.get(tuple(key), (None, None))
            combined[tuple(key)] = (total if amount is None else amount + (total or 0), list_id or named)
        for key, (amount, list_id) in combined.items():
            before = expected.get(key)
            kept = before or (None, None)
            expected[key] = (kept[0] if amount is None else amount, list_id or kept[1])
            counts["created" if before is None else "unchanged" if before == expected[key] else "updated"] += 1

        named = [(prefix + user, *rest) for user, *rest in rows]
        outcome = do(write, named)
        assert {name: getattr(outcome, name) for name in counts} == counts
        assert outcome.repeated == len(rows) - len(combined)
        assert do(write, named).unchanged == len(combined)
    assert {(user, *key): value for user in "ab" for key, value in do(log_of, prefix + user).items()} == expected
