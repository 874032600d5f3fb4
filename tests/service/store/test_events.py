import math
import threading

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from priorly.model.data import InteractionKind, Scale
from priorly.service.errors import Conflict, Invalid, OutOfScale
from priorly.service.store import dataset, event_keys, events, histories, item_writes, items, state, users
from priorly.service.store.events import Batch


def write(database, rows, forced=None):
    with database.writing() as connection:
        # These tests write the same rows again after deleting them.
        forced = None if forced is None else np.array(forced)
        return events.write_ratings(connection, Batch.of(rows), forced=forced, origin=events.Origin.RESTORE)


def stored(database, user):
    with database.reading() as connection:
        return {e.item: (e.value, e.at) for e in histories.ratings_page(connection, user, after=0, limit=10**6)}


def stamp_of(database, user):
    return state.read_revisions(database, [user])[1].get(user)


ROW = st.tuples(
    st.sampled_from("ab"),
    st.sampled_from("xyz"),
    st.sampled_from([1, 2.5]),
    st.sampled_from([None, 1, 2]),
    st.booleans(),
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.lists(ROW, min_size=1, max_size=8), max_size=3))
def test_batches_end_as_their_rows_would_one_at_a_time(database, monkeypatch, batches):
    monkeypatch.setattr(event_keys, "_CHUNK", 3)
    with database.writing() as connection:
        for user in "ab":
            users.erase(connection, user)
    oracle = {}
    for batch in batches:
        before = dict(oracle)
        for user, item, value, at, forced in batch:
            _, old_at = oracle.get((user, item), (None, None))
            if forced or old_at is None or (at is not None and at >= old_at):
                oracle[user, item] = (value, at)
        outcome = write(database, [row[:4] for row in batch], [row[4] for row in batch])
        assert {(user, item): row for user in "ab" for item, row in stored(database, user).items()} == oracle
        assert outcome.created == len(oracle) - len(before)
        assert outcome.updated == sum(oracle[pair] != row for pair, row in before.items())
        assert outcome.created + outcome.updated + outcome.unchanged + outcome.repeated == len(batch)
        assert all(batch[row][:2] not in before for row in outcome.sample)


def test_a_batch_past_the_limit_on_parameters_is_stored_and_read_back_whole(database):
    rows = [(f"u{n % 300}", f"i{n // 300}", 1 + n % 5, None if n % 7 else 1e9 + n / 1000) for n in range(70_000)]
    assert write(database, rows).created == 70_000
    assert write(database, rows).unchanged == 70_000
    with database.snapshot() as connection:
        corpus = dataset.load(connection)
        user_names = corpus.user_names(connection)
    ratings = corpus.dataset.ratings
    read = zip(ratings.users, ratings.items, ratings.values, ratings.times, strict=True)
    assert {(user_names[u], corpus.item_names[i], r, None if math.isnan(t) else t) for u, i, r, t in read} == set(rows)


def test_the_dataset_does_not_depend_on_the_order_of_arrival(database):
    write(database, [("b", "y", 2, None)])
    write(database, [("a", "y", 3, None), ("a", "x", 4, None)])
    with database.snapshot() as connection:
        ratings = dataset.load(connection).dataset.ratings
    assert (ratings.users.tolist(), ratings.items.tolist(), ratings.values.tolist()) == (
        [0, 0, 1],
        [0, 1, 1],
        [4, 3, 2],
    )


def test_views_and_purchases_reach_the_dataset_once_a_pair_and_dismissals_do_not(database):
    rows = [
        ("a", "x", InteractionKind.VIEWED, 5),
        ("a", "x", InteractionKind.CONSUMED, 9),
        ("a", "y", InteractionKind.DISMISSED, 1),
    ]
    with database.writing() as connection:
        assert events.write_interactions(connection, Batch.of(rows)).created == 3
        assert events.write_interactions(connection, Batch.of(rows)).unchanged == 3
    with database.snapshot() as connection:
        interacted = dataset.load(connection).dataset.interactions
    assert (interacted.items.tolist(), interacted.kinds.tolist(), interacted.times.tolist()) == (
        [0, 0, 1],
        [1, 2, 3],
        [5, 9, 1],
    )


@pytest.mark.parametrize(("row", "error"), [(("a", "y", 6, None), OutOfScale), (("a", "y", 3, 4e9), Invalid)])
def test_a_bad_row_is_named_and_its_batch_stores_nothing(database, row, error):
    with pytest.raises(error) as raised:
        write(database, [("a", "x", 3, None), row])
    assert [fault.index for fault in raised.value.faults] == [1]
    assert stamp_of(database, "a") is None


def test_a_stamp_changes_with_the_data_and_is_never_used_again(database):
    seen = []
    for _ in range(2):
        write(database, [("a", "x", 3, None)])
        seen.append(stamp_of(database, "a"))
        write(database, [("a", "x", 3, None)])
        assert stamp_of(database, "a") == seen[-1]
        with database.writing() as connection:
            histories.delete_rating(connection, "a", "x")
        seen.append(stamp_of(database, "a"))
        with database.writing() as connection:
            revision = state.count_data(connection).revision
            users.erase(connection, "a")
            assert state.count_data(connection).revision > revision
    assert len({revision[:2] for revision in seen}) == 4
    assert [revision.ratings for revision in seen] == [1, 0, 1, 0]


def test_a_purged_item_takes_its_ratings_along_and_its_id_is_not_used_again(database):
    write(database, [("a", "x", 3, None), ("a", "y", 4, None)])
    with database.writing(alone=True) as connection:
        old = items.find(connection, ["y"])["y"].id
        item_writes.purge(connection, "y")
        assert item_writes.ensure(connection, ["y"])[0] > old
    assert list(stored(database, "a")) == ["x"]
    assert stamp_of(database, "a").ratings == 1


def test_a_scale_that_would_strand_ratings_is_refused(database):
    write(database, [("a", "x", 0.5, None)])
    with pytest.raises(Conflict, match="strand 1 stored"), database.writing(alone=True) as connection:
        state.set_scale(connection, Scale(1, 10))


def test_writers_that_overlap_in_opposite_orders_all_succeed(database):
    failures = []

    def work(number):
        try:
            for turn in range(8):
                rows = [(f"u{turn // 2}-{n % 9}", f"i{turn}-{n}", 1 + number, None) for n in range(60)]
                write(database, rows[:: 1 if number % 2 else -1])
        except Exception as error:
            failures.append(error)

    threads = [threading.Thread(target=work, args=(number,)) for number in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert not failures
    with database.reading() as connection:
        assert state.count_data(connection).ratings == 8 * 60
        assert len(items.changed_since(connection, -1)) == 8 * 60
