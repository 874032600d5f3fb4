from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sqlalchemy import event, select

from priorly.model.data import InteractionKind
from priorly.service.store import (
    activity,
    dataset,
    event_keys,
    events,
    histories,
    interaction_log,
    item_writes,
    items,
    state,
    tables,
    users,
)
from priorly.service.store.events import Batch
from tests.service.store.logs import log_of, write

VIEWED, CONSUMED, DISMISSED, WANTED = InteractionKind
ROW = st.tuples(
    st.sampled_from("ab"),
    st.sampled_from("xy"),
    st.sampled_from([VIEWED, WANTED]),
    st.sampled_from([None, -5e9, 0.0, 1_611_914_400.123457]),
    st.sampled_from([None, 0.0, 2.5]),
    st.sampled_from([None, "list-1", "li\\st ü"]),
)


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


def test_a_row_with_no_time_is_a_retry_only_within_five_minutes_of_its_twin(do):
    now = round(do(state.now))
    do(write, [("ann", "x", VIEWED, now - 290, 1), ("ann", "y", VIEWED, now - 310, 1)])
    rows = [("ann", "x", VIEWED, now, 3), ("ann", "y", VIEWED, now, 3), ("ann", "x", WANTED, now, 3)]
    outcome = do(write, rows, current=np.ones(3, bool))
    assert (outcome.created, outcome.updated) == (2, 1)
    assert {key: amount for key, (amount, _) in do(log_of, "ann").items()} == {
        ("x", VIEWED, now - 290): 3,
        ("y", VIEWED, now - 310): 1,
        ("y", VIEWED, now): 3,
        ("x", WANTED, now): 3,
    }


def test_deleting_purging_merging_and_erasing_cover_every_row(do):
    for user in ("ann", "bob"):
        do(write, [(user, item, kind, at, 2, "l") for item in "xyz" for kind in (VIEWED, WANTED) for at in (None, 5)])
    do(histories.delete_interactions, "ann", "x", [WANTED])
    do(item_writes.purge, "y")
    # The rows that a deletion keeps out take their amounts with them.
    late = [("ann", "x", WANTED, 6, 7), ("bob", "y", VIEWED, 6, 8), ("bob", "z", VIEWED, 6, 9, "m")]
    assert do(write, late).deleted == 2
    kept = {(*pair, at): (2, "l") for pair in (("x", VIEWED), ("z", VIEWED), ("z", WANTED)) for at in (None, 5)}
    assert do(log_of, "ann") == kept

    do(histories.merge, "bob", "ann")
    assert do(log_of, "ann") == kept | {("z", VIEWED, 6): (9, "m")}
    do(users.erase, "ann")
    for table in (tables.interaction_log, tables.interactions):
        assert not do(lambda connection, table=table: connection.execute(select(table)).all())


def test_expiry_goes_oldest_first_and_no_purchase_or_dismissal_returns_to_the_lists(do):
    rows = [("ann", "x", kind, at, 2) for kind in InteractionKind for at in (1, 2)]
    rows += [("ann", "y", kind, at) for kind in (VIEWED, CONSUMED) for at in (3, 50)]
    rows += [("bob", "z", kind, at, 4) for kind in (VIEWED, CONSUMED) for at in (None, 4)]
    do(write, [*rows, ("cy", "w", VIEWED, 5), ("di", "y", VIEWED, 60)])
    before = do(users.lock_existing, ["ann", "bob", "cy", "di"])

    assert do(interaction_log.expire, 10, 4) == 4
    assert min(at for _, _, at in do(log_of, "ann")) == 2
    assert [do(interaction_log.expire, 10, 4) for _ in range(4)] == [4, 4, 1, 0]
    stays = [("x", CONSUMED, None), ("x", DISMISSED, None), ("y", VIEWED, 50), ("y", CONSUMED, 50)]
    assert do(log_of, "ann") == dict.fromkeys(stays, (None, None))
    assert do(log_of, "bob") == {("z", kind, None): (4, None) for kind in (VIEWED, CONSUMED)}
    assert do(log_of, "cy") == {}
    after = do(users.lock_existing, list(before))
    assert {name for name in before if after[name].revision > before[name].revision} == {"ann", "bob", "cy"}
    assert after["cy"].id not in do(lambda connection: connection.scalars(select(tables.first_picks.c.user)).all())


