"""A view that is kept up by changes equals one that is built from nothing, and costs what changed."""

import random
import time
from contextlib import suppress
from functools import cache

import numpy as np
import pytest

from priorly.model.data import FeatureType, History, ModelError
from priorly.model.lists import conditions, notes, shortlist
from priorly.model.lists.columns import Column
from priorly.model.lists.spec import ListSpec
from priorly.service.errors import Invalid
from priorly.service.serving import masks, placement
from priorly.service.serving.live_model import load_live_model
from priorly.service.serving.shortlists import KeptList, movable_items
from priorly.service.serving.view import after_few_changes, build_view
from priorly.service.settings import Settings
from priorly.service.store import events, features, item_changes, item_writes, items, retyping
from priorly.service.store.database import Database
from priorly.service.store.events import Batch
from priorly.service.store.state import UserRevision
from priorly.service.worker.foreground import train_now
from tests import shop

AT = 1_750_000_000
UNPICKED = [f"unpicked-{number}" for number in range(6)]
NAMES = [*UNPICKED, "noir-1", "noir-2", *(f"new-{number}" for number in range(8))]
VALUES = {
    "genres": [["noir"], ["noir", "rare"], ["Rare"], []],
    "year": [1950, 1951, 2020],
    "stock": [0, 1, 7],
    "sale": ["yes", "yes", "true", "no", "maybe"],
    "code": ["a", "b", "a|b", "3", "12", "2021", "2021-03-04", "13/1/2021", "1/13/2021", "2/1/2021"],
}
WHERES = [
    ["genres=noir"],
    ["genres!=rare"],
    ["genres=rare|none", "year<2000"],
    ["stock>0"],
    [{"any": ["stock=0", "sale=true"]}],
    ["sale=1"],
    ["code=a|b"],
    ["code>5"],
    ["code>=b"],
    ["code=2021"],
    ["code>2021-01-31"],
]
FAN = History(np.arange(3), np.array([5.0, 4.0, 5.0]), np.full(3, AT - 100.0))


class Follower:
    """Follows the catalogue as an API process does."""

    def __init__(self, database, live):
        self.database, self.view = database, build_view(database, live, None, 2**20)

    def write(self, change, *arguments, **options):
        with self.database.writing(alone=True) as connection:
            change(connection, *arguments, **options)

    def follow(self):
        self.view = after_few_changes(self.view) or build_view(self.database, self.view.live, self.view, 2**20)
        return self.view

    def describe(self, name, **given):
        self.write(item_writes.write, [item_changes.Change(name, features=given)])
        return self.follow()


@pytest.fixture(scope="module")
def trained_url(new_database_url):
    @cache
    def create(kind):
        settings = Settings(database_url=new_database_url(kind))
        changes = [item_changes.Change(one["item_id"], features=one["features"]) for one in shop.catalogue()]
        changes += [item_changes.Change(name, features={"genres": ["noir"], "year": 1950}) for name in UNPICKED]
        rows = [(str(row["user_id"]), row["item_id"], row["rating"], row["rated_at"]) for row in shop.ratings()]
        with Database.open(settings) as database:
            with database.writing() as connection:
                item_writes.write(connection, changes)
                events.write_ratings(connection, Batch.of(rows))
            train_now(database, settings, quick=True, show=lambda stage, done: None)
        return settings.database_url

    return create


@pytest.fixture
def process(new_database_url, database_kind, trained_url):
    settings = Settings(database_url=new_database_url(database_kind, copy_of=trained_url(database_kind)))
    with Database.open(settings) as database:
        process = Follower(database, load_live_model(database, settings))
        process.describe("noir-1", stock=1, sale="yes", code="a")
        yield process


def change_at_random(process, rng):
    def change():
        given = {name: rng.choice([*VALUES[name], None]) for name in rng.sample(list(VALUES), rng.randint(1, 2))}
        return item_changes.Change(rng.choice(NAMES), features=given, hidden=rng.choice([None, None, False]))

    name, kinds = rng.choice(NAMES), [FeatureType.LABEL, FeatureType.LABELS]
    picks = [(f"user-{rng.randrange(4)}", name, 4, None) for _ in range(3)]
    choices = {
        lambda: process.write(item_writes.write, [change()]): 24,
        lambda: process.write(item_writes.write, [change() for _ in range(4)]): 3,
        lambda: process.write(item_writes.write, [item_changes.Change(name)], replace=True): 3,
        lambda: process.write(item_writes.hide, name): 4,
        lambda: process.write(events.write_ratings, Batch.of(picks)): 3,
        lambda: process.write(item_writes.purge, name): 1,
        lambda: process.write(retyping.change, "sale", kind=rng.choice(kinds)): 0.5,
        lambda: process.write(retyping.change, "year", filter_only=rng.random() < 0.5): 0.5,
        lambda: process.write(item_writes.write, [item_changes.Change(f"bare-{rng.random()}") for _ in range(70)]): 0.3,
    }
    with suppress(Invalid):
        rng.choices(list(choices), list(choices.values()))[0]()


def by_item(view):
    """For each item, whether it is listable, and all that the model says of it."""
    rows, model = np.flatnonzero(view.ids), view.model
    assert len(model) == len(view.ids) == len(view.listable)
    assert np.array_equal(view.rows_of(view.ids_at(rows)), rows)
    assert not view.listable[view.ids == 0].any()
    chances = model.picks.chances(FAN, AT)[rows].tolist() if view.version else [0] * len(rows)
    factors = map(bytes, model.ratings.prior.take(rows).factors)
    return dict(zip(view.ids_at(rows), zip(view.listable[rows], factors, chances, strict=True), strict=True))


