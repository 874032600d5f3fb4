"""What is recorded as shown, and what is credited to it."""

import time
from collections import Counter

import numpy as np
import pytest

from priorly.model.data import InteractionKind
from priorly.service.errors import Unavailable
from priorly.service.scenarios.recorder import ImpressionRecorder
from priorly.service.scenarios.results import results
from priorly.service.scenarios.saved import SavedScenarios, encode_variants
from priorly.service.schemas.scenarios import Variant
from priorly.service.settings import Settings
from priorly.service.store import events, histories, impressions, item_writes, scenarios, users
from priorly.service.store.database import Database
from priorly.service.store.events import Batch
from priorly.service.store.impressions import Impression
from priorly.service.store.tables import scenarios as table

HOUR = 3_600


class Site:
    """Two scenarios that began ten days ago. Times are hours since then."""

    def __init__(self, database):
        self.database, self.start = database, time.time() - 240 * HOUR
        self.revisions = {name: self.save(name) for name in ("home", "other")}
        self.write(lambda connection: connection.execute(table.update().values(changed_at=self.start)))
        self.ids = dict(zip("xyz", self.write(item_writes.ensure, list("xyz")), strict=True))

    def write(self, change, *arguments):
        with self.database.writing() as connection:
            return change(connection, *arguments)

    def save(self, name, share=0.5):
        variants = [Variant(name="a", share=share), Variant(name="b", share=1 - share)]
        return self.write(scenarios.put, name, encode_variants(variants)).revision

    def show(self, user, hour, variant=0, scenario="home"):
        listed, at = impressions.pack(np.array([self.ids["x"], self.ids["y"]])), self.start + hour * HOUR
        shown = Impression(user, f"{user}{hour}", at, scenario, self.revisions[scenario], variant, listed)
        self.write(impressions.add, [shown])

    def view(self, user, hour, item="x", list_id=None):
        row = (user, item, InteractionKind.VIEWED, self.start + hour * HOUR, None, list_id)
        self.write(events.write_interactions, Batch.of_interactions([row]))

    def counts(self, goal="viewed"):
        """Each variant's users, lists, and users who reached the goal."""
        with self.database.snapshot() as connection:
            found = results(connection, "home", goal).variants
        return [(one.users, one.lists, round(one.rate * one.users)) for one in found]

    def assign(self, user):
        with self.database.snapshot() as connection:
            return SavedScenarios.read(connection).assign("home", user)


@pytest.fixture
def site(database):
    return Site(database)


def test_only_a_list_that_showed_that_user_that_item_is_credited(site):
    cases = {
        "soon": ({"hour": 30}, 1),
        "late": ({"hour": 35}, 0),
        "early": ({"hour": 9}, 0),
        "unshown": ({"hour": 11, "item": "z", "list_id": "unshown10"}, 0),
        "named": ({"hour": 99, "list_id": "named10"}, 1),
        "borrowed": ({"hour": 99, "list_id": "named10"}, 0),
        "overtaken": ({"hour": 12}, 0),
        "loyal": ({"hour": 12, "list_id": "loyal10"}, 1),
    }
    for user in ("overtaken", "loyal"):
        site.show(user, 11, scenario="other")
    for user, (view, credit) in cases.items():
        before = site.counts()[0][2]
        site.show(user, 10)
        site.view(user, **view)
        assert site.counts()[0][2] - before == credit, user
    assert site.counts("consumed") == [(8, 8, 0), (0, 0, 0)]
    rated = [(user, "y", rating, site.start + 11 * HOUR) for user, rating in (("soon", 5), ("late", 3))]
    site.write(events.write_ratings, Batch.of(rated))
    assert site.counts("liked")[0] == (8, 8, 1)


def test_a_user_counts_once_and_their_impressions_go_with_them(site):
    for hour in (1, 2, 2):
        site.show("ann", hour)
        site.view("ann", hour + 0.5)
    site.show("guest", 3, variant=1)
    site.show("bo", 3, variant=1)
    assert site.counts() == [(1, 2, 1), (2, 2, 0)]
    site.write(histories.merge, "guest", "ann")
    site.show("guest", 4, variant=1)  # it was still waiting to be written
    assert site.counts() == [(1, 2, 1), (1, 3, 0)]
    for user in ("ann", "bo"):
        site.write(users.erase, user)
    for user in ("ann", "bo", "guest"):
        site.show(user, 5)
    assert site.counts() == [(0, 0, 0), (0, 0, 0)]


def test_only_a_real_change_starts_the_count_again_and_old_impressions_expire(site):
    for hour in (1, 2, 3):
        site.show("ann", hour)
    assert [site.write(impressions.expire, site.start + 2.5 * HOUR, 1) for _ in range(3)] == [1, 1, 0]
    site.save("home")
    assert site.counts()[0] == (1, 1, 0)
    site.save("home", 0.2)
    assert site.counts()[0] == (0, 0, 0)
    with site.database.snapshot() as connection:
        saved = SavedScenarios.read(connection)
    drawn = Counter(
        (saved.assign("home", str(user)).name, saved.assign("other", str(user)).name) for user in range(5_000)
    )
    assert [drawn[first, second] for first in "ab" for second in "ab"] == pytest.approx(
        [500, 500, 2_000, 2_000], abs=100
    )


def test_impressions_wait_out_a_busy_database_and_those_beyond_the_room_are_counted(site, database_url):
    losses, variant = [], site.assign(None)
    recorder = ImpressionRecorder(losses.append, room=1_000)
    for number in range(3):
        recorder.add("ann", str(number), variant, np.array([1]))
    with Database(Settings(database_url=database_url)) as other, other.writing(alone=True), pytest.raises(Unavailable):
        recorder.flush(site.database, 0.01)
    recorder.flush(site.database)
    recorder.add("ann", "later", variant, np.array([1]))
    recorder.flush(site.database)
    assert (site.counts()[0], losses) == ((1, 3, 0), [1])


def test_signing_in_favours_no_variant(site):
    """Most users have the larger variant once they sign in, whichever they had as a visitor."""
    for variant, user in enumerate(("ann", "bo")):
        site.show(f"visit of {user}", 1, variant)
        site.write(histories.merge, f"visit of {user}", user)
        site.show(user, 2, variant=0)
        site.view(user, 3)
    assert site.counts() == [(1, 3, 1), (1, 1, 1)]
