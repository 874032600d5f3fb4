from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select

from priorly.model.data import InteractionKind
from priorly.service.serving.view import build_view
from priorly.service.store import bare_items, events, histories, item_changes, item_writes, state, tables, users
from priorly.service.store.events import Batch


def rate(connection, item, *names):
    events.write_ratings(connection, Batch.of([(name, item, 3, None) for name in names]))


def interact(connection, item, name, *kinds):
    events.write_interactions(connection, Batch.of([(name, item, kind, None) for kind in kinds]))


@pytest.fixture
def listed(database):
    """The names of the items that lists may have. A view that was kept up must agree with a new one."""
    views = [None]

    def names():
        views.append(build_view(database, None, views[-1], 0))
        kept_up, new = (
            {view.catalogue.names[id_] for id_ in view.ids[view.listable]}
            for view in (views[-1], build_view(database, None, None, 0))
        )
        assert kept_up == new
        return {name for name in new if not name.startswith("film")}

    return names


@pytest.fixture
def films(do):
    do(item_writes.write, [item_changes.Change(f"film-{number}", "A film") for number in range(10)])


@pytest.mark.usefixtures("films")
def test_a_bare_item_is_listed_once_three_users_have_picked_it(do, listed):
    do(interact, "x", "ann", *InteractionKind)
    do(rate, "x", "ann", "bo", "bo")
    do(interact, "x", "cy", InteractionKind.DISMISSED)
    assert listed() == set()
    do(interact, "x", "cy", InteractionKind.VIEWED)
    assert listed() == {"x"}
    assert do(lambda connection: connection.execute(select(tables.first_picks)).all()) == []


@pytest.mark.usefixtures("films")
def test_the_picks_of_one_batch_are_counted_across_its_chunks(do, listed, monkeypatch):
    monkeypatch.setattr(bare_items, "_CHUNK", 2)
    rows = zip("aabbabcaab", "xyxyxxxyzy", strict=True)
    do(events.write_ratings, Batch.of([(user, item, 3, None) for user, item in rows]))
    assert listed() == {"x"}


@pytest.mark.usefixtures("films")
def test_a_pick_that_was_deleted_erased_or_merged_is_not_counted_twice(do, listed):
    do(rate, "x", "deleted", "erased")
    do(histories.delete_rating, "deleted", "x")
    do(users.erase, "erased")
    do(rate, "x", "visitor", "ann")
    do(histories.merge, "visitor", "member")
    do(interact, "x", "ann", InteractionKind.VIEWED)
    do(histories.delete_rating, "ann", "x")
    assert listed() == set()
    do(rate, "x", "bo")
    assert listed() == {"x"}


@pytest.mark.usefixtures("films")
def test_a_title_or_a_feature_lists_an_item_and_its_picks_count_when_that_goes(do, listed):
    do(rate, "few", "ann")
    do(item_writes.write, [item_changes.Change("few", features={"year": 1999}), item_changes.Change("many", "Many")])
    do(rate, "few", "bo")
    do(rate, "many", "ann", "bo", "cy", "di")
    assert listed() == {"few", "many"}
    do(item_writes.write, [item_changes.Change("few", None), item_changes.Change("many", None)], replace=True)
    assert listed() == {"many"}
    do(rate, "few", "cy")
    assert listed() == {"few", "many"}


def test_bare_items_are_listed_until_most_items_are_described(do, listed):
    for item in "xy":
        do(rate, item, "ann")
    do(item_writes.write, [item_changes.Change("film-1", "One"), item_changes.Change("film-2", "Two")])
    assert listed() == {"x", "y"}
    do(item_writes.write, [item_changes.Change("film-3", "Three")])
    assert listed() == set()


@pytest.mark.usefixtures("films")
def test_picks_of_a_described_or_confirmed_item_leave_the_catalogue_alone(do):
    do(rate, "x", "ann", "bo", "cy")
    before = do(state.shared_revisions)
    for item in ("x", "film-1"):
        do(rate, item, "di", "ed", "flo")
    assert do(state.shared_revisions) == before


@pytest.mark.usefixtures("films")
def test_picks_that_come_together_all_count(do, listed):
    names = list("stuvwxyz")
    do(item_writes.write, [item_changes.Change(name) for name in names])
    with ThreadPoolExecutor(3) as pool:
        for name in names:
            list(pool.map(lambda user, item=name: do(rate, item, user), ("ann", "bo", "cy")))
    assert listed() == set(names)