def filtered(view, where):
    """The items that pass and the notes, or None for a refusal."""
    try:
        passes = view.passing(where, {})
    except Invalid:
        return None
    assert len(passes) == len(view.ids)
    found = notes.on_options(view.model, view, ListSpec(where=where))
    return set(view.ids_at(np.flatnonzero(passes & (view.ids > 0)))), found


def scanned(database):
    """A function from conditions to the items that pass them, with nothing kept."""
    with database.snapshot() as connection:
        stored, known = list(items.scan(connection)), features.every(connection)

    @cache
    def column(name):
        return Column.empty(known[name].kind).updated(enumerate(item.features.get(name) for item in stored))

    def passing(where):
        with suppress(ModelError):
            passes = conditions.passing([conditions.parse(one, known) for one in where], column, len(stored), 0)
            return {item.name for item, holds in zip(stored, passes, strict=True) if holds}

    return passing


def genres(view):
    labels, column = view.listed_labels("genres").column.labels.texts, view.column("genres")
    return {name: {labels[int(code)] for code in column.values_of(view.rows_of([name])[0])} for name in NAMES}


@pytest.mark.parametrize(("seed", "has_model"), [(0, True), (1, True), (2, False)])
def test_a_view_kept_up_by_changes_equals_one_built_anew(process, monkeypatch, seed, has_model):
    monkeypatch.setattr(placement, "SPARE_ROWS", 2)
    monkeypatch.setattr(masks, "MOST_LOGGED", 8)
    rng, live, kept = random.Random(seed), process.view.live if has_model else None, 0
    process.view = build_view(process.database, live, None, 0)
    for _ in range(80):
        earlier, as_it_was = process.view, by_item(process.view)
        for _ in range(rng.choice([1, 1, 3])):
            change_at_random(process, rng)
        if rng.random() < 0.2:  # a request that is slow to read a column
            filtered(earlier, rng.choice(WHERES))
        view, anew, scan = process.follow(), build_view(process.database, live, None, 0), scanned(process.database)
        assert by_item(view) == by_item(anew)
        assert by_item(earlier) == as_it_was
        assert genres(view) == genres(anew)
        for where in rng.sample(WHERES, 6):
            kept += view.has_passing(where)
            found = filtered(view, where)
            assert found == filtered(anew, where)
            assert (found and found[0]) == scan(where)
    assert kept > 100


def test_an_item_moves_only_when_its_tokens_change(process):
    [home], size = process.view.rows_of(UNPICKED[:1]), len(process.view.model)
    assert process.describe(UNPICKED[0], stock=3).rows_of(UNPICKED[:1]) == home
    assert process.describe(UNPICKED[0], year=2020).rows_of(UNPICKED[:1]) == size
    assert process.describe(UNPICKED[0], year=2021, stock=4).rows_of(UNPICKED[:1]) == size
    assert process.describe(UNPICKED[0], year=1950).rows_of(UNPICKED[:1]) == home
    assert len(process.view.model) == size + 1


def test_empty_rows_are_given_up_and_only_shortlists_without_appended_rows_stay(process, monkeypatch):
    monkeypatch.setattr(placement, "SPARE_ROWS", 3)
    size, spec, revision = len(process.view.model), ListSpec(5), UserRevision(1, 1, 3, 0)

    def keep(name, history):
        view = process.view
        found = shortlist.search(view.model, history, AT, spec, view.recommender.select(spec), 112).shortlist
        view.shortlists.put(
            name, spec.seen, KeptList(found, revision, AT, AT, 3, movable_items(view.model, history, view.ids)), 0
        )

    keep("early", FAN)
    process.describe("new", year=2020)
    keep("late", History(np.array([size]), np.array([5.0]), np.array([AT - 100.0])))
    sizes = [len(process.describe("new", year=1950 + 70 * (turn % 2)).model) - size for turn in range(14)]
    assert max(sizes) == 6
    assert sizes.count(1) == 2
    view = process.view
    assert not view.shortlists.has("late")
    assert view.shortlists.get("early", spec.seen, revision, view.ids).shortlist.rivals == (size, ())


def test_kept_conditions_and_their_notes_need_no_query_after_a_change(process, monkeypatch):
    wheres = [["genres=noir|lost"], ["stock>0"]]
    for where in wheres:
        filtered(process.view, where)
    process.describe("noir-1", stock=0)
    view = process.describe("new", stock=2, genres=["lost"])
    monkeypatch.setattr(process.database, "reading", None)
    assert all(map(view.has_passing, wheres))
    assert filtered(view, ["stock>0"]) == ({"new"}, [])
    assert filtered(view, ["genres=noir|lost"])[1] == []


def test_a_condition_on_the_time_or_the_user_is_not_kept(process):
    view = process.describe("new", code=time.strftime("%Y-%m-%d"), sale="Now showing")
    for where, is_kept in [(["code>now-2d"], False), (["stock=user.size"], False), (["sale=now showing"], True)]:
        view.passing(where, {"size": 1})
        assert view.has_passing(where) == is_kept


def test_an_earlier_view_gets_no_mask_that_was_made_after_its_item_moved(process):
    earlier = process.describe("new", genres=["noir"])
    process.describe("new", year=2020).passing(["genres!=noir"], {})
    assert not earlier.passing(["genres!=noir"], {})[earlier.rows_of(["new"])]


def test_the_masks_used_longest_ago_are_dropped(process, monkeypatch):
    monkeypatch.setattr(masks, "MOST_MASKS", 2)
    for bound in (1, 2, 1, 3):
        process.view.passing([f"stock>{bound}"], {})
    assert [process.view.has_passing([f"stock>{bound}"]) for bound in (1, 2, 3)] == [True, False, True]