def test_a_read_takes_the_latest_rows_and_one_for_each_older_purchase_or_dismissal(database, do, monkeypatch):
    monkeypatch.setattr(activity, "RECENT_INTERACTIONS", 3)
    older = [("a", VIEWED, 1), ("a", WANTED, 1), ("b", CONSUMED, 2), ("b", CONSUMED, 3), ("c", DISMISSED, None)]
    recent = [("d", CONSUMED, 7, 2), ("a", VIEWED, 8, 3), ("a", VIEWED, 9, 4)]
    do(write, [("long", *row) for row in (*recent, *older, ("d", CONSUMED, 4))])
    do(write, [("short", "a", VIEWED, 6, 5), ("short", "b", VIEWED, None)])
    rows = activity.of_users(database, list(state.read_revisions(database, ["short", "long"])[1].values())).interactions
    user_names, item_names = do(users.names), do(items.names)
    assert [
        (user_names[user], item_names[item], kind, *(None if np.isnan(value) else value for value in rest))
        for user, item, kind, *rest in rows.tolist()
    ] == [
        ("long", "c", DISMISSED, None, None),
        ("long", "b", CONSUMED, 3, None),
        *(("long", *row) for row in recent),
        ("short", "b", VIEWED, None, None),
        ("short", "a", VIEWED, 6, 5),
    ]


def test_a_training_gets_the_whole_log_in_one_order_however_it_arrived(do):
    rows = [
        (user, item, kind, at) for user in "ab" for item in "xy" for kind in (VIEWED, WANTED) for at in (None, 1, 2)
    ]
    for amount, row in reversed(list(enumerate(rows))):
        do(write, [(*row, amount)])
    log = do(dataset.load).dataset.interactions
    assert log.amounts.tolist() == list(range(len(rows)))
    np.testing.assert_array_equal(log.times, np.array([row[3] for row in rows], float))


def work_of(database, step):
    """SQLite's instructions, or the rows that PostgreSQL read from tables and indexes, with the statements."""
    statements, instructions = [], []
    with database.writing() as connection:
        event.listen(connection, "before_cursor_execute", lambda *_: statements.append(1))
        if database.file:
            connection.connection.driver_connection.set_progress_handler(lambda: instructions.append(1), 1)
            step(connection)
            connection.connection.driver_connection.set_progress_handler(None, 1)
            return len(instructions), len(statements)
        read = "SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class WHERE relname ~ 'interaction|ratings'"
        before = connection.exec_driver_sql(read).scalar()
        step(connection)
        return int(connection.exec_driver_sql(read).scalar() - before), len(statements)


def test_a_write_costs_the_same_however_long_the_history_is(database, do):
    for user, size in (("short", 5), ("long", 3_000)):
        do(events.write_ratings, Batch.of([(user, f"item-{n}", 3, None) for n in range(size)]))
        do(write, [(user, f"item-{item}", VIEWED, at) for n in range(size) for item, at in ((0, n), (n, None))])
    if not database.file:
        # As autovacuum would.
        do(lambda connection: connection.exec_driver_sql("ANALYZE"))
    # One is new, one is late, and two get an amount.
    rows = [("item-0", VIEWED, 1e6), ("item-0", VIEWED, 2.5), ("item-0", VIEWED, 3, 1), ("item-1", VIEWED, None, 1)]
    for row in rows:
        short, long = (work_of(database, lambda c, one=(user, *row): write(c, [one])) for user in ("short", "long"))
        assert long[0] <= 1.1 * short[0] + 5
        assert long[1] == short[1]
        assert 0 < long[0] < (2_000 if database.file else 50)


def test_writers_and_expiry_at_once_keep_the_summaries_and_counts_true(do):
    def append(worker):
        for turn in range(10):
            do(write, [(user, "x", kind, 10 * (10 - turn) + worker) for user in "ab" for kind in (VIEWED, CONSUMED)])
            do(interaction_log.expire, 100, 3)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(append, range(4)))
    do(interaction_log.expire, 100, 1_000)
    for user in "ab":
        assert set(do(log_of, user)) == {("x", kind, at) for kind in (VIEWED, CONSUMED) for at in range(100, 104)}
