"""What is kept for a user lasts for exactly as long as it is true."""

import time

import pytest

from priorly.model import Recommender
from priorly.model.data import InteractionKind
from priorly.service.schemas.lists import ListQuery
from priorly.service.serving.listing import spec_of
from priorly.service.serving.live_model import load_live_model
from priorly.service.serving.offline import as_library
from priorly.service.serving.profiles import present
from priorly.service.serving.responder import Responder
from priorly.service.serving.view import build_view
from priorly.service.settings import Settings
from priorly.service.store import events, histories, items, state, users
from priorly.service.store.database import Database
from priorly.service.store.events import Batch
from priorly.service.worker.foreground import train_now
from tests import shop
from tests.service.store.logs import write

AT = 1_750_000_000


class Process:
    """What an API process does for a request, without the HTTP."""

    def __init__(self, database, settings):
        self.database, self.settings = database, settings
        self.live, self.view = load_live_model(database, settings), None

    def responder(self, name):
        self.view = build_view(self.database, self.live, self.view, 2**24)
        return Responder(self.database, self.view, state.read_revisions(self.database, [name])[1])

    def history(self, name):
        return self.responder(name).profile(name).history

    def top(self, name, **options):
        responder = self.responder(name)
        spec = spec_of(ListQuery(**options), 100)
        listed = responder.view.recommender_for(spec.strategy).recommend([responder.profile(name)], spec, AT).predicted
        ratings = (pytest.approx(rating, abs=1e-4) for rating in listed.predictions.rating.tolist())
        return list(zip(listed.items, ratings, strict=True))

    def write(self, change, *arguments):
        with self.database.writing() as connection:
            change(connection, *arguments)

    def rate(self, user, item, rating):
        self.write(events.write_ratings, Batch.of([(user, item, rating, None)]))

    def describe(self, item, **features):
        self.write(items.write, [items.Change(item, features=features)])


@pytest.fixture(scope="module")
def process(tmp_path_factory):
    settings = Settings(database_url=f"sqlite:///{tmp_path_factory.mktemp('profiles')}/priorly.db")
    with Database.open(settings) as database:
        with database.writing() as connection:
            items.write(
                connection, [items.Change(one["item_id"], features=one["features"]) for one in shop.catalogue()]
            )
            rows = [
                (str(row["user_id"]), row["item_id"], row["rating"], row["rated_at"]) for row in shop.ratings(users=60)
            ]
            events.write_ratings(connection, Batch.of(rows))
        train_now(database, settings, quick=True, show=lambda stage, done: None)
        yield Process(database, settings)


def assert_as_if_read_anew(process, name):
    kept, anew = process.top(name), Process(process.database, process.settings).top(name)
    assert dict(kept) == {item: rating.expected for item, rating in anew}


CHANGES = {
    "a price": lambda process: process.describe("noir-1", price=3),
    "a new item": lambda process: process.describe("fresh", genres=["noir"]),
    "another user's rating": lambda process: process.rate("1", "noir-2", 3),
    "another user's merge": lambda process: process.write(histories.merge, "2", "3"),
    "another user's erasure": lambda process: process.write(users.erase, "4"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_profile_outlives_what_does_not_bear_on_it(process, change):
    before = process.history("0")
    CHANGES[change](process)
    assert process.history("0") is before
    assert_as_if_read_anew(process, "0")


def test_a_profile_is_made_again_when_its_user_rates_or_a_new_item_of_theirs_is_placed_anew(process):
    process.describe("changing", genres=["noir"])
    before = process.history("6")
    process.rate("6", "changing", 5)
    assert len((rated := process.history("6")).items) == len(before.items) + 1
    process.describe("changing", genres=["musical"])
    assert process.history("6") is not rated
    assert_as_if_read_anew(process, "6")


def test_an_erased_users_profile_is_dropped_and_a_slow_request_cannot_put_it_back(process):
    slow = process.responder("8")
    profile, revision = slow.profile("8"), slow.revisions["8"]
    assert slow.view.profiles.get(revision, slow.view.ids)
    process.write(users.erase, "8")
    view = process.responder("0").view
    slow.view.profiles.put(revision, profile, slow.view.ids, slow.view.erased)
    assert view.profiles.get(revision, view.ids) is None


def test_the_library_opens_the_services_model_and_gives_its_answers(process, tmp_path):
    process.describe("after the training", genres=["noir"], year=2030)
    process.write(items.hide, "noir-7")
    as_library(process.database, process.settings).save(tmp_path / "shop.npz")
    library, served = Recommender.load(tmp_path / "shop.npz"), Process(process.database, process.settings)
    for options in ({}, {"where": ["year>=1980"]}, {"strategy": "newest"}, {"strategy": "explore", "seed": 3}):
        listed = library.recommend(10, 100, at=AT, **options)
        assert list(zip(listed["item_id"], listed["rating"], strict=True)) == served.top("10", **options)


def test_an_interaction_counts_on_the_next_read_with_its_amount(database):
    process, now = Process(database, Settings()), round(time.time() - 0.001, 3)
    for count, at in enumerate((AT, now), 1):
        process.write(write, [("ann", "x", InteractionKind.VIEWED, at, 7)])
        assert process.history("ann").interactions.amounts.tolist() == [7] * count
    assert present([process.responder("ann").profile("ann")]) >= now


def test_an_edited_item_keeps_what_interactions_taught_about_it(tmp_path):
    settings = Settings(database_url=f"sqlite:///{tmp_path}/db")
    with Database.open(settings) as database:
        rows = [
            (str(user), f"item-{(user + step) % 20}", InteractionKind.VIEWED, None)
            for user in range(80)
            for step in range(4)
        ]
        with database.writing() as connection:
            events.write_interactions(connection, Batch.of(rows))
        train_now(database, settings, quick=True, show=lambda stage, done: None)
        process = Process(database, settings)
        before = process.top("0")
        process.describe("item-4", price=3)
        assert process.top("0") == before
