import time

import numpy as np
import pytest
from sqlalchemy import select, update

from priorly.model.data import InteractionKind
from priorly.service.store import deletions, events, histories, item_changes, item_writes, items, state, tables, users
from priorly.service.store.events import Batch, Origin
from tests.service.store.overlap import overlap

PAST = 1_700_000_000
DELETIONS = {
    "rating": lambda connection: histories.delete_rating(connection, "ann", "x"),
    "erasure": lambda connection: users.erase(connection, "ann"),
    "purge": lambda connection: item_writes.purge(connection, "x"),
}
each_deletion = pytest.mark.parametrize("delete", DELETIONS.values(), ids=DELETIONS)


def write(connection, *rows, **options):
    """Rows of (user, item, time), each a rating of 3."""
    return events.write_ratings(connection, Batch.of([(user, item, 3, at) for user, item, at in rows]), **options)


def rated(connection):
    return {
        (user, entry.item)
        for user in users.names(connection).values()
        for entry in histories.ratings_page(connection, user, after=0, limit=100)
    }


def names(connection):
    return set(users.names(connection).values()), set(items.names(connection).values())


def moment():
    """A time between two transactions."""
    time.sleep(0.003)
    now = time.time()
    time.sleep(0.003)
    return now


@each_deletion
def test_a_deletion_holds_against_earlier_rows_and_no_others(do, delete):
    ahead = time.time() + 100
    do(write, ("ann", "x", ahead))
    do(delete)
    before = do(names)
    for at in (PAST, None, ahead):
        assert do(write, ("ann", "x", at), forced=np.array([True])).deleted == 1
    assert (do(rated), do(names)) == (set(), before)

    outcome = do(write, ("ann", "x", PAST), ("x", "ann", PAST), ("ann", "x", ahead + 0.001))
    assert (outcome.created, outcome.deleted, sorted(outcome.sample)) == (2, 1, [1, 2])
    do(delete)
    assert do(write, ("ann", "x", do(state.now)), current=np.array([True])).created == 1
    do(delete)
    assert do(write, ("ann", "x", PAST), origin=Origin.RESTORE).created == 1


@each_deletion
def test_a_deletion_that_overtakes_its_write_holds_for_thirty_days(do, delete):
    def age(days):
        do(lambda c: c.execute(update(tables.deletions).values(at=time.time() - days * 86_400)))

    def records():
        do(deletions.sweep)
        return len(do(lambda connection: connection.execute(select(tables.deletions)).all()))

    do(delete)
    do(delete)
    age(29.9)
    assert (records(), do(write, ("ann", "x", None)).deleted, do(names)) == (1, 1, (set(), set()))
    age(30.1)
    assert (do(write, ("ann", "x", None)).created, records()) == (1, 0)


def test_each_kind_of_interaction_is_deleted_on_its_own(do):
    batch = Batch.of([("ann", "x", kind, PAST) for kind in InteractionKind])
    do(histories.delete_interactions, "ann", "x", [InteractionKind.DISMISSED])
    do(histories.delete_rating, "ann", "x")
    outcome = do(events.write_interactions, batch)
    assert (outcome.created, outcome.deleted) == (3, 1)
    do(histories.delete_interactions, "ann", "x", list(InteractionKind))
    assert do(events.write_interactions, batch).deleted == 4


def test_a_late_write_follows_a_chain_of_merges_until_its_end_is_erased(do):
    do(write, ("a", "kept", PAST))
    do(histories.delete_rating, "a", "by a")
    do(histories.merge, "a", "b")
    do(histories.delete_rating, "b", "by b")
    do(histories.merge, "b", "c")
    do(histories.delete_rating, "c", "by c")
    outcome = do(write, *(("a", item, PAST) for item in ("by a", "by b", "by c", "late")), ("b", "untimed", None))
    assert (outcome.created, outcome.deleted) == (2, 3)
    assert do(names) == ({"c"}, {"kept", "late", "untimed"})

    do(users.erase, "c")
    do(histories.merge, "b", "c")
    assert do(write, ("a", "late", PAST), ("b", "late", PAST)).deleted == 2
    assert do(names)[0] == set()
    assert not any(do(lambda connection: connection.scalars(select(tables.deletions.c.target_name)).all()))


def test_a_write_goes_with_the_first_merge_after_its_time(do):
    do(histories.merge, "kiosk", "ann")
    between = moment()
    do(histories.merge, "kiosk", "bo")
    do(write, ("kiosk", "x", PAST), ("kiosk", "y", between), ("kiosk", "z", moment()))
    assert do(rated) == {("ann", "x"), ("bo", "y"), ("kiosk", "z")}


def test_merges_in_a_circle_end_where_the_stored_rows_did(do):
    do(write, ("a", "x", PAST))
    do(histories.merge, "a", "b")
    do(histories.merge, "b", "a")
    do(write, ("a", "y", PAST), ("b", "z", PAST))
    assert do(rated) == {("a", "x"), ("a", "y"), ("a", "z")}


def test_a_forwarded_row_with_no_time_replaces_no_timed_rating(do):
    do(write, ("ann", "x", PAST))
    do(histories.merge, "visitor", "ann")
    assert do(write, ("visitor", "x", None), forced=np.array([True])).unchanged == 1


def test_a_merge_undoes_no_deletion_of_its_target_and_loses_no_restored_row(do):
    do(item_writes.purge, "restored")
    do(write, ("visitor", "x", PAST), ("visitor", "restored", PAST), ("other", "x", PAST), origin=Origin.RESTORE)
    do(histories.delete_rating, "ann", "x")
    do(users.erase, "bo")
    assert [do(histories.merge, *pair).deleted for pair in (("visitor", "ann"), ("other", "bo"))] == [1, 1]
    assert (do(rated), do(names)[0]) == ({("ann", "restored")}, {"ann"})


def test_no_deleted_id_is_kept_and_each_database_has_its_own_key(do):
    do(write, ("secret-visitor", "secret-item", PAST))
    do(histories.merge, "secret-visitor", "secret-member")
    do(histories.delete_rating, "secret-member", "secret-item")
    do(users.erase, "secret-member")
    do(item_writes.purge, "secret-item")
    do(item_writes.hide, "secret-to-come")
    everything = do(lambda connection: [connection.execute(select(t)).all() for t in tables.metadata.sorted_tables])
    assert "secret" not in repr(everything)
    assert len(do(deletions.hasher_if_any).key) == 64
    assert deletions.IdHasher("one").users(["ann"]) != deletions.IdHasher("two").users(["ann"])


def test_an_item_that_was_deleted_before_it_came_is_hidden_unless_told_otherwise(do):
    for name in ("rated", "put", "shown"):
        do(item_writes.hide, name)
    assert do(names) == (set(), set())
    do(write, ("ann", "rated", None))
    do(
        item_writes.write,
        [item_changes.Change("put", "Put"), item_changes.Change("shown", hidden=False), item_changes.Change("other")],
    )
    found = do(items.find, ["rated", "put", "shown", "other"])
    assert {name: item.hidden for name, item in found.items()} == {
        "rated": True,
        "put": True,
        "shown": False,
        "other": False,
    }


@pytest.mark.parametrize("order", [1, -1], ids=["deletion first", "write first"])
def test_a_deletion_holds_against_a_write_that_overlaps_it(database, do, order):
    def race(user, item, delete):
        overlap(database, *(delete, lambda connection: write(connection, (user, item, PAST)))[::order])

    for state_of_user in ("new", "stored"):
        ann, bo, cy = (f"{state_of_user} {name}" for name in ("ann", "bo", "cy"))
        if state_of_user == "stored":
            do(write, *((user, "y", PAST) for user in (ann, bo, cy)))
        race(ann, "x", lambda connection, user=ann: histories.delete_rating(connection, user, "x"))
        race(bo, "x", lambda connection, user=bo: users.erase(connection, user))
        race(cy, cy, lambda connection, user=cy: histories.merge(connection, user, "member"))
    assert do(rated) == {("stored ann", "y"), ("member", "y"), ("member", "new cy"), ("member", "stored cy")}
    assert do(names)[0] - {"new ann"} == {"stored ann", "member"}

    race("member", "late", lambda connection: item_writes.hide(connection, "late"))
    assert do(items.find, ["late"])["late"].hidden
